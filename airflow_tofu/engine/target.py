"""A plan together with the backend that it names."""

from __future__ import annotations

from pathlib import Path

from airflow_tofu.config.loading import LoadedPlan, load_plan
from airflow_tofu.engine.reports import RunOptions
from airflow_tofu.engine.site import Site
from airflow_tofu.exceptions import StalePlanError, TofuError
from airflow_tofu.plan.identity import plan_id
from airflow_tofu.plan.model import BackendSettings
from airflow_tofu.state.addresses import Instance
from airflow_tofu.state.file import State, decode_state


class Target(Site):
    def __init__(self, loaded: LoadedPlan, *, has_moved: bool = False, bundle: str | None = None) -> None:
        plan, name = loaded.plan, plan_id(loaded.digest)
        super().__init__(
            plan.backend, loaded.working_dir, loaded.encryption(), plan_id=name, version=plan.producer.version
        )
        self.loaded = loaded
        self.bundle = bundle
        """The digest of the bundle that it came from."""
        self.has_moved = has_moved
        """This is not where the plan was first checked."""
        self.obstacle: TofuError | None = None
        """Why it cannot be applied on this host."""

    @classmethod
    def of(cls, options: RunOptions) -> Target:
        loaded = load_plan(Path(options.plan), Path(options.working_dir), options.variables)
        if options.digest not in (None, loaded.digest):
            raise StalePlanError(f"{options.plan} is no longer the plan that this run began with.")
        return cls(loaded)

    def read_remote_state(self, address: Instance, remote: BackendSettings) -> State | None:
        stored = self.open_remote_backend(address, remote).read_state()
        return decode_state(stored.content) if stored else None
