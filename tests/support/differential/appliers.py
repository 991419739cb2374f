"""Ways to apply a saved plan. An applier takes the workspace, the plan's path and the ephemeral variables."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    output: str = ""
    """Whatever a user would see. It is searched for secrets."""


def variable_arguments(variables, option="-var"):
    return [argument for name, value in variables.items() for argument in (option, f"{name}={value}")]


def apply_with_tofu(workspace, plan, ephemeral):
    return _outcome(workspace.tofu("apply", "-no-color", *variable_arguments(ephemeral), plan.name, check=False))


def apply_with_cli(workspace, plan, ephemeral):
    arguments = variable_arguments(ephemeral, "--var")
    return _outcome(workspace.run("airflow-tofu", "apply", plan.name, *arguments, check=False))


def tasks_from_cli(workspace, plan):
    return json.loads(workspace.run("airflow-tofu", "graph", plan.name, "--format", "json").stdout)["tasks"]


def _outcome(result):
    # Python also exits with 1 when it crashes, which must not pass for an expected failure.
    crashed = result.returncode not in (0, 1) or "Traceback (most recent call last)" in result.stdout
    assert not crashed, f"{result.args} crashed with {result.returncode}:\n{result.stdout}"
    return Outcome(result.returncode == 0, result.stdout)
