"""How far a published plan has come, by the records beside the state. Airflow's colours can be set by hand."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from airflow_tofu.engine.clearance import Clearance, read_clearance
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.site import Site
from airflow_tofu.exceptions import TofuError
from airflow_tofu.review.storage import read_review


class Standing(NamedTuple):
    is_applied: bool | None
    """None if the journal or the review cannot be read."""
    has_begun: bool | None
    """None if the journal cannot be read."""
    obstacle: str | None
    """Why it can never be applied, such as `rejected`."""
    approver: str | None
    """Who answered, whichever way."""


def standing_of(site: Site, plan_id: str) -> Standing:
    """Read the plan's records from the backend, which blocks.

    What a record would have said is None if it cannot be read, so that an old plan never blocks a new one. This
    authorises nothing: a runner reads the records itself, and refuses the plan if it cannot.
    """
    is_applied = has_begun = None
    with _log_read_errors(plan_id):
        journal = Journal(site, plan_id, "")
        journal.load()
        history = journal.history
        has_begun = history.started is not None
        if not (has_begun and history.is_committed):
            is_applied = False
        elif review := read_review(site.backend, plan_id):
            is_applied = all(history.is_done(step) for change in review.changes for step in change.steps)
    clearance = Clearance(plan_id)
    with _log_read_errors(plan_id):
        clearance = read_clearance(site.backend, plan_id)
    approver = clearance.decision.approver if clearance.decision else None
    return Standing(is_applied, has_begun, None if is_applied else clearance.standing, approver)


@contextmanager
def _log_read_errors(plan_id: str) -> Iterator[None]:
    try:
        yield
    except TofuError as error:
        logging.getLogger(__name__).warning("The status of plan %s is partly unknown. %s", plan_id, error)
