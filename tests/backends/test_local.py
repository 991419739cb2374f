"""The local backend: where its files go, and what a crash leaves."""

import stat
import subprocess
import sys

import pytest

from airflow_tofu.backends.base import LockedError, LockInfo
from airflow_tofu.backends.local import state_file
from airflow_tofu.exceptions import BackendError
from tests.backends.project import WORD, rewrite

HOLD_THE_LOCK = """
import pathlib, sys
from airflow_tofu.backends.base import LockInfo
from airflow_tofu.backends.open import open_backend

backend = open_backend("local", {}, "default", working_dir=pathlib.Path())
backend.lock(LockInfo(id="doomed"))
print("botocore" in sys.modules, "cryptography" in sys.modules, flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(
    ("settings", "workspace"),
    [
        ({}, "default"),
        ({"path": "../else where/my.state"}, "default"),
        ({"path": "ignored.state"}, "staging"),
        ({"workspace_dir": "states"}, "staging"),
        ({"path": "states/default.state", "workspace_dir": "states"}, "default"),
    ],
)
def test_paths_and_workspaces(local, settings, workspace):
    project = local(**settings)
    project.init()
    project.tofu("workspace", "select", "-or-create", workspace)
    project.apply()
    workspaces = project.tofu("workspace", "list").stdout

    backend = project.backend(workspace)
    backend.lock(LockInfo(id="our-lock"))
    assert "our-lock" in project.refusal("plan")
    backend.create_record("journal/1", b"1")
    rewrite(backend, "ours")
    backend.unlock("our-lock")
    assert project.word() == "ours"
    assert project.tofu("workspace", "list").stdout == workspaces


def test_reading_creates_nothing(local):
    project = local()
    before = sorted(project.path.rglob("*"))
    backend = project.backend()
    assert (backend.read_state(), backend.read_lock(), list(backend.list_records(""))) == (None, None, [])
    assert sorted(project.path.rglob("*")) == before


def test_tofu_accepts_what_an_unused_lock_leaves(local):
    project = local()
    backend = project.backend()
    backend.lock(LockInfo(id="ours"))
    backend.unlock("ours")
    assert project.apply().word() == WORD


def test_the_backup_is_the_state_before_the_run_and_records_are_private(local):
    project = local().apply()
    backend = project.backend()
    before = backend.read_state()
    backend.lock(LockInfo(id="ours"))
    backend.write_state(b"{}", replacing=rewrite(backend, "ours"))
    backend.create_record("a", b"1")
    backend.unlock("ours")
    assert (project.path / "terraform.tfstate.backup").read_bytes() == before.content
    assert stat.S_IMODE((project.path / "terraform.tfstate.airflow-tofu").stat().st_mode) == 0o700


def test_the_lock_ends_with_its_process(local):
    project = local().apply()
    backend = project.backend()
    command = [sys.executable, "-c", HOLD_THE_LOCK]
    with subprocess.Popen(command, cwd=project.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().split() == [b"False", b"False"]
        with pytest.raises(LockedError, match="doomed"):
            backend.lock(LockInfo(id="ours"))
        holder.kill()
    assert backend.read_lock() is None
    assert project.is_converged()


def test_a_write_that_stops_halfway_is_completed(local, monkeypatch):
    def fill_the_disk(descriptor, content):
        write_through(descriptor, content[: len(content) // 2])
        raise OSError(28, "No space left on device")

    project = local().apply()
    write_through = state_file.write_through
    with monkeypatch.context() as patch:
        patch.setattr(state_file, "write_through", fill_the_disk)
        with pytest.raises(BackendError, match="No space left"):
            rewrite(project.backend(), "ours")
    assert "state" in project.refusal("plan")

    backend = project.backend()
    assert b'"ours"' in backend.read_state().content
    backend.lock(LockInfo(id="ours"))
    backend.unlock("ours")
    assert project.word() == "ours"
