"""A plan from a release that is newer than any supported one."""

from tests.support.command import apply, command, save_plan, status
from tests.support.effects import restapi_object
from tests.support.releases import edit_plan

SETTING = "AIRFLOW_TOFU_ALLOW_NEWER_RELEASE"


def test_newer_release_needs_setting_to_begin_but_not_to_finish(workspace, effects):
    edit_plan(save_plan(workspace, restapi_object("a") + restapi_object("b", parent="restapi_object.a.id")), "1.14.0")
    for _ in range(2):
        output = apply(workspace, succeeds=False)
        assert "made by OpenTofu 1.14.0" in output
        assert f"set {SETTING}=1" in output
    workspace.environment[SETTING] = "maybe"
    assert f"{SETTING} must be" in apply(workspace, succeeds=False)
    assert (workspace.state(), workspace.is_locked(), effects.writes()) == (None, False, [])

    workspace.environment[SETTING] = "1"
    effects.fail("create b", times=1)
    assert "newer than the supported releases" in apply(workspace, succeeds=False)

    del workspace.environment[SETTING]
    assert status(workspace)["done"] == ["create restapi_object.a"]
    command(workspace, "recover")
    apply(workspace)
    assert effects.writes() == ["create a", "create b"]
