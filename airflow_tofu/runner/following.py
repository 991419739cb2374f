"""Passes requests on to the runner on another host that has the state."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Final

from airflow_tofu.engine.lease import Holder, LeaseWatch
from airflow_tofu.engine.reports import Event
from airflow_tofu.engine.target import Target
from airflow_tofu.exceptions import BackendError, TofuError
from airflow_tofu.runner import protocol
from airflow_tofu.runner.mail import ALL_TOPICS, Letter, Mailbox

_POLL_SECONDS: Final = 0.25
_LEASE_POLL_SECONDS: Final = 1
_PATIENCE_LEASES: Final = 4
"""For how many leases the backend may fail before the tasks that wait are told."""


class Follower:
    def __init__(self, target: Target, watch: LeaseWatch, on_event: Callable[[Event], None]) -> None:
        self._target = target
        self._watch = watch
        self._on_event = on_event
        self._mailbox = Mailbox(target, str(uuid.uuid4()))
        self._topics = count(1)
        self._waiting: dict[int, tuple[Holder, asyncio.Future[protocol.Outcome | None]]] = {}
        self._listening: asyncio.Task[None] | None = None

    async def ask(self, holder: Holder, request: protocol.Request) -> protocol.Outcome | None:
        """The holder's answer, or None if it left or died first.

        Asking its successor is then safe: the journal says what is done.
        """
        topic, answer = next(self._topics), asyncio.get_running_loop().create_future()
        self._waiting[topic] = (holder, answer)
        self._mailbox.post(holder.id, topic, request)
        if self._listening is None or self._listening.done():
            self._listening = asyncio.create_task(self._listen())
        outcome: protocol.Outcome | None = await answer
        return outcome

    def give_up(self) -> None:
        for topic in list(self._waiting):
            self._answer(topic, None)

    async def _listen(self) -> None:
        """Poll while any request is waiting. If polling fails, every waiting request fails with it."""
        try:
            await self._poll_until_answered()
        except Exception as error:
            while self._waiting:
                _, (_, answer) = self._waiting.popitem()
                answer.set_exception(error)

    async def _poll_until_answered(self) -> None:
        last_lease_poll = last_success = time.monotonic()
        orphaned_topics: set[int] = set()
        while self._waiting:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                for letter in await self._mailbox.collect():
                    self._dispatch_reply(letter)
                if time.monotonic() - last_lease_poll < _LEASE_POLL_SECONDS:
                    continue
                # A runner that commits releases the lease before it replies, so its replies get one more poll.
                for topic in orphaned_topics:
                    self._answer(topic, None)
                last_lease_poll = time.monotonic()
                orphaned_topics = await self._find_orphaned_topics()
                errors = self._mailbox.send_errors
                failure = next((errors[holder.id] for holder, _ in self._waiting.values() if holder.id in errors), None)
            except BackendError as error:
                failure = error
            if failure is None:
                last_success = time.monotonic()
            for topic, (holder, _) in list(self._waiting.items()):
                if failure and time.monotonic() - last_success > _PATIENCE_LEASES * holder.seconds:
                    self._answer(topic, protocol.Failed(str(failure), retryable=True))

    def _dispatch_reply(self, letter: Letter) -> None:
        reply = letter.message
        if isinstance(reply, TofuError):
            reply = protocol.build_reply_failure(reply)
        if isinstance(reply, protocol.Progress):
            self._on_event(reply.event)
        elif isinstance(reply, protocol.Outcome):
            for topic, (holder, _) in list(self._waiting.items()):
                if holder.id == letter.sender and letter.topic in (topic, ALL_TOPICS):
                    self._answer(topic, reply)

    async def _find_orphaned_topics(self) -> set[int]:
        """Return the topics of the requests whose recipient no longer holds the lease."""
        recipients = {topic: holder.id for topic, (holder, _) in self._waiting.items()}
        holder = await asyncio.to_thread(self._watch.look, self._target.backend)
        return {topic for topic, recipient in recipients.items() if holder is None or holder.id != recipient}

    def _answer(self, topic: int, outcome: protocol.Outcome | None) -> None:
        with suppress(KeyError):
            self._waiting.pop(topic)[1].set_result(outcome)
