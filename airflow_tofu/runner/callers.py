"""Whoever has sent the runner a request. A caller may be gone at any moment, which is never an error."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from airflow_tofu.formats import UnreadableError
from airflow_tofu.runner import protocol

if TYPE_CHECKING:
    from airflow_tofu.runner.mail import Letter, Mailbox

_PATIENCE_SECONDS: Final = 30


class LocalTask:
    """A task on this host, over its socket."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def read(self) -> bytes | None:
        try:
            return await self._reader.readuntil()
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    def send(self, reply: protocol.Reply) -> bool:
        """Returns whether the task was still there to hear it."""
        if self._reader.at_eof() or self._writer.is_closing():
            return False
        self._writer.write(protocol.encode(reply))
        return not self._writer.is_closing()

    async def fetch_credentials(self) -> protocol.Credentials | None:
        with suppress(TimeoutError, UnreadableError):
            if self.send(protocol.Renew()) and (line := await asyncio.wait_for(self.read(), _PATIENCE_SECONDS)):
                return protocol.decode_credentials(line)
        return None

    async def reject(self, error: UnreadableError) -> None:
        """Fail a request that could not be decoded, and close the connection."""
        self.send(protocol.build_request_failure(error))
        await self.close()

    async def close(self) -> None:
        self._writer.close()
        with suppress(ConnectionError, TimeoutError):
            await asyncio.wait_for(self._writer.wait_closed(), _PATIENCE_SECONDS)


class RemoteRunner:
    """The runner of another host, which has passed on a task's request through the backend."""

    def __init__(self, mailbox: Mailbox, letter: Letter) -> None:
        self._mailbox = mailbox
        self._letter = letter

    def send(self, reply: protocol.Reply) -> bool:
        if not isinstance(reply, protocol.Accepted):
            self._mailbox.post(self._letter.sender, self._letter.topic, reply)
        return True

    async def close(self) -> None:
        await self._mailbox.close()
