"""The format of a case: a folder of stages 1, 2, ..., each laid over the files of the one before.

The keys of the optional NAME/case.toml are the fields of `Case`, and those of NAME/1/stage.toml the fields of `Stage`.
Configurations may declare the variable `bucket` to learn where their state is.
"""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

CASES = Path(__file__).resolve().parents[2] / "differential" / "cases"


@dataclass(frozen=True, kw_only=True)
class Stage:
    folder: Path

    remove: list[str] = field(default_factory=list)
    """Files to delete first."""
    variables: dict = field(default_factory=dict)
    """Values of input variables. Like files, they stay for the later stages."""
    workspace: str | None = None
    """A workspace to select, and to make if need be. It stays selected."""
    objects: dict[str, dict] = field(default_factory=dict)
    """Out-of-band edits on the effect server: the fields to set, by object name."""
    commands: list[list[str]] = field(default_factory=list)
    """`tofu` commands to run before planning, such as ["taint", "a.b"]."""

    plan: list[str] = field(default_factory=list)
    """Arguments for `tofu plan`."""
    ephemeral: dict[str, str] = field(default_factory=dict)
    """Ephemeral variables, given to plan and apply as arguments. They must not be stored or printed.

    Declare them with a default: `tofu graph`, which judges the order, cannot be given their values.
    """
    environment: dict[str, str] = field(default_factory=dict)
    """Environment variables for this stage."""

    fail: list[str] = field(default_factory=list)
    """Effects that the server refuses during the apply, such as "create a"."""
    delay: dict[str, float] = field(default_factory=dict)
    """Seconds that an effect takes, by label."""
    fails_with: str | None = None
    """The apply must fail, and `tofu` must say this. Without it, the apply must succeed."""
    may_fail: bool = False
    """For generated cases, which cannot know: any outcome will do, if it is the same on both sides.

    If `tofu plan` finds a cycle, the stage's edits stay for the next one to apply.
    """

    def files(self):
        found = (file for file in self.folder.rglob("*") if file.is_file() and file != self.folder / "stage.toml")
        return {file.relative_to(self.folder): file.read_bytes() for file in found}


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    stages: list[Stage]

    binaries: list[str] = field(default_factory=lambda: ["tofu"])
    """The toolchain's names of the programs to plan with. The case is run once for each."""
    aws: bool = False
    """Gives each world a moto server."""
    random: list[str] = field(default_factory=list)
    """Patterns of random values besides UUIDs. They must match one to one between the worlds."""
    secrets: list[str] = field(default_factory=list)
    """Text that the applier must not print."""
    never_stored: list[str] = field(default_factory=list)
    """Text that must not be printed, nor be anywhere in the bucket."""
    slow: bool = False


def load_case(name_or_folder):
    """The case with this name in `CASES`, or in this absolute folder."""
    folder = CASES / name_or_folder
    count = sum(entry.is_dir() for entry in folder.iterdir())
    stage_folders = [folder / str(number) for number in range(1, count + 1)]
    assert stage_folders, f"{folder} has no stages"
    assert all(each.is_dir() for each in stage_folders), f"The stages of {folder} are not numbered 1, 2, ..."
    stages = [Stage(folder=each, **_settings(each / "stage.toml")) for each in stage_folders]
    return Case(name=folder.name, stages=stages, **_settings(folder / "case.toml"))


def _settings(file):
    return tomllib.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
