"""The graph of real plans, as `airflow-tofu graph` prints it. The differential cases judge its order against tofu's."""

import json
import re
from collections import Counter
from textwrap import dedent

from airflow_tofu.graph.manifest import decode_manifest
from tests.support.command import save_plan


def graph(workspace, *arguments):
    return workspace.run("airflow-tofu", "graph", "saved.tfplan", *arguments).stdout


def test_both_replacements_and_a_provider_that_is_not_needed(workspace):
    configuration = """
        resource "random_id" "unchanged" { byte_length = 1 }
        resource "terraform_data" "kept" {
          input = random_id.unchanged.hex
          lifecycle { create_before_destroy = true }
        }
        resource "terraform_data" "user" { input = terraform_data.kept.id }
    """
    save_plan(workspace, configuration)
    workspace.tofu("apply", "saved.tfplan")
    workspace.plan("-replace=terraform_data.kept", "-replace=terraform_data.user")

    dump = re.sub("deposed [0-9a-f]{8}", "deposed KEY", graph(workspace))

    assert dump == dedent("""\
        lock
        open provider terraform
          = ProviderOpen(ProviderConfig(terraform))
          after lock
        destroy terraform_data.user
          = ManagedDestroy(PriorInstance, terraform)
          after open provider terraform
        create terraform_data.kept
          = ManagedApply(ManagedFinalPlan(DesiredInstance), ManagedDepose(PriorInstance), terraform)
          after destroy terraform_data.user
        create terraform_data.user
          = ManagedApply(ManagedFinalPlan(DesiredInstance), terraform)
          after create terraform_data.kept
        destroy terraform_data.kept (deposed KEY)
          = ManagedDestroy(ManagedDepose(PriorInstance), terraform)
          after create terraform_data.user
        users of provider terraform
          after the end of open provider terraform
          after the end of destroy terraform_data.user
          after the end of create terraform_data.kept
          after the end of create terraform_data.user
          after the end of destroy terraform_data.kept (deposed KEY)
        close provider terraform
          = ProviderClose(ProviderOpen(ProviderConfig(terraform)))
          after users of provider terraform
        commit
          after the end of close provider terraform
    """)


def test_many_to_many_stays_linear_and_every_user_joins_the_blocker(workspace):
    configuration = """
        resource "random_id" "a" {
          count       = 30
          byte_length = 1
        }
        resource "terraform_data" "b" {
          count = 30
          input = random_id.a[count.index].hex
        }
    """
    save_plan(workspace, configuration)
    creating = decode_manifest(graph(workspace, "--format", "json").encode()).tasks
    workspace.tofu("apply", "saved.tfplan")
    workspace.plan("-destroy")
    destroying = decode_manifest(graph(workspace, "--format", "json").encode()).tasks

    for tasks in (creating, destroying):
        kinds = Counter(task.kind for task in tasks)
        assert (kinds["change"], kinds["open-provider"], kinds["close-provider"]) == (60, 2, 2)
        assert sum(len(task.upstream) for task in tasks) < 4 * len(tasks)
        assert [len(task.upstream) for task in tasks if task.kind == "close-blocker"] == [31, 31]


def test_awkward_keys_give_valid_distinct_ids_and_stay_text(workspace):
    keys = ["a b", "a.b", "a-b", 'x"] --> evil["', "é", "ü", "k" * 300, "k" * 301]
    workspace.write({"box/main.tf": 'resource "terraform_data" "a" {}\n', "keys.json": json.dumps(keys)})
    save_plan(workspace, 'module "box" {\n  source = "./box"\n  for_each = toset(jsondecode(file("keys.json")))\n}\n')

    changes = [task for task in json.loads(graph(workspace, "--format", "json"))["tasks"] if task["kind"] == "change"]
    mermaid = graph(workspace, "--format", "mermaid").splitlines()

    assert len({task["id"] for task in changes}) == len(keys)
    assert {task["group"][0] for task in changes} == {
        f"module.box[{json.dumps(key, ensure_ascii=False)}]" for key in keys
    }
    assert all(re.fullmatch(r'  t\d+(\(?\["[^"<>]*"\]\)?| -\.?-> t\d+)', line) for line in mermaid[1:])
