"""Opens a plan file, encrypted or not, together with the configuration that is saved in it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from airflow_tofu.config.files import configuration_files
from airflow_tofu.config.model import Module
from airflow_tofu.config.modules import load_modules, load_settings
from airflow_tofu.config.static_scope import StaticScope
from airflow_tofu.config.variables import final_value, given_outside, read_apply_arguments
from airflow_tofu.encryption.cipher import is_encrypted
from airflow_tofu.encryption.settings import Encryption, load_encryption
from airflow_tofu.exceptions import ConfigurationError, InconsistentPlanError, InvalidPlanError
from airflow_tofu.plan.identity import BUNDLED_MARK, plan_digest
from airflow_tofu.plan.model import ModuleSource, Plan
from airflow_tofu.plan.reader import read_plan
from airflow_tofu.plan.working_dir import selected_workspace
from airflow_tofu.values.value import EPHEMERAL, Value


@dataclass(frozen=True, repr=False)
class LoadedPlan:
    digest: str
    plan: Plan
    root: Module
    working_dir: Path
    variables: Mapping[str, Value]
    """Those in the plan, and those that it lacks and that were given now."""
    ambient_variables: frozenset[str] = frozenset()
    """The planned variables that `tofu apply` would also read from variable files and the environment."""

    def verify_variables(self) -> None:
        """Raise if one of `ambient_variables` now has another value than the plan, as OpenTofu does from 1.11."""
        if not self.plan.producer.dialect.since(opentofu=(1, 11), terraform=None):
            return
        names = self.ambient_variables
        current_values = given_outside(self.root, names, self.working_dir, {})
        current_values |= read_apply_arguments(self.root, names, self.working_dir)
        for name, value in current_values.items():
            if not self.is_planned_value(name, value):
                raise InconsistentPlanError(
                    f'Variable "{name}" had another value when the plan was made than terraform.tfvars, *.auto.tfvars, '
                    f"TF_VAR_{name} or TF_CLI_ARGS_apply gives it now. Nothing was changed. Make a new plan, or give "
                    "the planned value as a variable of this run."
                )

    def is_planned_value(self, name: str, value: Value) -> bool:
        variable = self.root.variables[name]
        return final_value(variable, value) == final_value(variable, self.plan.variables.get(name))

    def encryption(self) -> Encryption:
        plan = self.plan
        scope = StaticScope(self.root, self.variables, self.working_dir, plan.backend.workspace, plan.producer.dialect)
        return load_encryption(self.root.encryption, scope)


def load_plan(
    plan: Path,
    working_dir: Path,
    variables: Mapping[str, str] | None = None,
    *,
    known: Mapping[str, Value] | None = None,
    name: str = "",
    is_from_bundle: bool = False,
    external_variables: Collection[str] = (),
    allow_errored: bool = False,
) -> LoadedPlan:
    """`variables` are written as for `tofu -var`: ephemeral ones, and any that decrypting the plan needs.

    `known` are a stack's values for the same purposes, and `name` is what messages call the file.
    `external_variables` were removed from a bundle's plan, and are given in the same ways as ephemeral ones.
    """
    # A stack's variables override its variable files, and a bundle was checked where it was published.
    has_ambient_variables = known is None and not is_from_bundle
    texts, known, name = variables or {}, known or {}, name or str(plan)
    if not working_dir.is_dir():
        raise ConfigurationError(
            f"The working directory {working_dir} does not exist. Give the one in which the plan was made."
        )
    working_dir = working_dir.absolute()
    try:
        content = plan.read_bytes()
    except OSError as error:
        raise InvalidPlanError(
            f"The plan {plan} cannot be read: {error.strerror}. Correct the path, or save one with `tofu plan -out`."
        ) from error
    if content.endswith(BUNDLED_MARK) and not is_from_bundle:
        raise InvalidPlanError(f"{name} was taken from a bundle, so it would miss its own journal and approval.")
    decrypted = _decrypt(content, name, working_dir, texts, known) if is_encrypted(content) else content
    saved = read_plan(decrypted, name, allow_errored=allow_errored)
    root = load_modules(saved.modules, saved.producer, saved.variables, working_dir, saved.backend.workspace)
    ephemeral = [name for name, variable in root.variables.items() if variable.marks & EPHEMERAL]
    unsaved = {*ephemeral, *external_variables}
    given = given_outside(root, unsaved | (texts.keys() & root.variables.keys()), working_dir, texts)
    supplied_values = given | dict(known)
    values = {**saved.variables, **{name: supplied_values[name] for name in unsaved if name in supplied_values}}
    ambient = root.variables.keys() - {*unsaved, *texts} if has_ambient_variables else ()
    loaded = LoadedPlan(plan_digest(content), saved, root, working_dir, values, frozenset(ambient))
    for variable_name in texts:
        if variable_name not in root.variables:
            raise ConfigurationError(f'The configuration has no variable "{variable_name}".')
        if variable_name not in unsaved and not loaded.is_planned_value(variable_name, given[variable_name]):
            raise ConfigurationError(
                f'Variable "{variable_name}" had another value when the plan was made. '
                "Only ephemeral variables can differ."
            )
    return loaded


def _decrypt(
    content: bytes, plan: str, working_dir: Path, texts: Mapping[str, str], known: Mapping[str, Value]
) -> bytes:
    """The keys are configured in the working directory, since the plan's own copy of it is encrypted."""
    root = load_settings(ModuleSource(".", configuration_files(working_dir)))
    values = {**given_outside(root, root.variables, working_dir, texts), **known}
    scope = StaticScope(root, values, working_dir, selected_workspace(working_dir))
    cipher = load_encryption(root.encryption, scope).plan
    if cipher is None:
        raise InvalidPlanError(
            f"{plan} is encrypted, but neither the configuration in {working_dir} nor TF_ENCRYPTION says how "
            "plans are encrypted. Use the settings that it was planned with."
        )
    return cipher.decrypt(content)
