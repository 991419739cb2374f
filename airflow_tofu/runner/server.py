"""The runner: it serves the tasks of one run, and commits when asked, when idle or on SIGTERM.

It leaves in a fixed order: refuse new requests, answer the accepted ones, commit, give up the folder, and only then
tell whoever waits for the commit. So the next runner never meets this one's lock, and nothing is left once the last
task has its answer.
"""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import traceback
from collections.abc import Collection
from typing import TYPE_CHECKING, Final

from airflow_tofu.engine.environment import credentials_mark
from airflow_tofu.engine.interrupts import queue_interrupts
from airflow_tofu.exceptions import BackendError, TofuError
from airflow_tofu.formats import UnreadableError
from airflow_tofu.runner import protocol
from airflow_tofu.runner.callers import LocalTask, RemoteRunner
from airflow_tofu.runner.events import EventRouter
from airflow_tofu.runner.folder import RunnerFolder
from airflow_tofu.runner.renewal import Renewal

if TYPE_CHECKING:
    from airflow_tofu.runner.hosting import Host

_LONGEST_MESSAGE: Final = 1 << 28
_QUIET_MAIL_SECONDS: Final = 1
_BUSY_MAIL_SECONDS: Final = 0.25
_AGEING_CHECK_SECONDS: Final = 5


class Server:
    """Serves one run.

    :param folder: Where tasks look for this runner.
    :param claim: The descriptor that owns the folder.
    """

    _opening: asyncio.Task[Host]
    _ending: asyncio.Task[protocol.Outcome]
    _renewal: Renewal

    def __init__(self, *, folder: RunnerFolder, claim: int) -> None:
        self._folder = folder
        self._claim = claim
        self._events = EventRouter()
        self._tasks: list[LocalTask] = []
        self._answers: set[asyncio.Task[None]] = set()
        self._work: set[asyncio.Task[protocol.Outcome]] = set()
        self._renewing = asyncio.Lock()
        self._leaving = asyncio.Event()
        self._must_commit = False
        self._is_stopped = False
        self._idle_seconds = 0.0
        self._idle_timer: asyncio.TimerHandle | None = None

    async def serve(self, listener: socket.socket, starter: socket.socket) -> None:
        first = LocalTask(*await asyncio.open_unix_connection(sock=starter, limit=_LONGEST_MESSAGE))
        if (line := await first.read()) is None:
            self._folder.remove(self._claim)
            return
        try:
            start = protocol.decode_start(line)
        except UnreadableError as error:
            self._folder.remove(self._claim)
            await first.reject(error)
            return
        self._idle_seconds, self._renewal = start.idle_seconds, Renewal(start.credentials)
        with queue_interrupts((signal.SIGTERM, signal.SIGINT)) as interrupts:
            self._opening = asyncio.create_task(self._open(start))
            self._ending = asyncio.create_task(self._end())
            self._accept(first, start.request)
            server = await asyncio.start_unix_server(self._greet, sock=listener, limit=_LONGEST_MESSAGE)
            loops = (self._read_mail(), self._keep_credentials_young(), self._handle_interrupts(interrupts))
            background_tasks = [asyncio.create_task(loop) for loop in loops]
            await self._ending
            server.close()
            for task in background_tasks:
                task.cancel()
            await asyncio.gather(*self._answers)

    async def _handle_interrupts(self, interrupts: asyncio.Queue[None]) -> None:
        await interrupts.get()
        self._stop()
        await interrupts.get()
        if self._host:
            await self._host.interrupt()

    async def _open(self, start: protocol.Start) -> Host:
        # Imported here so that a broken installation is reported to the task, like any other error.
        from airflow_tofu.runner.hosting import Host

        host = await Host.open(start, self._events.publish)
        if self._is_stopped:
            host.stop()
        return host

    @property
    def _host(self) -> Host | None:
        return self._opening.result() if self._opening.done() and not self._opening.exception() else None

    @property
    def _is_spent(self) -> bool:
        return self._host.is_spent if self._host else self._opening.done()

    def _stop(self) -> None:
        self._is_stopped = True
        self._leaving.set()
        if self._host:
            self._host.stop()

    async def _end(self) -> protocol.Outcome:
        await self._leaving.wait()
        self._folder.stop_listening()
        try:
            await asyncio.gather(*self._work)
            host = await self._opening
            try:
                await self._renew_if_due()
                return await host.answer(protocol.Commit()) if self._must_commit else protocol.Left()
            finally:
                await host.close()
        except Exception as error:
            return _failed(error)
        finally:
            self._folder.remove(self._claim)

    async def _greet(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = LocalTask(reader, writer)
        line = await task.read()
        if line is None or self._leaving.is_set():
            await task.close()
            return
        try:
            self._accept(task, protocol.decode_request(line))
        except UnreadableError as error:
            await task.reject(error)

    async def _read_mail(self) -> None:
        """Accepts other hosts' requests. One that is left unanswered is sent again, to whoever has the state next."""
        await asyncio.wait([self._opening])
        if self._host is None:
            return
        mailbox, pause = await asyncio.shield(self._host.mailbox), float(_QUIET_MAIL_SECONDS)
        while not self._leaving.is_set():
            try:
                letters = await mailbox.collect()
            except BackendError:
                letters = []
            for letter in letters:
                pause = _BUSY_MAIL_SECONDS
                if isinstance(letter.message, TofuError):
                    mailbox.post(letter.sender, letter.topic, protocol.build_request_failure(letter.message))
                if not isinstance(letter.message, protocol.Request) or self._leaving.is_set():
                    continue
                has_others = letter.credentials not in (None, credentials_mark(os.environ))
                if has_others and self._renewal.is_suspect and not self._tasks:
                    # Credentials never travel, so the only way to try the sender's is to let it take over.
                    self._stop()
                else:
                    self._accept(RemoteRunner(mailbox, letter), letter.message)
            await asyncio.sleep(pause)

    def _accept(self, caller: LocalTask | RemoteRunner, request: protocol.Request) -> None:
        """Does not yield, so that the runner cannot begin to leave between saying yes and counting the request."""
        caller.send(protocol.Accepted(os.getpid()))
        if self._idle_timer:
            self._idle_timer.cancel()
        if isinstance(caller, LocalTask):
            self._tasks.append(caller)
        if isinstance(request, protocol.Commit | protocol.Leave):
            self._must_commit = isinstance(request, protocol.Commit)
            if self._must_commit:
                self._leaving.set()
            else:
                self._stop()
            answer = asyncio.create_task(self._answer(caller, self._ending, steps=None))
        else:
            work = asyncio.create_task(self._perform(request))
            self._work.add(work)
            work.add_done_callback(self._performed)
            steps = frozenset(request.steps if isinstance(request, protocol.Execute) else ())
            answer = asyncio.create_task(self._answer(caller, work, steps))
        self._answers.add(answer)
        answer.add_done_callback(self._answers.discard)

    async def _perform(self, request: protocol.Lock | protocol.Describe | protocol.Execute) -> protocol.Outcome:
        # Let `_answer` subscribe first: an open run may emit events without yielding.
        await asyncio.sleep(0)
        try:
            host = await self._opening
            await self._renew_if_due()
            outcome = await host.answer(request)
        except Exception as error:
            outcome = _failed(error)
        if isinstance(outcome, protocol.Failed) or (isinstance(outcome, protocol.Executed) and outcome.report.failures):
            self._renewal.is_suspect = True
        if self._is_spent:
            self._leaving.set()
        return outcome

    def _performed(self, work: asyncio.Task[protocol.Outcome]) -> None:
        self._work.discard(work)
        if not self._work:
            if self._idle_timer:
                self._idle_timer.cancel()
            self._idle_timer = asyncio.get_running_loop().call_later(self._idle_seconds, self._leaving.set)

    async def _answer(
        self, caller: LocalTask | RemoteRunner, work: asyncio.Task[protocol.Outcome], steps: Collection[str] | None
    ) -> None:
        with self._events.subscribed(lambda event: caller.send(protocol.Progress(event)), steps):
            outcome = await work
        if self._is_spent:
            await self._ending
        # Another host need not fail for what only keeps this runner from going on. Unanswered, it takes over.
        has_given_up = (self._is_stopped or self._is_spent) and _is_cut_short(outcome)
        if not (has_given_up and isinstance(caller, RemoteRunner)):
            caller.send(outcome)
        if isinstance(caller, LocalTask):
            self._tasks.remove(caller)
        await caller.close()

    async def _renew_if_due(self) -> None:
        async with self._renewing:
            for task in self._tasks[::-1]:
                if self._renewal.is_due and (credentials := await task.fetch_credentials()):
                    if self._renewal.accept(credentials) and self._host:
                        self._host.renew()
                    return

    async def _keep_credentials_young(self) -> None:
        while True:
            await asyncio.sleep(_AGEING_CHECK_SECONDS)
            if self._renewal.is_ageing:
                await self._renew_if_due()
                if self._renewal.is_ageing and not self._tasks:
                    # Only other hosts' tasks are left, and one of those hosts can take over with its own.
                    self._stop()


def _is_cut_short(outcome: protocol.Outcome) -> bool:
    return isinstance(outcome, protocol.Executed) and any(failure.retryable for failure in outcome.report.failures)


def _failed(error: Exception) -> protocol.Failed:
    if isinstance(error, TofuError):
        return protocol.Failed(str(error), error.retryable, error.is_busy)
    # Any other exception's text may quote a value from the plan.
    detail = f": {error}" if isinstance(error, ImportError | OSError) else ""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return protocol.Failed(f"The runner met an unexpected {type(error).__name__}{detail}\n{frames}", retryable=True)
