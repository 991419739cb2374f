"""The harness must notice each way in which an applier can go wrong. These appliers are real `tofu`, spoiled."""

import json

import pytest

from tests.support.differential import Disagreement, Outcome, apply_with_tofu, load_case, run_case
from tests.support.effects import restapi_object

B_AFTER_A = restapi_object("a") + restapi_object("b", "depends_on = [restapi_object.a]")
A_AFTER_B = restapi_object("b") + restapi_object("a", "depends_on = [restapi_object.b]")
COPIED_ID = 'resource "terraform_data" "c" {}\noutput "c" {\n  value = terraform_data.c.id\n}\n'


@pytest.fixture
def case(tmp_path):
    stage = tmp_path / "case" / "1"
    stage.mkdir(parents=True)
    (stage / "main.tf").write_text(B_AFTER_A)
    (stage / "random.tf").write_text(COPIED_ID)
    (stage.parent / "case.toml").write_text('never_stored = ["hunter2"]')
    return stage.parent


@pytest.fixture
def aspects_found(case, tmp_path, minio):
    def run(apply=apply_with_tofu, tasks=None):
        try:
            run_case(load_case(case), tmp_path, minio, apply=apply, tasks=tasks)
        except Disagreement as disagreement:
            return disagreement.aspects
        return set()

    return run


def tofu_and_then(spoil):
    def apply(workspace, plan, ephemeral):
        outcome = apply_with_tofu(workspace, plan, ephemeral)
        spoil(workspace)
        return outcome

    return apply


def tofu_and_then_edit(minio, edit):
    def rewrite(workspace):
        state = workspace.state()
        edit(state)
        minio.client("s3").put_object(Bucket=workspace.bucket, Key=workspace.state_key, Body=json.dumps(state))

    return tofu_and_then(rewrite)


def object_b(state):
    return next(resource for resource in state["resources"] if resource["name"] == "b")["instances"][0]


def task(address, *upstream):
    return {"id": address, "kind": "change", "address": address, "action": "create", "upstream": upstream}


@pytest.mark.parametrize(
    ("edit", "aspects"),
    [
        pytest.param(lambda state: None, set(), id="nothing"),
        pytest.param(lambda state: object_b(state).pop("dependencies"), {"state"}, id="dependencies"),
        pytest.param(lambda state: object_b(state).update(status="tainted"), {"state", "next plan"}, id="taint"),
        pytest.param(
            lambda state: state["outputs"]["c"].update(value="00000000-0000-0000-0000-000000000000"),
            {"state", "next plan"},
            id="another random value",
        ),
    ],
)
def test_a_wrong_state(aspects_found, minio, edit, aspects):
    assert aspects_found(tofu_and_then_edit(minio, edit)) == aspects


def test_a_serial_that_does_not_rise(aspects_found, case, minio):
    (case / "2").mkdir()
    (case / "2" / "stage.toml").write_text('remove = ["random.tf"]')
    assert aspects_found(tofu_and_then_edit(minio, lambda state: state.update(serial=1))) == {"history"}


def test_a_wrong_order(aspects_found):
    def backwards(workspace, plan, ephemeral):
        # The second apply only puts the stored dependencies right.
        for configuration in (A_AFTER_B, B_AFTER_A):
            workspace.write({"main.tf": configuration})
            workspace.tofu("apply", "-auto-approve", "-refresh=false")
        return Outcome(succeeded=True)

    assert aspects_found(backwards) == {"order"}


def test_a_wrong_outcome(aspects_found):
    def gloomy(workspace, plan, ephemeral):
        apply_with_tofu(workspace, plan, ephemeral)
        return Outcome(succeeded=False)

    assert aspects_found(gloomy) == {"outcome"}


def test_needless_effects_and_files(aspects_found):
    def meddle(workspace):
        workspace.plan()
        workspace.write({"stray.txt": ""})

    assert aspects_found(tofu_and_then(meddle)) == {"effects", "files"}


def test_a_lock_left_behind_and_a_stored_secret(aspects_found, minio):
    def lock(workspace):
        minio.client("s3").put_object(Bucket=workspace.bucket, Key=f"{workspace.state_key}.tflock", Body="hunter2")

    assert aspects_found(tofu_and_then(lock)) == {"lock", "secrets"}


@pytest.mark.parametrize(
    ("task_b", "aspects"),
    [
        pytest.param(task("restapi_object.b", "waiter"), set(), id="through a waiter"),
        pytest.param(task("restapi_object.b"), {"graph"}, id="missing edge"),
        pytest.param(task("restapi_object.other", "waiter"), {"graph"}, id="other change"),
    ],
)
def test_a_wrong_graph(aspects_found, task_b, aspects):
    waiter = {"id": "waiter", "kind": "waiter", "upstream": ["restapi_object.a"]}
    tasks = [task("restapi_object.a"), task("terraform_data.c"), waiter, task_b]
    assert aspects_found(tasks=lambda workspace, plan: tasks) == aspects


def test_a_case_that_does_not_fail_as_it_says(aspects_found, case):
    (case / "1" / "stage.toml").write_text('fail = ["create a"]\nfails_with = "another reason"')
    with pytest.raises(AssertionError, match="does not do what it says"):
        aspects_found()
