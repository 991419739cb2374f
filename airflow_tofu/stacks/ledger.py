"""A stack's published plans, in one Airflow Variable: the only place that both workers and the DAG processor reach.

It holds addresses and locations, and no values. Only the stack's own runs write it, and they never overlap.
"""

from __future__ import annotations

import logging
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Final

import msgspec
from airflow.sdk import Variable
from msgspec import Struct

from airflow_tofu.exceptions import TofuError
from airflow_tofu.formats import CorruptRecordError, UnreadableError, decode_versioned
from airflow_tofu.graph.manifest import Manifest
from airflow_tofu.runner.protocol import Ticket
from airflow_tofu.stacks.airflow_variables import read_variable

FORMAT_VERSION: Final = 1


class Published(Struct, frozen=True, kw_only=True):
    manifest: Manifest
    """Without steps, which a task asks its runner for."""
    ticket: Ticket
    action: str
    summary: str
    commit: str | None
    saved_plan: str | None
    files: str
    """The fingerprint of the files that it was planned from."""
    named_files: tuple[str, ...] = ()
    """The relative paths that its variables name, which a working copy needs too."""
    variables: str
    """The fingerprint of the variables that are not secret."""
    failed_at: float | None = None
    """Set while a run that failed is being kept resumable."""
    is_closed: bool = False
    """It is known to be applied or withdrawn."""

    def __deepcopy__(self, memo: object) -> Published:
        return self  # Airflow copies operators freely.

    @property
    def plan_id(self) -> str:
        return self.manifest.plan_id


class Ledger(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    plans: tuple[Published, ...] = ()
    """The newest first."""


def plan_dag_id(stack: str, plan_id: str) -> str:
    return f"{stack}__{plan_id}"


def read_ledger(stack: str) -> Ledger:
    """Return an empty ledger only if the Variable is known not to exist."""
    return _decode_ledger(stack, read_variable(_key(stack)) or "")


def read_ledger_or_cached(stack: str, cache_directory: Path) -> Ledger:
    """As `read_ledger`, but if that fails, return the last ledger that this host read.

    For building DAGs only: a plan's DAG must outlast a failed read, but a stale ledger must never be written back.
    """
    cache_file = cache_directory / f"{stack}.json"
    try:
        cached = cache_file.read_text()
    except (OSError, UnicodeError):
        cached = ""
    try:
        content = read_variable(_key(stack)) or ""
        ledger = _decode_ledger(stack, content)
    except TofuError as error:
        # The stack's next run fails with this error. An import error would deactivate every DAG of the file.
        logging.getLogger(__name__).warning("%s", error)
        with suppress(UnreadableError):
            return _decode_ledger(stack, cached)
        return Ledger()
    if content != cached:
        with suppress(OSError):  # The DAG processor of a stack needs no writable directory.
            for directory in (cache_directory.parent, cache_directory):
                directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=cache_directory, delete=False) as temporary_file:
                temporary_file.write(content)
            Path(temporary_file.name).replace(cache_file)
    return ledger


def write_ledger(stack: str, ledger: Ledger) -> None:
    description = f"Written by airflow-tofu. The DAGs of the plans of {stack} are built from it."
    Variable.set(_key(stack), msgspec.json.encode(ledger).decode(), description=description)


def _decode_ledger(stack: str, content: str) -> Ledger:
    try:
        return decode_versioned(content, Ledger, FORMAT_VERSION, f"The Variable {_key(stack)}") if content else Ledger()
    except CorruptRecordError as error:
        raise CorruptRecordError(
            f"{error} Restore it, or delete it while no plan of {stack} is running. Deleting it removes the DAGs of "
            "earlier plans, but none of their results."
        ) from None


def _key(stack: str) -> str:
    return f"tofu.{stack}.plans"
