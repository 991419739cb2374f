import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.runner.stack import Stack
from tests.support.airflow import kill_with_descendants, runners


@pytest.fixture
def temporary(monkeypatch):
    """The temporary folder of this test's clients and runners. Short, unlike pytest's, so that sockets fit in it."""
    with tempfile.TemporaryDirectory(prefix="runner-", dir="/tmp") as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)
        kill_with_descendants(runners(folder))


@pytest.fixture
def stack(workspace, temporary):
    return Stack(workspace, temporary)


@pytest.fixture
def background(effects):
    with ThreadPoolExecutor(8) as pool:
        yield pool
        effects.heal()
