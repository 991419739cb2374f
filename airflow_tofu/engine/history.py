"""What a journal adds up to: the changes to the state, and what each step does next. No I/O.

Everything here follows from the entries alone, so any process that reads them comes to the same answers, with or
without the plan.
"""

from __future__ import annotations

import math
from enum import Enum, auto
from typing import Final, NamedTuple

from airflow_tofu.engine import entries
from airflow_tofu.engine.entries import Call, CheckReport, Intent, Outcome, Result, Write
from airflow_tofu.state import file

LOST_RECORDS: Final = "lost records"
"""The step of the in-doubt operation that stands for the unknown intents in missing or corrupt records."""


class Next(Enum):
    RUN = auto()
    READ_FIRST = auto()
    """An earlier call may have changed the object, whatever it reported."""
    SKIP = auto()
    STOP_IN_DOUBT = auto()
    STOP_SPENT = auto()


_AFTER_UNANSWERED: Final[dict[Call, Next]] = {
    **dict.fromkeys(entries.DOUBTFUL_CALLS, Next.STOP_IN_DOUBT),
    "compute": Next.RUN,
    "update": Next.READ_FIRST,
    "destroy": Next.READ_FIRST,
}
_AFTER_FINAL: Final[dict[Outcome, Next]] = {"done": Next.SKIP, "spent": Next.STOP_SPENT}


class OpenCall(NamedTuple):
    intent: Intent
    runner: str
    position: int


class _Snapshot(NamedTuple):
    """A state that the journal started from or wrote."""

    write_count: int
    """How many of the uncommitted writes it includes."""
    serial: int


def build_lost_records_intent(reason: str) -> Intent:
    return Intent(step=LOST_RECORDS, call="create", address="", time="", clues=reason, cause="lost record")


class History:
    def __init__(self) -> None:
        self.length = 0
        self.started: entries.Started | None = None
        self.results: dict[str, tuple[Result, int]] = {}
        """Each step's latest result, and its position in the journal."""
        self.unanswered: dict[str, OpenCall] = {}
        """The calls whose outcome is not known."""
        self.mentioned: dict[str, int] = {}
        """The position of each step's latest entry of any kind."""
        self.memos: dict[str, entries.Memo] = {}
        self.openings: dict[str, dict[str, str]] = {}
        """For each step that may have written ephemeral values somewhere, the openings that they came from."""
        self.written: dict[file.ObjectAddress, file.Entry | None] = {}
        self.created: dict[file.ObjectAddress, Result] = {}
        """The result that first stored each object that the plan has created."""
        self.outputs: dict[str, file.StoredOutput | None] = {}
        self.checks: dict[tuple[str, bool], CheckReport] = {}
        self.requests: set[str] = set()
        """Those that have settled a doubt."""
        self.left_out: list[str] = []
        self.revision = 0
        """Grows whenever the state may have changed."""
        self.is_committed = False
        self.is_damaged = False
        self.lost_record_count: float = 0
        """Infinite if the journal lost its end, so that the number is unknown."""
        self.write_count = 0
        self.uncommitted_writes: list[Write] = []
        """The writes since the last `Committed`, in order."""
        self.stored_serial = 0
        """The serial of the last checkpoint that was stored."""
        self._touched: set[str] = set()
        self._half_done: set[str] = set()
        self._own_states: dict[str, _Snapshot] = {}
        """By digest, what the stored state can be if nobody else wrote it."""
        self._earlier_states: dict[str, _Snapshot] = {}
        """Those that were replaced since the last `Committed`. A rollback can bring one back."""
        self._stored_states: list[_Snapshot] = []
        """The checkpoints that were stored since the last `Committed`."""

    def record(self, entry: entries.Entry, writer: str) -> None:
        self.length += 1
        self.is_committed = False
        if isinstance(entry, Intent | Result | entries.Settled):
            self.mentioned[entry.step] = self.length
        match entry:
            case entries.Started():
                self.started, self._own_states = entry, {entry.base: _Snapshot(0, 0)}
                self._add_writes(entry.writes)
            case Intent(step=step):
                self._record_intent(entry, writer)
                self.lost_record_count += math.inf if step == LOST_RECORDS else 0
            case Result():
                self._record_result(entry)
            case entries.Settled(step):
                self._record_settled(step)
            case entries.Answered(request):
                self.requests.add(request)
            case entries.Memo():
                self.memos[entry.name] = entry
            case entries.Checkpoint(digest, serial):
                self._own_states[digest] = _Snapshot(len(self.uncommitted_writes), serial)
            case entries.Stored(digest):
                self._record_stored(digest)
            case entries.Merged(left_out):
                self._own_states, self._earlier_states = {}, {}
                self.left_out += left_out
            case entries.Committed(write_count):
                self._record_committed(write_count)

    def record_loss(self, record_count: int, reason: str) -> None:
        """Note that `record_count` records at this position are missing or corrupt."""
        self.lost_record_count += record_count
        self.is_committed = False
        if LOST_RECORDS not in self.unanswered:
            self._record_intent(build_lost_records_intent(reason), "")

    def next_for(self, step: str) -> Next:
        """For a step that nobody is running."""
        if step in self.unanswered:
            return _AFTER_UNANSWERED[self.unanswered[step].intent.call]
        if step in self.results and (final := _AFTER_FINAL.get(self.results[step][0].outcome)):
            return final
        return Next.READ_FIRST if step in self._touched else Next.RUN

    def is_done(self, step: str) -> bool:
        return self.next_for(step) is Next.SKIP

    def is_half_done(self, step: str) -> bool:
        return step in self._half_done

    def doubts(self) -> list[Intent]:
        """While nobody is running the plan."""
        return [call.intent for step, call in self.unanswered.items() if self.next_for(step) is Next.STOP_IN_DOUBT]

    def is_own_state(self, digest: str) -> bool:
        """Whether a stored state is the one that this journal started from or wrote last, not someone else's."""
        return digest in self._own_states or digest in self._earlier_states

    @property
    def has_uncommitted_results(self) -> bool:
        return bool(self.written and self.uncommitted_writes)

    def list_unstored_writes(self, serial: int) -> list[Write]:
        """Return the writes that someone else's state with this `serial` cannot have inherited from a checkpoint."""
        inherited_count = max((state.write_count for state in self._stored_states if state.serial < serial), default=0)
        return self.uncommitted_writes[inherited_count:]

    def applied_to(self, state: file.State) -> file.State:
        """The plan's prior state, or any checkpoint of this journal, with every result so far."""
        assert self.started is not None
        objects = state.objects | dict(write.decoded() for write in self.started.writes) | self.written
        return file.State(
            terraform_version=self.started.version,
            serial=max(state.serial, self.stored_serial),
            lineage=self.started.lineage,
            outputs={name: output for name, output in (state.outputs | self.outputs).items() if output},
            objects={address: entry for address, entry in objects.items() if entry},
            check_results=state.check_results,
        )

    def _add_writes(self, writes: tuple[Write, ...]) -> None:
        self.uncommitted_writes += writes
        self.write_count += len(writes)

    def _record_stored(self, digest: str) -> None:
        state = self._own_states.get(digest, _Snapshot(0, 0))  # Its `Checkpoint` may be in a lost record.
        # In format 1, a checkpoint without writes holds the moves and imports, which earlier states lack.
        if state.write_count:
            self._earlier_states |= self._own_states
        self._own_states = {digest: state}
        self._stored_states.append(state)
        self.stored_serial = state.serial

    def _record_committed(self, write_count: int | None) -> None:
        self._stored_states = []
        if write_count is None or write_count >= self.write_count:
            self.is_committed, self.uncommitted_writes, self._earlier_states = True, [], {}
            self._own_states = {digest: state._replace(write_count=0) for digest, state in self._own_states.items()}

    def _record_intent(self, intent: Intent, writer: str) -> None:
        self.is_damaged |= intent.cause == "lost record"
        self.unanswered[intent.step] = OpenCall(intent, writer, self.length)
        if _AFTER_UNANSWERED[intent.call] is Next.READ_FIRST:
            self._touched.add(intent.step)
        if intent.openings:
            self.openings[intent.step] = intent.openings

    def _record_settled(self, step: str) -> None:
        call = self.unanswered.pop(step, None)
        if call and call.intent.call not in entries.DOUBTFUL_CALLS:  # It was withdrawn, so it wrote nothing.
            self.openings.pop(step, None)

    def _record_result(self, result: Result) -> None:
        self.results[result.step] = (result, self.length)
        if result.outcome != "doubt":
            self.unanswered.pop(result.step, None)
        if result.outcome == "partial":
            self._half_done.add(result.step)
        if result.outcome == "failed" and result.step not in self._half_done:
            self.openings.pop(result.step, None)
        self.revision += bool(result.writes or result.outputs or result.checks)
        self._add_writes(result.writes)
        for address, entry in map(Write.decoded, result.writes):
            self.written[address] = entry
            if entry and not address.deposed and result.step.startswith("create "):
                self.created.setdefault(address, result)
        self.outputs |= result.outputs
        self.checks.update({(report.address, report.is_data_source): report for report in result.checks})
