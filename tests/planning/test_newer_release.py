"""A stack whose plan comes from a release that is newer than any supported one."""

import pytest

from airflow_tofu.exceptions import TofuError
from tests.planning.test_planner import apply_published, publish, upload
from tests.support.command import save_plan, stored_addresses
from tests.support.releases import edit_plan


def test_stack_accepts_newer_release_only_with_setting_in_env(workspace, minio, planning):
    edit_plan(save_plan(workspace, 'resource "terraform_data" "a" {}'), "1.14.0")
    run_request = upload(workspace, minio)
    with planning() as planner, pytest.raises(TofuError, match=r"made by OpenTofu 1\.14\.0"):
        planner.propose(run_request, ())

    with planning(env=workspace.environment | {"AIRFLOW_TOFU_ALLOW_NEWER_RELEASE": "1"}) as planner:
        apply_published(planner, publish(planner, planner.propose(run_request, ())))
    assert stored_addresses(workspace) == ["terraform_data.a"]
