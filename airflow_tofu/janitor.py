"""Cleans up after this process if it is killed."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

# The kernel closes the pipe however we end, and only a line on it means that all went well.
_SCRIPT = 'read -r _ || { [ -z "$2" ] || kill -s KILL -- "-$2"; [ -z "$1" ] || rm -rf -- "$1"; }'


class Janitor:
    """Unless it is dismissed first, removes a folder and ends a process group when this process dies."""

    def __init__(self, *, folder: Path | None = None, process_group: int | None = None) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "airflow-tofu-janitor", folder or "", str(process_group or "")],
            cwd="/",
            env={"PATH": os.defpath},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        self._process.communicate(b"\n")
