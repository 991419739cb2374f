"""Airflow on CeleryExecutor, with PostgreSQL, Redis, and workers that share no folder."""

import os
import pwd
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.support import toolchain
from tests.support.airflow import Airflow, airflow_environment, kill_with_descendants, runners, wait_until
from tests.support.services import free_port

# The end of standard input stops the server, which covers our own death by SIGKILL.
_UNTIL_INPUT_ENDS = 'exec 3<&0; "$@" & server=$!; (read -r _ <&3; kill -INT $server) & wait $server'


@contextmanager
def _serving(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["/bin/sh", "-c", _UNTIL_INPUT_ENDS, "sh", *command], stdin=subprocess.PIPE, **quiet, **options
    ):
        yield


class Cluster(Airflow):
    """Each worker runs one task at a time. Only the one named "origin" also serves the queue of that name."""

    WORKERS = ("origin", "other")

    def __init__(self, home):
        self.homes = {name: Path(home, name) for name in self.WORKERS}
        self._ports = {"postgres": free_port(), "redis": free_port()}
        super().__init__(Path(home, "control"))
        database = f"airflow@127.0.0.1:{self._ports['postgres']}/postgres"
        self._environment |= {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://{database}",
            "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{self._ports['redis']}/0",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"db+postgresql+psycopg2://{database}",
            "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
            # Notice the tasks of a dead worker soon.
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
        }

    def __enter__(self):
        with ExitStack() as stack:
            self._start_postgres(stack)
            redis = ["--bind", "127.0.0.1", "--port", str(self._ports["redis"]), "--save", ""]
            stack.enter_context(_serving(toolchain.binary("redis"), *redis))
            super().__enter__()
            stack.push(self._cleanup)
            self.temporaries = {name: self.temporary / name for name in self.WORKERS}
            for name in self.WORKERS:
                self._start_worker(name)
            self._cleanup = stack.pop_all()
        return self

    def lose(self, name):
        """As when its host dies."""
        worker = self._processes.pop(name)
        kill_with_descendants([*runners(self.temporaries[name]), psutil.Process(worker.pid)])
        worker.communicate()

    def logs_of(self, name):
        return "".join(file.read_text() for file in (self.homes[name] / "logs").rglob("*.log"))

    def database(self):
        dump = [self._postgres / "pg_dump", *self._login(), "postgres"]
        return subprocess.check_output(dump, text=True)

    def _login(self):
        return ["--host", "127.0.0.1", "--port", str(self._ports["postgres"]), "--username", "airflow"]

    def _start_postgres(self, stack):
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="postgres-"))
        self._postgres = toolchain.install_again("postgres", Path(folder, "programs"))
        postgres = self._postgres / "postgres"
        options = {"cwd": folder, "env": {"PATH": os.defpath}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, options["user"], -1)
        initdb = [
            postgres.with_name("initdb"),
            "data",
            "--username=airflow",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-sync",
        ]
        subprocess.run(initdb, stdout=subprocess.DEVNULL, check=True, **options)
        settings = ["-h", "127.0.0.1", "-p", str(self._ports["postgres"]), "-k", "", "-F"]
        stack.enter_context(_serving(postgres, "-D", "data", *settings, **options))
        ready = [postgres.with_name("pg_isready"), "--quiet", *self._login()]
        wait_until(lambda: subprocess.run(ready, check=False).returncode == 0, "PostgreSQL")

    def _start_worker(self, name):
        home = self.homes[name]
        for folder in (home / "dags", self.temporaries[name]):
            folder.mkdir(parents=True)
        for dags in (self.dags, home / "dags"):
            (dags / ".airflowignore").write_text(".terraform")
        own = {"TMPDIR": self.temporaries[name], "XDG_CACHE_HOME": home / "cache", "XDG_STATE_HOME": home / "state"}
        self._processes[name] = self._start(
            *("celery", "worker", "--skip-serve-logs", "--concurrency", "1", "--without-mingle", "--without-gossip"),
            *("--queues", f"default,{name}", "--celery-hostname", f"{name}@localhost"),
            home=home,
            environment=airflow_environment(home) | {key: str(value) for key, value in own.items()},
        )

    def _log(self, name):
        return (self.homes[name] / "celery.log").read_text()[-5000:] if name in self.homes else super()._log(name)
