"""Turns signals into the two stages of ending a run: start no further change, then cancel the calls in flight."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count

from airflow_tofu.engine.settings import INTERRUPT_GRACE_SECONDS


@contextmanager
def queue_interrupts(signal_numbers: Iterable[signal.Signals]) -> Iterator[asyncio.Queue[None]]:
    """Yield a queue with an item for each signal. The second also kills the providers after a grace period.

    That does not rely on the event loop, which a hung provider function blocks.
    """
    interrupts: asyncio.Queue[None] = asyncio.Queue()
    loop, counter = asyncio.get_running_loop(), count(1)
    kill_timer = threading.Timer(INTERRUPT_GRACE_SECONDS, _kill_plugins)

    def handle_signal(*_: object) -> None:
        loop.call_soon_threadsafe(interrupts.put_nowait, None)
        if next(counter) == 2:
            kill_timer.start()

    with ExitStack() as exit_stack:
        exit_stack.callback(kill_timer.cancel)
        for number in signal_numbers:
            exit_stack.callback(signal.signal, number, signal.signal(number, handle_signal))
        yield interrupts


def _kill_plugins() -> None:
    # The runner imports this module before it can report that gRPC is missing or broken.
    from airflow_tofu.providers.process import kill_plugins

    kill_plugins()
