import pytest

from tests.backends.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", "local", {})


@pytest.fixture
def with_kms(project, moto, monkeypatch):
    """Sends KMS requests to moto: tofu's, and ours, which read the environment when a key is first needed."""
    project.environment["AWS_ENDPOINT_URL"] = moto.endpoint
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto.endpoint)
