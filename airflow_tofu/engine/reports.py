"""What a run is asked and what it tells. Nothing that it tells holds a secret, so all of it may be logged."""

from __future__ import annotations

from typing import Any, Final, Literal

from msgspec import Struct

from airflow_tofu.config.inputs import Inputs

DEFAULT_LOCK_TIMEOUT: Final = 30
DEFAULT_PARALLELISM: Final = 10
NEEDS_RECOVERY: Final = (
    "A run ended without committing. Before you force-unlock or make a new plan, store its results with "
    "`airflow-tofu recover PLAN`."
)
_PAST: Final = {"create": "created", "update": "updated", "destroy": "destroyed", "read": "read", "forget": "forgotten"}


class RunOptions(Struct, frozen=True, kw_only=True):
    plan: str
    working_dir: str
    """Either may be empty, on a host that is to use the bundle's."""
    parallelism: int | None = None
    """None takes `-parallelism` from TF_CLI_ARGS and TF_CLI_ARGS_apply, or else the default."""
    variables: dict[str, str] = {}
    """Ephemeral variables, written as for `tofu -var`. These are secrets."""
    digest: str | None = None
    """When given, a plan file with any other digest is refused."""
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT
    """How many seconds to wait for a lock that someone else holds."""
    run: str = ""
    """Names the Airflow run."""
    installs_providers: bool = False
    """Those that the working directory lacks."""
    stack: Inputs | None = None
    """For the plan of a stack: where to find the secrets that its bundle lacks."""


class Event(Struct, frozen=True):
    """Progress. `step` is empty for what concerns the whole run."""

    step: str
    kind: Literal["diff", "started", "done", "failed", "output", "warning"]
    text: str = ""


class ChangeResult(Struct, frozen=True, kw_only=True):
    """What became of one change. Attributes stay out, because providers copy secrets into unmarked ones."""

    step: str
    address: str
    action: str
    outcome: Literal["applied", "already applied"]
    started: str
    seconds: float
    id: str | None
    journal_entry: str


class Failure(Struct, frozen=True):
    step: str
    message: str
    retryable: bool


class Report(Struct, frozen=True):
    """The answer to a request for some steps. They all succeeded exactly when there is no failure."""

    results: list[ChangeResult]
    failures: list[Failure]


class Status(Struct, frozen=True, kw_only=True):
    """Where a plan stands. Each change is in one of the first five."""

    done: list[str]
    failed: dict[str, str]
    running: list[str]
    in_doubt: list[str]
    pending: list[str]
    plan_id: str
    doubts: list[str]
    """What to do about each open doubt of this state, whichever plan left it."""
    left_out: list[str]
    """Results that state lacks, because someone else has changed it."""
    lock: str
    """Who holds it, if anyone."""
    needs_recovery: bool
    objection: str
    """Why the plan cannot go on."""


class Summary(Struct, frozen=True, kw_only=True):
    """The plan as a whole, once state is written and unlocked. It is fully applied exactly when there is no failure."""

    applied: dict[str, int]
    """How many changes of each action are done, in this attempt or an earlier one."""
    not_applied: list[str]
    failures: list[Failure]
    outputs: dict[str, Any]
    """The root outputs that are not sensitive."""
    sensitive_outputs: list[str]

    def counts(self) -> str:
        """Such as "2 created, 1 destroyed". Empty if no change is done."""
        return ", ".join(f"{self.applied[action]} {word}" for action, word in _PAST.items() if action in self.applied)
