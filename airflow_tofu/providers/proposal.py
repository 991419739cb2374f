"""What we ask a provider to plan: the configuration, with the prior value wherever the provider decides."""

from __future__ import annotations

from airflow_tofu.values.paths import Step, child, children, elements
from airflow_tofu.values.schema import Attribute, Nested, Nesting, Schema
from airflow_tofu.values.structures import with_elements
from airflow_tofu.values.types import SetType
from airflow_tofu.values.value import Value


def propose(schema: Schema, prior: Value | None, config: Value) -> Value:
    """Both values are unmarked."""
    if prior is None or type(prior.data) is not dict or type(config.data) is not dict:
        return config
    old, new = prior.data, dict(config.data)
    for name, attribute in schema.attributes.items():
        if attribute.computed and new[name].is_null and not _was_configured(attribute, old[name]):
            new[name] = old[name]
        elif attribute.nested:
            new[name] = _propose_nested(attribute.nested, old[name], new[name])
    for name, nested in schema.blocks.items():
        new[name] = _propose_nested(nested, old[name], new[name])
    return schema.object(new)


def _was_configured(attribute: Attribute, prior: Value) -> bool:
    """Whether an optional structure holds something that only a configuration can have put there."""
    return attribute.optional and attribute.nested is not None and _holds_configured(attribute.nested, prior)


def _holds_configured(nested: Nested, value: Value) -> bool:
    return any(
        not item.data[name].is_null
        and (not inner.computed or (inner.nested is not None and _holds_configured(inner.nested, item.data[name])))
        for _, item in nested.objects(value)
        for name, inner in nested.schema.attributes.items()
    )


def _propose_nested(nested: Nested, prior: Value, config: Value) -> Value:
    if nested.is_single:
        return propose(nested.schema, prior, config)
    if not elements(config) or not elements(prior):
        return config
    if nested.nesting is Nesting.SET:
        # Elements have no key, so each takes the first prior one that it could have led to.
        unused = list(elements(prior))
        items = []
        for item in elements(config):
            position = next((i for i, old in enumerate(unused) if _could_lead_to(nested.schema, item, old)), None)
            items.append(item if position is None else propose(nested.schema, unused.pop(position), item))
    else:
        items = [propose(nested.schema, child(prior, step), item) for step, item in children(config)]
    return with_elements(config, items)


def _could_lead_to(schema: Schema, config: Value, prior: Value) -> bool:
    """Whether the objects differ only where the configuration leaves a computed attribute out."""
    if config == prior or prior.is_null:
        return True
    if type(config.data) is not dict:
        return False
    for name, old in prior.data.items():
        new = config.data[name]
        if new == old:
            continue
        if isinstance(new.type, SetType):
            return False
        if name in schema.nested:
            nested = schema.nested[name]
            if not all(_has_origin(nested.schema, new, path, item) for path, item in nested.objects(old)):
                return False
        elif not (schema.attributes[name].computed and new.is_null):
            return False
    return True


def _has_origin(schema: Schema, config: Value, path: tuple[Step, ...], prior: Value) -> bool:
    origin = child(config, path[0]) if path else config
    return origin is not None and _could_lead_to(schema, origin, prior)
