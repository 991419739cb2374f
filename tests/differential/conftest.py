import functools

import pytest

from tests.support.differential import apply_with_tofu, run_case


@pytest.fixture
def compare(request, tmp_path, minio):
    """Runs a case against `airflow-tofu apply`, or with --against-tofu against real `tofu` once more."""
    sides = {"apply": apply_with_tofu, "tasks": None} if request.config.getoption("--against-tofu") else {}
    return functools.partial(run_case, folder=tmp_path, minio=minio, **sides)
