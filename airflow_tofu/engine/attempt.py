"""One try at a step: what it announces to the journal, and the result that it comes to."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from typing import Final, TypeAlias

from airflow_tofu.config.conditions import Verdict, problems
from airflow_tofu.engine.check_results import worst
from airflow_tofu.engine.doubts import Doubt
from airflow_tofu.engine.entries import (
    DOUBTFUL_CALLS,
    Call,
    CheckReport,
    Intent,
    Outcome,
    Result,
    Settled,
    Write,
    build_write,
)
from airflow_tofu.engine.history import Next
from airflow_tofu.engine.reports import Failure
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import ConfigurationError, TofuError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.steps import Step, effect_of
from airflow_tofu.state.file import Entry, ObjectAddress, StoredOutput

STOPPED: Final = Failure("", "The run was stopped, so nothing more was started.", retryable=True)
StandAside: TypeAlias = Callable[[], AbstractAsyncContextManager[None]]


class WithdrawnError(Exception):
    """Between a change's intent and its call, something happened that keeps changes from starting."""

    def __init__(self, hindrance: Failure) -> None:
        super().__init__(hindrance.message)
        self.hindrance = hindrance


class Attempt:
    """An operation notes here what it has done as it goes, so that an error at any point loses none of it."""

    def __init__(self, work: Workshop, step: Step, stand_aside: StandAside | None = None) -> None:
        """`stand_aside` is entered while an intent is written that cannot become a doubt."""
        self.step = step
        self.call_seconds: float | None = None
        self.id: str | None = None
        self.outputs: dict[str, StoredOutput | None] = {}
        self.checks: list[CheckReport] = []
        self.openings: dict[str, str] = {}
        self.is_spent = False
        """The change is made, so trying again after an error would make it twice."""
        self.is_retry = work.journal.history.next_for(step.id) is Next.READ_FIRST
        self._work = work
        self._stand_aside = stand_aside
        self._writes: list[Write] = []
        self._announced: Intent | None = None
        self._unanswered: Intent | None = None
        self._intent_position = 0
        self._started = datetime.now(UTC)
        self._clock = self._called_at = time.monotonic()

    def announce(self, call: Call, clues: str = "") -> None:
        """`clear_to_call` must follow before the call. What is done in between overlaps with the journal's write."""
        assert isinstance(self.step.operation, op.Mutation)
        self._announced = Intent(
            step=self.step.id,
            call=call,
            address=str(effect_of(self.step.operation).address.instance),
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            clues=self._work.secrets.redact(clues),
            openings=self.openings,
        )
        journal = self._work.journal
        journal.add(self._announced)
        self._intent_position = journal.history.length
        journal.stragglers.announce(self.step.id)
        self._work.custody.begin_saving()

    async def clear_to_call(self) -> None:
        """Waits until the intent, if there is one, is durable."""
        intent, self._announced = self._announced, None
        if intent is None:
            return
        # A failure while we wait spends nothing: earlier work is on record as a part, and this call has not begun.
        is_spent, self.is_spent = self.is_spent, False
        if self._stand_aside and intent.call not in DOUBTFUL_CALLS:
            async with self._stand_aside():
                await self._work.custody.save(self._intent_position)
        await self._work.custody.clear_call(self._intent_position)
        self._unanswered, self.is_spent, self._called_at = intent, is_spent, time.monotonic()

    def answered(self) -> None:
        self._unanswered, self.call_seconds = None, time.monotonic() - self._called_at

    def store(self, address: ObjectAddress, entry: Entry | None) -> None:
        old = self._work.journal.history.written.get(address, self._work.loaded.plan.prior_state.objects.get(address))
        self._writes.append(build_write(address, entry, old))

    def report(self, address: str, verdicts: Sequence[Verdict], *, unchecked: bool = False) -> None:
        """`unchecked` says that the object has further conditions, which have not been judged yet."""
        statuses = [verdict.status for verdict in verdicts]
        if unchecked:
            statuses.append("unknown")
        if statuses:
            messages = tuple(verdict.message for verdict in verdicts if verdict.message)
            self.checks.append(CheckReport(address, worst(statuses), messages))

    def require(self, address: str, verdicts: Sequence[Verdict], *, unchecked: bool = False) -> None:
        self.report(address, verdicts, unchecked=unchecked)
        if found := problems(verdicts):
            raise ConfigurationError(found)

    def record_part(self) -> None:
        self._record("partial")

    def conclude(self, error: Exception | None) -> Failure | None:
        if error is None:
            self._record("done")
            return None
        if isinstance(error, WithdrawnError):
            self._work.journal.add(Settled(self.step.id))
            return error.hindrance
        message = self._work.secrets.redact(explain(error))
        if self._unanswered and self._unanswered.call in DOUBTFUL_CALLS:
            self._record("doubt", message)
            return failure_of(self.step, f"{message}\n{Doubt(self._work.journal.plan_id, self._unanswered)}")
        if self.is_spent:
            self._record("spent", message)
            return spent(self.step, message)
        self._record("failed", message)
        return failure_of(self.step, message, retryable=isinstance(error, TofuError) and error.retryable)

    def _record(self, outcome: Outcome, message: str = "") -> None:
        result = Result(
            step=self.step.id,
            outcome=outcome,
            started=self._started.isoformat(timespec="milliseconds"),
            seconds=round(time.monotonic() - self._clock, 3),
            message=message,
            id=self.id,
            writes=tuple(self._writes),
            outputs=self.outputs,
            checks=tuple(self.checks),
            intent=self._intent_position,
        )
        self._writes = []
        self._work.journal.add(result)


def failure_of(step: Step, message: str, *, retryable: bool = False) -> Failure:
    return Failure(step.id, f"{step.id}: {message}", retryable)


def spent(step: Step, message: str) -> Failure:
    advice = "State holds the object as it now is, and this plan cannot go past it. Fix the cause and plan again."
    return failure_of(step, f"{message}\n{advice}")


def explain(error: Exception) -> str:
    if isinstance(error, TofuError | OSError):
        return str(error)
    # The text of any other exception may quote a value.
    frames = "".join(traceback.format_tb(error.__traceback__)[-8:])
    return f"airflow-tofu met an unexpected {type(error).__name__}. Please report it.\n{frames}"
