import os
import stat
import tempfile

import pytest

from airflow_tofu.exceptions import TofuError
from airflow_tofu.runner.folder import RunnerFolder


def test_a_folder_has_one_owner_until_that_lets_go(temporary):
    folder = RunnerFolder.for_run("run")
    claim = folder.claim()
    assert stat.S_IMODE(folder.path.stat().st_mode) == 0o700
    assert folder.claim() is None
    os.close(claim)
    folder.remove(folder.claim())
    assert list(temporary.iterdir()) == []


def test_the_socket_of_a_dead_runner_is_replaced(temporary):
    folder = RunnerFolder.for_run("run")
    claim = folder.claim()
    folder.listen().close()
    assert folder.connect() is None
    with folder.listen(), folder.connect():
        folder.remove(claim)


def test_a_temporary_folder_too_deep_for_a_socket_is_passed_over(tmp_path, monkeypatch):
    deep = tmp_path / ("x" * 100)
    deep.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    folder = RunnerFolder.for_run(str(tmp_path))
    claim = folder.claim()
    with folder.listen(), folder.connect():
        folder.remove(claim)


@pytest.mark.parametrize("use", [RunnerFolder.connect, RunnerFolder.claim])
def test_a_folder_that_others_can_open_is_refused(temporary, use):
    folder = RunnerFolder.for_run("run")
    folder.path.mkdir()
    folder.path.chmod(0o755)
    with pytest.raises(TofuError, match="only this user"):
        use(folder)
