"""Calls that may have made something of which no result was recorded."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import Final, NamedTuple

from airflow_tofu.engine.entries import Intent
from airflow_tofu.engine.history import LOST_RECORDS
from airflow_tofu.values.value import Value

_TELLING: Final = ("name", "prefix", "bucket", "identifier", "key", "path", "block", "alias", "title")
"""How the names of arguments end that help to find an object."""
_CUT_OFF: Final = re.compile(
    r"context canceled|context deadline exceeded|request canceled|Client\.Timeout|timeout awaiting response"
    r"|(read|write) tcp [^\n]*(i/o timeout|connection timed out)|connection reset by peer|broken pipe|unexpected EOF"
    r"|\": EOF|GOAWAY|connection lost|Gateway Time-?out|(StatusCode|status( code)?|response code):? '?504"
)
"""How Go's HTTP clients, and gateways, say that a request was sent and no answer came."""
_IN_AIRFLOW: Final = "In Airflow, trigger the DAG again and fill in its form."
_MOST_CLUES: Final = 5
_LONGEST_CLUE: Final = 200


class Doubt(NamedTuple):
    plan_id: str
    intent: Intent

    def __str__(self) -> str:
        intent, plan_id = self.intent, self.plan_id
        resolve = f"airflow-tofu resolve PLAN {shlex.quote(intent.address)}"
        resolve_all = f"`airflow-tofu resolve PLAN {plan_id} --retry`"
        if intent.step == LOST_RECORDS:
            return (
                f"The journal of plan {plan_id} is damaged, so that plan may have created objects that are in no "
                f"state, and later plans cannot create any. {intent.clues} Run `airflow-tofu recover` with that plan "
                "file (in Airflow, clear its `commit` task) to list the addresses concerned. Without it, check that no "
                "object that a new plan would create exists already, import or delete those that do, and run "
                f"{resolve_all}. {_IN_AIRFLOW}"
            )
        subject = "its provisioners were" if intent.call == "provision" else "its create was"
        event = {
            "": f"{subject} started at {intent.time} under plan {plan_id}, and no result was recorded",
            "lost record": f"{subject} possibly started after {intent.time}, in a lost record of plan {plan_id}",
            "missing from state": f"plan {plan_id} created it at {intent.time}, and state lost it during that run",
        }[intent.cause]
        if intent.call == "provision":
            advice = f"Look at what they did. Once they may safely run again, say so with `{resolve} --retry`."
        else:
            advice = (
                f"Look for an object made since then{intent.clues and f' with {intent.clues}'}. If there is one that "
                f"state lacks, run `{resolve} --import ID`. If there is none, or you have deleted or imported it "
                f"yourself, run `{resolve} --retry`. Until then, plain `tofu` would create it again."
            )
        if intent.cause == "lost record":
            advice += f" {resolve_all} allows a retry of every address that the lost records put in doubt."
        return f"{intent.address} is in doubt: {event}. {advice} {_IN_AIRFLOW}"

    def matches_name(self, name: str) -> bool:
        """Return whether `resolve` selects it by `name`: its address or, if a record was lost, its plan's id."""
        return name == self.intent.address or (name == self.plan_id and self.intent.cause == "lost record")


def is_plan_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{12}", text) is not None


def was_cut_off(error: str, is_interrupted: bool) -> bool:
    """Whether a provider's error may mean only that it stopped waiting. An object may exist that it never saw."""
    return bool(error) and (is_interrupted or _CUT_OFF.search(" ".join(error.split())) is not None)


def clues_in(config: Value) -> str:
    """The few arguments that name an object. `config` must have its marks: whatever has one stays out."""
    return ", ".join([f'{name} "{text}"' for name, text in _telling_texts(config)][:_MOST_CLUES])


def _telling_texts(config: Value) -> Iterator[tuple[str, str]]:
    for name, value in config.data.items():
        if name == "tags" and type(value.data) is dict and not value.marks:
            name, value = "the tag Name", value.data.get("Name", value)
        elif not name.endswith(_TELLING):
            continue
        if type(value.data) is str and not value.marks and 0 < len(value.data) <= _LONGEST_CLUE:
            yield name, value.data
