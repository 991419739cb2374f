"""Installs a provider on a host that lacks it.

The planning program does the work, so registries, mirrors and their credentials are configured as they are for it.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

from airflow_tofu.plan.model import ProviderLock
from airflow_tofu.providers import cache
from airflow_tofu.providers.packages import MissingProviderError

_PATIENCE_SECONDS: Final = 600
_MAX_IDLE_SECONDS: Final = 3 * 24 * 3600
"""An installed release that no runner has requested for this long is deleted."""


def install(source: str, lock: ProviderLock, program: str) -> Path:
    """A folder that is laid out as `.terraform/providers` is. The caller still checks the package in it."""
    folder = cache.folder() / "installed" / hashlib.sha256(repr((source, lock)).encode()).hexdigest()[:32]
    with suppress(OSError):
        os.utime(folder)
    _evict_idle_releases(folder.parent)
    if not folder.exists():
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as draft:
                _initialise(Path(draft), source, lock, program)
                with suppress(OSError):  # Another runner may have been quicker.
                    Path(draft, ".terraform", "providers").rename(folder)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise _failure(source, lock, str(error)) from None
    return folder


def _evict_idle_releases(directory: Path) -> None:
    """Delete the idle releases in `directory`, and the temporary directories that killed runners left there."""
    for entry in list(directory.glob("*")):
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > _MAX_IDLE_SECONDS:
                # Renamed first, so that no runner finds a partly deleted release.
                with tempfile.TemporaryDirectory(prefix=".", dir=directory) as trash:
                    entry.rename(Path(trash, "release"))


def _initialise(folder: Path, source: str, lock: ProviderLock, program: str) -> None:
    binary = shutil.which(program)
    if binary is None:
        raise _failure(source, lock, f"{program} is not on PATH")
    requirement = {"needed": {"source": source, "version": lock.version}}
    (folder / "main.tf.json").write_text(json.dumps({"terraform": {"required_providers": requirement}}))
    hashes = f"  hashes = {json.dumps(list(lock.hashes))}\n" if lock.hashes else ""
    (folder / ".terraform.lock.hcl").write_text(
        f"provider {json.dumps(source)} {{\n  version = {json.dumps(lock.version)}\n{hashes}}}\n"
    )
    about_one_stack = ("TF_DATA_DIR", "TF_CLI_ARGS", "TF_WORKSPACE", "TF_ENCRYPTION", "TF_LOG")
    result = subprocess.run(
        [binary, "init", "-backend=false", "-input=false", "-no-color"],
        cwd=folder,
        env={name: text for name, text in os.environ.items() if not name.startswith(about_one_stack)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_PATIENCE_SECONDS,
        check=False,
    )
    if result.returncode:
        raise _failure(source, lock, " ".join(result.stderr.split()).rstrip("."))


def _failure(source: str, lock: ProviderLock, cause: str) -> MissingProviderError:
    error = MissingProviderError(
        f"The provider {source} {lock.version} is not in the working directory, and cannot be installed on this host: "
        f"{cause}. Run `tofu init` there, or let this host reach a registry or a mirror."
    )
    error.retryable = True  # The network may come back, and a retry may land on another host.
    return error
