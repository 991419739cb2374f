"""A task's side of the runner: find it or start it, send one request, and follow that to its outcome."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from airflow_tofu.engine.reports import ChangeResult, Event, Report, RunOptions, Summary
from airflow_tofu.exceptions import TofuError
from airflow_tofu.formats import UnreadableError
from airflow_tofu.runner import protocol
from airflow_tofu.runner.folder import RunnerFolder

_POLL_SECONDS = 0.05
_CLEAN_UP_SECONDS = 2
_Outcome = TypeVar("_Outcome", bound=protocol.Outcome)


class RunnerError(TofuError):
    """The runner reported an error, or could not be followed to an outcome."""

    def __init__(self, message: str, *, retryable: bool, is_busy: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.is_busy = is_busy


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What a new runner needs, besides credentials. The options hold secrets."""

    options: RunOptions = field(repr=False)
    ticket: protocol.Ticket | None = None
    is_pinned: bool = False
    idle_seconds: float


class RunnerClient:
    """Sends requests to this host's runner of one run. The runner finishes a request whether or not its client lives.

    :param key: Names the run. Clients with the same key share a runner.
    :param launch: Called only when this client has to start the runner, so that no other fetches secrets.
    :param credentials: Called then too, and when the runner asks for new ones.
    :param on_event: Receives the events of the steps asked for, and those of the whole run.
    """

    def __init__(
        self,
        *,
        key: str,
        launch: Callable[[], Launch],
        credentials: Callable[[], protocol.Credentials],
        on_event: Callable[[Event], None],
    ) -> None:
        self.folder = RunnerFolder.for_run(key)
        self.runner_pid: int | None = None
        self._launch = launch
        self._credentials = credentials
        self._on_event = on_event
        self._connection: socket.socket | None = None
        self._abandoned = False

    def lock(self, request: protocol.Lock | None = None) -> protocol.Ticket | None:
        return self._ask(request or protocol.Lock(), protocol.Locked).ticket

    def describe(self, task: str, max_tasks: int) -> protocol.Described:
        return self._ask(protocol.Describe(task, max_tasks), protocol.Described)

    def execute(self, steps: Sequence[str], upstream: Sequence[ChangeResult] = ()) -> Report:
        return self._ask(protocol.Execute(tuple(steps), tuple(upstream)), protocol.Executed).report

    def commit(self) -> Summary:
        return self._ask(protocol.Commit(), protocol.Committed).summary

    def dismiss(self) -> None:
        """Returns once this host has no runner left. A signal does not cut that short."""
        while self.folder.path.exists():
            if connection := self.folder.connect():
                with connection:
                    for reply in _replies(connection, protocol.Leave()):
                        if isinstance(reply, protocol.Renew):
                            self._renew(connection)
            elif (claim := self.folder.claim()) is not None:
                self.folder.remove(claim)
            time.sleep(_POLL_SECONDS)

    def abandon(self) -> None:
        """Makes the call in progress raise at once. Safe in a signal handler."""
        self._abandoned = True
        if self._connection:
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

    def _ask(self, request: protocol.Request, expected: type[_Outcome]) -> _Outcome:
        while not self._abandoned:
            outcome = self._try_once(request)
            if isinstance(outcome, protocol.Failed):
                raise RunnerError(outcome.message, retryable=outcome.retryable, is_busy=outcome.is_busy)
            if isinstance(outcome, expected):
                return outcome
            time.sleep(_POLL_SECONDS)
        raise RunnerError(
            "This task was stopped. The runner finishes the provider calls in flight, and a retry collects the result.",
            retryable=True,
        )

    def _try_once(self, request: protocol.Request) -> protocol.Outcome | None:
        """Sends the request, starting a runner if there is none. None if one is about to listen, or on its way out."""
        if connection := self.folder.connect():
            return self._converse(connection, request)
        if (claim := self.folder.claim()) is None:
            return None
        try:
            launch, credentials = self._launch(), self._credentials()
            connection = _spawn(self.folder, claim, credentials.environment)
        except BaseException:
            self.folder.remove(claim)
            raise
        start = protocol.Start(
            options=launch.options,
            ticket=launch.ticket,
            is_pinned=launch.is_pinned,
            credentials=credentials,
            idle_seconds=launch.idle_seconds,
            request=request,
        )
        return self._converse(connection, start)

    def _converse(
        self, connection: socket.socket, message: protocol.Start | protocol.Request
    ) -> protocol.Outcome | None:
        self._connection = connection
        self.runner_pid = None
        with connection:
            if self._abandoned:
                return None
            for reply in _replies(connection, message):
                if isinstance(reply, protocol.Accepted):
                    self.runner_pid = reply.pid
                elif isinstance(reply, protocol.Progress):
                    self._on_event(reply.event)
                elif isinstance(reply, protocol.Renew):
                    self._renew(connection)
                else:
                    return reply
        if self._abandoned or (self.runner_pid is None and not isinstance(message, protocol.Start)):
            return None
        self._remove_dead_runners_folder()
        if self.runner_pid is None:
            raise RunnerError(
                f"The runner ended as it started. Check that {sys.executable} can run it.", retryable=True
            )
        raise RunnerError(
            f"The runner (process {self.runner_pid}) died before it answered; the system may have run out of memory. "
            "Retry the task: it resumes from the journal, and reports an interrupted create as in doubt.",
            retryable=True,
        )

    def _renew(self, connection: socket.socket) -> None:
        credentials = None
        try:
            credentials = self._credentials()
        except Exception as error:
            self._on_event(Event("", "warning", f"The runner keeps its credentials. New ones cannot be had: {error}"))
        with suppress(OSError):
            connection.sendall(protocol.encode(credentials))

    def _remove_dead_runners_folder(self) -> None:
        # A dying process drops its descriptors one by one, so its claim may outlast its connection.
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        while self.folder.path.exists() and time.monotonic() < deadline:
            if (claim := self.folder.claim()) is not None:
                self.folder.remove(claim)
                return
            time.sleep(_POLL_SECONDS)


def _replies(connection: socket.socket, message: protocol.Start | protocol.Request) -> Iterator[protocol.Reply]:
    try:
        with suppress(ConnectionError), connection.makefile("rb") as lines:
            connection.sendall(protocol.encode(message))
            for line in lines:
                if line.endswith(b"\n"):
                    yield protocol.decode_reply(line)
    except UnreadableError as error:
        yield protocol.build_reply_failure(error)


def _spawn(folder: RunnerFolder, claim: int, environment: Mapping[str, str]) -> socket.socket:
    """Hands the claim to a new runner, and returns a connection that only this process and that runner hold."""
    ours, theirs = socket.socketpair()
    with theirs, folder.listen() as listener:
        descriptors = (claim, listener.fileno(), theirs.fileno())
        try:
            # A runner that kept the task's standard streams would hold its worker slot.
            subprocess.run(
                [sys.executable, "-P", "-m", "airflow_tofu.runner", folder.path, *map(str, descriptors)],
                cwd="/",
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
                check=False,
            )
        except OSError as error:
            ours.close()
            raise RunnerError(
                f"The runner cannot start: {error.filename}: {error.strerror}.", retryable=False
            ) from None
    os.close(claim)
    return ours
