"""Turns what a damaged journal or a rolled-back state leaves uncertain into in-doubt operations. No I/O."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.engine.doubts import is_plan_id
from airflow_tofu.engine.entries import Call, Intent, Settled
from airflow_tofu.engine.history import LOST_RECORDS, History, Next, build_lost_records_intent
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.lease import Holder
from airflow_tofu.engine.merging import list_missing_objects
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.builder import build_graph
from airflow_tofu.graph.steps import Step, effect_of
from airflow_tofu.providers.base import only_computes
from airflow_tofu.state.addresses import BUILTIN_PROVIDER
from airflow_tofu.state.file import State


def mark_erased_journal(journal: Journal, orphan: Holder | None) -> None:
    """Treat an empty journal as lost if `orphan`, whose lock the lease did not know, was applying its plan."""
    if orphan and orphan.plan_id == journal.plan_id and is_plan_id(journal.plan_id) and not journal.history.length:
        journal.add(build_lost_records_intent("It has no records, and the lease was lost too."))


def assess_lost_records(journal: Journal, loaded: LoadedPlan | None, *, was_settled: bool) -> None:
    """Replace the in-doubt operation for a journal's lost records with one for each step that they may have started.

    That needs the journal's plan, `loaded`. If the journal `was_settled` before the damage, nothing is in doubt.
    """
    history = journal.history
    if LOST_RECORDS not in history.unanswered:
        return
    if was_settled:
        for intent in history.doubts():
            journal.add(Settled(intent.step))
        journal.mark_committed()
    elif loaded:
        for step in _list_startable_steps(history, build_graph(loaded)):
            if call := _find_unrepeatable_call(step, loaded):
                call = "provision" if history.is_half_done(step.id) else call
                address, timestamp = _format_address(step), loaded.plan.timestamp
                journal.add(Intent(step=step.id, call=call, address=address, time=timestamp, cause="lost record"))
        journal.add(Settled(LOST_RECORDS))


def list_unrepeatable_addresses(loaded: LoadedPlan) -> set[str]:
    """Return the addresses at which the plan creates a real object or runs a provisioner."""
    return {_format_address(step) for step in build_graph(loaded) if _find_unrepeatable_call(step, loaded)}


def mark_missing_objects_in_doubt(journal: Journal, state: State) -> None:
    """Block each address whose object was created since the last commit and is absent from `state`."""
    history = journal.history
    uncommitted = {write.address for write in history.uncommitted_writes}
    for address in list_missing_objects(history, state):
        name, result, entry = str(address.instance), history.created[address], history.written[address]
        if name in uncommitted and address not in state.objects and entry and _has_real_objects(entry.provider.source):
            clues = f'the id "{result.id}"' if result.id else ""
            journal.add(
                Intent(
                    step=result.step,
                    call="create",
                    address=name,
                    time=result.started,
                    clues=clues,
                    cause="missing from state",
                )
            )


def _list_startable_steps(history: History, steps: Sequence[Step]) -> list[Step]:
    """Return the unfinished steps whose intent may be in a lost record. `steps` are in dependency order.

    A result is durable before a dependent starts, so a step behind n unfinished changes needs n + 1 lost records.
    """
    depths: dict[Step, int] = {}
    startable = []
    for step in steps:
        upstream = () if isinstance(step.operation, op.CloseBlocker) else step.upstream
        depths[step] = max((depths[earlier] for earlier in upstream), default=0)
        if isinstance(step.operation, op.Mutation) and not history.is_done(step.id):
            if depths[step] < history.lost_record_count and history.next_for(step.id) in (Next.RUN, Next.READ_FIRST):
                startable.append(step)
            depths[step] += 1
    return startable


def _find_unrepeatable_call(step: Step, loaded: LoadedPlan) -> Call | None:
    match step.operation:
        case op.ManagedApply(op.ManagedFinalPlan(desired=desired, prior=None), provider):
            if _has_real_objects(provider.config.address.source):
                return "create"
            block = loaded.root.find_resource(desired.address.block)
            return "provision" if block and any(not item.at_destroy for item in block.provisioners) else None
        case op.ManagedDestroy(op.PriorInstance(address)) if not address.deposed:
            return "provision" if loaded.root.destroy_provisioners(address.instance.block)[1] else None
    return None


def _has_real_objects(provider_source: str) -> bool:
    return provider_source != BUILTIN_PROVIDER and not only_computes(provider_source)


def _format_address(step: Step) -> str:
    assert isinstance(step.operation, op.Mutation)
    return str(effect_of(step.operation).address.instance)
