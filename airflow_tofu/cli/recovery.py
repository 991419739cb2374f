"""`airflow-tofu status`, `recover` and `resolve`."""

from __future__ import annotations

import asyncio

import msgspec

from airflow_tofu.cli.display import Display
from airflow_tofu.engine import recovery
from airflow_tofu.engine.reports import NEEDS_RECOVERY, RunOptions, Status
from airflow_tofu.engine.target import Target


def print_status(options: RunOptions, format_: str) -> None:
    status = recovery.status(Target.of(options))
    Display().say(msgspec.json.encode(status).decode() if format_ == "json" else _describe(status, list_all=True))


def recover(options: RunOptions) -> None:
    display = Display()
    status = asyncio.run(recovery.recover(Target.of(options), options, display.show))
    # A superseded plan's updates and destroys may be missing from state without being listed.
    is_complete = not (status.left_out or status.objection or status.doubts)
    heading = "State holds every recorded result, and is unlocked." if is_complete else "The state is unlocked."
    display.say(f"{heading}\n{_describe(status, list_all=False)}")


def resolve(options: RunOptions, address: str, import_id: str | None) -> None:
    display = Display()
    if import_id is None:
        asyncio.run(recovery.allow_retry(Target.of(options), options, display.show, address))
        display.say(f"{address} may be tried again. Apply the plan, or a new one if it cannot resume.")
    else:
        from airflow_tofu.engine.run import resolve_doubt  # Only an import needs the providers.

        asyncio.run(resolve_doubt(Target.of(options), options, display.show, address, import_id))
        display.say(f"{address} is imported. Apply the plan, or a new one if it cannot resume.")


def _describe(status: Status, *, list_all: bool) -> str:
    groups = {
        "done": status.done,
        "failed": [f"{step}: {message}" for step, message in status.failed.items()],
        "running": status.running,
        "in doubt": status.in_doubt,
        "pending": status.pending,
    }
    counts = ", ".join(f"{len(steps)} {name}" for name, steps in groups.items() if steps)
    paragraphs = [f"Plan {status.plan_id}: {counts or 'no changes to resources'}."]
    for name, steps in groups.items():
        if steps and (list_all or name in ("failed", "in doubt")):
            paragraphs.append("\n  ".join([f"{name.capitalize()}:", *steps]))
    paragraphs += status.doubts
    if status.left_out:
        paragraphs.append("\n  ".join(["Left out of state:", *status.left_out]))
    if list_all:
        paragraphs.append(f"The state is locked by {status.lock}." if status.lock else "The state is not locked.")
    paragraphs.append(status.objection)
    if status.needs_recovery:
        paragraphs.append(NEEDS_RECOVERY)
    return "\n\n".join(filter(None, paragraphs))
