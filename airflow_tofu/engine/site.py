"""Where a state is kept and how to open it. Holding, recovering and reading a state need no more than this."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from airflow_tofu.backends.base import Backend
from airflow_tofu.backends.open import open_backend
from airflow_tofu.encryption.settings import Encryption
from airflow_tofu.plan.model import BackendSettings
from airflow_tofu.state.addresses import Instance


class Site:
    def __init__(
        self, settings: BackendSettings, working_dir: Path, encryption: Encryption, *, plan_id: str, version: str = ""
    ) -> None:
        self.settings = settings
        self.working_dir = working_dir
        self.encryption = encryption
        self.cipher = encryption.state
        self.plan_id = plan_id
        """What the lease and the lock say that the state is held for."""
        self.version = version
        """Of the planning program, for the lock."""

    @cached_property
    def backend(self) -> Backend:
        """Opened on first use, which is slow. Look it up for each call: `reconnect` replaces it."""
        saved = self.settings
        return open_backend(
            saved.kind, saved.settings, saved.workspace, working_dir=self.working_dir, cipher=self.cipher
        )

    def open_remote_backend(self, address: Instance, remote: BackendSettings) -> Backend:
        """Open the backend that the `terraform_remote_state` at `address` reads."""
        cipher = self.encryption.remote_state(str(address))
        return open_backend(remote.kind, remote.settings, remote.workspace, working_dir=self.working_dir, cipher=cipher)

    def reconnect(self) -> None:
        """Takes credentials from the environment anew. The local backend has none, and its lock is in the object."""
        if self.settings.kind != "local":
            vars(self).pop("backend", None)
