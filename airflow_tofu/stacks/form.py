"""The trigger form of a stack's DAG."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any, Final, get_args

import msgspec
from airflow.sdk import Param

from airflow_tofu.exceptions import TofuError
from airflow_tofu.planning.order import Action, Order

_CONF_KEYS: Final = ("action", "targets", "replace", "variables", "saved_plan")


def form_params(default_action: Action) -> dict[str, Param]:
    def optional(kind: str, title: str, description: str, section: str, **schema: Any) -> Param:
        return Param(None, type=["null", kind], title=title, description_md=description, section=section, **schema)

    narrowing, lines = "Narrow or adjust the plan", {"items": {"type": "string"}}
    return {
        "action": Param(
            default_action,
            type="string",
            enum=list(get_args(Action)),
            title="Action",
            description_md=(
                "**apply** makes what the configuration says. **detect drift** only reports. **refresh only** accepts "
                "outside changes into state. **destroy** removes everything, once someone approves."
            ),
        ),
        "targets": optional("array", "Targets", "Plan only these addresses, one on each line.", narrowing, **lines),
        "replace": optional("array", "Replace", "Replace these addresses, one on each line.", narrowing, **lines),
        "variables": optional(
            "object",
            "Variables",
            'For this run only, such as `{"size": 3}`. Airflow stores this form, so give no secrets.',
            narrowing,
        ),
        "saved_plan": optional(
            "string",
            "Saved plan",
            "Apply this plan rather than make one, such as `s3://ci-plans/network.tfplan`.",
            "Use a plan from CI",
        ),
    }


def read_order(params: Mapping[str, Any], unknown: Collection[str] = ()) -> Order:
    """What the form asks for. `unknown` are the keys in the run's configuration that the DAG does not declare."""
    if unknown:
        known = ", ".join(_CONF_KEYS)
        raise TofuError(f"The run's configuration has `{min(unknown)}`, which means nothing here. It takes {known}.")
    given = {name: params[name] for name in _CONF_KEYS if params.get(name)}
    try:
        typed = msgspec.convert(given, Order)
    except msgspec.ValidationError as error:
        raise TofuError(f"The run's configuration is not valid: {str(error).replace('$.', '')}.") from None
    targets, replace = (tuple(filter(None, map(str.strip, lines))) for lines in (typed.targets, typed.replace))
    order = msgspec.structs.replace(typed, targets=targets, replace=replace, saved_plan=typed.saved_plan.strip())
    if order.saved_plan:
        if not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]+/.+", order.saved_plan):
            raise TofuError(f"A saved plan's location is s3://BUCKET/KEY, not {order.saved_plan!r}.")
        if order != Order(saved_plan=order.saved_plan):
            raise TofuError("A saved plan is applied as it is. Choose `apply`, and leave the other fields empty.")
    if order.replace and order.action in ("refresh only", "destroy"):
        raise TofuError(f"`{order.action}` replaces nothing. Leave Replace empty, or choose `apply`.")
    if any("\0" in address for address in (*targets, *replace)):
        raise TofuError("An address cannot hold a null character.")
    return order
