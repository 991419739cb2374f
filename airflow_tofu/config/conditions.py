"""Evaluates validations, preconditions, postconditions and assertions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from airflow_tofu.config.decode import evaluate_as
from airflow_tofu.config.model import Condition
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.scopes import Scope
from airflow_tofu.values.types import BOOL, STRING
from airflow_tofu.values.utf8 import replace_surrogates


class Verdict(Struct, frozen=True):
    status: Literal["pass", "unknown", "fail", "error"]
    message: str = ""
    """A failed condition's own message, unless that is sensitive."""
    problem: str = ""
    """What to tell the user, when it failed or could not be evaluated."""


def judge(conditions: Sequence[Condition], scope: Scope, what: str) -> list[Verdict]:
    """`what` names the conditions in messages, such as "A precondition of aws_vpc.main"."""
    return [_judge(condition, scope, what) for condition in conditions]


def problems(verdicts: Sequence[Verdict]) -> str:
    return "\n".join(verdict.problem for verdict in verdicts if verdict.problem)


def _judge(condition: Condition, scope: Scope, what: str) -> Verdict:
    location = condition.test.location
    try:
        result = evaluate_as(condition.test, BOOL, scope)
        text = evaluate_as(condition.message, STRING, scope)
    except ConfigurationError as error:
        return Verdict("error", problem=str(error))
    if not result.is_known:
        return Verdict("unknown")
    if result.is_null:
        return Verdict("error", problem=f"{location}: {what} is null, instead of true or false.")
    if result.data:
        return Verdict("pass")
    message = replace_surrogates(text.data).strip() if type(text.data) is str and not text.marks else ""
    return Verdict("fail", message, f"{location}: {what} does not hold. {message or '(Its message is sensitive.)'}")
