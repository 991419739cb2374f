"""`ignore_changes`: puts prior values in the place of configured ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from airflow_tofu.values.paths import Index, Path, child, children
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.structures import with_elements
from airflow_tofu.values.types import MapType, ObjectType
from airflow_tofu.values.value import Value


def ignore_changes(
    ignored: Sequence[Path] | Literal["all"], prior: Value, config: Value, schema: Schema | None
) -> Value:
    """Without a schema, `config` stands for a planned value, which may hold what only the provider can set."""
    if prior.is_null:
        return config
    if ignored == "all":
        return (
            schema.without(prior, lambda attribute: attribute.computed and not attribute.optional) if schema else prior
        )
    for path in ignored:
        config = _restore(prior, config, path)
    return config


def _restore(prior: Value, config: Value, path: Path) -> Value:
    if not path:
        return prior
    step, rest = path[0], path[1:]
    if not rest and isinstance(step, Index) and isinstance(step.key, str):
        return _restore_key(prior, config, step.key)
    # A map is entered only by index, and an object only by name.
    if isinstance(step, str) != isinstance(config.type, ObjectType):
        return config
    old, new = child(prior, step), child(config, step)
    if old is None or new is None:
        return config
    replaced = _restore(old, new, rest)
    return with_elements(config, [replaced if each == step else item for each, item in children(config)])


def _restore_key(prior: Value, config: Value, key: str) -> Value:
    """A key of a map may come or go. On anything but a map, OpenTofu ignores the whole value."""
    if not isinstance(config.type, MapType):
        return prior
    if not config.is_known:
        return config
    items = {name: item for name, item in (config.data or {}).items() if name != key}
    if (old := child(prior, key)) is not None:
        items[key] = old
    return Value(config.type, items, config.marks) if items or not config.is_null else config
