"""A small plan, and clients of its runners."""

import time

from airflow_tofu.config.loading import load_plan
from airflow_tofu.engine.reports import RunOptions
from airflow_tofu.graph.tasks import build_manifest
from airflow_tofu.runner.client import Launch, RunnerClient
from airflow_tofu.runner.protocol import Credentials
from tests.support.airflow import runners, wait_until
from tests.support.effects import restapi_object

NEVER = 3600


class Stack:
    """A saved plan in which b follows a, and c follows nothing."""

    def __init__(self, workspace, temporary, more=""):
        workspace.write(
            {
                "main.tf": restapi_object("a")
                + restapi_object("b", parent="restapi_object.a.id")
                + restapi_object("c")
                + 'output "b" { value = restapi_object.b.id }\n'
                + more
            }
        )
        workspace.init()
        self.workspace = workspace
        self.temporary = temporary
        self.plan = workspace.plan()
        self.launches = 0
        tasks = build_manifest(load_plan(self.plan, workspace.path)).tasks
        self.steps = {task.address[-1]: task.steps for task in tasks if task.kind == "change"}

    def client(
        self,
        idle_seconds=NEVER,
        on_event=lambda event: None,
        environment=None,
        host="here",
        ticket=None,
        is_pinned=False,
        lifetime=None,
        **options,
    ):
        """Clients of different hosts have different runners."""
        given = {"plan": str(self.plan), "working_dir": str(self.workspace.path), "run": "run"} | options

        def launch():
            self.launches += 1
            return Launch(options=RunOptions(**given), ticket=ticket, is_pinned=is_pinned, idle_seconds=idle_seconds)

        def credentials():
            variables = self.workspace.environment | {"TMPDIR": str(self.temporary)} | (environment or {})
            return Credentials(variables, lifetime and time.time() + lifetime)

        return RunnerClient(key=host, launch=launch, credentials=credentials, on_event=on_event)

    def apply(self, name, **options):
        report = self.client(**options).execute(self.steps[name])
        assert report.failures == []
        return report.results[0]

    def in_state(self):
        return sorted(resource["name"] for resource in self.workspace.state()["resources"])

    def wait_until_nothing_is_left(self):
        wait_until(lambda: not runners(self.temporary), "the runner to exit")
        assert list(self.temporary.iterdir()) == []
        assert not self.workspace.is_locked()
