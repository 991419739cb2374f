"""Two runs of ours, or one and `tofu`, meet at one state."""

import json
import signal
import threading

import pytest

from tests.backends.project import Project, create_table, s3_settings
from tests.engine.test_resuming import CHAIN
from tests.support.command import apply, applying, command, kill_during, read_until, save_plan, status, stored_addresses
from tests.support.effects import restapi_object
from tests.support.relay import LOSE_REPLY, Relay, s3_error
from tests.support.workspace import KEY, Workspace

ALL = ["create a", "create aside", "create b", "create c"]
BUILT_IN = 'provider["terraform.io/builtin/terraform"]'
SHORT_LEASE = {"AIRFLOW_TOFU_LEASE_SECONDS": "3"}


def lock_of(workspace):
    return json.loads(workspace.stored(f"{KEY}.tflock"))


@pytest.fixture
def relay(minio):
    with Relay(minio) as server:
        yield server


@pytest.fixture
def relayed(tmp_path, minio, relay, effects):
    environment = effects.environment() | {"XDG_STATE_HOME": str(tmp_path / "state")}
    backend = {"endpoints": {"s3": relay.endpoint}, "max_retries": 2}
    workspace = Workspace(tmp_path / "relayed", minio, environment=environment, backend=backend)
    save_plan(workspace, CHAIN)
    return workspace


def never_write_state(relay):
    relay.inject(lambda request: request.writes(KEY), s3_error(403, "AccessDenied"), times=1000)


def test_a_living_runner_is_waited_for_and_never_broken(workspace, effects):
    save_plan(workspace, CHAIN)
    effects.hold("create b")
    with applying(workspace) as first:
        effects.wait_for("create b")
        lock, seen = lock_of(workspace), status(workspace)
        assert seen["plan_id"] in lock["Info"]
        assert ("create restapi_object.b" in seen["running"], seen["in_doubt"], seen["doubts"]) == (True, [], [])
        assert "Error acquiring the state lock" in workspace.tofu("plan", check=False).stdout
        assert "is still running" in command(workspace, "recover", "--lock-timeout", "0", succeeds=False)
        assert lock_of(workspace) == lock

        with applying(workspace, "--lock-timeout", "5m") as second:
            read_until(second, "Waiting until it finishes")
            effects.release("create b")
            assert (first.wait(), second.wait()) == (0, 0)

    assert sorted(effects.writes()) == ALL


@pytest.mark.parametrize("uses_lock", [True, False])
def test_a_first_plan_that_is_started_twice_at_once_creates_nothing_twice(tmp_path, minio, effects, uses_lock):
    workspace = Workspace(tmp_path, minio, environment=effects.environment(), backend={"use_lockfile": uses_lock})
    save_plan(workspace, CHAIN)
    with applying(workspace, "--lock-timeout", "5m") as first, applying(workspace, "--lock-timeout", "5m") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert sorted(effects.writes()) == ALL


def test_a_lock_of_tofu_is_waited_for_and_never_broken(tmp_path, minio):
    project = Project(tmp_path, "s3", s3_settings(minio, minio.create_bucket(), use_lockfile=True), minio=minio)
    project.init()
    project.plan()
    with project.locked_by_tofu():
        lock = lock_of(project)
        assert lock["ID"] in command(project, "recover", "--lock-timeout", "1", succeeds=False)
        assert lock["ID"] in status(project)["lock"]
        assert lock_of(project) == lock
        waiting = applying(project, "--lock-timeout", "5m")
        process = waiting.__enter__()
        read_until(process, "Waiting up to 300 s")
    assert process.wait() == 0
    waiting.__exit__(None, None, None)


@pytest.mark.parametrize("kind", ["local", "both locks"])
def test_a_dead_run_is_taken_over_with_any_kind_of_lock(tmp_path, minio, moto, effects, kind):
    endpoints = {"s3": minio.endpoint, "dynamodb": moto.endpoint}
    both = s3_settings(
        minio, minio.create_bucket(), endpoints=endpoints, dynamodb_table=create_table(moto), use_lockfile=True
    )
    project = Project(
        tmp_path, *(("local", {}) if kind == "local" else ("s3", both)), environment=effects.environment()
    )
    save_plan(project, CHAIN)
    kill_during(project, effects, "create c")

    command(project, "resolve", "restapi_object.c", "--import", "/objects/c-1")
    apply(project)

    assert sorted(effects.writes()) == ALL
    assert project.is_converged()


def test_a_dead_runs_results_are_folded_in_before_another_plan_can_repeat_them(relayed, relay, effects):
    relayed.plan(out="other.tfplan")
    never_write_state(relay)
    kill_during(relayed, effects, "create c")
    relay.faults.clear()

    assert "stale" in apply(relayed, plan="other.tfplan", succeeds=False)

    assert {"restapi_object.a", "restapi_object.b"} <= set(stored_addresses(relayed))
    assert effects.count("create a") == 1
    assert not relayed.is_locked()


def test_results_go_only_where_someone_else_has_left_state_alone(relayed, relay, effects):
    never_write_state(relay)
    assert "AccessDenied" in apply(relayed, succeeds=False)
    relay.faults.clear()
    relayed.tofu("force-unlock", "-force", lock_of(relayed)["ID"])
    relayed.tofu("apply", "-auto-approve", "-target=restapi_object.aside")
    relayed.write({"theirs.tf": restapi_object("theirs")})
    relayed.tofu("import", "restapi_object.theirs", "/objects/c-1")

    output = command(relayed, "recover")

    assert "restapi_object.aside: someone else has changed its entry. The object that this plan made is in no" in output
    assert "restapi_object.c: state holds this object as restapi_object.theirs" in output
    ids = {item["name"]: item["instances"][0]["attributes"]["id"] for item in relayed.state()["resources"]}
    assert ids == {"a": "a-1", "aside": "aside-2", "b": "b-1", "theirs": "c-1"}

    # Only once: what they remove afterwards stays removed.
    relayed.tofu("state", "rm", "restapi_object.b")
    assert "superseded" in apply(relayed, succeeds=False)
    assert "restapi_object.b" not in stored_addresses(relayed)


def test_a_state_that_was_refused_is_written_by_the_retry(relayed, relay, effects):
    never_write_state(relay)
    assert "resumes it" in apply(relayed, succeeds=False)
    assert status(relayed)["needs_recovery"]
    relay.faults.clear()
    assert "Do not force-unlock" in relayed.tofu("plan", "-no-color", check=False).stdout

    apply(relayed)

    assert sorted(effects.writes()) == ALL
    assert relayed.is_converged()


def test_every_reply_is_lost_once(relayed, relay, effects):
    """Each repeated write then finds its own earlier self, the lock included."""
    seen = set()

    def is_first_try(request):
        attempt = (request.target, request.body)
        is_new = request.method == "PUT" and "/checks/" not in request.path and attempt not in seen
        seen.add(attempt)
        return is_new

    relay.inject(is_first_try, LOSE_REPLY, times=1000)
    apply(relayed)
    relay.faults.clear()

    assert sum(request.writes(".tflock") for request in relay.requests) >= 2
    assert sorted(effects.writes()) == ALL
    assert relayed.is_converged()


def test_results_that_the_backend_would_not_take_wait_in_a_private_file(relayed, relay, effects, tmp_path):
    effects.on_effect = lambda effect: (
        effect.label == "create b" and relay.inject(bool, s3_error(403, "ExpiredToken"), 1000)
    )
    output = apply(relayed, "--parallelism", "1", succeeds=False)
    (file,) = (tmp_path / "state").rglob("*.json")
    assert str(file) in output
    assert file.stat().st_mode & 0o077 == 0
    relay.faults.clear()

    apply(relayed)

    assert sorted(effects.writes()) == ALL
    assert not file.exists()
    assert relayed.is_converged()


def test_such_a_file_goes_even_if_nothing_in_it_is_needed(relayed, relay, tmp_path):
    save_plan(relayed, 'resource "terraform_data" "a" {}')
    relay.inject(
        lambda request: request.method == "PUT" and "/journal/" in request.path, s3_error(403, "AccessDenied"), 100
    )
    apply(relayed, succeeds=False)
    assert list((tmp_path / "state").rglob("*.json"))
    relay.faults.clear()
    apply(relayed)
    assert not list((tmp_path / "state").rglob("*.json"))


def test_one_heartbeat_that_hangs_does_not_depose_a_runner(relayed, relay, effects):
    relayed.environment["AIRFLOW_TOFU_LEASE_SECONDS"] = "12"
    effects.hold("create a")
    hanging, answer = threading.Event(), threading.Event()
    with applying(relayed) as process:
        effects.wait_for("create a")
        relay.inject(lambda request: request.writes("/lease"), None, meanwhile=lambda: (hanging.set(), answer.wait()))
        hanging.wait()
        try:
            assert "is still running" in command(relayed, "recover", "--lock-timeout", "0", succeeds=False)
        finally:
            answer.set()
        effects.heal()
        assert process.wait() == 0


def test_ten_changes_journal_as_little_in_a_state_of_ten_thousand(relayed, relay, minio):
    def cost(size):
        instances = [
            {"index_key": index, "schema_version": 0, "attributes": {"id": str(index)}} for index in range(size)
        ]
        resource = {"mode": "managed", "type": "terraform_data", "name": "many", "provider": BUILT_IN}
        state = {"version": 4, "terraform_version": "1.11.5", "serial": size, "lineage": "one"}
        content = json.dumps(state | {"resources": [resource | {"instances": instances}]})
        minio.client("s3").put_object(Bucket=relayed.bucket, Key=KEY, Body=content)
        many = f'resource "terraform_data" "many" {{ count = {size} }}\n'
        save_plan(relayed, many + restapi_object("few", "count = 10"), "-target=restapi_object.few")
        relay.requests.clear()
        apply(relayed)
        assert sum(len(resource["instances"]) for resource in relayed.state()["resources"]) == size + 10
        return sum(len(request.body) for request in relay.requests if "/journal/" in request.path)

    assert cost(10_000) < 1.5 * cost(1)


def test_a_run_that_loses_its_lock_starts_nothing_and_keeps_its_results(workspace, effects):
    save_plan(workspace, CHAIN)
    effects.hold("create b")
    with applying(workspace, "--parallelism", "1") as process:
        effects.wait_for("create b")
        workspace.tofu("force-unlock", "-force", lock_of(workspace)["ID"])
        effects.release("create b")
        assert "was taken away" in process.communicate()[0]

    assert effects.count("create c") == 0
    assert "restapi_object.b" in stored_addresses(workspace)
    assert not workspace.is_locked()
    apply(workspace)
    assert sorted(effects.writes()) == ALL


def test_a_run_whose_state_changes_under_it_overwrites_nothing(workspace, effects):
    save_plan(workspace, CHAIN)
    workspace.write({"theirs.tf": 'resource "terraform_data" "theirs" {}'})
    effects.hold("create a")
    with applying(workspace, "--parallelism", "1") as process:
        effects.wait_for("create a")
        # Any checkpoint that is due comes first, so that `tofu` builds on it.
        process.send_signal(signal.SIGSTOP)
        workspace.tofu("apply", "-auto-approve", "-lock=false", "-target=terraform_data.theirs")
        theirs = workspace.state()
        process.send_signal(signal.SIGCONT)
        effects.release("create a")
        assert "superseded" in process.communicate()[0]

    assert (workspace.state(), effects.count("create b")) == (theirs, 0)
    command(workspace, "recover")
    assert {"restapi_object.a", "terraform_data.theirs"} <= set(stored_addresses(workspace))


def test_a_paused_runner_that_wakes_after_a_takeover_starts_nothing_and_its_result_is_kept(workspace, effects):
    save_plan(workspace, CHAIN)
    workspace.environment |= SHORT_LEASE
    effects.hold("create b")
    with applying(workspace, "--parallelism", "1") as paused:
        effects.wait_for("create b")
        paused.send_signal(signal.SIGSTOP)
        output = apply(workspace, succeeds=False)
        assert "Taking over from" in output
        assert "in doubt" in output
        state = workspace.state()

        effects.release("create b")
        paused.send_signal(signal.SIGCONT)
        assert "Another runner has taken over" in paused.communicate()[0]

    assert (workspace.state(), effects.count("create c")) == (state, 0)
    apply(workspace)
    assert sorted(effects.writes()) == ALL
    assert workspace.is_converged()
