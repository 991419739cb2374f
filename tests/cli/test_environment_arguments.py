"""TF_CLI_ARGS and TF_CLI_ARGS_apply set the defaults, as for `tofu apply`."""

from itertools import pairwise

import pytest

from airflow_tofu.engine.settings import get_parallelism
from airflow_tofu.exceptions import ConfigurationError
from tests.support.command import apply, save_plan
from tests.support.effects import restapi_object


def test_parallelism_from_the_environment_serialises_changes(workspace, effects):
    save_plan(workspace, restapi_object("a", "count = 3"))
    workspace.environment["TF_CLI_ARGS_apply"] = "-auto-approve -lock-timeout=1m30s -parallelism=1"
    effects.delay("create a", 0.2)

    apply(workspace)

    assert [first.ended <= second.started for first, second in pairwise(effects.effects)] == [True, True]


def test_parallelism_precedence(monkeypatch):
    assert get_parallelism(None) == 10
    monkeypatch.setenv("TF_CLI_ARGS_apply", "-parallelism 2")
    assert (get_parallelism(None), get_parallelism(5)) == (2, 5)
    monkeypatch.setenv("TF_CLI_ARGS", "--parallelism=0")
    with pytest.raises(ConfigurationError, match="must be a positive integer, not '0'"):
        get_parallelism(None)
