"""Two Celery workers. One has the plan and its working directory, and the other has only the DAG file."""

import shutil

import pytest

from airflow_tofu.plan.identity import plan_digest, plan_id
from tests.support.cluster import Cluster
from tests.support.effects import restapi_object
from tests.support.toolchain import ACCESS_KEY, SECRET_KEY
from tests.support.workspace import Workspace

pytestmark = pytest.mark.slow

PASSWORD = "planted-password"
BEFORE = restapi_object("changed", size="1")
AFTER = (
    f'variable "password" {{\n  sensitive = true\n  default = "{PASSWORD}"\n}}\n'
    + restapi_object("left", key="var.password")
    + restapi_object("right")
    + restapi_object("changed", size="2", parents="[restapi_object.left.id, restapi_object.right.id]")
    + restapi_object("last", text='templatefile("note.tftpl", { id = restapi_object.changed.api_data.size })')
)
DAG_FILE = """
import os, pathlib, tempfile
from datetime import timedelta
from airflow_tofu import plan_dag

def end_container(context, result):
    assert not list(pathlib.Path(tempfile.gettempdir()).glob("airflow-tofu-*")), "a runner would die with its container"

options = {{"retries": 2, "retry_delay": timedelta(0)}}
if {in_containers}:
    os.environ["AIRFLOW__TOFU__CONTAINER_ENDS_WITH_TASK"] = "True"
    options = {{"post_execute": end_container}}
paths = {{"plan": "{name}/saved.tfplan", "working_dir": "{name}"}}
plan_dag({name!r}, **paths, lock_queue="origin", env={env!r}, default_args=options)
"""


def start(cluster, name, minio, effects, *, in_containers):
    backend = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY}
    workspace = Workspace(
        cluster.homes["origin"] / "dags" / name, minio, environment=effects.environment(), backend=backend
    )
    workspace.write({"main.tf": BEFORE, "note.tftpl": "size ${id}"})
    workspace.init()
    workspace.tofu("apply", "-auto-approve")
    workspace.write({"main.tf": AFTER})
    digest = plan_digest(workspace.plan().read_bytes())
    shutil.copytree(workspace.path, cluster.dags / name, symlinks=True)
    source = DAG_FILE.format(name=name, env=effects.environment(), in_containers=in_containers)
    for home in (*cluster.homes.values(), cluster.home):
        (home / "dags" / f"{name}.py").write_text(source)

    effects.hold("create left")
    effects.hold("create right")
    return workspace, cluster.trigger(f"{name}__{plan_id(digest)}")


def let_both_workers_meet(effects):
    """Each runs one task at a time, so two calls at once come from both."""
    for label in ("create left", "create right"):
        effects.wait_for(label, timeout=300)
    for label in ("create left", "create right"):
        effects.release(label)


def assert_applied_once(workspace, effects):
    # This provider's read does not show the new size, so an update that was cut off is made again.
    creates = sorted(label for label in effects.writes() if label != "update changed")
    assert creates == ["create changed", "create last", "create left", "create right"]
    assert effects.objects["last-1"]["text"] == "size 2"
    assert workspace.is_converged()


def test_runs_survive_short_lived_containers_and_the_loss_of_the_runners_worker(tmp_path, minio, effects):
    with Cluster(tmp_path) as cluster:
        workspace, run = start(cluster, "containers", minio, effects, in_containers=True)
        let_both_workers_meet(effects)
        assert run.wait() == "success", cluster.logs_of("origin") + cluster.logs_of("other")
        assert_applied_once(workspace, effects)

        effects.reset({})
        shutil.rmtree(cluster.homes["other"] / "cache", ignore_errors=True)
        effects.hold("update changed")
        workspace, run = start(cluster, "loss", minio, effects, in_containers=False)
        let_both_workers_meet(effects)
        effects.wait_for("update changed", timeout=300)
        cluster.lose("origin")
        effects.heal()

        assert run.wait() == "success", cluster.logs_of("other")
        assert_applied_once(workspace, effects)
        assert "Taking over from" in cluster.logs_of("other")
        assert list((cluster.homes["other"] / "cache").rglob("restapi"))
        assert not list(cluster.temporaries["other"].glob("*tofu*"))

        everything = cluster.database() + cluster.logs_of("origin") + cluster.logs_of("other")
        assert "restapi_object.left" in cluster.database()
        assert (PASSWORD in everything, SECRET_KEY in everything) == (False, False)
