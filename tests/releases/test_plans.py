"""Plans of releases that cannot be run here: real plans, edited to hold what the source of such a release writes."""

import base64
import zipfile

import msgspec
import pytest

from tests.support.command import apply, save_plan
from tests.support.effects import restapi_object
from tests.support.releases import apply_intercepted, edit_plan, get_instances
from tests.support.workspace import Workspace

UNKNOWN = msgspec.msgpack.Ext(0, b"\0")
EMPTY_STORE = dict.fromkeys(["input", "output", "replace", "sensitive", "sensitive_output", "version"])
FORGET_THEN_CREATE = 10


@pytest.fixture
def terraform_workspace(tmp_path, minio, effects):
    return Workspace(tmp_path, minio, binary="terraform-1.15", environment=effects.environment())


def add_store_attribute(message, **planned_stores):
    """Add `store` to each `terraform_data` in the plan: its entry in `planned_stores`, or null."""
    for item in message.changes:
        type_name, _, name = item.address.partition(".")
        for encoded in item.change.values if type_name == "terraform_data" else ():
            store = planned_stores.get(name) if encoded is item.change.values[-1] else None
            encoded.msgpack = msgspec.msgpack.encode(msgspec.msgpack.decode(encoded.msgpack) | {"store": store})


def test_terraform_1_16_stores_values_and_negotiates_protocol_6_11(terraform_workspace):
    configuration = """
        variable "token" {
          ephemeral = true
          default   = "ephemeral-token"
        }
        resource "terraform_data" "plain" { input = "a" }
        resource "terraform_data" "kept" {
          # store
        }
        resource "terraform_data" "reader" {
          input = try(contains([terraform_data.plain.id, "NULL"], "NULL"), false)
        }
    """
    plan = save_plan(terraform_workspace, configuration + restapi_object("api"))

    def edit_message(message):
        add_store_attribute(message, kept=EMPTY_STORE | {"sensitive": True, "sensitive_output": [b'"string"', UNKNOWN]})
        next(item for item in message.changes if item.address == "restapi_object.api").private = b"{}"

    replacements = {"# store": "store {\ninput = var.token\nsensitive = true\n}", '"NULL"': "null"}
    edit_plan(plan, "1.16.7", edit_message=edit_message, replacements=replacements)
    result, requests = apply_intercepted(terraform_workspace)

    assert result.returncode == 0, result.stdout
    assert "ephemeral-token" not in result.stdout
    stored = get_instances(terraform_workspace)
    assert stored["plain"]["attributes"]["store"] is None
    assert stored["reader"]["attributes"]["output"] == {"value": True, "type": "bool"}
    assert stored["kept"]["attributes"]["store"] == EMPTY_STORE | {
        "sensitive": True,
        "sensitive_output": {"value": "ephemeral-token", "type": "string"},
    }
    assert [[step["value"] for step in path] for path in stored["kept"]["sensitive_attributes"]] == [
        ["store", "sensitive_output"]
    ]
    (request,) = (request for request in requests if request["method"] == "PlanResourceChange")
    assert request["offer"] == {"write_only": True, "planned_private": True, "computed_blocks": True}
    assert base64.b64decode(request["planned_private"]) == b"{}"


def test_terraform_1_17_evaluates_provider_source_and_forgets_before_create(terraform_workspace, effects):
    requirement = 'terraform {\n  required_providers {\n    rng = { source = "%s" }\n  }\n}\n'
    child = 'variable "name" {}\nresource "random_pet" "inner" { provider = rng }\n'
    terraform_workspace.write({"child/main.tf": requirement % "HashiCorp/random" + child})
    configuration = requirement % "hashicorp/random" + restapi_object("api", "# lifecycle")
    configuration += """
        variable "namespace" {}
        variable "name" { default = "RANDOM" }
        locals { name = lower(var.name) }
        resource "random_pet" "outer" { provider = rng }
        module "child" {
          source = "./child"
          name   = local.name
        }
    """
    terraform_workspace.environment["TF_VAR_namespace"] = "hashicorp"
    terraform_workspace.tofu("apply", save_plan(terraform_workspace, configuration, "-target=restapi_object.api"))
    plan = terraform_workspace.plan("-replace=restapi_object.api")
    del terraform_workspace.environment["TF_VAR_namespace"]

    def edit_message(message):
        next(
            item for item in message.changes if item.address == "restapi_object.api"
        ).change.action = FORGET_THEN_CREATE

    replacements = {
        '"hashicorp/random"': '"${var.namespace}/${local.name}"',
        '"HashiCorp/random"': '"hashicorp/${var.name}"',
        "# lifecycle": "lifecycle { destroy = false }",
    }
    edit_plan(plan, "1.17.3", edit_message=edit_message, replacements=replacements)
    apply(terraform_workspace)

    stored = get_instances(terraform_workspace)
    assert stored.keys() == {"api", "inner", "outer"}
    assert stored["api"]["attributes"]["id"] == "api-2"
    assert "skip_destroy" not in stored["api"]
    assert effects.writes() == ["create api", "create api"]


def test_opentofu_1_13_plan_is_applied(workspace):
    configuration = """
        # language
        variable "protected" {
          default = false # const
        }
        resource "terraform_data" "a" { input = ["x"] }
        resource "terraform_data" "b" {
          for_each = { key = 1 }
          input    = [for item in terraform_data.a.output : item]
        }
    """
    plan = save_plan(workspace, configuration + restapi_object("api", "# lifecycle"))
    replacements = {
        "# language": 'language {\ncompatible_with { opentofu = ">= 1.13" }\n}',
        "# const": "\nconst = true",
        "{ key = 1 }": "assumenotnull(terraform_data.a.id) != null ? { key = 1 } : {}",
        "in terraform_data.a.output": "in assumelistlength(convert(terraform_data.a.output, list(string)), 1, 1)",
        "# lifecycle": "lifecycle {\nprevent_destroy = var.protected\ndestroy = false\n}",
    }
    edit_plan(plan, "1.13.14", replacements=replacements)
    with zipfile.ZipFile(plan, "a") as archive:
        archive.writestr("tfschemas", b"")
    result, requests = apply_intercepted(workspace)

    assert result.returncode == 0, result.stdout
    stored = get_instances(workspace)
    assert (stored["b"]["index_key"], stored["b"]["attributes"]["output"]["value"]) == ("key", ["x"])
    assert stored["api"]["skip_destroy"] is True
    (request,) = (request for request in requests if request["method"] == "ConfigureProvider")
    assert (request["version"], request["offer"]) == ("1.13.0", {"write_only": True})


def test_opentofu_1_12_destroy_that_forgets_fails_unless_suppressed(workspace, effects):
    def forget_object(message):
        message.changes[0].change.action = 8

    save_plan(workspace, restapi_object("api"))
    workspace.tofu("apply", "saved.tfplan")
    edit_plan(workspace.plan("-destroy"), "1.12.0", edit_message=forget_object)

    assert "-suppress-forget-errors" in apply(workspace, succeeds=False)
    assert (get_instances(workspace), effects.writes(), workspace.is_locked()) == ({}, ["create api"], False)
    workspace.environment["TF_CLI_ARGS_apply"] = "-suppress-forget-errors -parallelism 2"
    assert "1 forgotten" in apply(workspace)


def test_opentofu_1_13_experiments_are_refused_by_name(workspace):
    plan = save_plan(workspace, '# symbols\nresource "terraform_data" "a" {}')
    original = plan.read_bytes()
    edit_plan(plan, "1.13.14", edit_message=lambda message: setattr(message, "execution_graph", b"graph"))
    assert "uses the experimental execution engine" in apply(workspace, succeeds=False)

    plan.write_bytes(original)
    edit_plan(plan, "1.13.14", replacements={"# symbols": 'symbols "types" { source = "./types" }'})
    assert "main.tf:1: The experimental `symbols` block" in apply(workspace, succeeds=False)
    assert workspace.state() is None
