"""Input variables: values given outside the plan, and the final value of a variable."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from airflow_tofu.config.cli_arguments import iter_apply_options
from airflow_tofu.config.model import Module, Variable
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.constants import constant
from airflow_tofu.hcl.parser import parse_expression, parse_file
from airflow_tofu.hcl.source import HclError
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.types import BOOL, NUMBER, STRING
from airflow_tofu.values.value import Value, string


def final_value(variable: Variable, given: Value | None) -> Value:
    """What `var.NAME` gives: the given value or else the default, converted and marked."""
    if given is None or (given.is_null and not variable.nullable):
        given = variable.default
    if given is None:
        raise HclError(
            f'Variable "{variable.name}" needs a value that the plan does not hold. '
            f"Give it as a variable of this run, or set TF_VAR_{variable.name}.",
            variable.location,
        )
    given = given.marked(variable.marks)
    try:
        return (variable.constraint.apply(given) if variable.constraint else given).marked(variable.marks)
    except InvalidValueError as error:
        raise HclError(f'Unsuitable value for variable "{variable.name}": {error}', variable.location) from error


def given_outside(
    root: Module, names: Collection[str], working_dir: Path, texts: Mapping[str, str]
) -> dict[str, Value]:
    """Values for some root variables, found where `tofu` looks: the environment, then the variable files that it
    loads by itself, then `texts`, which stand for `-var`. The last one wins."""
    if not names:
        return {}
    found: dict[str, Value | str] = {
        name: os.environ[f"TF_VAR_{name}"] for name in names if f"TF_VAR_{name}" in os.environ
    }
    automatic = sorted([*working_dir.glob("*.auto.tfvars"), *working_dir.glob("*.auto.tfvars.json")])
    for file in (working_dir / "terraform.tfvars", working_dir / "terraform.tfvars.json", *automatic):
        if file.is_file():
            found |= read_values(file, names)
    found |= {name: texts[name] for name in names if name in texts}
    return {
        name: parse_variable(root.variables[name], item) if isinstance(item, str) else item
        for name, item in found.items()
    }


def read_apply_arguments(root: Module, names: Collection[str], working_dir: Path) -> dict[str, Value]:
    """Return the values of `names` that `-var` and `-var-file` set in TF_CLI_ARGS and TF_CLI_ARGS_apply."""
    values: dict[str, Value] = {}
    for option, argument in iter_apply_options("var", "var-file"):
        name, _, text = argument.partition("=")
        if option == "var-file":
            values |= read_values(working_dir / argument, names)
        elif name in names:
            values[name] = parse_variable(root.variables[name], text)
    return values


def read_values(file: Path, names: Collection[str] | None = None) -> dict[str, Value]:
    """From a file of variables or backend settings."""
    try:
        attributes = parse_file(file.read_bytes(), file.name).content({})[0]
    except OSError as error:
        raise ConfigurationError(f"{file} cannot be read: {error.strerror}.") from None
    return {name: constant(item.expression) for name, item in attributes.items() if names is None or name in names}


def parse_variable(variable: Variable, text: str) -> Value:
    """As `tofu -var` does."""
    if variable.constraint is None or variable.constraint.type in (STRING, NUMBER, BOOL):
        return string(text)
    try:
        return constant(parse_expression(text, variable.name))
    except ConfigurationError:
        # The parser's message could quote the text, which may be a secret.
        raise ConfigurationError(f'The value given for variable "{variable.name}" is not a valid expression.') from None
