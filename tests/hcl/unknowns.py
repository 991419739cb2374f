"""Evaluates an expression twice, before and after its unknowns are known, and holds the first result to the second.

`later(x)` stands for an unknown of the type of x, `untyped(x)` for one of any type, and `partly(x)` for x with its
first element unknown.
"""

from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.values.paths import elements, has_decided_type, unmark_deep
from airflow_tofu.values.sets import has_known_length, set_of
from airflow_tofu.values.types import SetType, conforms
from airflow_tofu.values.value import Value, unknown
from tests.support.judge import FunctionScope, value_of


def _partly(value):
    items = [item if position else unknown(item.type) for position, item in enumerate(elements(value))]
    if not items:
        return value
    if isinstance(value.type, SetType):
        return set_of(value.type.element, items).marked(value.marks)
    data = dict(zip(value.data, items, strict=True)) if isinstance(value.data, dict) else tuple(items)
    return Value(value.type, data, value.marks)


_HIDERS = {"later": lambda value: unknown(value.type), "untyped": lambda value: unknown(), "partly": _partly}
HIDING = [f"{name}({{}})" for name in _HIDERS]
"""Forms that wrap an expression in each of them."""


class Applying:
    """Adds the hiders, which here hide nothing, to another scope."""

    def __init__(self, scope=None):
        self._scope = scope or FunctionScope()
        self.resolve = self._scope.resolve

    def call(self, name, arguments):
        return arguments[0] if name in _HIDERS else self._scope.call(name, arguments)


class Planning(Applying):
    def call(self, name, arguments):
        return _HIDERS[name](*arguments) if name in _HIDERS else super().call(name, arguments)


def broken_promises(cases, compute=value_of, is_excused=lambda case: False, scope=None):
    """The cases whose result with unknowns says something that the final result contradicts.

    A mistake that the final result does not have counts too.
    """
    found = []
    for case in cases:
        try:
            final = compute(case, Applying(scope))
        except ConfigurationError:
            continue
        try:
            early = compute(case, Planning(scope))
        except ConfigurationError as error:
            early = error
        is_kept = isinstance(early, Value) and _foretells(unmark_deep(early), unmark_deep(final))
        if not is_kept and not is_excused(case):
            found.append(f"{case}\n  early: {early}\n  final: {final}")
    return found


def _foretells(early, final):
    if early.is_null or final.is_null:
        return final.is_null and (early.is_null or not early.is_known)
    if has_decided_type(early) and not conforms(final.type, early.type):
        return False
    if not early.is_known or not has_known_length(early):
        return True
    if not isinstance(early.data, dict | tuple):
        return early.data == final.data
    if len(early.data) != len(final.data):
        return False
    if isinstance(early.data, tuple):
        return all(map(_foretells, early.data, final.data))
    return early.data.keys() == final.data.keys() and all(_foretells(early.data[k], final.data[k]) for k in early.data)
