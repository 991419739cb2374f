"""Whether people have allowed a plan to be applied.

    <plan id>/clearance/terms       what planning saw, which applying must see too
    <plan id>/clearance/request     the plan needs approval
    <plan id>/clearance/decision    the answer
    <plan id>/clearance/withdrawal  a guard refused it, nobody answered, or a newer plan took its place

Each record is created once and never replaced, so an answer is final, and giving it needs neither lease nor lock.
Every runner reads them, wherever it was started. A plan with none of them is free to run, unless retention has
removed them (see `expired_approvals`).
"""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Final, Literal, TypeVar

import msgspec
from msgspec import Struct

from airflow_tofu.backends.base import Backend, ConflictError
from airflow_tofu.engine.entries import Memo
from airflow_tofu.engine.expired_approvals import read_expired_approvals
from airflow_tofu.exceptions import TofuError
from airflow_tofu.formats import CorruptRecordError, decode_versioned
from airflow_tofu.moments import format_moment

FORMAT_VERSION: Final = 1


class NotClearedError(TofuError):
    """The plan lacks an approval that it needs, or has been withdrawn."""


class _Record(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION


class Terms(_Record, frozen=True, kw_only=True):
    memos: tuple[Memo, ...]
    """AWS accounts and regions, and the hashes of files. They open the plan's journal."""


class Request(_Record, frozen=True, kw_only=True):
    stack: str


class Decision(_Record, frozen=True, kw_only=True):
    is_approved: bool
    digest: str
    bundle: str
    approver: str
    time: float
    expires: float


class Withdrawal(_Record, frozen=True, kw_only=True):
    kind: Literal["refused", "expired", "superseded"]
    reason: str
    """Follows "Plan 1a2b3c"."""


_RECORD_NAMES: Final[dict[type[_Record], str]] = {
    Terms: "terms",
    Request: "request",
    Decision: "decision",
    Withdrawal: "withdrawal",
}
_EXPIRED: Final = Withdrawal(
    kind="expired", reason="is too old: retention has removed its approval records. Make a new plan."
)
_CORRUPT: Final = Withdrawal(kind="refused", reason="has a corrupt approval record. Make a new plan.")

_RecordT = TypeVar("_RecordT", bound=_Record)


@dataclass(frozen=True)
class Clearance:
    plan_id: str
    terms: Terms | None = None
    request: Request | None = None
    decision: Decision | None = None
    withdrawal: Withdrawal | None = None

    @property
    def standing(self) -> str | None:
        """A word for why it may not run, whatever the time."""
        if self.decision and not self.decision.is_approved:
            return "rejected"
        if self.withdrawal:
            return self.withdrawal.kind
        return "not approved" if self.request and not self.decision else None

    def objection(self, digest: str, bundle: str | None = None) -> NotClearedError | None:
        """Why no change may start now. `bundle` is the one that the plan and its files came from, if any."""
        decision = self.decision
        if decision and not decision.is_approved:
            problem = f"was rejected by {decision.approver} at {format_moment(decision.time)}. Make a new plan."
        elif self.withdrawal:
            problem = self.withdrawal.reason
        elif self.request is None:
            return None
        elif decision is None:
            problem = f"has not been approved. Answer the request of the `approve` task of {self.request.stack}."
        elif decision.digest != digest or bundle not in (None, decision.bundle):
            problem = "is not the one that was approved. Make a new plan."
        elif time.time() >= decision.expires:
            problem = f"was approved until {format_moment(decision.expires)}, which has passed. Make a new plan."
        else:
            return None
        return NotClearedError(f"Plan {self.plan_id} {problem}")


def read_clearance(backend: Backend, plan_id: str, planned_at: str = "") -> Clearance:
    """A corrupt or expired record withdraws the plan. `planned_at` is its timestamp, if that is known. Blocks."""
    present = backend.list_records(f"{plan_id}/clearance/")

    def read(kind: type[_RecordT]) -> _RecordT | None:
        name = _name(plan_id, kind)
        if name not in present:
            return None
        return decode_versioned(backend.read_record(name), kind, FORMAT_VERSION, f"The record {name}")

    try:
        clearance = Clearance(plan_id, read(Terms), read(Request), read(Decision), read(Withdrawal))
    except CorruptRecordError:
        return Clearance(plan_id, withdrawal=_CORRUPT)
    if read_expired_approvals(backend).includes_plan(plan_id, planned_at):
        return Clearance(plan_id, withdrawal=_EXPIRED)
    return clearance


def put_on_record(backend: Backend, plan_id: str, record: _Record) -> None:
    """Unless there is one of its kind already, which then stands. Blocks."""
    with suppress(ConflictError):
        backend.create_record(_name(plan_id, type(record)), msgspec.json.encode(record))


def _name(plan_id: str, kind: type[_Record]) -> str:
    return f"{plan_id}/clearance/{_RECORD_NAMES[kind]}"
