import os

import pytest

from tests.support.airflow import airflow_environment


@pytest.fixture(scope="session")
def airflow_home(tmp_path_factory):
    """Airflow writes to its home as it is imported, so tests import it only after asking for this."""
    home = tmp_path_factory.mktemp("airflow")
    os.environ.update(airflow_environment(home))
    return home


@pytest.fixture
def plan_folder(airflow_home, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__TOFU__PLAN_FOLDER", str(tmp_path / "kept"))
    return tmp_path / "kept"
