"""The rules that a provider's plan must keep. A breach is named by its path, never by its values."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_tofu.providers.base import Planned
from airflow_tofu.values.equality import equals
from airflow_tofu.values.paths import Path, child, children, elements, is_wholly_known, lookup
from airflow_tofu.values.schema import Attribute, Nested, Nesting, Schema
from airflow_tofu.values.value import Value, null


def departures(schema: Schema, prior: Value, config: Value, planned: Value, path: Path = ()) -> Iterator[Path]:
    """Where a plan holds neither what was configured, nor what was there before, nor what is the provider's to say."""
    if type(planned.data) is not dict or type(config.data) is not dict:
        if not _same(planned, config):
            yield path
        return
    for name, attribute in schema.attributes.items():
        values = (child(prior, name) or null(), config.data[name], planned.data[name])
        yield from _in_attribute(attribute, *values, (*path, name))
    for name, nested in schema.blocks.items():
        if nested.schema.computed and config.data[name].is_null:
            if planned.data[name].is_null and not nested.is_single:
                yield (*path, name)
        elif not _same(planned.data[name], config.data[name]):
            values = (child(prior, name) or null(), config.data[name], planned.data[name])
            yield from _in_nested(nested, *values, (*path, name))


def forces_replacement(schema: Schema, prior: Value, planned: Planned) -> list[Path]:
    """Of the paths that the provider lists, those whose value really changes. A write-only one always does."""
    forcing = []
    for path in () if prior.is_null else planned.replace:
        attribute = schema.attribute_at(path)
        is_same = equals(lookup(prior, path) or null(), lookup(planned.value, path) or null())
        if not is_same or (attribute and attribute.write_only):
            forcing.append(path)
    return forcing


def _in_attribute(attribute: Attribute, prior: Value, config: Value, planned: Value, path: Path) -> Iterator[Path]:
    if attribute.write_only:
        is_kept = planned.is_null
    elif config.is_null:
        is_kept = planned.is_null or attribute.computed
    else:
        is_kept = _same(planned, config) or (not prior.is_null and _same(planned, prior))
    if is_kept or (attribute.computed and not attribute.optional):
        return
    if attribute.nested and not config.is_null:
        yield from _in_nested(attribute.nested, prior, config, planned, path)
    else:
        yield path


def _in_nested(nested: Nested, prior: Value, config: Value, planned: Value, path: Path) -> Iterator[Path]:
    if nested.is_single:
        yield from departures(nested.schema, prior, config, planned, path)
    elif not config.is_known or not planned.is_known or planned.is_null:
        yield path
    elif nested.nesting is Nesting.SET:
        # Elements cannot be matched once the provider has filled them in.
        if not all(item.is_known for item in elements(planned)):
            yield path
    elif {step for step, _ in children(planned)} != {step for step, _ in children(config)}:
        yield path
    else:
        for step, item in children(planned):
            wanted = child(config, step) or null()
            yield from departures(nested.schema, child(prior, step) or null(), wanted, item, (*path, step))


def _same(left: Value, right: Value) -> bool:
    """Equal, counting any unknown as equal to any other."""
    if left == right or not (left.is_known or right.is_known):
        return True
    if is_wholly_known(left) or is_wholly_known(right) or not (left.is_known and right.is_known):
        return equals(left, right) is True
    ours, theirs = dict(children(left)), dict(children(right))
    return ours.keys() == theirs.keys() and all(_same(ours[step], theirs[step]) for step in ours)
