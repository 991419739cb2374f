"""Reads and appends to the journal of one plan."""

from __future__ import annotations

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Final

from airflow_tofu.backends.base import ConflictError, MissingRecordError
from airflow_tofu.encryption.cipher import EncryptionError
from airflow_tofu.engine.entries import (
    Committed,
    Entry,
    Memo,
    Record,
    Result,
    Sealed,
    decode_record,
    encode_record,
    salvage_record,
)
from airflow_tofu.engine.history import History, build_lost_records_intent
from airflow_tofu.engine.late_results import LateResults
from airflow_tofu.engine.lease import taken_over
from airflow_tofu.engine.site import Site
from airflow_tofu.engine.stragglers import Stragglers
from airflow_tofu.exceptions import BackendError, TofuError
from airflow_tofu.formats import CorruptRecordError
from airflow_tofu.values.msgpack_codec import decode_msgpack, encode_msgpack
from airflow_tofu.values.paths import all_marks, is_wholly_known
from airflow_tofu.values.types import DYNAMIC
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, Value

RECORD_NAME: Final = re.compile(r"(?P<plan_id>[^/]+)/journal/(?P<number>[0-9]{8,})")

_READERS: Final = 8


class Journal:
    """One write is in flight at a time, and takes along all entries that were added while the last one ran.

    Records are numbered and created only if absent, so two writers cannot both go on.
    """

    def __init__(self, site: Site, plan_id: str, writer: str) -> None:
        self.plan_id = plan_id
        self.history = History()
        self.record_count = 0
        self.is_resumed = False
        self.is_fenced = False
        """Another runner has written to it."""
        self.late = LateResults(site, plan_id, writer)
        self.stragglers = Stragglers()
        self._site = site
        self._prefix = f"{plan_id}/journal/"
        self._writer = writer
        self._unsaved: list[Entry] = []
        self._batch_size = 0
        self._write_seconds = 0.0
        self._writing: asyncio.Task[None] | None = None

    def load(self, min_record_count: int = 0) -> None:
        """Read the new records, and salvage corrupt ones. The first `min_record_count` are known to have existed.

        Blocks.
        """
        matches = filter(None, map(RECORD_NAME.fullmatch, self._site.backend.list_records(self._prefix)))
        numbers = sorted(number for match in matches if (number := int(match["number"])) > self.record_count)
        with ThreadPoolExecutor(_READERS) as threads:
            self._replay_records(dict(zip(numbers, threads.map(self._read_record, numbers), strict=True)))
        if self.record_count < min_record_count:
            # Later records may be missing too. Their number is unknown, and only a stored entry can say so.
            self.add(build_lost_records_intent(self._describe_gap()))
            self.record_count = min_record_count
        self.is_resumed = self.history.started is not None

    def follow(self) -> None:
        """For an onlooker: as `load`, but in one request when nothing is new, however long the journal is. Blocks."""
        with suppress(MissingRecordError):
            for number in range(self.record_count + 1, self.record_count + 1 + _READERS) if self.record_count else ():
                self._replay_records({number: self._read_record(number)})
            self.load()

    def seal(self) -> None:
        """Shuts out any earlier runner, and reads all that it wrote until then. Blocks."""
        while True:
            try:
                self._create([Sealed()])
            except ConflictError:
                self.load()
            else:
                self.history.record(Sealed(), self._writer)
                return

    async def collect_late(self) -> list[Result]:
        """Takes in what earlier runners learnt of their calls after they could no longer write here."""
        collected = []
        if any(call.runner != self._writer for call in self.history.unanswered.values()):
            for record in await asyncio.to_thread(self.late.read):
                calls = {
                    step: call.position
                    for step, call in self.history.unanswered.items()
                    if call.runner == record.writer
                }
                for entry in record.entries:
                    # An older result of the same step answers an older call.
                    if isinstance(entry, Result) and entry.step in calls and entry.intent >= calls[entry.step]:
                        self.add(entry)
                        collected.append(entry)
            await self.flush()
        self.late.clear_spool()
        return collected

    @property
    def has_work(self) -> bool:
        """Whether it may hold anything that state lacks."""
        return bool((self.record_count or self._batch_size) and (self._unsaved or not self.history.is_committed))

    @property
    def is_settled(self) -> bool:
        """Whether it has neither results that state may lack nor in-doubt operations."""
        return not self.has_work and not self.history.doubts()

    def mark_committed(self) -> None:
        self.add(Committed(self.history.write_count))

    def add(self, entry: Entry) -> None:
        self._unsaved.append(entry)
        self.history.record(entry, self._writer)

    async def flush(self, position: int | None = None) -> None:
        """Returns once everything up to a position is durable. By default, that is all that was added so far."""
        wanted = position or self.history.length
        while self.history.length - len(self._unsaved) < wanted:
            await asyncio.shield(self.start_write())

    def start_write(self) -> asyncio.Task[None]:
        """Unless one is under way. Nobody need wait for it: after a failure, the next `flush` tries again."""
        if self._writing is None:
            self._writing = asyncio.create_task(self._write())
            self._writing.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._writing

    def reference(self, position: int) -> str:
        return f"{self._prefix.removesuffix('/')}#{position}"

    def settle(self, name: str, value: Value) -> Value:
        """Serves the evaluator. The memo is durable before any call that uses it, whose intent comes after it."""
        if memo := self.history.memos.get(name):
            recorded = decode_msgpack(memo.value, DYNAMIC, InvalidUtf8.PRESERVE)
            return recorded.marked(SENSITIVE if memo.is_sensitive else 0)
        marks = all_marks(value)
        if not marks & EPHEMERAL and is_wholly_known(value):
            self.add(Memo(name, encode_msgpack(value, DYNAMIC), bool(marks)))
        return value

    async def _write(self) -> None:
        try:
            await self.stragglers.wait(self._write_seconds)
            # A write that failed may have been stored all the same, so it is repeated exactly.
            self._batch_size = self._batch_size or len(self._unsaved)
            if not self.is_fenced:
                with suppress(ConflictError):
                    began = time.monotonic()
                    await asyncio.to_thread(self._create, self._unsaved[: self._batch_size])
                    self._write_seconds = time.monotonic() - began
                    del self._unsaved[: self._batch_size]
                    self._batch_size = 0
                    if not self._unsaved:
                        self.late.drop_spooled()
                    return
            self.is_fenced = True
            raise taken_over(self._site.backend.location)
        except BackendError:
            await self._keep_results()
            raise
        finally:
            self._writing = None

    async def _keep_results(self) -> None:
        """Also those that arrive meanwhile, since their steps share this write's failure."""
        kept = 0
        while len(results := _results(self._unsaved)) != kept:
            await asyncio.to_thread(self.late.keep, results, in_backend=self.is_fenced)
            kept = len(results)

    def _read_record(self, number: int) -> tuple[Record, TofuError | None]:
        """Return the record, or its readable part and the error that the whole gave."""
        name, content = self._name(number), b""
        try:
            content = self._site.backend.read_record(name)
            return decode_record(content, name), None
        except (CorruptRecordError, EncryptionError) as error:
            return salvage_record(content), error

    def _replay_records(self, records: dict[int, tuple[Record, TofuError | None]]) -> None:
        errors = [error for _, error in records.values() if isinstance(error, EncryptionError)]
        if errors and len(errors) == len(records) and not self.record_count and self.plan_id == self._site.plan_id:
            raise errors[0]  # The key is wrong. With the right one, the plan can resume.
        for number, (record, error) in records.items():
            if missing_count := number - self.record_count - 1:
                self.history.record_loss(missing_count, self._describe_gap())
            for entry in record.entries:
                self.history.record(entry, record.writer)
            if error:
                self.history.record_loss(1, str(error))
            self.record_count = number

    def _describe_gap(self) -> str:
        return f"The record {self._name(self.record_count + 1)} is missing."

    def _create(self, entries: list[Entry]) -> None:
        self._site.backend.create_record(self._name(self.record_count + 1), encode_record(entries, self._writer))
        self.record_count += 1

    def _name(self, number: int) -> str:
        return f"{self._prefix}{number:08}"


def _results(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if isinstance(entry, Result)]
