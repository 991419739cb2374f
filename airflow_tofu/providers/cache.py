"""What this host has learnt about provider packages. Losing it costs only time."""

from __future__ import annotations

import hashlib
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Final

_CHECKSUM_SIZE: Final = 4


def recall(key: str) -> bytes | None:
    """Return None for an entry that is missing, unreadable or corrupt. `remember` then replaces it."""
    try:
        entry = _file(key).read_bytes()
    except OSError:
        return None
    content = entry[_CHECKSUM_SIZE:]
    return content if entry[:_CHECKSUM_SIZE] == _compute_checksum(key, content) else None


def remember(key: str, content: bytes) -> None:
    file = _file(key)
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as staging_directory:
            staged_file = Path(staging_directory, file.name)
            staged_file.write_bytes(_compute_checksum(key, content) + content)
            staged_file.replace(file)


def folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path raises with no home)
    return Path(root, "airflow-tofu", "providers")


def _file(key: str) -> Path:
    # The suffix keeps these entries from release 0.1.0, which may share the directory and expects no checksum.
    return folder() / f"{hashlib.sha256(os.fsencode(key)).hexdigest()}.v2"


def _compute_checksum(key: str, content: bytes) -> bytes:
    """Covers `key`, so that the intact entry of another key is rejected too."""
    return zlib.crc32(content, zlib.crc32(os.fsencode(key))).to_bytes(_CHECKSUM_SIZE)
