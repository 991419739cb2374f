"""Every path that emits text or outputs hides the same secrets, on every run."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from airflow_tofu.exceptions import TofuError
from airflow_tofu.planning.order import Order
from tests.support import toolchain
from tests.support.command import apply, save_plan
from tests.support.effects import restapi_object
from tests.support.workspace import KEY, Workspace

STACK = """
variable "settings" {
  sensitive = true
  default   = { replicas = 1, enabled = true, stage = "prod", color = "purple", license = "Lic-4821-zz" }
}
module "child" {
  source = "./child"
  given  = upper("module-given-7")
}
resource "random_password" "db" { length = 20 }
resource "cloudinit_config" "plain" {
  gzip          = false
  base64_encode = false
  part { content = "#cloud-config\\nvalue: ${random_password.db.result}\\n" }
}
resource "cloudinit_config" "compressed" {
  part { content = random_password.db.result }
}
data "local_sensitive_file" "key" { filename = "key.txt" }
resource "terraform_data" "first_copy" { input = var.settings }
resource "terraform_data" "second_copy" { input = terraform_data.first_copy.output.license }
resource "terraform_data" "network" {}
resource "local_sensitive_file" "parameter" {
  filename = "parameter.txt"
  content  = terraform_data.network.id
}
resource "tls_private_key" "ssh" { algorithm = "RSA" }

output "rendered" { value = cloudinit_config.plain.rendered }
output "compressed" { value = cloudinit_config.compressed.rendered }
output "second_copy" { value = { nested = [terraform_data.second_copy.output] } }
output "schema_only" { value = nonsensitive(data.local_sensitive_file.key.content) }

output "ordinary" { value = { count = 1, enabled = "true", name = "prod-purple-1", header = "#cloud-config" } }
output "network_id" { value = terraform_data.network.id }
output "public_key" { value = tls_private_key.ssh.public_key_openssh }
"""
CHILD = """
variable "given" { sensitive = true }
variable "unused" {
  sensitive = true
  default   = "module-default-7"
}
"""
PRINTER = """
resource "terraform_data" "printer" {
  provisioner "local-exec" { command = "cat printed.txt" }
}
"""
WITHHELD = {"rendered", "compressed", "second_copy", "schema_only"}
PUBLIC = {"ordinary", "network_id", "public_key"}


def get_password(workspace):
    (resource,) = (each for each in workspace.state()["resources"] if each["type"] == "random_password")
    return resource["instances"][0]["attributes"]["result"]


def list_withheld_outputs(text):
    return {line.partition(" ")[0] for line in map(str.strip, text.splitlines()) if line.endswith("= (sensitive)")}


def test_every_run_and_every_path_withholds_the_same_outputs(workspace, planning, minio, tmp_path):
    from airflow_tofu import Stack, TofuHook

    workspace.write({"child/main.tf": CHILD, "key.txt": "data-source-7"})
    save_plan(workspace, STACK)
    first_run, repeated_run = apply(workspace), apply(workspace)
    secrets = [get_password(workspace), "Lic-4821-zz", "data-source-7", "MODULE-GIVEN-7", "module-default-7"]
    workspace.write({"printer.tf": PRINTER, "printed.txt": "\n".join([*secrets, "1 replica in prod"])})
    workspace.plan()
    unrelated_run = apply(workspace)

    assert "1 replica in prod" in unrelated_run
    for text in (first_run, repeated_run, unrelated_run):
        assert list_withheld_outputs(text) == WITHHELD
        assert not [secret for secret in secrets if secret in text]

    stack = Stack("upstream", working_dir=workspace.path, env=workspace.environment)
    assert TofuHook(stack).outputs().keys() == PUBLIC
    assert TofuHook(stack).outputs(sensitive=True).keys() == PUBLIC | WITHHELD

    def list_records():
        return [key for key in workspace.stored_keys() if "/withheld-outputs/" in key]

    # After `tofu apply` there are no records. Planning restores them.
    for key in list_records():
        workspace.delete_object(key)
    assert TofuHook(stack).outputs().keys() == PUBLIC
    with planning() as planner:
        assert planner.propose(Order(), ()) is None
        assert planner.outputs().keys() == PUBLIC
    assert {key.rpartition("/")[2] for key in list_records()} == WITHHELD

    downstream = Workspace(tmp_path / "downstream", minio)
    save_plan(
        downstream,
        f"""
        variable "given" {{ default = "" }}
        data "terraform_remote_state" "upstream" {{
          backend = "s3"
          config = {{
            bucket = "{workspace.bucket}", key = "{KEY}", region = "{toolchain.REGION}", use_path_style = true
            endpoints = {{ s3 = "{minio.endpoint}" }}
            skip_credentials_validation = true, skip_requesting_account_id = true
          }}
        }}
        """
        + "".join(
            f'output "{name}" {{ value = data.terraform_remote_state.upstream.outputs.{name} }}\n'
            for name in PUBLIC | WITHHELD
        ),
    )
    assert list_withheld_outputs(apply(downstream)) == WITHHELD

    def resolve_input(name):
        variables = {"given": stack.output(name)}
        return TofuHook(Stack("downstream", working_dir=downstream.path, variables=variables)).inputs_to_plan()

    assert resolve_input("network_id").variables["given"] == workspace.state()["outputs"]["network_id"]["value"]
    with pytest.raises(TofuError, match="Declare it with `sensitive = true`"):
        resolve_input("rendered")


def test_resumed_run_redacts_a_secret_from_the_journal(workspace, effects):
    configuration = """
    resource "random_password" "db" { length = 20 }
    resource "local_file" "printed" {
      filename = "printed.txt"
      content  = random_password.db.result
    }
    resource "terraform_data" "printer" {
      depends_on = [restapi_object.a]
      provisioner "local-exec" { command = "echo printed: $(cat printed.txt)" }
    }
    """
    save_plan(workspace, configuration + restapi_object("a", parent="local_file.printed.id"))
    effects.fail("create a")
    apply(workspace, succeeds=False)
    effects.heal()
    assert "printed: (sensitive value)" in apply(workspace)


DIAGNOSED = """
variable "root_default" {
  sensitive = true
  default   = "Root-Default-7"
}
variable "unrelated" { default = "plain-value-7" }
data "local_sensitive_file" "key" { filename = "key.txt" }
data "local_file" "public" { filename = "public.txt" }
module "child" {
  source = "./child"
  given  = "Module-Given-7"
}
resource "time_static" "from_default" { rfc3339 = var.root_default }
resource "time_static" "from_data" { rfc3339 = data.local_sensitive_file.key.content }
resource "time_static" "derived" { rfc3339 = strrev(data.local_sensitive_file.key.content) }
resource "time_static" "public" { rfc3339 = "${var.unrelated}/${data.local_file.public.content}" }
check "warns" {
  assert {
    condition     = data.local_sensitive_file.key.content == ""
    error_message = "Rotate ${nonsensitive(upper(data.local_sensitive_file.key.content))} quarterly."
  }
}
"""
DIAGNOSED_CHILD = """
variable "given" { sensitive = true }
variable "defaulted" {
  sensitive = true
  default   = "Module-Default-7"
}
resource "time_static" "given" { rfc3339 = var.given }
resource "time_static" "defaulted" { rfc3339 = var.defaulted }
"""


@pytest.mark.parametrize("binary", ["tofu", "terraform-1.15"])
def test_plan_diagnostics_hide_secrets_and_keep_public_values(workspace, planning, binary):
    files = {"key.txt": "Data-Source-7", "public.txt": "public-file-7", "child/main.tf": DIAGNOSED_CHILD}
    workspace.write({"main.tf": DIAGNOSED, **files})
    events = []
    with planning(binary=toolchain.binary(binary), tell=events.append) as planner, pytest.raises(TofuError) as raised:
        planner.propose(Order(), ())
    text = "\n".join([str(raised.value), *(event.text for event in events)])

    for secret in ("root-default", "module-given", "module-default", "data-source", "ecruos-atad"):
        assert secret not in text.lower()
    for location in ("main.tf:13", "main.tf:14", "main.tf:15", "child/main.tf:7", "child/main.tf:8"):
        assert f"{location}: " in text
    assert "A string value was provided that is not valid" in text
    assert "plain-value-7/public-file-7" in text
    assert "Rotate (sensitive value) quarterly." in text


def test_validation_diagnostics_hide_secrets_although_no_plan_is_saved(workspace, planning):
    root = """
    module "child" { source = "./child" }
    resource "time_static" "literal" { rfc3339 = sensitive("Literal-7") }
    resource "time_static" "public" { rfc3339 = "plain-value-7" }
    resource "time_static" "mistyped" { rfc333 = sensitive("Literal-7") }
    resource "time_static" "repeated" { for_each = toset([sensitive("Literal-7")]) }
    """
    child = """
    locals { key = sensitive(file("key.txt")) }
    resource "time_static" "from_file" { rfc3339 = local.key }
    """
    workspace.write({"main.tf": root, "child/main.tf": child, "key.txt": "From-File-7"})
    with planning() as planner, pytest.raises(TofuError) as raised:
        planner.propose(Order(), ())
    text = str(raised.value)
    assert ("Literal-7" in text, "From-File-7" in text) == (False, False)
    assert text.count("Invalid RFC3339 String Value") == 3
    assert "plain-value-7" in text
    assert 'Did you mean "rfc3339"?' in text
    assert "could be exposed as a resource instance key" in text


def test_init_diagnostics_quote_no_source(workspace, planning):
    workspace.write({"main.tf": 'module "child" { source = "./child" }'})
    workspace.write({"child/main.tf": 'variable "a" {\n sensitive = true\n type = number\n default = "Typo-7"\n}'})
    with planning() as planner, pytest.raises(TofuError, match="Invalid default value for variable") as raised:
        planner.propose(Order(), ())
    assert "child/main.tf line 4" in str(raised.value)
    assert "Typo-7" not in str(raised.value)


PLANNING_SCRIPT = """
import sys
from pathlib import Path

from airflow_tofu.config.inputs import Inputs
from airflow_tofu.config.root import RootModule
from airflow_tofu.engine.site import Site
from airflow_tofu.planning.order import Order
from airflow_tofu.planning.planner import Planner
from airflow_tofu.planning.working_copy import WorkingCopy
from tests.support import toolchain

keys = {"access_key": toolchain.ACCESS_KEY, "secret_key": toolchain.SECRET_KEY}
variables = {"token": "Variable-Token-7"}
inputs = Inputs(directory=sys.argv[1], is_opentofu=True, workspace="default", variables=variables, backend_config=keys)
root, copy = RootModule.of(inputs), WorkingCopy(Path(sys.argv[1]), Path(sys.argv[2], "stack"))
with copy.reserved():
    copy.refresh()
    site = Site(root.backend(inputs), root.directory, root.encryption(inputs), plan_id="planning")
    with Planner(site, root, inputs, copy, binary="tofu", run="test", tell=print) as planner:
        planner.propose(Order(), ())
"""


def list_descendants(pid):
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return [descendant for child in children for descendant in (child, *list_descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("victims", ["process group", "every process"])
def test_sigkill_during_planning_leaves_no_process_and_no_secret(workspace, tmp_path, victims):
    scratch, started = tmp_path / "scratch", tmp_path / "started"
    scratch.mkdir()
    program = f'["sh", "-c", "touch {started}; sleep 600"]'
    workspace.write(
        {"main.tf": f'variable "token" {{ sensitive = true }}\ndata "external" "a" {{ program = {program} }}'}
    )
    environment = workspace.environment | {"TMPDIR": str(scratch), "PLUGIN_UNIX_SOCKET_DIR": "/tmp"}
    command = [sys.executable, "-c", PLANNING_SCRIPT, workspace.path, scratch]
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        wait_until(lambda: started.exists() or process.poll() is not None)
        assert started.exists()
        descendants = list_descendants(process.pid)
        if victims == "every process":  # As when a container ends: all are stopped first, so no watchdog can run.
            process.send_signal(signal.SIGSTOP)
            for number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in descendants:
                    os.kill(pid, number)
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, descendants)))

    files = [file for file in scratch.rglob("*") if not file.is_symlink() and file.is_file()]
    assert any(file.name == "main.tf" for file in files)
    for secret in (toolchain.SECRET_KEY, "Variable-Token-7"):
        assert not [file for file in files if secret.encode() in file.read_bytes()]
