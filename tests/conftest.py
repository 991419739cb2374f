import os

import pytest

from tests.support import toolchain
from tests.support.effects import EffectServer
from tests.support.services import Minio, Moto
from tests.support.workspace import Workspace


def pytest_addoption(parser):
    parser.addoption("--against-tofu", action="store_true", help="check differential cases with tofu on both sides")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make quick`")
    # The keys for TLS between `tofu` and its plugins cost a third of a small plan. Benchmarks keep them.
    os.environ["TF_DISABLE_PLUGIN_TLS"] = "1"
    loopback = toolchain.environment()
    for name in list(os.environ):
        if name.startswith(("AWS_", "TF_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(loopback)


@pytest.fixture(scope="session")
def minio():
    with Minio() as server:
        yield server


@pytest.fixture(scope="session")
def moto():
    with Moto() as server:
        yield server


@pytest.fixture
def bucket(minio):
    """The name of an empty bucket on `minio`."""
    return minio.create_bucket()


@pytest.fixture
def effects():
    with EffectServer() as server:
        yield server


@pytest.fixture
def workspace(tmp_path, minio, bucket, effects):
    """An empty working directory whose state is in `bucket` and whose restapi provider talks to `effects`."""
    environment = effects.environment() | {"XDG_STATE_HOME": str(tmp_path / "state")}
    return Workspace(tmp_path / "workspace", minio, bucket, environment=environment)
