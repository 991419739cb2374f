"""Decides which of a plan's files and variables go into its bundle, and which each host must supply itself."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from airflow_tofu.bundle.credentials import (
    find_backend_secret_variables,
    find_files_with_literal_secrets,
    find_provider_secret_closure,
    find_provider_secrets,
    find_rotatable_variables,
)
from airflow_tofu.bundle.format import ExternalFile, ExternalVariable
from airflow_tofu.bundle.hashing import KeyedHasher
from airflow_tofu.bundle.needs import NeededFiles
from airflow_tofu.config.inputs import Inputs
from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.config.root import RootModule

_MAX_LISTED_NAMES: Final = 10


class BundleContents(NamedTuple):
    paths: Collection[str]
    """The files whose content is included."""
    external_files: Sequence[ExternalFile]
    external_variables: Sequence[ExternalVariable]
    warnings: Sequence[str]


def select_saved_plan_contents(loaded: LoadedPlan, needed: NeededFiles) -> BundleContents:
    """Include everything but credentials, since other hosts may have nothing else."""
    names = find_provider_secrets(loaded.root) & loaded.plan.variables.keys()
    names |= find_backend_secret_variables(loaded.plan)
    warnings = _warn_of_omitted_files(needed.credentials & needed.required)
    if names:
        warnings.append(
            f"The bundle omits the credentials in the variables {format_names(names)}. A worker that lacks "
            "the plan file takes them from `variables` or TF_VAR_*."
        )
    return BundleContents(
        needed.paths - needed.credentials,
        [ExternalFile(path, None) for path in sorted(needed.credentials)],
        [ExternalVariable(name, None) for name in sorted(names)],
        warnings,
    )


def select_stack_contents(
    loaded: LoadedPlan, needed: NeededFiles, stack: Inputs, hasher: KeyedHasher
) -> BundleContents:
    """Include only what the workers cannot take from the stack's source directory and variables."""
    source_dir = Path(stack.directory)
    plan_entries = _find_secret_plan_entries(loaded, source_dir, needed.included)
    paths, external_files, unavailable = set(needed.included), [], set()
    for path in sorted((needed.paths | plan_entries.keys()) - needed.included):
        digest = hasher.hash_file(loaded.working_dir / path)
        is_in_source = digest is not None and digest == hasher.hash_file(source_dir / path)
        if path in plan_entries and is_in_source:
            external_files.append(ExternalFile(path, digest, True, tuple(plan_entries[path])))
        elif path in needed.credentials and path not in needed.data:
            external_files.append(ExternalFile(path, None))
        elif path in needed.credentials or is_in_source:
            external_files.append(ExternalFile(path, digest, path in needed.required))
        elif path in needed.paths:
            paths.add(path)
        if path in needed.credentials and path in needed.required and not is_in_source:
            unavailable.add(path)
    variables = list(_iter_stack_variables(loaded, stack, hasher))
    return BundleContents(paths, external_files, variables, _warn_of_omitted_files(unavailable))


def format_names(names: Collection[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(sorted(names)[:_MAX_LISTED_NAMES]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


def _iter_stack_variables(loaded: LoadedPlan, stack: Inputs, hasher: KeyedHasher) -> Iterator[ExternalVariable]:
    """Yield the sensitive variables and provider secrets that the stack supplies. A saved plan may have others."""
    root = RootModule.of(stack)
    # An encryption passphrase stays, since the bundle is encrypted and the journal must keep its key.
    names = (root.secret_variables() & loaded.plan.variables.keys()) - root.variables_to_open()
    names |= find_backend_secret_variables(loaded.plan) & root.variables_to_open()
    rotatable = find_rotatable_variables(loaded.root)
    # A value in `stack.variables` may come from the run's form or context, which the workers cannot reproduce.
    undeclared_secrets = find_provider_secret_closure(loaded.root).root_variables & root.public_variables()
    names |= (undeclared_secrets & rotatable) - stack.variables.keys() - root.variables_to_open()
    for name, value in sorted(root.values(stack, names).items()):
        if name in rotatable:
            yield ExternalVariable(name, None)
        elif loaded.is_planned_value(name, value):
            yield ExternalVariable(name, hasher.hash_variable(loaded.root.variables[name], value))


def _find_secret_plan_entries(
    loaded: LoadedPlan, source_dir: Path, included: Collection[str]
) -> Mapping[str, Sequence[str]]:
    """Map each configuration file that spells out a secret, and is in the source as planned, to its plan entries."""
    secret_paths = set(map(os.path.normpath, find_files_with_literal_secrets(loaded.root))).difference(included)
    entries = defaultdict(list)
    for module_path, module in loaded.plan.modules.items():
        for name, content in module.files.items():
            path = os.path.normpath(f"{module.directory}/{name}")
            is_candidate = path in secret_paths and ".terraform" not in Path(path).parts
            if is_candidate and (source_dir / path).is_file() and (source_dir / path).read_bytes() == content:
                entries[path].append(f"tfconfig/m-{'.'.join(module_path)}/{name}")
    return entries


def _warn_of_omitted_files(paths: Collection[str]) -> list[str]:
    advice = "A worker that applies the plan needs its own copy, unless `bundle_files` names them."
    return [f"The bundle omits the credential files {format_names(paths)}. {advice}"] if paths else []
