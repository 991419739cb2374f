"""Builds the review of a plan from the plan file and its providers' schemas. No I/O."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, Literal

from msgspec.structs import replace

from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.config.objects import SchemaLookup
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.changes import operations_of
from airflow_tofu.graph.steps import effect_of
from airflow_tofu.plan import model as saved
from airflow_tofu.plan.identity import plan_id
from airflow_tofu.review.diff import Differ, Leaf, Region, keys_of
from airflow_tofu.review.drift import DriftJudge
from airflow_tofu.review.hiding import sides_of, with_copies_marked
from airflow_tofu.review.model import Action, Change, Difference, Drift, Review
from airflow_tofu.review.reasons import reason_for
from airflow_tofu.state.addresses import DATA, MANAGED
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.secrets import Secrets
from airflow_tofu.values.value import SENSITIVE, Value

MAX_DIFFERENCES: Final = 200
"""Of one change."""
MAX_TOTAL_CHARACTERS: Final = 16_000_000
"""Shared evenly between the objects of a large plan."""

_INVISIBLE: Final = "only a type changes, or what is sensitive"
_MODES: Final[dict[saved.Mode, Literal["normal", "destroy", "refresh only"]]] = {
    saved.Mode.NORMAL: "normal",
    saved.Mode.DESTROY: "destroy",
    saved.Mode.REFRESH_ONLY: "refresh only",
}


def build_review(loaded: LoadedPlan, schemas: SchemaLookup, secrets: Secrets) -> Review:
    """`secrets` must be seeded from `loaded`, because any object may hold a copy of another's secret."""
    plan = loaded.plan

    def schema_of(change: saved.Change) -> Schema:
        return schemas(change.provider.source, change.address.resource)

    def decode_sides(change: saved.Change) -> tuple[Value, Value]:
        before, after = map(with_copies_marked, sides_of(change, schema_of(change)))
        return before, after

    changes = [(change, action) for change in plan.changes if (action := _action_of(change))]
    drifts = [drift for drift in plan.drift if drift.action is not saved.Action.NO_OP]
    changed, drifted = [decode_sides(change) for change, _ in changes], list(map(decode_sides, drifts))
    differ, judge = Differ(secrets), DriftJudge(loaded)
    allowance = MAX_TOTAL_CHARACTERS // max(1, len(changes) + len(drifts))

    planned = {
        (change.address, change.deposed): (change, _arranged(change, differ.leaves(*sides)))
        for (change, _), sides in zip(changes, changed, strict=True)
    }
    reviewed_drift = []
    for drift, sides in zip(drifts, drifted, strict=True):
        found, is_deleted = differ.leaves(*sides), drift.action.destroys
        matters = judge.matters(drift, found, *planned.get((drift.address, drift.deposed), (None, [])))
        differences, omitted = _capped([] if is_deleted else found, allowance)
        if found or is_deleted:
            kind: Literal["changed", "deleted"] = "deleted" if is_deleted else "changed"
            reviewed_drift.append(
                Drift(address=str(drift.address), kind=kind, matters=matters, differences=differences, omitted=omitted)
            )

    def reviewed(change: saved.Change, action: Action) -> Change:
        leaves = planned[change.address, change.deposed][1]
        # A forgotten object keeps its attributes.
        differences, omitted = _capped([] if action == "forget" else leaves, allowance)
        is_invisible = action == "update" and not leaves
        return Change(
            address=str(change.address),
            action=action,
            deposed=change.deposed,
            steps=_steps_of(change, loaded),
            reason=_INVISIBLE if is_invisible else reason_for(change, schema_of(change), plan.mode),
            is_from_drift=judge.is_answer(change, leaves),
            differences=differences,
            omitted=omitted,
            moved_from=change.moved_from,
            is_import=change.is_import,
        )

    return Review(
        plan_id=plan_id(loaded.digest),
        mode=_MODES[plan.mode],
        producer=str(plan.producer),
        planned_at=plan.timestamp,
        changes=tuple(reviewed(*each) for each in sorted(changes, key=lambda each: _place(each[0]))),
        drift=tuple(reviewed_drift),
        outputs=tuple(each for output in plan.output_changes for each in _output_differences(output, differ)),
    )


def _action_of(change: saved.Change) -> Action | None:
    action, mode = change.action, change.address.resource.mode
    if mode != MANAGED:
        return "read" if mode == DATA and action is saved.Action.READ else None
    if action is saved.Action.NO_OP:
        return "import" if change.is_import else "move" if change.moved_from else None
    if action.creates:
        return "replace" if action.destroys or action.forgets else "create"
    return "destroy" if action.destroys else "forget" if action.forgets else "update"


def _place(change: saved.Change) -> tuple[object, ...]:
    """By address, with `[2]` before `[10]`."""
    module, resource, key = change.address
    steps = (*module, (str(resource), key))
    # The type comes first, because keys of different types cannot be compared.
    return bool(module), [(name, type(key).__name__, 0 if key is None else key) for name, key in steps]


def _steps_of(change: saved.Change, loaded: LoadedPlan) -> tuple[str, ...]:
    return tuple(str(effect_of(each)) for each in operations_of(change, loaded) if isinstance(each, op.Mutation))


def _arranged(change: saved.Change, leaves: list[Leaf]) -> list[Leaf]:
    """What forces a replacement comes first and what is unknown last, so that a cap drops what says least."""
    if change.action.creates and change.before:
        forcing = Region(list(map(keys_of, change.replace_paths)))
        # A new object lacks the empty values that a provider filled in for the old one.
        leaves = [
            leaf._replace(difference=replace(leaf.difference, forces_replacement=True))
            if forcing.touches(leaf.keys)
            else leaf
            for leaf in leaves
            if forcing.touches(leaf.keys) or not (leaf.after.is_null and leaf.is_noise)
        ]
    return sorted(leaves, key=lambda leaf: (not leaf.difference.forces_replacement, not leaf.after.is_known))


def _output_differences(output: saved.OutputChange, differ: Differ) -> tuple[Difference, ...]:
    marks = SENSITIVE if output.is_sensitive else 0
    leaves = differ.leaves(output.before.marked(marks), output.after.marked(marks), output.name)
    if not leaves and output.action is not saved.Action.NO_OP and not (output.before.is_null and output.after.is_null):
        return (Difference(output.name, note=_INVISIBLE),)
    differences, omitted = _capped(leaves, MAX_TOTAL_CHARACTERS)
    return (*differences, Difference(output.name, note=f"{omitted:,} more differences")) if omitted else differences


def _capped(leaves: Sequence[Leaf], allowance: int) -> tuple[tuple[Difference, ...], int]:
    """Those that fit, and how many do not."""
    kept = []
    for leaf in leaves[:MAX_DIFFERENCES]:
        each = leaf.difference
        kept.append(each)
        allowance -= len(each.path) + len(each.before or "") + len(each.after or "") + sum(map(len, each.lines))
        if allowance <= 0:
            break
    return tuple(kept), len(leaves) - len(kept)
