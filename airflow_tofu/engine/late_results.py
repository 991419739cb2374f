"""Results that the journal would not take, kept until the next runner collects them.

A runner that was taken over leaves them in a record of their own. One that cannot reach the backend leaves them in a
private file on its host, under the state's encryption.
"""

from __future__ import annotations

import os
import uuid
from contextlib import suppress
from pathlib import Path

from airflow_tofu.backends.local.files import make_folder, staged, sync_folder
from airflow_tofu.encryption.cipher import EncryptionError
from airflow_tofu.engine.entries import Entry, Record, decode_record, encode_record
from airflow_tofu.engine.site import Site
from airflow_tofu.exceptions import BackendError
from airflow_tofu.formats import CorruptRecordError


class LateResults:
    """Every call blocks."""

    def __init__(self, site: Site, plan_id: str, writer: str) -> None:
        self.spooled: Path | None = None
        """The file that holds this runner's, if only a file does."""
        self._site = site
        self._prefix = f"{plan_id}/late/"
        self._writer = writer
        self._unreadable_files: set[Path] = set()
        root = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
        self._spool = Path(root, "airflow-tofu", "unsaved", plan_id)

    def keep(self, results: list[Entry], *, in_backend: bool) -> None:
        content = encode_record(results, self._writer)
        if in_backend:
            with suppress(BackendError):
                self._site.backend.create_record(f"{self._prefix}{uuid.uuid4()}", content)
                self.drop_spooled()
                return
        cipher = self._site.cipher
        # With nowhere to go, their calls end as after a crash: in doubt, or settled by reading.
        with suppress(OSError):
            make_folder(self._spool, 0o700)
            with staged(cipher.encrypt(content) if cipher else content, self._spool) as file:
                self.spooled = file.replace(self._spool / f"{self._writer}.json")
            sync_folder(self._spool)

    def read(self) -> list[Record]:
        """Return the readable records, the fullest first: a runner keeps all its unsaved results with each new one.

        The calls in an unreadable record stay in doubt.
        """
        backend, cipher = self._site.backend, self._site.cipher
        records = []
        for name in backend.list_records(self._prefix):
            with suppress(CorruptRecordError, EncryptionError):
                records.append(decode_record(backend.read_record(name), name))
        for file in self._others():
            try:
                content = file.read_bytes()
                records.append(decode_record(cipher.decrypt(content) if cipher else content, str(file)))
            except (OSError, CorruptRecordError, EncryptionError):
                self._unreadable_files.add(file)
        return sorted(records, key=lambda record: -len(record.entries))

    def drop_spooled(self) -> None:
        if self.spooled:
            self._remove([self.spooled])
            self.spooled = None

    def clear_spool(self) -> None:
        """Removes the files of earlier runners, once the journal has what `read` gave."""
        self._remove([file for file in self._others() if file not in self._unreadable_files])

    def _others(self) -> list[Path]:
        return [file for file in self._spool.glob("*.json") if file.stem != self._writer]

    def _remove(self, files: list[Path]) -> None:
        with suppress(OSError):
            for file in files:
                file.unlink(missing_ok=True)
            self._spool.rmdir()
