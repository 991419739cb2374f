"""The built-in resource `terraform_data`, whose outputs repeat its inputs once it is applied."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from airflow_tofu.providers.base import Planned
from airflow_tofu.values.paths import Path, unmark_deep
from airflow_tofu.values.schema import Attribute, Nested, Nesting, Schema
from airflow_tofu.values.types import BOOL, DYNAMIC, STRING
from airflow_tofu.values.value import Value, null, object_of, string, unknown

SCHEMA: Final = Schema(
    {
        "id": Attribute(STRING, computed=True),
        "input": Attribute(DYNAMIC, optional=True),
        "output": Attribute(DYNAMIC, computed=True),
        "triggers_replace": Attribute(DYNAMIC, optional=True),
    }
)
_STORE_SCHEMA: Final = Schema(
    {
        "input": Attribute(DYNAMIC, optional=True, write_only=True),
        "output": Attribute(DYNAMIC, computed=True),
        "replace": Attribute(BOOL, optional=True),
        "sensitive": Attribute(BOOL, optional=True),
        "sensitive_output": Attribute(DYNAMIC, computed=True, sensitive=True),
        "version": Attribute(DYNAMIC, optional=True),
    }
)
SCHEMA_WITH_STORE: Final = replace(SCHEMA, blocks={"store": Nested(Nesting.SINGLE, _STORE_SCHEMA)})
_STORE_OUTPUTS: Final = ("sensitive_output", "output")


def plan_change(prior: Value, proposed: Value) -> Planned:
    """Plan a create or an update. Both values are unmarked."""
    old, new = prior.data, dict(proposed.data)
    replace_paths: list[Path] = []
    if old is None or old["triggers_replace"] != new["triggers_replace"]:
        old, new["id"] = None, unknown(STRING)
        replace_paths.append(("triggers_replace",))
    if old is None or old["input"] != new["input"]:
        # The releases that have `store` also plan a null output for an update to a null input.
        is_known_null = new["input"].is_null and (old is None or "store" in new)
        new["output"] = new["input"] if is_known_null else unknown(new["input"].type)
    if store := new.get("store", null()).data:
        store = _plan_store((old and old["store"].data) or _STORE_SCHEMA.empty.data, store)
        new["store"] = object_of(store)
        if store["replace"].data is True and not all(store[name].is_known for name in _STORE_OUTPUTS):
            new["id"] = unknown(STRING)
            replace_paths.append(("store", "input"))
    return Planned(object_of(new), replace=replace_paths)


def _plan_store(old: Mapping[str, Value], new: Mapping[str, Value]) -> dict[str, Value]:
    """The stored value is renewed when `version` changes or, without a version, when it differs from `input`."""
    store = dict(new)
    stored_value = new["output"] if new["sensitive_output"].is_null else new["sensitive_output"]
    is_outdated = stored_value != new["input"] if new["version"].is_null else new["version"] != old["version"]
    if stored_value.is_null and new["input"].is_null:
        stored_value = new["input"]
    elif is_outdated:
        stored_value = unknown(new["input"].type)
    elif old["sensitive"] == new["sensitive"]:
        return store | {"input": null()}
    output_name = "sensitive_output" if new["sensitive"].data is True else "output"
    return store | dict.fromkeys(("input", *_STORE_OUTPUTS), null()) | {output_name: stored_value}


def apply_change(planned: Value, config: Value) -> Value:
    """Fill in the unknowns of the unmarked value `planned`. Only `config` holds the write-only `store.input`."""
    new = dict(planned.data)
    if not new["output"].is_known:
        new["output"] = new["input"]
    if not new["id"].is_known:
        new["id"] = string(str(uuid.uuid4()))
    if store := new.get("store", null()).data:
        store_input = unmark_deep(config.data["store"].data["input"])
        new["store"] = object_of(store | {name: store_input for name in _STORE_OUTPUTS if not store[name].is_known})
    return object_of(new)
