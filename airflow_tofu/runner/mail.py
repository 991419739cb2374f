"""Messages between the runners of one run, through the backend, so that workers need no route to each other.

A record is a JSON array of envelopes, named `<plan id>/mail/<recipient>/<sender>-<sequence number>`. The name and the
envelope are the same in every release, and only the message inside is versioned. So a recipient can reject a message
that it cannot decode, and knows the sender even of a record that it cannot decrypt.
"""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from typing import Annotated, Final

import msgspec
from msgspec import Struct

from airflow_tofu.engine.environment import credentials_mark
from airflow_tofu.engine.target import Target
from airflow_tofu.exceptions import BackendError, TofuError
from airflow_tofu.formats import UnreadableError, translate_decode_errors
from airflow_tofu.runner import protocol
from airflow_tofu.values.nesting import shallow_json

ALL_TOPICS: Final = 0
"""The topic of a failure that cannot be attributed to one request. Requests are numbered from 1."""
_RETRY_SECONDS: Final = 1
_FAREWELL_SECONDS: Final = 30
_MAX_READ_ATTEMPTS: Final = 20
_RECORD_NAME: Final = re.compile(r".*/(?P<sender>[\w-]+)-\d{8,}")


class _Envelope(Struct, frozen=True):
    sender: str
    topic: int
    message: msgspec.Raw
    credentials: int | None = None


_ENVELOPES_DECODER: Final = msgspec.json.Decoder[list[_Envelope]](
    Annotated[list[_Envelope], msgspec.Meta(min_length=1)]
)


class Letter(Struct, frozen=True):
    sender: str
    topic: int
    """Numbers the request. Its replies have the same number."""
    message: protocol.Request | protocol.Reply | TofuError
    """In a received letter, the error if the message could not be read."""
    credentials: int | None = None
    """A mark of the credentials that the sender would use, or None if it cannot take over."""


class Mailbox:
    """Letters to one recipient arrive in order, and once. Whoever reads a record deletes it."""

    def __init__(self, target: Target, address: str) -> None:
        self.address = address
        self.send_errors: dict[str, TofuError] = {}
        """The last error for each recipient whose write is being retried."""
        self._target = target
        self._numbers = count(1)
        self._outgoing: defaultdict[str, list[Letter]] = defaultdict(list)
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._read: set[str] = set()
        self._read_attempts: Counter[str] = Counter()

    def post(self, recipient: str, topic: int, message: protocol.Request | protocol.Reply) -> None:
        credentials = None if self._target.obstacle else credentials_mark(os.environ)
        self._outgoing[recipient].append(Letter(self.address, topic, message, credentials))
        if recipient not in self._sending:
            self._sending[recipient] = asyncio.create_task(self._send(recipient))

    async def collect(self) -> list[Letter]:
        """Return the letters that have arrived. Raise `BackendError` only if the inbox cannot be listed."""
        return await asyncio.to_thread(self._drain_inbox)

    async def close(self) -> None:
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while self._sending and time.monotonic() < deadline:
            await asyncio.wait(list(self._sending.values()), timeout=deadline - time.monotonic())

    def _drain_inbox(self) -> list[Letter]:
        backend = self._target.backend
        letters: list[Letter] = []
        for name in backend.list_records(self._inbox(self.address)):
            if not (parsed_name := _RECORD_NAME.fullmatch(name)):
                continue
            if name not in self._read:
                try:
                    letters.extend(_decode_record(backend.read_record(name), name))
                except TofuError as error:
                    self._read_attempts[name] += 1
                    if error.retryable and self._read_attempts[name] < _MAX_READ_ATTEMPTS:
                        break  # Later records must not overtake this one.
                    letters.append(Letter(parsed_name["sender"], ALL_TOPICS, error))
                self._read.add(name)
            with suppress(BackendError):
                backend.delete_record(name)
        return letters

    async def _send(self, recipient: str) -> None:
        while letters := self._outgoing.pop(recipient, None):
            name = f"{self._inbox(recipient)}{self.address}-{next(self._numbers):08}"
            while True:
                try:
                    await asyncio.to_thread(self._target.backend.create_record, name, msgspec.json.encode(letters))
                    break
                except TofuError as error:
                    self.send_errors[recipient] = error
                await asyncio.sleep(_RETRY_SECONDS)
            self.send_errors.pop(recipient, None)
        del self._sending[recipient]

    def _inbox(self, address: str) -> str:
        return f"{self._target.plan_id}/mail/{address}/"


def _decode_record(content: bytes, name: str) -> list[Letter]:
    with translate_decode_errors(f"The record {name}"):
        return [_decode_envelope(envelope) for envelope in _ENVELOPES_DECODER.decode(shallow_json(content))]


def _decode_envelope(envelope: _Envelope) -> Letter:
    try:
        return Letter(envelope.sender, envelope.topic, protocol.decode_message(envelope.message), envelope.credentials)
    except UnreadableError as error:
        return Letter(envelope.sender, envelope.topic, error)
