"""The effect server, as real `tofu` and the real provider see it."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.effects import restapi_object

CHAIN = restapi_object("a") + restapi_object("b", parent="restapi_object.a.api_data.token")


def test_a_failure_changes_nothing_and_passes(workspace, effects):
    workspace.write({"main.tf": CHAIN})
    workspace.init()
    effects.fail("create b", times=1, message="not-today")

    assert "not-today" in workspace.tofu("apply", workspace.plan(), check=False).stdout
    assert effects.writes() == ["create a"]
    assert not workspace.is_converged()

    workspace.tofu("apply", workspace.plan())
    assert effects.count("create b") == 2
    assert effects.objects["b-1"]["parent"] == "a-1.r1"
    assert workspace.is_converged()


def test_a_held_create_exists_before_its_client_hears_of_it(workspace, effects):
    workspace.write({"main.tf": CHAIN})
    workspace.init()
    effects.hold("create a")

    with ThreadPoolExecutor() as pool:
        applying = pool.submit(workspace.tofu, "apply", workspace.plan())
        effects.wait_for("create a")
        while_held = (list(effects.objects), workspace.state(), workspace.is_locked())
        effects.release("create a")
        applying.result()

    assert while_held == (["a-1"], None, True)
    assert effects.writes() == ["create a", "create b"]
    assert not workspace.is_locked()
