"""`count`, `for_each` and `enabled`: which instances a block has, and what each one's expressions see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from airflow_tofu.config.decode import evaluate_as
from airflow_tofu.config.model import Repetition
from airflow_tofu.exceptions import InconsistentPlanError
from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.scopes import Bindings, Scope, dialect_of
from airflow_tofu.hcl.source import HclError
from airflow_tofu.state.addresses import Key, format_key
from airflow_tofu.values.numbers import SizedInt
from airflow_tofu.values.paths import Path, is_wholly_known
from airflow_tofu.values.types import BOOL, NUMBER, STRING, SetType
from airflow_tofu.values.value import Value, number, object_of, string, unknown

Expansion: TypeAlias = Mapping[Key, Value | None] | None
"""Each instance's key with its `each.value`, or None while the keys are unknown."""


def expand(repetition: Repetition | None, scope: Scope) -> Expansion:
    if repetition is None:
        return {None: None}
    expression = repetition.expression
    if repetition.kind == "for_each":
        value = evaluate(expression, scope)
    else:
        value = evaluate_as(expression, NUMBER if repetition.kind == "count" else BOOL, scope)
    is_set = isinstance(value.type, SetType)
    if not value.is_known or (is_set and not is_wholly_known(value)):
        return None
    data = value.data
    if repetition.kind == "enabled" and type(data) is bool:
        return {None: None} if data else {}
    if repetition.kind == "count" and isinstance(data, int) and data >= 0:
        return dict.fromkeys(range(data))
    if type(data) is dict:
        return {key: data[key] for key in sorted(data)}
    if is_set and data is not None and all(item.type is STRING and not item.is_null for item in data):
        return {item.data: item for item in data}
    raise HclError(f"The value is not suitable for {repetition.kind}.", expression.location)


def create_resource_scope(scope: Scope, repetition: Repetition | None, expansion: Expansion, key: Key) -> Scope:
    """Return the scope of a planned resource instance, which is applied even if `expansion` now lacks its `key`.

    That happens with `count = fileexists("x") ? 0 : 1`, for example, once a dependency has written the file.
    """
    if repetition is None or expansion is None or key in expansion:
        return repeated(scope, repetition, expansion, key)
    return _MissingKeyScope(repeated(scope, None, None, key), repetition, key)


class _MissingKeyScope:
    """Has `count.index` or `each.key`, but no `each.value`."""

    def __init__(self, parent: Scope, repetition: Repetition, key: Key) -> None:
        self.dialect = dialect_of(parent)
        self._parent = parent
        self._error = _create_missing_key_error(repetition, key)

    def resolve(self, root: str, steps: Path) -> tuple[Value, int]:
        if root == "each" and steps[:1] != ("key",):
            raise self._error
        return self._parent.resolve(root, steps)

    def call(self, name: str, arguments: Sequence[Value]) -> Value:
        return self._parent.call(name, arguments)


def _create_missing_key_error(repetition: Repetition, key: Key) -> InconsistentPlanError:
    return InconsistentPlanError(
        f"{repetition.expression.location}: {repetition.kind} no longer gives the planned instance"
        f"{format_key(key)}. Make a new plan."
    )


def repeated(scope: Scope, repetition: Repetition | None, expansion: Expansion, key: Key) -> Scope:
    """The scope of one instance, with `count` or `each`."""
    if repetition is not None and expansion is not None and key not in expansion:
        raise _create_missing_key_error(repetition, key)
    if isinstance(key, int):
        return Bindings(scope, {"count": object_of({"index": number(SizedInt(key))})})
    if isinstance(key, str):
        item = expansion[key] if expansion is not None else None
        return Bindings(scope, {"each": object_of({"key": string(key), "value": item or unknown()})})
    return scope
