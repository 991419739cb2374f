"""Plans a change again, and holds the answer to the plan that was saved."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice, takewhile

from msgspec.structs import replace

from airflow_tofu.config.ignored import ignore_changes
from airflow_tofu.config.model import Lifecycle
from airflow_tofu.engine.instances import with_marks_of
from airflow_tofu.exceptions import InconsistentPlanError
from airflow_tofu.plan.model import Change
from airflow_tofu.providers.base import Object, Planned, Provider, Subject
from airflow_tofu.providers.proposal import propose
from airflow_tofu.providers.rules import departures, forces_replacement
from airflow_tofu.values.paths import Path, Step, format_path, unmark_deep
from airflow_tofu.values.promises import broken_promises
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import Value

_LISTED = 10


async def plan_again(
    provider: Provider, subject: Subject, lifecycle: Lifecycle, prior: Object, config: Value, saved_private: bytes = b""
) -> Planned:
    """The planned value has the marks that the object will be stored with."""
    schema = subject.schema
    wanted = ignore_changes(lifecycle.ignore_changes, prior.value, config, schema)
    old, new = unmark_deep(prior.value), schema.nullify_empty_computed_blocks(unmark_deep(wanted))
    planned = await provider.plan(subject, prior, propose(schema, old, new), new, saved_private)
    value = planned.value
    if planned.is_legacy and not value.is_null:
        # Such a provider may fill in or reword what is ignored.
        value = ignore_changes(lifecycle.ignore_changes, old, value, None)
    elif paths := list_paths(departures(schema, old, new, value)):
        raise InconsistentPlanError(f"The provider planned values that the configuration does not allow, at {paths}.")
    return replace(planned, value=schema.mark_sensitive(with_marks_of(wanted, value)))


def require_saved(change: Change, subject: Subject, prior: Object, planned: Planned) -> None:
    if paths := list_paths(forces_replacement(subject.schema, prior.value, planned)):
        raise InconsistentPlanError(
            f"The saved plan has an update, but {paths} now forces a replacement. Nothing was changed. Make a new plan."
        )
    saved = change.planned_value(subject.schema, InvalidUtf8.PRESERVE)
    if paths := list_paths(broken_promises(saved, planned.value, subject.schema)):
        raise InconsistentPlanError(
            f"The final plan differs from the saved one at {paths}. Nothing was changed. Make a new plan."
        )


def list_paths(paths: Iterable[Path]) -> str:
    """Only as far as the first key, since the keys of a map may be sensitive."""
    names = (
        format_path(tuple(takewhile(_is_safe_to_show, path))) or "the object itself" for path in islice(paths, _LISTED)
    )
    return ", ".join(dict.fromkeys(names))


def _is_safe_to_show(step: Step) -> bool:
    return isinstance(step, str) or isinstance(step.key, int)
