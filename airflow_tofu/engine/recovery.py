"""What a person does about a plan that did not finish: look at it, recover it, and settle its doubts."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from airflow_tofu.engine.clearance import read_clearance
from airflow_tofu.engine.custody import Custody
from airflow_tofu.engine.doubts import Doubt, is_plan_id
from airflow_tofu.engine.entries import Settled
from airflow_tofu.engine.history import History, Next
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.journal_scan import rebuild_lease
from airflow_tofu.engine.lease import LeaseWatch, parse_lock_holder
from airflow_tofu.engine.merging import list_missing_objects
from airflow_tofu.engine.reports import NEEDS_RECOVERY, Event, RunOptions, Status
from airflow_tofu.engine.salvage import assess_lost_records, mark_erased_journal
from airflow_tofu.engine.state_object import StateObject
from airflow_tofu.engine.target import Target
from airflow_tofu.exceptions import TofuError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.builder import build_graph
from airflow_tofu.state.addresses import parse_instance
from airflow_tofu.state.file import State


def status(target: Target) -> Status:
    """Takes no lock and writes nothing."""
    backend, watch, state = target.backend, LeaseWatch(), StateObject(target)
    holder = watch.glance(backend)
    orphan = None if holder else rebuild_lease(target, watch)
    state.read()
    journals = {name: Journal(target, name, "") for name in (target.plan_id, *watch.record.unsettled)}
    for journal in journals.values():
        journal.load(watch.record.record_counts.get(journal.plan_id, 0))
        mark_erased_journal(journal, orphan)
    lock, dead = backend.read_lock(), None if holder else watch.record.holder
    needs_recovery = not holder and bool(
        dead or watch.record.abandoned_locks or any(journal.has_work for journal in journals.values())
    )
    assess_lost_records(
        journals[target.plan_id], target.loaded, was_settled=target.plan_id not in watch.record.unsettled
    )
    if holder:
        held = f"airflow-tofu for {holder}, which is running"
    elif lock:
        note = ", whose runner has died" if parse_lock_holder(lock) else ""
        held = f"{lock.who} since {lock.created} (lock {lock.id}{note})"
    else:
        held = ""
    return _status(target, journals, state, holder.id if holder else "", held, needs_recovery=needs_recovery)


def list_new_plan_hazards(target: Target) -> list[str]:
    """Return a warning for each reason why a new plan could create an object twice, if the backend can be read."""
    try:
        current = status(target)
    except TofuError:
        return []
    return [*current.doubts, NEEDS_RECOVERY] if current.needs_recovery else current.doubts


async def recover(target: Target, options: RunOptions, on_event: Callable[[Event], None]) -> Status:
    async with _holding(target, options, on_event) as custody:
        pass
    return _status(target, custody.journals, custody.state, "", "", needs_recovery=False)


async def allow_retry(target: Target, options: RunOptions, on_event: Callable[[Event], None], address: str) -> None:
    """Needs no provider, and works for a plan that can no longer be applied."""
    async with _holding(target, options, on_event) as custody:
        await close_doubts(custody, doubts_at(custody, address))


def parse_doubt_name(text: str) -> str:
    """Return the canonical form of what `resolve` takes: an instance's address or a plan's id."""
    text = text.strip()
    return text if is_plan_id(text) else str(parse_instance(text))


def doubts_at(custody: Custody, address: str) -> list[Doubt]:
    name, doubts = parse_doubt_name(address), custody.doubts()
    if found := [doubt for doubt in doubts if doubt.matches_name(name)]:
        return found
    others = ", ".join(sorted({doubt.intent.address or doubt.plan_id for doubt in doubts}))
    raise TofuError(f"{name} is not in doubt. {f'These are: {others}.' if others else 'Nothing is.'}")


async def close_doubts(custody: Custody, doubts: list[Doubt]) -> None:
    """The plan's own journal is saved first, since it may hold the imported object."""
    for doubt in doubts:
        custody.journals[doubt.plan_id].add(Settled(doubt.intent.step))
    await custody.save()
    for name in {doubt.plan_id for doubt in doubts} - {custody.journal.plan_id}:
        await custody.journals[name].flush()
        await custody.state.fold(custody.journals[name])


@asynccontextmanager
async def _holding(target: Target, options: RunOptions, on_event: Callable[[Event], None]) -> AsyncIterator[Custody]:
    custody = Custody(target, options, on_event, target.loaded)
    try:
        await custody.take()
        yield custody
        await custody.fold_own()
    finally:
        await custody.release()


def _status(
    target: Target, journals: Mapping[str, Journal], state: StateObject, runner: str, lock: str, *, needs_recovery: bool
) -> Status:
    journal = journals[target.plan_id]
    history = journal.history
    kinds: dict[str, list[str]] = {kind: [] for kind in ("done", "failed", "running", "in doubt", "pending")}
    for step in build_graph(target.loaded):
        if isinstance(step.operation, op.Mutation):
            kinds[kind_of(history, step.id, runner)].append(step.id)
    # A living runner may have written between our reads of the state and of the journal.
    objection: TofuError | None = None if runner else state.objection_to(target.loaded.plan, journal)
    if len(kinds["done"]) < sum(map(len, kinds.values())):
        clearance = read_clearance(target.backend, target.plan_id, target.loaded.plan.timestamp)
        objection = clearance.objection(target.loaded.digest) or objection
    conflicts = [line for each in journals.values() for line in each.history.left_out]
    missing = [] if runner or needs_recovery else _describe_missing_objects(history, state.current, conflicts)
    return Status(
        done=kinds["done"],
        failed={step: history.results[step][0].message for step in kinds["failed"]},
        running=kinds["running"],
        in_doubt=kinds["in doubt"],
        pending=kinds["pending"],
        plan_id=target.plan_id,
        doubts=[
            str(Doubt(name, intent))
            for name, each in journals.items()
            for intent in each.history.doubts()
            if kind_of(each.history, intent.step, runner) == "in doubt"
        ],
        left_out=conflicts + missing,
        lock=lock,
        needs_recovery=needs_recovery,
        objection=str(objection or ""),
    )


def _describe_missing_objects(history: History, state: State, conflicts: list[str]) -> list[str]:
    """Return a line on each created object that `state` lacks, unless it is in doubt or among the `conflicts`."""
    listed = {intent.address for intent in history.doubts()} | {line.partition(": ")[0] for line in conflicts}
    lines = []
    for address in list_missing_objects(history, state):
        if str(address.instance) not in listed:
            object_id = history.created[address].id
            id_text = f" with the id {object_id}" if object_id else ""
            lines.append(
                f"{address.instance}: this plan created it{id_text}, and state no longer holds it. Unless it was "
                "destroyed or removed on purpose, import it before you make a new plan."
            )
    return lines


def kind_of(history: History, step: str, runner: str) -> str:
    """Where a step stands: done, failed, running, in doubt or pending. `runner` is the id of the living one, if any."""
    outcome = history.results[step][0].outcome if step in history.results else None
    if step in history.unanswered:
        if runner and history.unanswered[step].runner == runner and outcome != "doubt":
            return "running"
        return "in doubt" if history.next_for(step) is Next.STOP_IN_DOUBT else "pending"
    return "done" if outcome == "done" else "failed" if outcome in ("failed", "spent") else "pending"
