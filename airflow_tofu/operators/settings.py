"""How a plan is applied, whatever it comes from."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, Final

from airflow.sdk import conf

from airflow_tofu.engine.reports import DEFAULT_PARALLELISM, RunOptions
from airflow_tofu.graph.manifest import DEFAULT_MAX_TASKS

_LOCK_SECONDS_IN_A_SLOT: Final = 5
_CONTAINER_ENTRY_POINT: Final = "airflow.sdk.execution_time.execute_workload"
_CONTAINER_VARIABLES: Final = (
    "AIRFLOW_IS_K8S_EXECUTOR_POD",
    "AIRFLOW_IS_EXECUTOR_CONTAINER",  # ECS and Batch
    "AWS_LAMBDA_FUNCTION_NAME",
)


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The options that every factory takes.

    :param max_tasks: A plan that would need more tasks is packed into at most this many. 1 is the fastest.
    :param parallelism: How many changes run at once. By default, as many as for `tofu apply` on the worker.
    :param idle_timeout: How long the runner waits for another task before it writes state and unlocks.
    :param lock_timeout: How long a task waits, without a worker slot, for a lock that someone else holds.
    :param bundle_files: Glob patterns of more files that other workers need, besides those that the plan names.
    """

    max_tasks: int = DEFAULT_MAX_TASKS
    parallelism: int | None = None
    idle_timeout: timedelta = timedelta(minutes=1)
    lock_timeout: timedelta = timedelta(minutes=10)
    bundle_files: Sequence[str] = ()

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> RunSettings:
        """Makes the settings from a factory's keyword arguments, and removes from them those that it used."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    def __post_init__(self) -> None:
        for name, number in [("max_tasks", self.max_tasks), ("parallelism", self.max_active_tasks)]:
            if not isinstance(number, int) or number < 1:
                raise ValueError(f"{name} must be a whole number, at least 1, not {number!r}.")
        if not isinstance(self.idle_timeout, timedelta) or self.idle_timeout <= timedelta(0):
            raise ValueError(f"idle_timeout must be a positive timedelta, not {self.idle_timeout!r}.")
        if any(not each or Path(each).is_absolute() for each in self.bundle_files):
            raise ValueError(f"bundle_files must be a list of relative patterns, not {self.bundle_files!r}.")

    @property
    def max_active_tasks(self) -> int:
        return DEFAULT_PARALLELISM if self.parallelism is None else self.parallelism

    def run_options(self, plan: str, working_dir: str, run: str) -> RunOptions:
        return RunOptions(
            plan=plan,
            working_dir=working_dir,
            parallelism=self.parallelism,
            lock_timeout=min(self.lock_timeout.total_seconds(), _LOCK_SECONDS_IN_A_SLOT),
            run=run,
            installs_providers=True,
        )


def container_ends_with_task() -> bool:
    """Whether a runner would die with this task.

    A forked task inherits the supervisor's `sys.orig_argv`, which identifies any executor that starts one container
    per task. A task that Airflow starts with exec, as it does for `run_as_user`, inherits only the environment.
    """
    if conf.get("tofu", "container_ends_with_task", fallback="auto") != "auto":
        return conf.getboolean("tofu", "container_ends_with_task")
    return _CONTAINER_ENTRY_POINT in sys.orig_argv or any(map(os.environ.get, _CONTAINER_VARIABLES))
