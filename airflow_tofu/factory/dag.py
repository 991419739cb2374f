"""One immutable DAG for each plan."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from airflow.sdk import DAG, get_parsing_context

from airflow_tofu.dag_files import PathArgument, beside_dag_file, calling_line
from airflow_tofu.exceptions import TofuError
from airflow_tofu.factory.converter import add_plan_tasks
from airflow_tofu.factory.new_dags import has_plans_in_file, new_plan_dag, plan_ids_among
from airflow_tofu.factory.refusal import refused_beside, refusing, report, sound_options
from airflow_tofu.formats import UnreadableError
from airflow_tofu.graph.manifest import Manifest
from airflow_tofu.operators.settings import RunSettings
from airflow_tofu.operators.sources import HeldPlan, PlanSource, SavedPlan, Secret, require_secrets
from airflow_tofu.operators.store import KeptPlan, PlanStore
from airflow_tofu.stacks.ledger import plan_dag_id
from airflow_tofu.stacks.options import checked
from airflow_tofu.stacks.stack import usable_name


def _refuse(given: object, reason: str, options: Mapping[str, Any]) -> DAG:
    """The stand-in for a wrong call. The plans that are kept under its name keep their DAGs, which wait."""
    name = given if isinstance(given, str) and re.fullmatch(r"\w[\w.-]{0,199}", given) else usable_name(given)
    arguments = sound_options(options) | {"schedule": None}
    if name == given and not has_plans_in_file(name):
        for identifier, kept in _kept_plans(name):
            _build(name, identifier, HeldPlan(kept.manifest if kept else None, reason), arguments)
    return refused_beside(name, reason, arguments)


@refusing(_refuse)
@checked(RunSettings, DAG)
def plan_dag(
    name: str,
    *,
    plan: PathArgument,
    working_dir: PathArgument,
    aws_conn_id: str | None = None,
    variables: Mapping[str, Secret] | None = None,
    env: Mapping[str, Secret] | None = None,
    lock_queue: str | None = None,
    **options: Any,
) -> DAG:
    """The DAG `<name>__<plan id>`, which applies a saved plan with a task for each change.

    The DAGs of recent and unfinished plans that the file held earlier are registered too, without a schedule. If an
    argument or the plan is unusable, the result is `<name>__refused`, which fails with the reason.

    :param name: The start of the DAG's id.
    :param plan: The file that `tofu plan -out` wrote. A relative path starts at the DAG file's folder.
    :param working_dir: The initialised root module that the plan was made in. Relative as `plan` is.
    :param aws_conn_id: The AWS connection for the backend and the providers. By default, the worker's environment.
    :param variables: Ephemeral variables, written as for `tofu -var`. Each value is a Jinja template or a function of
        the task's context. It is evaluated when the runner starts, and Airflow never stores it.
    :param env: More environment variables for the backend and the providers, given as `variables` are. They are
        evaluated again, as the connection is, after a failure and at least once a minute while tasks arrive.
    :param lock_queue: The queue of the first task, if only some workers have the plan and its working directory.
    :param options: Those of `RunSettings`, such as `max_tasks`, and any of `DAG`: `default_args`, `schedule` and so on.
    """
    DAG(name)  # The name becomes a folder's, so Airflow checks it first.
    if has_plans_in_file(name):
        raise ValueError(f"This file has plans named {name} already. Give this one another name.")
    settings, directory = RunSettings.taken_from(options), beside_dag_file(working_dir)
    require_secrets(variables, env)

    def build(identifier: str, kept: KeptPlan | None, arguments: Mapping[str, Any]) -> DAG:
        source = SavedPlan(kept, settings, working_dir=directory, variables=variables, env=env, is_pinned=False)
        return _build(name, identifier, source, arguments, aws_conn_id, lock_queue)

    store = PlanStore(name=name)
    unscheduled = options | {"schedule": None}
    try:
        newest = store.keep(beside_dag_file(plan), directory, settings.max_tasks)
    except TofuError as error:
        current = refused_beside(name, f"{calling_line()}: {error}", unscheduled)
    else:
        current = build(newest.manifest.plan_id, newest, options)

    if get_parsing_context().dag_id is None:
        store.prune()
    replaced = unscheduled | {"tags": {*options.get("tags", ()), "replaced"}}
    for identifier, kept in _kept_plans(name, but=current.dag_id):
        build(identifier, kept, replaced)
    return current


def _kept_plans(name: str, but: str = "") -> Iterator[tuple[str, KeptPlan | None]]:
    """The plans that need DAGs, by id, except the one whose DAG is `but`.

    A task parses the file too, but needs only its own DAG. If its worker lacks that plan, the plan is None.
    """
    store, wanted = PlanStore(name=name), get_parsing_context().dag_id
    kept_ids = store.plan_ids()
    for identifier in plan_ids_among([wanted], name) if wanted else kept_ids:
        if plan_dag_id(name, identifier) != but:
            try:
                yield identifier, store.get(identifier) if identifier in kept_ids else None
            except UnreadableError as error:
                report(f"The replaced plan {identifier} of {name} has no DAG. {error}")


def _build(
    name: str,
    identifier: str,
    source: PlanSource,
    arguments: Mapping[str, Any],
    aws_conn_id: str | None = None,
    lock_queue: str | None = None,
) -> DAG:
    described = {"description": _describe(source.manifest) if source.manifest else None, **arguments}
    with new_plan_dag(plan_dag_id(name, identifier), source.settings, described) as dag:
        add_plan_tasks(dag.task_group, source, aws_conn_id, lock_queue)
    return dag


def _describe(manifest: Manifest) -> str:
    changes = ", ".join(f"{count} to {action}" for action, count in sorted(manifest.counts.items()))
    return f"OpenTofu plan {manifest.plan_id}: {changes or 'no changes to resources'}."
