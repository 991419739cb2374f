"""Makes DAGs, and knows which the file that is being parsed has made so far."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from airflow.sdk import DAG
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow.sdk.exceptions import AirflowTimetableInvalid

from airflow_tofu.dag_files import dag_file
from airflow_tofu.operators.links import TAB_TAG
from airflow_tofu.operators.settings import RunSettings
from airflow_tofu.stacks.ledger import plan_dag_id


@contextmanager
def new_dag(dag_id: str, arguments: Mapping[str, Any]) -> Iterator[DAG]:
    """A DAG to add tasks to. It is registered with Airflow only if the block raises nothing."""
    dag = DAG(dag_id, **{**arguments, "tags": {TAB_TAG, *(arguments.get("tags") or ())}})
    try:
        dag.timetable.validate()  # Left to Airflow, a mistake would be an error of the whole file.
    except AirflowTimetableInvalid:
        raise ValueError('The schedule is not valid. Write a cron expression or a preset such as "@daily".') from None
    dag.fileloc = str(dag_file() or dag.fileloc)
    is_wanted, dag.auto_register = dag.auto_register, False
    with dag:
        yield dag
        dag.auto_register = is_wanted


def new_plan_dag(dag_id: str, settings: RunSettings, arguments: Mapping[str, Any]) -> AbstractContextManager[DAG]:
    # Every plan makes a new DAG. One that only runs when triggered need not be unpaused each time.
    unpaused = {} if arguments.get("schedule") else {"is_paused_upon_creation": False}
    limits = {"max_active_runs": 1, "max_active_tasks": settings.max_active_tasks}
    return new_dag(dag_id, {**limits, **unpaused, **arguments})


def ids_in_file() -> set[str]:
    """The ids that are taken. Of two DAGs with one id in one file, Airflow silently keeps either."""
    return {dag.dag_id for dag, _ in DagContext.autoregistered_dags}


def has_plans_in_file(name: str) -> bool:
    return bool(plan_ids_among(ids_in_file(), name))


def plan_ids_among(dag_ids: Iterable[str], name: str) -> list[str]:
    """The plan ids in those of the DAG ids that are `<name>__<plan id>`."""
    pattern = re.compile(plan_dag_id(re.escape(name), "([0-9a-f]{12})"))
    return [found[1] for found in map(pattern.fullmatch, dag_ids) if found]
