import pytest

from tests.backends.project import Project, create_table, s3_settings
from tests.support.relay import Relay


@pytest.fixture
def s3(tmp_path, minio, bucket):
    """Makes a project whose state is in `bucket`. Other keywords are backend settings."""

    def make(binary="tofu", environment=None, **more):
        settings = s3_settings(minio, bucket, **more)
        return Project(tmp_path / "project", "s3", settings, binary=binary, environment=environment, minio=minio)

    return make


@pytest.fixture
def local(tmp_path):
    return lambda **settings: Project(tmp_path / "project", "local", settings)


@pytest.fixture
def dynamodb(minio, moto):
    """The settings for a new lock table."""
    return {"dynamodb_table": create_table(moto), "endpoints": {"s3": minio.endpoint, "dynamodb": moto.endpoint}}


@pytest.fixture
def of_kind(request, s3, local):
    """Makes a project with the backend or the S3 locks of that name."""

    def make(kind):
        if kind == "local":
            return local()
        table = request.getfixturevalue("dynamodb") if kind in ("dynamodb", "both") else {}
        return s3(use_lockfile=kind in ("lockfile", "both"), **table)

    return make


@pytest.fixture
def relay(minio):
    with Relay(minio) as server:
        yield server


@pytest.fixture
def moto_relay(moto):
    with Relay(moto) as server:
        yield server
