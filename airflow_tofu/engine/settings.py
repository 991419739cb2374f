"""The settings that come from the environment, so that the command line and Airflow's runners share them."""

from __future__ import annotations

import math
import os
from typing import Final

from airflow_tofu.config.cli_arguments import iter_apply_options
from airflow_tofu.engine.reports import DEFAULT_PARALLELISM
from airflow_tofu.exceptions import ConfigurationError

INTERRUPT_GRACE_SECONDS: Final = 3
"""How long providers and provisioners have to return after a second interrupt, before they are killed."""


def lease_seconds() -> float:
    """How long a runner must be silent before another may take over."""
    return _positive("AIRFLOW_TOFU_LEASE_SECONDS", 30)


def retention_seconds() -> float:
    """How long a plan's records are kept after the last was written."""
    return _positive("AIRFLOW_TOFU_RETENTION_DAYS", 30) * 24 * 3600


def get_parallelism(requested: int | None) -> int:
    """Return `requested`, or else the parallelism that `tofu apply` would have in this environment."""
    if requested:
        return requested
    text = dict(iter_apply_options("parallelism")).get("parallelism", str(DEFAULT_PARALLELISM))
    if not text.isdecimal() or int(text) < 1:
        raise ConfigurationError(
            f"-parallelism in TF_CLI_ARGS or TF_CLI_ARGS_apply must be a positive integer, not {text!r}."
        )
    return int(text)


def get_persist_interval() -> float:
    """Return the minimum number of seconds between two state writes of one run. The variable is OpenTofu's."""
    return _positive("TF_STATE_PERSIST_INTERVAL", 20)


def _positive(name: str, default: float) -> float:
    try:
        number = float(os.environ.get(name) or default)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise ConfigurationError(f"{name} must be a number above 0, not {os.environ[name]!r}.")
    return number
