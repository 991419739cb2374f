"""The environment that `tofu`, the backend and the providers get from a task, and its private folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
from airflow.sdk import Context, Variable, conf
from airflow.sdk.exceptions import AirflowNotFoundException, AirflowRuntimeError, ErrorType

from airflow_tofu.engine.environment import HIDDEN
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hooks.aws import with_aws_connection
from airflow_tofu.runner.protocol import Credentials
from airflow_tofu.stacks.airflow_variables import VariableReadError, read_variable

# Providers and provisioners have no business with Airflow's own keys, connections and variables.
_AIRFLOW_PREFIXES = ("AIRFLOW__", "AIRFLOW_CONN_", "AIRFLOW_VAR_", "AIRFLOW_CTX_", "_AIRFLOW")
_MISSING = object()


def task_credentials(aws_conn_id: str | None, declared: Mapping[str, object], given: Mapping[str, str]) -> Credentials:
    """The worker's environment without Airflow's own settings, plus the connection's and the DAG file's variables.

    `declared` are those variables as the file has them, and `given` what they evaluate to.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_AIRFLOW_PREFIXES)}
    credentials = with_aws_connection(inherited, aws_conn_id) if aws_conn_id else Credentials(inherited)
    # What was fetched is taken for a secret. A region is in too many ids for that.
    fetched = [name for name in given if given[name] != declared[name] and not name.endswith("REGION")]
    credentials.environment.update(given)
    credentials.environment[HIDDEN] = ",".join(filter(None, [credentials.environment.get(HIDDEN), *fetched]))
    return credentials


def plan_folder() -> Path:
    return Path(conf.get_mandatory_value("tofu", "plan_folder")).expanduser().absolute()


class _VariableAccessor:
    """Replaces `var.value` and `var.json`, which take a failed request for a missing Variable and use the default."""

    def __init__(self, *, is_json: bool) -> None:
        self._is_json = is_json

    def __getattr__(self, key: str) -> Any:
        return self.get(key)

    def get(self, key: str, default: Any = _MISSING) -> Any:
        try:
            return Variable.get(key, deserialize_json=self._is_json)
        except AirflowRuntimeError as error:
            if error.error.error != ErrorType.VARIABLE_NOT_FOUND:
                raise
        if read_variable(key) is not None:
            raise VariableReadError(f"The Variable {key} exists, but the first request for it failed. Retry the task.")
        if default is _MISSING:
            raise jinja2.TemplateRuntimeError(f"Variable {key} not found")
        return default


def render(template: str, context: Context, subject: str) -> str:
    """Renders a Jinja template in a sandbox. `subject` names its variable in messages."""
    templates = context["dag"].get_template_env(force_sandboxed=True).overlay(keep_trailing_newline=True)
    variables = {"value": _VariableAccessor(is_json=False), "json": _VariableAccessor(is_json=True)}
    try:
        return templates.from_string(template).render(context, var=variables)
    except (jinja2.TemplateError, AirflowNotFoundException, AirflowRuntimeError) as error:
        failure = ConfigurationError(
            f"The template for {subject} failed: {str(error).rstrip('.')}. Correct it, or create what it refers to."
        )
        failure.retryable = isinstance(error, AirflowRuntimeError)
        raise failure from None


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Replaces the process's environment, which the AWS libraries read. Ask nothing of Airflow meanwhile."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
