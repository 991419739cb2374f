"""Opens the backend that a plan or a `terraform_remote_state` names."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow_tofu.arguments import read_arguments
from airflow_tofu.backends.base import Backend
from airflow_tofu.backends.encrypting import EncryptingBackend
from airflow_tofu.backends.kinds import require_supported_backend
from airflow_tofu.backends.local.backend import LocalBackend, LocalSettings
from airflow_tofu.encryption.cipher import Cipher


def open_backend(
    kind: str, settings: Mapping[str, Any], workspace: str, *, working_dir: Path, cipher: Cipher | None = None
) -> Backend:
    """Writes nothing. Credentials that `settings` lacks are taken from the environment as it is now."""
    workspace = workspace or "default"
    require_supported_backend(kind)
    backend: Backend
    if kind == "local":
        local_settings = read_arguments(settings, LocalSettings, "The local backend")
        backend = LocalBackend(local_settings, workspace, working_dir, backup_cipher=cipher)
    else:
        from airflow_tofu.backends.s3.backend import S3Backend  # boto3 is slow to import.
        from airflow_tofu.backends.s3.settings import read_s3_settings

        backend = S3Backend(read_s3_settings(settings), workspace, working_dir)
    return EncryptingBackend(backend, cipher)
