"""`airflow-tofu apply`."""

from __future__ import annotations

import asyncio
import signal

from airflow_tofu.cli.display import Display, open_display
from airflow_tofu.engine.interrupts import queue_interrupts
from airflow_tofu.engine.reports import RunOptions, Summary
from airflow_tofu.engine.run import Run
from airflow_tofu.engine.settings import INTERRUPT_GRACE_SECONDS
from airflow_tofu.engine.target import Target


def apply(options: RunOptions) -> bool:
    """Applies or resumes a plan, and returns whether all of it is applied."""
    with open_display() as display:
        summary = asyncio.run(_apply(options, display))
    display.conclude(summary)
    return not summary.failures


async def _apply(options: RunOptions, display: Display) -> Summary:
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    with queue_interrupts(number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN) as signals:
        run = await Run.open(Target.of(options), options, display.show, is_cancelled=lambda: not signals.empty())
        obeying = asyncio.create_task(_obey(signals, run, display))
        try:
            display.begin(total=run.change_count, pending=len(run.pending))
            await run.execute(run.step_ids)
        finally:
            summary = await run.commit()
            obeying.cancel()
    return summary


async def _obey(signals: asyncio.Queue[None], run: Run, display: Display) -> None:
    await signals.get()
    run.stop()
    display.say("Stopping once the changes in flight have finished. Interrupt again to cut them short.")
    await signals.get()
    display.say(f"Asking the providers and provisioners to stop. They are killed in {INTERRUPT_GRACE_SECONDS} s.")
    await run.interrupt()
