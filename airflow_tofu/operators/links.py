"""How tasks lead to the plan page: a link to it, and an XCom that tells it where the plan's records are.

People who can edit a run can edit its XCom, and the API server acts on this one with credentials that they may not
have. So it is signed, together with the DAG and the run that it is for.
"""

from __future__ import annotations

import hmac
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, Literal, TypeAlias
from urllib.parse import quote, urlencode

import msgspec
from airflow.sdk import BaseOperatorLink, conf
from msgspec import Struct

from airflow_tofu.runner.protocol import Ticket

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator, Context
    from airflow.sdk.types import TaskInstanceKey

XCOM_KEY: Final = "plan_page"
TAB_ROUTE: Final = "tofu-plan"
TAB_TAG: Final = "tofu"
"""Only the runs of DAGs with this tag have the tab. The link works without it."""

Excuse: TypeAlias = Literal["refused", "unpublished"]
"""The task failed before it had a ticket, or the plan has none because its state is local or its bundle failed."""


class Offer(Struct, frozen=True):
    """What the API server needs to read a plan's records."""

    ticket: Ticket
    aws_conn_id: str | None


class Notice(Struct, frozen=True, omit_defaults=True):
    """The XCom that the page reads: a signed offer, or an excuse for having none."""

    offer: str = ""
    """As JSON text, which a database will not reorder."""
    signature: str = ""
    excuse: Excuse | None = None

    def verified(self, dag_id: str, run_id: str) -> Offer | None:
        is_genuine = _key() and hmac.compare_digest(self.signature.encode(), _sign(self.offer, dag_id, run_id).encode())
        return msgspec.json.decode(self.offer, type=Offer) if is_genuine else None


class PlanPageLink(BaseOperatorLink):
    """Opens the run's Plan tab, at the task's own change if it has just one."""

    name = "Plan"
    xcom_key = "_link_PlanPageLink"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        steps: Sequence[str] = getattr(getattr(operator, "work", None), "steps", ())
        query = urlencode({"task": ti_key.task_id} | ({"step": steps[0]} if len(steps) == 1 else {}))
        return f"{base_url()}/dags/{ti_key.dag_id}/runs/{quote(ti_key.run_id, safe='')}/plugin/{TAB_ROUTE}?{query}"


def base_url() -> str:
    """Airflow's base URL, without a final slash. Empty if none is set."""
    return (conf.get("api", "base_url", fallback="") or "").rstrip("/")


def offer_page(context: Context, ticket: Ticket, aws_conn_id: str | None) -> None:
    """Lets everyone who may see this DAG's runs see this plan. The ticket must come from a runner, never from XCom."""
    offer, instance = msgspec.json.encode(Offer(ticket, aws_conn_id)).decode(), context["ti"]
    _push(context, Notice(offer, _sign(offer, instance.dag_id, instance.run_id)))


def excuse_page(context: Context, excuse: Excuse) -> None:
    """Lets the page say why it has nothing to show for this task."""
    _push(context, Notice(excuse=excuse))


def _push(context: Context, notice: Notice) -> None:
    context["ti"].xcom_push(XCOM_KEY, msgspec.to_builtins(notice))


def _key() -> str:
    return conf.get("tofu", "page_secret", fallback="") or conf.get("api", "secret_key", fallback="") or ""


def _sign(offer: str, dag_id: str, run_id: str) -> str:
    message = msgspec.json.encode(["airflow-tofu plan page", dag_id, run_id, offer])
    return hmac.new(_key().encode(), message, "sha256").hexdigest()
