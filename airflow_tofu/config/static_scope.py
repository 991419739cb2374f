"""The scope of what is evaluated before there is a graph: a module's variables and locals, and nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path as FilePath
from typing import NoReturn

from airflow_tofu.config.model import Module
from airflow_tofu.config.variables import final_value
from airflow_tofu.exceptions import ConfigurationError, UnsupportedError
from airflow_tofu.hcl.dialect import DEFAULT_DIALECT, Dialect
from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.functions.library import Library
from airflow_tofu.values.paths import Path
from airflow_tofu.values.value import Value, string


class StaticScope:
    def __init__(
        self,
        module: Module,
        variables: Mapping[str, Value],
        working_dir: FilePath,
        workspace: str,
        dialect: Dialect = DEFAULT_DIALECT,
        parent: StaticScope | None = None,
    ) -> None:
        """`variables` are those of the root module. A called module evaluates its arguments in `parent`."""
        self.dialect = dialect
        self._module = module
        self._variables = variables
        self._working_dir = working_dir
        self._workspace = workspace
        self._parent = parent
        self._locals: dict[str, Value] = {}
        self._context = {
            ("path", "module"): module.directory,
            ("path", "root"): ".",
            ("path", "cwd"): str(working_dir),
            ("terraform", "workspace"): workspace,
            ("tofu", "workspace"): workspace,
        }
        self._library = Library(
            working_dir=working_dir,
            plan_timestamp="",
            pure_only=True,
            ask_binary=_refuse,
            call_provider=_refuse,
            dialect=dialect,
        )

    def create_child_scope(self, child: Module) -> StaticScope:
        return StaticScope(child, {}, self._working_dir, self._workspace, self.dialect, self)

    def resolve(self, root: str, steps: Path) -> tuple[Value, int]:
        name = str(steps[0]) if steps else ""
        if root == "var" and name in self._module.variables:
            return final_value(self._module.variables[name], self._evaluate_input(name)), 1
        if root == "local" and name in self._module.locals:
            if name not in self._locals:
                self._locals[name] = evaluate(self._module.locals[name], self)
            return self._locals[name], 1
        if (root, name) in self._context:
            return string(self._context[root, name]), 1
        raise ConfigurationError("Only variables and locals can be used here.")

    def call(self, name: str, arguments: Sequence[Value]) -> Value:
        return self._library.call(name, arguments)

    def _evaluate_input(self, name: str) -> Value | None:
        call = self._module.call
        if self._parent and call and name in call.arguments:
            return evaluate(call.arguments[name], self._parent)
        return self._variables.get(name)


def _refuse(*_: object) -> NoReturn:
    raise UnsupportedError(
        "This function cannot be used in backend settings, encryption settings or a provider source."
    )
