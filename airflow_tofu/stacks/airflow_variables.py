"""Reads Airflow Variables without mistaking a failed request for a missing Variable."""

from __future__ import annotations

from airflow.sdk import Variable
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType

from airflow_tofu.exceptions import TofuError


class VariableReadError(TofuError):
    """The request for a Variable failed, so it is unknown whether the Variable exists."""

    retryable = True


def read_variable(key: str) -> str | None:
    """Return the Variable's value, or None if it does not exist.

    `Variable.get` reports a failed request as a missing Variable, and can answer from a stale cache. So this asks the
    supervisor directly. There is none only outside a task or the DAG processor, as in `airflow dags list`.
    """
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.execution_time.comms import ErrorResponse, GetVariable, VariableResult

    if not hasattr(task_runner, "SUPERVISOR_COMMS"):
        value: str | None = Variable.get(key, default=None)
        return value
    try:
        response = task_runner.SUPERVISOR_COMMS.send(GetVariable(key=key))
    except AirflowRuntimeError as error:
        response = error.error
    if isinstance(response, VariableResult):
        return response.value
    error_type = response.error if isinstance(response, ErrorResponse) else ErrorType.GENERIC_ERROR
    if error_type == ErrorType.VARIABLE_NOT_FOUND:
        return None
    raise VariableReadError(
        f"The Variable {key} cannot be read: {error_type.value}. Check Airflow's API server and database, then retry."
    )
