"""Copies of secrets that state does not mark, and public values that only resemble secrets."""

import asyncio
import base64
import json
from types import SimpleNamespace

from jinja2.sandbox import SandboxedEnvironment

from airflow_tofu.config.inputs import Inputs
from airflow_tofu.engine.entries import Result, build_write
from airflow_tofu.engine.late_results import LateResults
from airflow_tofu.engine.outputs import find_withheld_outputs
from airflow_tofu.engine.redaction import Redactor
from airflow_tofu.engine.reports import RunOptions
from airflow_tofu.engine.run import Run
from airflow_tofu.engine.target import Target
from airflow_tofu.plan.model import BackendSettings
from airflow_tofu.planning.installed_modules import load_installed_modules
from airflow_tofu.state.file import decode_state
from airflow_tofu.values.secrets import HIDDEN
from airflow_tofu.values.value import string
from tests.support.command import apply, kill_during, save_plan
from tests.support.effects import restapi_object

ARN = "arn:aws:sns:us-east-1:123456789012:acme-shop-events"
URL = "https://lb-17.example.test/v1"


def build_resource(address, marked=(), dependencies=(), **attributes):
    *mode, resource_type, name = address.split(".")
    instance = {
        "schema_version": 0,
        "attributes": attributes,
        "sensitive_attributes": [[{"type": "get_attr", "value": key}] for key in marked],
        "dependencies": dependencies,
    }
    provider = 'provider["example.test/a/a"]'
    mode = "data" if mode else "managed"
    return {"mode": mode, "type": resource_type, "name": name, "provider": provider, "instances": [instance]}


def test_public_aws_values_are_not_withheld_and_unmarked_secrets_are(monkeypatch):
    monkeypatch.setenv("TF_VAR_key_name", "deployer-2027")
    monkeypatch.setenv("TF_VAR_signing_key", "Signing-7")
    resources = [
        build_resource("aws_sns_topic.events", arn=ARN, name="acme-shop-events"),
        build_resource("aws_efs_file_system.data", creation_token="orders-data"),
        build_resource("aws_ssm_parameter.project", ["value"], type="SecureString", value="acme-shop"),
        build_resource("aws_ssm_parameter.account", ["value"], type="SecureString", value="123456789012"),
        build_resource("aws_ssm_parameter.url", ["value"], type="String", name="/app/url", value=URL),
        build_resource("data.aws_ssm_parameter.vpc", type="String", name="/vpc", value="vpc-0a1b2c3d"),
        build_resource("data.aws_ssm_parameter.secure", type="SecureString", name="/license", value="Secure-7"),
        build_resource("data.aws_ssm_parameter.named", type="String", name="/db/password", value="Named-7"),
        build_resource("data.vault_generic_secret.app", path="secret/app-7", data={"code": "Vault-7"}),
        build_resource(
            "aws_ssm_parameter.copy", ["value"], ["data.vault_generic_secret.app"], type="String", value="Vault-7"
        ),
        build_resource("data.a_secret.api", secret_string='{"signing_key": "Field-7", "host": "db-17.corp.test"}'),
        build_resource("random_password.db", ["result"], result="Random-7"),
        build_resource("aws_ssm_parameter.db", ["value"], ["random_password.db"], type="String", value="Random-7"),
        build_resource("a_b.copy", [], ["data.aws_ssm_parameter.secure"], id="id-Secure-7"),
    ]
    public = [ARN, URL, "acme-shop", "orders-data", "vpc-0a1b2c3d", "secret/app-7", "deployer-2027", "db-17.corp.test"]
    secrets = ["Secure-7", "Named-7", "Vault-7", "Signing-7", "Field-7", "Random-7"]
    outputs = {text: {"value": text, "type": "string"} for text in public + secrets}
    state = decode_state(json.dumps({"version": 4, "resources": resources, "outputs": outputs}).encode())
    redactor = Redactor(BackendSettings("s3", {}, "default"), None, None)
    redactor.register_state(state)
    assert find_withheld_outputs(state, redactor, redactor.finder) == set(secrets)


def test_provisioner_output_is_redacted_across_wrapped_base64_lines(workspace):
    configuration = """
    variable "password" {
      sensitive = true
      default   = "Wrapped-Across-Two-Lines-7"
    }
    resource "terraform_data" "printer" {
      provisioner "local-exec" { command = "base64 secret.txt; echo between; base64 public.txt; exit 1" }
    }
    """
    public = "public " * 20
    workspace.write({"secret.txt": f"{'x' * 45}Wrapped-Across-Two-Lines-7{'y' * 2000}", "public.txt": public})
    save_plan(workspace, configuration)
    text = apply(workspace, succeeds=False)
    assert HIDDEN in text
    assert "between" in text
    for name, is_shown in (("secret.txt", False), ("public.txt", True)):
        lines = base64.encodebytes((workspace.path / name).read_bytes()).decode().split()
        assert {line in text for line in lines} == {is_shown}


def test_hook_withholds_unmarked_copies_after_tofu_apply(workspace, planning):
    from airflow_tofu import Stack, TofuHook

    configuration = """
    variable "license" { sensitive = true }
    data "local_sensitive_file" "key" { filename = "key.txt" }
    output "from_data" { value = nonsensitive(data.local_sensitive_file.key.content) }
    output "from_template" { value = nonsensitive(var.license) }
    output "filename" { value = data.local_sensitive_file.key.filename }
    """
    workspace.write({"key.txt": "Data-Source-7"})
    save_plan(workspace, configuration, "-var=license=Templated-7")
    workspace.tofu("apply", "saved.tfplan")
    stack = Stack("test", working_dir=workspace.path, env=workspace.environment, variables={"license": "{{ given }}"})
    dag = SimpleNamespace(get_template_env=lambda force_sandboxed: SandboxedEnvironment())
    assert TofuHook(stack, {"dag": dag, "given": "Templated-7"}).outputs() == {"filename": "key.txt"}
    assert "filename" in TofuHook(stack).outputs()  # Outside a task, a template cannot be rendered.


def test_late_result_is_registered_when_it_is_collected(workspace, effects, planning):
    from airflow_tofu.hooks.environment import environment

    printer = """
    resource "terraform_data" "printer" {
      depends_on = [restapi_object.a]
      provisioner "local-exec" { command = "echo printed: $(cat printed.txt)" }
    }
    """
    workspace.write({"printed.txt": "Late-Result-7"})
    plan = save_plan(workspace, restapi_object("a") + printer)
    kill_during(workspace, effects, "create a")
    resource = build_resource("restapi_object.a", ["api_response"], id="a-1", api_response="Late-Result-7")
    resource["provider"] = 'provider["registry.opentofu.org/hashicorp/restapi"]'
    ((address, entry),) = decode_state(json.dumps({"version": 4, "resources": [resource]}).encode()).objects.items()
    options, events = RunOptions(plan=str(plan), working_dir=str(workspace.path)), []

    async def resume_plan():
        target = Target.of(options)
        run = await Run.open(target, options, events.append)
        ((step, call),) = run.work.journal.history.unanswered.items()
        writes = (build_write(address, entry, None),)
        result = Result(step=step, outcome="done", started="", seconds=0, writes=writes, intent=call.position)
        LateResults(target, target.plan_id, call.runner).keep([result], in_backend=True)
        await run.execute(run.step_ids)
        await run.commit()

    with environment(workspace.environment):
        asyncio.run(resume_plan())
    assert f"printed: {HIDDEN}" in [event.text for event in events]


def test_installed_modules_load_with_a_variable_in_a_provider_source(tmp_path):
    requirement = 'terraform {\n required_providers {\n rng = { source = "${var.namespace}/random" }\n }\n}\n'
    (tmp_path / "main.tf").write_text(requirement + 'variable "namespace" {}')
    inputs = Inputs(directory=str(tmp_path), is_opentofu=False, workspace="default")
    root = load_installed_modules(tmp_path, "1.17.0", inputs, {"namespace": string("acme")})
    assert root.provider_sources == {"rng": "registry.terraform.io/acme/random"}
