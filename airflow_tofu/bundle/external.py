"""Finds, on this host, the files and variables that a bundle omits, and verifies them against its header."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from airflow_tofu.bundle.contents import format_names
from airflow_tofu.bundle.format import BundleError, ExternalFile, Header
from airflow_tofu.bundle.hashing import KeyedHasher
from airflow_tofu.config.loading import LoadedPlan

CLAIM_MARKER: Final = ".terraform/airflow-tofu-plan"
"""In a stack's working copy, holds the digest of the plan that has run there since the copy was last refreshed."""


class ExternalInputs:
    """`source_dir` is the stack's source directory, or this host's working directory for a saved plan."""

    def __init__(self, header: Header, hasher: KeyedHasher, source_dir: Path | None) -> None:
        self._header = header
        self._hasher = hasher
        self._source_dir = source_dir

    def is_present_in(self, working_dir: Path) -> bool:
        return all(self._matches(file, working_dir) for file in self._header.external_files if file.digest)

    def find_files(self) -> dict[str, Path]:
        """Map the path of each external file that this host has to its location.

        If the source has changed, the working copy in which this host made the plan still has the planned content.
        """
        directories = [*filter(None, [self._source_dir]), Path(self._header.working_dir)]
        locations = {}
        for file in self._header.external_files:
            if directory := next((item for item in directories if self._matches(file, item)), None):
                locations[file.path] = directory / file.path
        return locations

    def update_credentials(self, working_dir: Path) -> None:
        """Copy into a stack's working copy the credential files that have been rotated in its source."""
        assert self._source_dir is not None
        for file in self._header.external_files:
            source, copy = self._source_dir / file.path, working_dir / file.path
            is_copied = file.digest is None and source.is_file() and copy.is_file()
            if is_copied and source.stat().st_ctime_ns > copy.stat().st_ctime_ns:
                copy.unlink()
                shutil.copy(source, copy)

    def read_plan_entries(self, working_dir: Path) -> dict[str, bytes]:
        """Return the configuration files that were removed from the bundle's plan, by entry name."""
        files = [file for file in self._header.external_files if file.plan_entries]
        if error := self._check_files(files, working_dir):
            raise error
        return {name: (working_dir / file.path).read_bytes() for file in files for name in file.plan_entries}

    def check_files(self, working_dir: Path) -> BundleError | None:
        return self._check_files((file for file in self._header.external_files if file.is_required), working_dir)

    def check_variables(self, loaded: LoadedPlan) -> BundleError | None:
        for variable in self._header.external_variables:
            name, value = variable.name, loaded.variables.get(variable.name)
            if value is None:
                return BundleError(
                    f'The bundle omits the sensitive variable "{name}", and this worker has no value for it. '
                    f"Give it in `variables`, or set TF_VAR_{name}."
                )
            if variable.digest and variable.digest != self._hasher.hash_variable(loaded.root.variables[name], value):
                return BundleError(
                    f'The sensitive variable "{name}" has changed since the plan was made. '
                    "Restore its value, or trigger the stack's DAG for a new plan."
                )
        return None

    def _check_files(self, files: Iterable[ExternalFile], working_dir: Path) -> BundleError | None:
        paths = [file.path for file in files if not self._matches(file, working_dir)]
        if not paths:
            return None
        return BundleError(
            f"These files in {self._source_dir} have changed or been deleted since the plan was made: "
            f"{format_names(paths)}. Restore them, or trigger the stack's DAG for a new plan."
        )

    def _matches(self, file: ExternalFile, directory: Path) -> bool:
        path = directory / file.path
        return self._hasher.hash_file(path) == file.digest if file.digest else os.path.isfile(path)  # noqa: PTH113
