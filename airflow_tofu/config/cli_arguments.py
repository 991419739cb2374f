"""The options that `tofu apply` takes from the environment."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from itertools import chain
from typing import Final

from airflow_tofu.exceptions import ConfigurationError

_VARIABLES: Final = ("TF_CLI_ARGS_apply", "TF_CLI_ARGS")


def iter_apply_options(*names: str) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each `-NAME=VALUE` or `-NAME VALUE` with one of `names`, lowest precedence first."""
    for arguments in map(_split_variable, _VARIABLES):
        for argument in arguments:
            name, separator, value = argument.lstrip("-").partition("=")
            if argument.startswith("-") and name in names:
                yield name, value if separator else next(arguments, "")


def is_apply_flag_set(name: str) -> bool:
    """Return whether the last `-NAME` or `-NAME=BOOLEAN` is true."""
    is_set = False
    for argument in chain.from_iterable(map(_split_variable, _VARIABLES)):
        flag, separator, value = argument.partition("=")
        if flag in (f"-{name}", f"--{name}"):
            is_set = not separator or value.lower() in ("1", "t", "true")
    return is_set


def _split_variable(variable: str) -> Iterator[str]:
    try:
        return iter(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        raise ConfigurationError(f"{variable} cannot be parsed: {error}.") from None
