"""Refuses a plan from a release that is newer than any whose rules are known here."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Final

from airflow_tofu.exceptions import ConfigurationError, UnsupportedError
from airflow_tofu.plan.producer import SUPPORTED_RELEASES, Producer

_SETTING: Final = "AIRFLOW_TOFU_ALLOW_NEWER_RELEASE"
_BOOLEANS: Final = {"": False, "0": False, "false": False, "1": True, "true": True}


def require_known_release(producer: Producer, warn: Callable[[str], None]) -> None:
    """Raise for a newer release, or call `warn` instead if the environment allows such releases."""
    if not producer.is_newer_than_known:
        return
    setting = os.environ.get(_SETTING, "")
    is_allowed = _BOOLEANS.get(setting.strip().lower())
    if is_allowed is None:
        raise ConfigurationError(f"{_SETTING} must be 1, true, 0 or false, not {setting!r}.")
    problem = f"The plan was made by {producer}, which is newer than the supported releases: {SUPPORTED_RELEASES}."
    if not is_allowed:
        raise UnsupportedError(
            f"{problem} Nothing was changed. Upgrade airflow-tofu, or plan with a supported release. To apply it by "
            f"the rules of the newest supported release, which may give another result, set {_SETTING}=1."
        )
    warn(f"{problem} {_SETTING} is set, so the rules of the newest supported release apply.")
