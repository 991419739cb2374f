"""Loads the configuration that `tofu init` installed, for when no saved plan holds it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import msgspec

from airflow_tofu.config.files import configuration_files
from airflow_tofu.config.inputs import Inputs
from airflow_tofu.config.model import Module
from airflow_tofu.config.modules import load_modules
from airflow_tofu.exceptions import TofuError
from airflow_tofu.plan.model import ModuleSource
from airflow_tofu.plan.producer import Producer
from airflow_tofu.values.value import Value


class _ModuleRecord(msgspec.Struct, rename="pascal"):
    key: str
    dir: str


class _Manifest(msgspec.Struct, rename="pascal"):
    modules: list[_ModuleRecord]


def load_installed_modules(
    working_dir: Path, version: str, inputs: Inputs, variables: Mapping[str, Value]
) -> Module | None:
    """Return the root module and its descendants, or None if one is missing or invalid.

    `variables` are the values of the root variables, which a provider's `source` may refer to.
    """
    major, minor = map(int, version.split(".")[:2])
    producer = Producer("tofu" if inputs.is_opentofu else "terraform", version, (major, minor))
    manifest = working_dir / ".terraform" / "modules" / "modules.json"
    try:
        records = msgspec.json.decode(manifest.read_bytes(), type=_Manifest).modules if manifest.exists() else []
        directories = {(): "."} | {tuple(record.key.split(".")): record.dir for record in records if record.key}
        sources = {
            path: ModuleSource(name, configuration_files(working_dir / name)) for path, name in directories.items()
        }
        return load_modules(sources, producer, variables, working_dir, inputs.workspace)
    except (TofuError, msgspec.DecodeError):
        return None
