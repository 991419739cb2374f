"""An executor that starts tasks as the Kubernetes, ECS, Batch and Lambda executors do, in a namespace.

Each task runs Airflow's `execute_workload` as PID 1 of a new PID namespace, so the kernel kills every process that the
task started when it exits. Each has its own TMPDIR, so that tasks cannot share a runner's socket.
"""

import os
import subprocess
import sys
import tempfile

from airflow.executors.base_executor import BaseExecutor

_UNSHARE = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
_ENTRY_POINT = [sys.executable, "-m", "airflow.sdk.execution_time.execute_workload"]


class ContainerExecutor(BaseExecutor):
    def start(self):
        self._containers = {}

    def queue_workload(self, workload, session):
        self._register_task(workload.ti)
        self.running.add(workload.ti.key)
        self._containers[workload.ti.key] = subprocess.Popen(
            [*_UNSHARE, *_ENTRY_POINT, "--json-string", workload.model_dump_json()],
            env=os.environ | {"TMPDIR": tempfile.mkdtemp(prefix="container-")},
            stdin=subprocess.DEVNULL,
        )

    def sync(self):
        for key, container in list(self._containers.items()):
            if (exit_code := container.poll()) is not None:
                del self._containers[key]
                (self.fail if exit_code else self.success)(key)

    def end(self):
        for container in self._containers.values():
            container.wait()
