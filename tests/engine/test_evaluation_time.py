"""Named values are evaluated when OpenTofu would, however the steps are requested and whichever runner serves them."""

import shutil

import pytest
from msgspec.structs import replace

from airflow_tofu.config.loading import load_plan
from airflow_tofu.engine.entries import Memo, decode_record
from airflow_tofu.engine.reports import RunOptions
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.builder import build_graph
from airflow_tofu.graph.tasks import build_manifest
from tests.engine.test_requests import drive
from tests.support.command import apply, kill_during, save_plan
from tests.support.effects import restapi_object
from tests.support.releases import edit_plan, get_instances
from tests.support.workspace import Workspace

INSTALL, UPGRADE, REPORT = (f"create terraform_data.{name}" for name in ("install", "upgrade", "report"))
DISK_READS = """
    locals {
      first_install = !fileexists("installed")
      notes         = file("notes.txt")
      fallback      = try(file("installed"), "absent")
      version       = trimspace(file(terraform_data.install.output))
    }
    resource "terraform_data" "install" {
      input = "version.txt"
      provisioner "local-exec" { command = "touch installed; echo 1 > version.txt; echo rewritten > notes.txt" }
    }
    resource "terraform_data" "upgrade" {
      depends_on = [terraform_data.install]
      provisioner "local-exec" { command = "echo 2 > version.txt" }
    }
    resource "terraform_data" "report" {
      count      = fileexists("installed") ? 0 : 1
      depends_on = [terraform_data.upgrade] # dependencies
      provisioner "local-exec" {
        command = "echo ${local.first_install} ${local.notes} ${local.fallback} ${local.version} > report.log"
      }
    }
    output "version" { value = trimspace(file(terraform_data.install.output)) }
"""
EXPECTED_REPORT = "true planned absent 1\n"


@pytest.fixture
def create_options(workspace, monkeypatch):
    def create(configuration):
        plan = save_plan(workspace, configuration)
        for name, value in workspace.environment.items():
            monkeypatch.setenv(name, value)
        return RunOptions(plan=str(plan), working_dir=str(workspace.path))

    return create


def execute_each(options, *step_ids):
    """Request `step_ids` one at a time from one run, as tasks do. Return the failures of each, and the summary."""
    failures = []

    async def send_requests(run):
        for step_id in step_ids:
            failures.append((await run.execute([step_id])).failures)

    return failures, drive(options, send_requests)


def read_bucket(workspace):
    return b"".join(map(workspace.stored, workspace.stored_keys()))


def test_values_are_evaluated_before_the_next_request_and_survive_a_takeover(create_options, workspace, tmp_path):
    workspace.write({"notes.txt": "planned"})
    options = create_options(DISK_READS)
    other_host = shutil.copytree(workspace.path, tmp_path / "other host", symlinks=True)

    assert execute_each(options, INSTALL, UPGRADE)[0] == [[], []]
    failures, summary = execute_each(replace(options, working_dir=str(other_host)), f"{REPORT}[0]")

    assert (failures, summary.failures, summary.outputs) == ([[]], [], {"version": "1"})
    assert (other_host / "report.log").read_text() == EXPECTED_REPORT


def test_values_are_the_same_after_a_kill(workspace, effects):
    workspace.write({"notes.txt": "planned"})
    configuration = DISK_READS.replace("upgrade] # dependencies", "upgrade, restapi_object.gate]")
    save_plan(workspace, restapi_object("gate", revision="1"))
    workspace.tofu("apply", "saved.tfplan")
    save_plan(workspace, configuration + restapi_object("gate", "depends_on = [terraform_data.upgrade]", revision="2"))

    kill_during(workspace, effects, "update gate")
    output = apply(workspace)

    assert 'version = "1"' in output
    assert (workspace.path / "report.log").read_text() == EXPECTED_REPORT


def test_failed_value_blocks_its_dependents_until_the_next_run(create_options, workspace):
    options = create_options("""
        resource "terraform_data" "install" { input = "late.txt" }
        locals { content = file(terraform_data.install.output) }
        resource "terraform_data" "upgrade" {
          depends_on = [terraform_data.install]
          provisioner "local-exec" { command = "touch late.txt" }
        }
        resource "terraform_data" "report" { depends_on = [local.content] }
    """)

    (*earlier_failures, (failure,)), summary = execute_each(options, INSTALL, UPGRADE, REPORT)

    assert earlier_failures == [[], []]
    assert (failure.step, summary.failures, summary.not_applied) == ("evaluate local.content", [failure], [REPORT])
    assert execute_each(options, REPORT)[1].failures == []


def test_secret_file_content_is_not_journaled(create_options, workspace):
    names = ["provider.txt", "app.env", "marked.txt", "argument.txt", "ephemeral.txt", "template.tftpl"]
    workspace.write({name: f"secret in {name}" for name in names})
    workspace.write({
        "template.tftpl": "secret in ${token}",
        "plain.txt": "plain content",
        "vault/main.tf": """
            variable "password" { sensitive = true }
            variable "token" { ephemeral = true }
            resource "terraform_data" "login" {
              provisioner "local-exec" { command = "echo '${var.password}, ${var.token}' > login.log" }
            }
        """,
    })  # fmt: skip
    options = create_options(
        """
        variable "token" {
          ephemeral = true
          default   = "ephemeral variable"
        }
        locals {
          provider = file("provider.txt")
          argument = file("argument.txt")
          dotenv   = file("app.env")
          marked   = sensitive(file("marked.txt"))
          rendered = templatefile("template.tftpl", { token = var.token })
          plain    = file("plain.txt")
        }
        provider "restapi" { bearer_token = local.provider }
        module "vault" {
          source   = "./vault"
          password = local.argument
          token    = file("ephemeral.txt")
        }
        resource "terraform_data" "install" {
          provisioner "local-exec" { command = "echo overwritten > marked.txt" }
        }
        resource "terraform_data" "report" {
          depends_on = [terraform_data.install]
          provisioner "local-exec" { command = "echo '${local.dotenv}${local.marked}${local.rendered}${local.plain}'" }
        }
        """
        + restapi_object("api")
    )

    _, summary = execute_each(options, INSTALL, "create module.vault.terraform_data.login", "create restapi_object.api")
    ((failure,),), _ = execute_each(options, REPORT)

    assert summary.not_applied == [REPORT]
    assert "marked.txt is missing, or has changed since local.marked was evaluated" in failure.message
    assert (workspace.path / "login.log").read_text() == "secret in argument.txt, secret in ephemeral.txt\n"
    workspace.write({"marked.txt": "secret in marked.txt"})
    assert execute_each(options, REPORT)[1].failures == []
    memos = [memo for key in workspace.stored_keys() if "/journal/" in key for memo in read_memos(workspace, key)]
    assert b"plain content" in b"".join(memos)
    assert b"secret in" not in b"".join(memos) + read_bucket(workspace)


def read_memos(workspace, key):
    return [entry.value for entry in decode_record(workspace.stored(key), key).entries if isinstance(entry, Memo)]


def test_request_for_an_instance_runs_the_sibling_that_a_stored_manifest_did_not_order(create_options, workspace):
    options = create_options("""
        resource "terraform_data" "member" {
          count = 3
          provisioner "local-exec" { command = "echo ${count.index} ${terraform_data.member[0].id} >> events.log" }
        }
    """)

    failures, summary = execute_each(options, "create terraform_data.member[2]", "create terraform_data.member[0]")

    leader_id = get_instances(workspace)["member"]["attributes"]["id"]
    assert (failures, summary.not_applied) == ([[], []], ["create terraform_data.member[1]"])
    assert (workspace.path / "events.log").read_text() == f"0 {leader_id}\n2 {leader_id}\n"


def test_undeclared_read_of_a_module_output_is_ordered_but_not_recorded(workspace):
    workspace.write({
        "network/main.tf": """
            variable "peer" {}
            resource "terraform_data" "vpc" { input = "main" }
            resource "terraform_data" "peering" { input = var.peer }
            output "vpc" { value = terraform_data.vpc.output }
        """
    })  # fmt: skip
    plan = save_plan(
        workspace,
        """
        module "network" {
          source   = "./network"
          for_each = toset(["east"])
          peer     = terraform_data.app.id
        }
        resource "terraform_data" "app" {
          provisioner "local-exec" { command = "echo VPC > app.log" }
        }
        """,
    )
    # OpenTofu has no edge for this reference, so whether it can plan it is a race.
    edit_plan(plan, "1.11.5", replacements={"VPC": "${module.network.east.vpc}"})

    apply(workspace)

    assert (workspace.path / "app.log").read_text() == "main\n"
    assert "dependencies" not in get_instances(workspace)["app"]


def test_undeclared_read_that_closes_a_cycle_falls_back_as_in_opentofu(workspace):
    workspace.write({"echo/main.tf": 'variable "text" {}\noutput "text" { value = var.text }\n'})
    save_plan(
        workspace,
        """
        module "echo" {
          source   = "./echo"
          for_each = toset(["east"])
          text     = try(module.echo.east.text, "fallback")
        }
        resource "terraform_data" "app" { input = module.echo["east"].text }
        """,
    )

    apply(workspace)

    assert get_instances(workspace)["app"]["attributes"]["output"]["value"] == "fallback"


def test_only_volatile_values_get_steps_and_none_gets_a_task(tmp_path, minio):
    chain = "".join(f"chain_{index + 1} = local.chain_{index}\nconstant_{index} = {index}\n" for index in range(300))
    workspace = Workspace(tmp_path, minio)
    workspace.write({"unit/main.tf": 'variable "id" {}\nresource "terraform_data" "unit" { input = var.id }\n'})
    plan = save_plan(
        workspace,
        f"""
        resource "terraform_data" "first" {{}}
        locals {{
          chain_0 = terraform_data.first.id
          {chain}
        }}
        module "unit" {{
          source = "./unit"
          count  = local.constant_20
          id     = local.chain_300
        }}
        """,
    )
    loaded = load_plan(plan, workspace.path)

    steps = build_graph(loaded, evaluates_values=True)

    evaluated = {step.operation.name for step in steps if isinstance(step.operation, op.Evaluate)}
    assert evaluated == {"id", *(f"chain_{index}" for index in range(301))}
    assert sum(len(step.upstream) for step in steps) < 2 * len(steps)
    assert not any("evaluate" in task.label for task in build_manifest(loaded, None).tasks)
