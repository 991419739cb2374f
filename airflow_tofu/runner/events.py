"""Gets each of the engine's events to the tasks that it concerns."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from airflow_tofu.engine.reports import Event

_UNHEARD_LIMIT = 1000

Listener: TypeAlias = Callable[[Event], bool]
"""Returns whether anyone was still there to hear the event."""


class EventRouter:
    def __init__(self) -> None:
        self._listeners: dict[Listener, Collection[str] | None] = {}
        self._unheard: defaultdict[str, deque[Event]] = defaultdict(lambda: deque(maxlen=_UNHEARD_LIMIT))

    def publish(self, event: Event) -> None:
        heard = [
            listener(event)
            for listener, steps in self._listeners.items()
            if steps is None or not event.step or event.step in steps
        ]
        if not any(heard):
            self._unheard[event.step].append(event)

    @contextmanager
    def subscribed(self, listener: Listener, steps: Collection[str] | None) -> Iterator[None]:
        """Follows some steps, or all with None. A retry first hears what its killed attempt missed."""
        self._listeners[listener] = steps
        for step in ["", *(steps or ())]:
            for event in self._unheard.pop(step, ()):
                self.publish(event)
        try:
            yield
        finally:
            del self._listeners[listener]
