"""The review of the plan that a run works on, and the diffs that its tasks log."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable

from airflow_tofu.engine.attempt import explain
from airflow_tofu.engine.reports import Event
from airflow_tofu.engine.site import Site
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.review.builder import build_review
from airflow_tofu.review.model import Change, Review
from airflow_tofu.review.storage import read_review, store_review
from airflow_tofu.review.text import diff_text


def review_of(work: Workshop) -> Review:
    """Calls no provider and changes only the redactor, which is thread-safe, so it may run in a thread."""
    return build_review(work.loaded, work.catalog.schema, work.secrets)


class Diffs:
    """The stored review, by step. A review that cannot be had is a warning: it must not keep a plan from applying."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._changes: dict[str, Change] = {}
        self._is_loaded = False
        self._loading = asyncio.Lock()

    async def load(self, work: Workshop) -> None:
        """Stores the review, unless it is there."""
        async with self._loading:
            if self._is_loaded:
                return
            self._is_loaded = True
            try:
                await asyncio.to_thread(self._read_or_store, work)
            except Exception as error:
                work.warn(f"The plan page and the logs may lack this plan's diffs. {explain(error)}")

    async def tell(self, work: Workshop, steps: Iterable[str]) -> None:
        await self.load(work)
        told: set[int] = set()
        for step in steps:
            # A task may hold both halves of a replacement.
            if (change := self._changes.get(step)) and id(change) not in told:
                told.add(id(change))
                # Secrets are hidden already. To hide a short one in the address too would give it away.
                work.on_event(Event(step, "diff", diff_text(change)))

    def _read_or_store(self, work: Workshop) -> None:
        stored = read_review(self._site.backend, self._site.plan_id)
        review = stored or review_of(work)
        self._changes = {step: change for change in review.changes for step in change.steps}
        if stored is None:
            store_review(self._site.backend, review)
