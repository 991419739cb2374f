"""A stack's bundle holds the files made while planning, and keyed hashes of the source and the variables."""

import asyncio
import hashlib
import io
import json
import shutil
import zipfile
from contextlib import ExitStack

import pytest

from airflow_tofu.bundle.credentials import without_credentials
from airflow_tofu.engine.reports import RunOptions
from airflow_tofu.engine.run import Run
from airflow_tofu.exceptions import TofuError
from airflow_tofu.planning.order import Order
from airflow_tofu.runner.locating import locate
from airflow_tofu.runner.shipping import bundle_name, ticket_for
from tests.bundle.bucket import find_in_bucket
from tests.support import toolchain
from tests.support.effects import restapi_object

PROVIDER = """
variable "token" { sensitive = true }
variable "password" { sensitive = true }
variable "environment" { default = "prod" }
locals { tenant = file("${path.module}/tenants/${var.environment}.txt") }
provider "restapi" {
  bearer_token = var.token
  headers      = { Tenant = local.tenant }
}
"""
SOURCE = """
data "archive_file" "code" {
  type        = "zip"
  source_dir  = "${path.module}/src"
  output_path = "code.zip"
}
resource "terraform_data" "deploy" {
  input = data.archive_file.code.output_path
  provisioner "local-exec" {
    command     = "test -s ${self.input} && sh deploy.sh .env --kubeconfig cluster.yaml"
    environment = { PASSWORD = var.password, KEY = var.key }
  }
}
"""


def publish_plan(planner, bundle_files=()):
    return planner.publish(planner.propose(Order(), ()), request=None, max_tasks=10, bundle_files=bundle_files)[0]


def apply_ticket(hook, ticket, working_dir=""):
    """Apply in this process, as a runner does that was launched with `working_dir`."""

    async def run_plan(target):
        run = await Run.open(target, options, lambda event: None)
        await run.execute(run.step_ids)
        return await run.commit()

    options = RunOptions(plan="", working_dir=str(working_dir), installs_providers=True, stack=hook.inputs_to_apply())
    with ExitStack() as cleanup:
        return asyncio.run(run_plan(locate(options, ticket, cleanup)))


def test_no_secret_is_stored_and_another_worker_supplies_them(workspace, effects, planning, tmp_path):
    module = tmp_path / "module"
    workspace.run("git", "init", module)
    (module / "main.tf").write_text(
        'variable "id" {}\noutput "text" { value = templatefile("${path.module}/kubeconfig.yaml", { id = var.id }) }'
    )
    (module / "kubeconfig.yaml").write_text("downloaded ${id}")
    workspace.run("git", "-C", module, "add", ".")
    workspace.run("git", "-C", module, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "m")
    call = f'module "m" {{\n source = "git::file://{module}"\n id = restapi_object.a.id\n}}\n'
    objects = restapi_object("a") + restapi_object("b", text="module.m.text")
    files = {
        "main.tf": PROVIDER + SOURCE + call + objects,
        "defaults.tf": 'variable "key" {\n  sensitive = true\n  default = "planted-default"\n}\n',
        "secret.auto.tfvars": 'token = "planted-token"\npassword = "planted-password"',
        "tenants/prod.txt": "planted-tenant",
        ".env": "planted-env",
        "cluster.yaml": "kind: Config\ntoken: planted-kubeconfig\n",
        "deploy.sh": f'# planted-script\necho "$PASSWORD $KEY" | cat - "$1" "$3" > {tmp_path}/deployed',
        "src/handler.py": "approved",
    }
    workspace.write(files)
    with planning() as planner:
        ticket, hook = publish_plan(planner), planner.hook
        assert planner.show()["resource_changes"]
        shutil.rmtree(planner._copy.path)  # Other workers have only the source.

        refusals = {
            r"have changed or been deleted since the plan was made: deploy\.sh\.": {"deploy.sh": "edited"},
            r"since the plan was made: defaults\.tf\.": {"defaults.tf": 'variable "key" {}'},
            'variable "password" has changed': {"secret.auto.tfvars": 'token = "t"\npassword = "changed"'},
            'variable "token", and this worker has no value': {"secret.auto.tfvars": 'password = "planted-password"'},
        }
        for message, edits in refusals.items():
            workspace.write(edits)
            with pytest.raises(TofuError, match=message) as raised:
                apply_ticket(hook, ticket)
            assert not raised.value.retryable
            workspace.write(files)
        assert effects.writes() == []

        # Rotated credentials are used, and edits that the plan does not depend on are ignored.
        workspace.write(
            {
                "secret.auto.tfvars": 'token = "planted-rotated"\npassword = "planted-password"',
                ".env": "planted-rotated-env\n",
                "src/handler.py": "edited",
                "main.tf": PROVIDER,
            }
        )
        assert apply_ticket(hook, ticket).failures == []

    assert {effect.bearer_token for effect in effects.effects} == {"planted-rotated"}
    assert effects.objects["b-1"]["text"] == "downloaded a-1"
    expected = f"planted-password planted-default\nplanted-rotated-env\n{files['cluster.yaml']}"
    assert (tmp_path / "deployed").read_text() == expected
    secrets = ["planted", ticket.hash_key, "planted-password", "planted-tenant", files[".env"], "approved"]
    assert find_in_bucket(workspace, secrets) == ["approved"]


def test_bundle_files_keeps_the_planned_content_for_every_worker(workspace, effects, planning):
    reader = restapi_object("b", text='templatefile("note.tftpl", { id = restapi_object.a.id })')
    workspace.write({"main.tf": restapi_object("a") + reader, "note.tftpl": "approved ${id}"})
    with planning() as planner:
        ticket = publish_plan(planner, ["*.tftpl"])
        shutil.rmtree(planner._copy.path)
        workspace.write({"note.tftpl": "edited ${id}"})
        assert apply_ticket(planner.hook, ticket).failures == []
    assert effects.objects["b-1"]["text"] == "approved a-1"


def test_a_resume_in_the_working_copy_keeps_rewritten_files_and_takes_rotated_ones(workspace, effects, planning):
    source = """
        provider "restapi" { bearer_token = file("token") }
        resource "terraform_data" "probe" {
          provisioner "local-exec" { command = "printf rewritten > answer.txt" }
        }
    """
    gate = restapi_object("gate", parent="terraform_data.probe.id")
    reader = restapi_object("reader", text='restapi_object.gate.id == "" ? "" : file("answer.txt")')
    workspace.write({"main.tf": source + gate + reader, "answer.txt": "stale", "token": "planted-expired"})
    with planning() as planner:
        ticket, copy = publish_plan(planner), planner._copy
        effects.fail("create gate", times=1)
        assert apply_ticket(planner.hook, ticket, copy.path).failures
        workspace.write({"token": "planted-rotated"})
        assert apply_ticket(planner.hook, ticket, copy.path).failures == []
    assert (effects.objects["reader-1"]["text"], effects.effects[-1].bearer_token) == ("rewritten", "planted-rotated")
    assert find_in_bucket(workspace, ["planted"]) == []


def test_a_working_copy_keeps_only_the_providers_of_the_lock_file_and_the_pending_plan(workspace, planning):
    def list_providers():
        return sorted(path.parent.name for path in planner._copy.path.glob(".terraform/*/*/*/*/*"))

    workspace.write({"main.tf": 'resource "null_resource" "a" {}'})
    with planning() as planner:
        publish_plan(planner)
    (release,) = planner._copy.path.glob(".terraform/providers/*/*/null/*")
    (executable,) = (path.resolve() for path in release.glob("*/terraform-provider-null*"))
    shutil.copytree(release, release.with_name("1.0.0"), symlinks=True)

    workspace.write({"main.tf": 'resource "time_static" "a" {}'})
    with planning() as planner:
        planner.propose(Order(action="detect drift"), ())
        assert list_providers() == ["null", "time"]
        planner.propose(Order(), ())
        assert list_providers() == ["time"]
    assert executable.is_file()


def test_a_backend_key_in_a_variable_is_not_stored(workspace, planning):
    backend = (workspace.path / "backend.tf").read_text()
    keys = f'access_key = "{toolchain.ACCESS_KEY}"\nsecret_key = var.secret_key\nbucket ='
    source = 'variable "secret_key" {}\nresource "terraform_data" "a" {}'
    workspace.write({"backend.tf": backend.replace("bucket =", keys), "main.tf": source})
    with planning(variables={"secret_key": toolchain.SECRET_KEY}) as planner:
        assert apply_ticket(planner.hook, publish_plan(planner)).failures == []
    assert find_in_bucket(workspace, [toolchain.SECRET_KEY]) == []


def test_a_version_1_bundle_applies_with_its_own_files_and_variables(workspace, effects, planning):
    source = 'variable "token" { sensitive = true }\nprovider "restapi" { bearer_token = var.token }\n'
    workspace.write({"main.tf": source + restapi_object("a", text='file("note.txt")'), "note.txt": "approved"})
    with planning(variables={"token": "planned-token"}) as planner:
        target, packed = planner.propose(Order(), ()).target, io.BytesIO()
        file = {"path": "note.txt", "sha256": hashlib.sha256(b"approved").hexdigest(), "is_executable": False}
        header = {"digest": target.loaded.digest, "working_dir": str(target.working_dir), "needs_same_path": False}
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("plan", without_credentials(planner._plan.read_bytes(), target.settings.settings, (), ()))
            archive.writestr("files/0", "approved")
            archive.writestr("bundle.json", json.dumps({"version": 1, "files": [file], **header}))
        ticket = ticket_for(target, hashlib.sha256(packed.getvalue()).hexdigest())
        target.backend.create_record(bundle_name(ticket), packed.getvalue())
    workspace.write({"note.txt": "edited"})
    with planning(variables={"token": "rotated-token"}) as planner:
        assert apply_ticket(planner.hook, ticket, planner._copy.path).failures == []
    assert (effects.objects["a-1"]["text"], effects.effects[-1].bearer_token) == ("approved", "planned-token")


def test_undeclared_secrets_are_not_stored(workspace, effects, planning):
    configuration = """
    variable "token" {}
    provider "restapi" { bearer_token = var.token }
    locals { settings = yamldecode(file("settings.yaml")) }
    resource "terraform_data" "deploy" {
      input = local.settings.name
      provisioner "local-exec" {
        command     = "test -n $PASSWORD"
        environment = { PASSWORD = local.settings.db_password }
      }
    }
    """
    files = {"terraform.tfvars": 'token = "planted-token"', "settings.yaml": "name: a\ndb_password: planted-file\n"}
    workspace.write({"main.tf": configuration + restapi_object("a"), **files})
    with planning() as planner:
        assert apply_ticket(planner.hook, publish_plan(planner)).failures == []
    assert {effect.bearer_token for effect in effects.effects} == {"planted-token"}
    assert find_in_bucket(workspace, ["planted-token", "planted-file"]) == []
