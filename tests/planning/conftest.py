from contextlib import contextmanager

import pytest

from tests.airflow.conftest import airflow_home, plan_folder  # noqa: F401


@pytest.fixture
def planning(plan_folder, workspace):  # noqa: F811
    """Gives a planner for a stack in the workspace's folder, within the stack's environment."""
    from airflow_tofu import Stack, TofuHook
    from airflow_tofu.planning.planner import Planner
    from airflow_tofu.planning.working_copy import named_files

    @contextmanager
    def planning(tell=lambda event: None, **options):
        stack = Stack("test", **{"working_dir": workspace.path, "env": workspace.environment} | options)
        hook = TofuHook(stack)
        inputs, copy = hook.inputs_to_plan(), hook.working_copy()
        with copy.reserved():
            copy.refresh(named_files(inputs, ()))
        with (
            hook.connected() as site,
            Planner(site, hook.root, inputs, copy, binary=stack.binary, run="test", tell=tell) as planner,
        ):
            planner.hook, planner.site = hook, site
            yield planner

    return planning
