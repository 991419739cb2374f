"""Why a change has its action, in words that quote no value."""

from __future__ import annotations

from typing import Final

from airflow_tofu.plan.model import Change, Mode
from airflow_tofu.values.paths import Path, format_path
from airflow_tofu.values.schema import Schema

_NAMED: Final = 5
_REASONS: Final = {
    1: "it is tainted",
    2: "its replacement was requested",
    4: "it is no longer in the configuration",
    5: "its block has changed between `count`, `for_each` and neither",
    6: "its index is past `count`",
    7: "its key is no longer in `for_each`",
    8: "its module is no longer in the configuration",
    9: "`replace_triggered_by` calls for it",
    10: "its arguments are not known until the apply",
    11: "it depends on something that changes",
    12: "it was moved to an address that is not in the configuration",
    13: "it belongs to a `check` block",
    14: "`enabled` is false",
    15: "state records that it had `destroy = false`",
    16: "it has `destroy = false`",
}
"""By the number that a saved plan has for each."""


def reason_for(change: Change, schema: Schema, mode: Mode) -> str:
    reasons = [_REASONS[change.reason]] if change.reason in _REASONS else []
    if change.action.creates and change.before:
        names = [
            f"`{name}`" for name in dict.fromkeys(_declared(path, schema) for path in change.replace_paths) if name
        ]
        if names:
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            verb = "forces" if len(names) == 1 else "force"
            reasons.append(f"{', '.join(names[:_NAMED])}{more} {verb} replacement")
        if change.action.forgets:
            reasons.append("the old object is forgotten, not destroyed")
        elif change.action.deposes:
            reasons.append("the new object is created first")
    elif change.deposed:
        return "it is left over from an earlier replacement"
    elif mode is Mode.DESTROY and change.action.destroys and not reasons:
        return "this is a plan to destroy"
    return "; ".join(reasons)


def _declared(path: Path, schema: Schema) -> str:
    """A path as far as the schema names it. Beyond that come keys, which are values."""
    inside: Schema | None = schema
    for length, step in enumerate(path):
        if isinstance(step, str) and inside and (step in inside.attributes or step in inside.blocks):
            inside = inside.nested[step].schema if step in inside.nested else None
        elif isinstance(step, str) or isinstance(step.key, str):
            return format_path(path[:length])
    return format_path(path)
