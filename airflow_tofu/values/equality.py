"""The language's `==`."""

from __future__ import annotations

from airflow_tofu.values.paths import has_decided_type, is_wholly_known
from airflow_tofu.values.sets import identity
from airflow_tofu.values.types import SetType
from airflow_tofu.values.value import Unknown, Value


def equals(left: Value, right: Value) -> bool | None:
    """Whether two values are equal, or None while that is unknown. Marks are ignored, and nothing is converted."""
    if not left.is_known or not right.is_known:
        return None
    if left.is_null or right.is_null:
        return left.is_null and right.is_null
    if left.type == right.type:
        return _equal_data(left, right)
    return False if has_decided_type(left) and has_decided_type(right) else None


def _equal_data(left: Value, right: Value) -> bool | None:
    ours, theirs = left.data, right.data
    kind = type(ours)
    if kind is Unknown or type(theirs) is Unknown:
        return None
    if theirs is None or (kind is not dict and kind is not tuple):
        return bool(ours == theirs)
    if type(left.type) is SetType:
        return identity(left) == identity(right) if is_wholly_known(left) and is_wholly_known(right) else None
    if len(ours) != len(theirs) or (kind is dict and ours.keys() != theirs.keys()):
        return False
    verdict: bool | None = True
    for key in ours if kind is dict else range(len(ours)):
        same = _equal_data(ours[key], theirs[key])
        if same is False:
            return False
        verdict = verdict and same
    return verdict
