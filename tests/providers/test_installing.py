import os
import time

from airflow_tofu.plan.model import ProviderLock
from airflow_tofu.providers.installing import install
from tests.support import toolchain


def test_releases_that_no_runner_requests_are_evicted(tmp_path, monkeypatch):
    def install_provider(name):
        return install(f"registry.opentofu.org/hashicorp/{name}", ProviderLock(toolchain.PROVIDERS[name], ()), "tofu")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    idle, requested, recent = map(install_provider, ("null", "time", "random"))
    abandoned = idle.with_name(".abandoned")
    abandoned.mkdir()
    last_week = time.time() - 7 * 24 * 3600
    for directory in (idle, requested, abandoned):
        os.utime(directory, (last_week, last_week))

    assert install_provider("time") == requested
    assert set(requested.parent.iterdir()) == {requested, recent}
    assert list(requested.glob("*/*/time/*/*/terraform-provider-time*"))
