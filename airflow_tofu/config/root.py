"""A root module on disk, read as far as finding and opening its state takes. That needs no `tofu init`."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Final

import msgspec

from airflow_tofu.config.bodies import iter_attributes
from airflow_tofu.config.files import configuration_files
from airflow_tofu.config.inputs import Inputs
from airflow_tofu.config.model import Variable
from airflow_tofu.config.modules import load_settings
from airflow_tofu.config.static_scope import StaticScope
from airflow_tofu.config.variables import given_outside, parse_variable, read_values
from airflow_tofu.encryption.declarations import VARIABLE
from airflow_tofu.encryption.settings import Encryption, load_encryption
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.static import traversals
from airflow_tofu.hcl.syntax import Body, Expression
from airflow_tofu.plan.model import BackendSettings, ModuleSource
from airflow_tofu.values.json_codec import implied_json, to_python
from airflow_tofu.values.types import DYNAMIC
from airflow_tofu.values.value import Value

_IN_ENCRYPTION: Final = re.compile(r"\b(var|local)\.([\w-]+)")


class RootModule:
    def __init__(self, directory: Path, *, is_opentofu: bool) -> None:
        self.directory = directory
        source = ModuleSource(".", configuration_files(directory))
        if not source.files:
            raise ConfigurationError(f"{directory} holds no .tf or .tofu files. Point working_dir at a root module.")
        self._module = load_settings(source, reads_tofu_files=is_opentofu)

    @classmethod
    def of(cls, inputs: Inputs) -> RootModule:
        return cls(Path(inputs.directory), is_opentofu=inputs.is_opentofu)

    def variable(self, name: str) -> Variable:
        if name not in self._module.variables:
            similar = get_close_matches(name, self._module.variables, 1)
            hint = f' Did you mean "{similar[0]}"?' if similar else ""
            raise ConfigurationError(f'The configuration in {self.directory} has no variable "{name}".{hint}')
        return self._module.variables[name]

    def secret_variables(self) -> set[str]:
        return {name for name, variable in self._module.variables.items() if variable.marks}

    def public_variables(self) -> set[str]:
        return self._module.variables.keys() - self.secret_variables()

    def variables_to_open(self) -> set[str]:
        """Those that the backend and the encryption refer to."""
        module = self._module
        pending = _IN_ENCRYPTION.findall(os.environ.get(VARIABLE, ""))
        for block in [*module.encryption, *module.backends[-1:]]:
            pending += _references(attribute.expression for attribute in iter_attributes(block.body))
        seen: set[tuple[str, str]] = set()
        while pending:
            root, name = reference = pending.pop()
            if root == "local" and name in module.locals and reference not in seen:
                pending += _references([module.locals[name]])
            seen.add(reference)
        return {name for root, name in seen if root == "var" and name in module.variables}

    def variables_to_apply(self) -> set[str]:
        """Those that open the state, and the ephemeral and sensitive ones, which a bundle does not hold."""
        return self.variables_to_open() | self.secret_variables()

    def convert(self, variables: Mapping[str, Any]) -> dict[str, Value]:
        """Text for a variable that takes a collection is read as `tofu -var` reads it. Any other text stays text."""
        values = {}
        for name, given in variables.items():
            variable = self.variable(name)
            if isinstance(given, str) and variable.constraint and variable.constraint.type is not DYNAMIC:
                values[name] = parse_variable(variable, given)
            else:
                values[name] = implied_json(msgspec.json.encode(given))
        return values

    def values(self, inputs: Inputs, names: Collection[str]) -> dict[str, Value]:
        """The value of each named variable that is given one."""
        found = given_outside(self._module, names, self.directory, {})
        for file in inputs.var_files:
            found |= read_values(self.directory / file, names)
        return found | self.convert({name: given for name, given in inputs.variables.items() if name in names})

    def backend(self, inputs: Inputs) -> BackendSettings:
        block = next(reversed(self._module.backends), None)
        if block is None or block.labels != ("s3",):
            raise ConfigurationError(
                f'The configuration in {self.directory} needs a `backend "s3"` block. The tasks of a stack may run '
                "on any worker, so they share nothing but the bucket."
            )
        settings = _settings(block.body, self._scope(inputs))
        for file in inputs.backend_files:
            settings |= {name: to_python(value) for name, value in read_values(self.directory / file).items()}
        return BackendSettings("s3", settings | inputs.backend_config, inputs.workspace)

    def encryption(self, inputs: Inputs) -> Encryption:
        return load_encryption(self._module.encryption, self._scope(inputs))

    def _scope(self, inputs: Inputs) -> StaticScope:
        return StaticScope(
            self._module, self.values(inputs, self.variables_to_open()), self.directory, inputs.workspace
        )


def _settings(body: Body, scope: StaticScope) -> dict[str, Any]:
    attributes, blocks = body.content({})
    values = {name: to_python(evaluate(attribute.expression, scope)) for name, attribute in attributes.items()}
    return values | {block.type: _settings(block.body, scope) for block in blocks}


def _references(expressions: Iterable[Expression]) -> list[tuple[str, str]]:
    return [(found.root, str(found.steps[0])) for each in expressions for found in traversals(each) if found.steps]
