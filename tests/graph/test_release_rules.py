"""The graph rules of releases that cannot be run here, checked on real plans that are edited to match their source."""

import pytest

from airflow_tofu.config.loading import load_plan
from airflow_tofu.graph.builder import build_graph
from airflow_tofu.graph.steps import CycleError, upstream_of
from tests.support.command import apply, save_plan
from tests.support.releases import edit_plan, get_instances
from tests.support.workspace import Workspace

CREATE_THEN_FORGET, FORGET_THEN_CREATE = 9, 10
CHECKED_MODULE = """
    resource "terraform_data" "server" {}
    check "health" {
      data "local_file" "probe" { filename = "main.tf" }
      assert {
        condition     = data.local_file.probe.content != ""
        error_message = "The probe is empty."
      }
    }
"""


def get_upstream_ids(workspace):
    """Return the ids of the steps that each step of the saved plan waits for, directly or not."""
    steps = build_graph(load_plan(workspace.path / "saved.tfplan", workspace.path))
    return {step.id: {earlier.id for earlier in upstream_of([step])} for step in steps}


def replace_actions(message, actions):
    for item in message.changes:
        item.change.action = actions.get(item.address, item.change.action)


def test_opentofu_1_12_does_not_wait_for_the_checks_of_a_module(workspace):
    workspace.write({"service/main.tf": CHECKED_MODULE})
    configuration = """
        module "service" { source = "./service" }
        resource "terraform_data" "client" {
          # depends_on
        }
    """
    plan = save_plan(workspace, configuration)
    edit_plan(plan, "1.11.5", replacements={"# depends_on": "depends_on = [module.service]"})
    with pytest.raises(CycleError):
        get_upstream_ids(workspace)

    edit_plan(plan, "1.12.0")
    apply(workspace)

    assert get_instances(workspace)["client"]["dependencies"] == ["module.service.terraform_data.server"]
    assert [result["status"] for result in workspace.state()["check_results"]] == ["pass"]


def test_opentofu_1_12_orders_prevent_destroy_references_and_forget_then_create(workspace):
    configuration = """
        variable "revision" { default = 1 }
        resource "terraform_data" "policy" { input = var.revision }
        locals { is_protected = terraform_data.policy.input == 0 }
        resource "terraform_data" "guarded" {
          count = 3 - var.revision
          input = var.revision
          lifecycle { prevent_destroy = false }
        }
        resource "terraform_data" "forgotten" {
          triggers_replace = terraform_data.policy.output
          lifecycle { create_before_destroy = true }
        }
    """
    save_plan(workspace, configuration)
    workspace.tofu("apply", "saved.tfplan")
    old_id = get_instances(workspace)["forgotten"]["attributes"]["id"]
    edit_plan(
        workspace.plan("-var=revision=2"),
        "1.12.0",
        edit_message=lambda message: replace_actions(message, {"terraform_data.forgotten": FORGET_THEN_CREATE}),
        replacements={
            "prevent_destroy = false": "prevent_destroy = local.is_protected",
            "create_before_destroy = true": "destroy = false",
        },
    )

    upstream_ids = get_upstream_ids(workspace)
    apply(workspace)

    assert "update terraform_data.policy" in upstream_ids["update terraform_data.guarded[0]"]
    assert "update terraform_data.policy" in upstream_ids["destroy terraform_data.guarded[1]"]
    assert "update terraform_data.policy" in upstream_ids["forget terraform_data.forgotten"]
    assert "forget terraform_data.forgotten" in upstream_ids["create terraform_data.forgotten"]
    instances = get_instances(workspace)
    assert instances["guarded"]["dependencies"] == ["terraform_data.policy"]
    assert instances["forgotten"]["attributes"]["id"] != old_id


def test_terraform_1_16_orders_forgets_like_destroys_and_depends_on_actions(tmp_path, minio):
    workspace = Workspace(tmp_path, minio, binary="terraform-1.15")
    configuration = """
        variable "revision" { default = 1 }
        resource "null_resource" "early" { triggers = { revision = var.revision } }
        resource "null_resource" "early_user" { triggers = { id = null_resource.early.id } }
        resource "null_resource" "late" {
          triggers = { revision = var.revision }
          lifecycle { create_before_destroy = true }
        }
        resource "null_resource" "late_user" { triggers = { id = null_resource.late.id } }
        resource "null_resource" "caller" {
          triggers = { revision = var.revision }
          # trigger
        }
        # action
    """
    save_plan(workspace, configuration)
    workspace.tofu("apply", "saved.tfplan")
    actions = {"null_resource.early": FORGET_THEN_CREATE, "null_resource.late": CREATE_THEN_FORGET}
    trigger = """lifecycle {
        action_trigger {
          events    = [after_update]
          condition = null_resource.late.id != ""
          actions   = [action.local_command.notify]
        }
    }"""
    action = """action "local_command" "notify" {
        config { command = "echo ${null_resource.caller.id} ${null_resource.early.id}" }
    }"""
    edit_plan(
        workspace.plan("-var=revision=2"),
        "1.16.0",
        edit_message=lambda message: replace_actions(message, actions),
        replacements={"# trigger": trigger, "# action": action},
    )

    upstream_ids = get_upstream_ids(workspace)
    apply(workspace)

    (late_forget,) = (name for name in upstream_ids if name.startswith("forget null_resource.late"))
    assert "destroy null_resource.early_user" in upstream_ids["forget null_resource.early"]
    assert {"create null_resource.late", "create null_resource.late_user"} <= upstream_ids[late_forget]
    assert get_instances(workspace)["caller"]["dependencies"] == ["null_resource.early", "null_resource.late"]
