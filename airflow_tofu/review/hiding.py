"""Finds what must stay hidden: marked values, and the copies of them that providers leave unmarked."""

from __future__ import annotations

from airflow_tofu.plan.model import Change
from airflow_tofu.values.paths import Path, elements, lookup, mark_paths, marked_paths, unmark_deep
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, Value, null


def sides_of(change: Change, schema: Schema) -> tuple[Value, Value]:
    """The object before and after. Each is marked wherever either of them is."""
    before = change.prior_value(schema) if change.before else null()
    after = change.planned_value(schema) if change.after else null()
    paths = [*_secret_paths(before, schema), *_secret_paths(after, schema)]
    return mark_paths(before, paths, SENSITIVE), mark_paths(after, paths, SENSITIVE)


def with_copies_marked(value: Value) -> Value:
    """Also marks an attribute that mirrors a marked one, as `tags_all` does `tags`.

    A search for the secrets' text would miss the keys of a sensitive map, and the booleans in it.
    """
    if type(value.data) is not dict:
        return value
    copies: list[Path] = []
    for path in marked_paths(value, SENSITIVE):
        secret = lookup(value, path)
        if secret is None or secret.is_null or not path or not (path[1:] or elements(secret)):
            continue
        for name, attribute in value.data.items():
            found = lookup(attribute, path[1:]) if name != path[0] and elements(attribute) else None
            if found is not None and _holds(found, secret):
                copies.append((name, *path[1:]))
    return mark_paths(value, copies, SENSITIVE)


def _secret_paths(value: Value, schema: Schema) -> list[Path]:
    return marked_paths(schema.mark_write_only(schema.mark_sensitive(value)), SENSITIVE | EPHEMERAL)


def _holds(found: Value, secret: Value) -> bool:
    if type(found.data) is dict and type(secret.data) is dict:
        return bool(secret.data.keys() <= found.data.keys())
    return bool(unmark_deep(found).data == unmark_deep(secret).data)
