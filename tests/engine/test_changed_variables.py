"""A variable that no longer has its planned value is refused exactly when the planning binary refuses it."""

import pytest

from tests.support.command import apply, command, kill_during, save_plan, status
from tests.support.effects import restapi_object
from tests.support.workspace import Workspace

SOURCE = """
variable "network" { type = string }
variable "size" {
  type    = number
  default = 1
}
resource "terraform_data" "app" { input = [var.network, var.size] }
"""
MISMATCH = "had another value when the plan was made"


def test_opentofu_refuses_a_changed_value_from_every_source(workspace):
    workspace.write({"deps.auto.tfvars": 'network = "planned"'})
    save_plan(workspace, SOURCE)
    workspace.write({"deps.auto.tfvars": 'network = "changed-secret"'})
    assert "Mismatch between input and plan" in workspace.tofu("apply", "saved.tfplan", check=False).stdout
    output = apply(workspace, succeeds=False)
    assert f'"network" {MISMATCH}' in output
    assert "changed-secret" not in output

    workspace.write({"deps.auto.tfvars": ""})
    workspace.environment["TF_VAR_network"] = "changed"
    assert f'"network" {MISMATCH}' in apply(workspace, succeeds=False)

    workspace.write({"terraform.tfvars.json": '{"network": "planned", "size": 2}'})
    assert f'"size" {MISMATCH}' in apply(workspace, succeeds=False)
    assert (workspace.state(), workspace.is_locked()) == (None, False)
    assert "1 created" in apply(workspace, "--var", "size=1")


def test_options_in_the_environment_override_variable_files(workspace):
    workspace.write({"terraform.tfvars": 'network = "default"\nsize = 2', "prod.tfvars": 'network = "prod"'})
    save_plan(workspace, SOURCE, "-var-file=prod.tfvars", "-var=size=3")
    assert MISMATCH in apply(workspace, succeeds=False)
    workspace.environment["TF_CLI_ARGS_apply"] = "-var-file=prod.tfvars -var 'size=3'"
    assert "1 created" in apply(workspace)


@pytest.mark.slow
@pytest.mark.parametrize("binary", ["tofu-1.9", "terraform-1.9", "terraform-1.15"])
def test_other_binaries_apply_the_planned_value(tmp_path, minio, binary):
    workspace = Workspace(tmp_path, minio, binary=binary)
    workspace.write({"deps.auto.tfvars": 'network = "planned"'})
    save_plan(workspace, SOURCE)
    workspace.write({"deps.auto.tfvars": 'network = "changed"\nsize = 2'})
    apply(workspace)
    assert workspace.state()["resources"][0]["instances"][0]["attributes"]["input"]["value"] == ["planned", 1]


def test_a_started_plan_is_recovered_and_finished_with_its_planned_values(workspace, effects):
    workspace.write({"deps.auto.tfvars": 'network = "planned"'})
    second = restapi_object("b", parent="restapi_object.a.id", network="var.network")
    save_plan(workspace, 'variable "network" {}\n' + restapi_object("a") + second)
    kill_during(workspace, effects, "create a")
    workspace.write({"deps.auto.tfvars": 'network = "changed"'})

    assert status(workspace)["needs_recovery"]
    command(workspace, "recover")
    command(workspace, "resolve", "restapi_object.a", "--retry")
    apply(workspace)
    assert effects.objects["b-1"]["network"] == "planned"
