"""Reads a stack's state from a task."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import msgspec
from airflow.sdk import BaseHook, Context, get_current_context
from airflow.sdk.log import mask_secret, redact  # type: ignore[attr-defined]

from airflow_tofu.config.inputs import Inputs
from airflow_tofu.exceptions import ConfigurationError, TofuError
from airflow_tofu.hooks.environment import environment, plan_folder, render, task_credentials
from airflow_tofu.plain import texts_in
from airflow_tofu.runner.protocol import Credentials
from airflow_tofu.stacks.stack import Output, Stack

if TYPE_CHECKING:
    from airflow_tofu.config.root import RootModule
    from airflow_tofu.engine.site import Site
    from airflow_tofu.planning.working_copy import WorkingCopy

PLANNING = "planning"
"""What the lock says in place of a plan's id."""


class TofuHook(BaseHook):
    """Reads the outputs, state and audit records of a stack. It takes no lock, and needs neither `tofu` nor providers.

    The process has the stack's environment during a call, so make none while other threads use theirs.

    :param stack: The stack to read.
    :param context: For its templates and functions. By default, that of the running task.
    """

    def __init__(self, stack: Stack, context: Context | None = None) -> None:
        super().__init__()
        if stack.mistake:
            raise ConfigurationError(f"The stack {stack.name} cannot be read until this is mended: {stack.mistake}")
        self.stack = stack
        self._context = context
        self._others: dict[Stack, dict[str, dict[str, Any]]] = {}
        self._secrets_fetched = 0

    def outputs(self, *, sensitive: bool = False) -> dict[str, Any]:
        """The root outputs, by name.

        :param sensitive: Whether to include the sensitive ones, and those that contain a secret. They are then masked
            in this task's log.
        """
        found = {name: item for name, item in self._outputs().items() if sensitive or not item.get("sensitive")}
        for item in found.values():
            if item.get("sensitive"):
                _mask(item["value"])
        return {name: item["value"] for name, item in found.items()}

    def state(self) -> dict[str, Any] | None:
        """The state file as `tofu state pull` gives it, or None if there is none. It holds secrets."""
        with self.connected() as site:
            stored = site.backend.read_state()
        return msgspec.json.decode(stored.content, type=dict[str, Any]) if stored else None

    def audit_records(self, last: int = 100) -> list[dict[str, Any]]:
        """The records of the stack's runs, the newest first.

        :param last: How many to return at most.
        """
        from airflow_tofu.planning.audit import read_audit

        with self.connected() as site:
            return [msgspec.structs.asdict(record) for record in read_audit(site.backend, last)]

    @contextmanager
    def connected(self) -> Iterator[Site]:
        """The stack's backend. Until this ends, the process has the stack's environment."""
        site = self._site
        with environment(self._environment):
            yield site

    def credentials(self) -> Credentials:
        """The environment for `tofu`, the backend and the providers, with its secrets fetched anew."""
        stack = self.stack
        given = {name: self._reveal(value, name) for name, value in stack.env.items()}
        texts = {name: value if isinstance(value, str) else _json(value, name) for name, value in given.items()}
        declared = {name: texts[name] if isinstance(value, int) else value for name, value in stack.env.items()}
        credentials = task_credentials(stack.aws_conn_id, declared, texts)
        credentials.environment.pop("TF_DATA_DIR", None)  # Each stack has its own.
        fixed = {"TF_WORKSPACE": stack.workspace, "TF_IN_AUTOMATION": "1", "AIRFLOW_TOFU_BINARY": stack.binary}
        credentials.environment.update(fixed)
        return credentials

    def inputs_to_plan(self) -> Inputs:
        """All the stack's inputs. Refuses a secret, in `env` too, for a variable that is not declared sensitive."""
        declared = {f"TF_VAR_{name}" for name in self.root.public_variables()}
        for name in declared & self.stack.env.keys():
            self._variable(name.removeprefix("TF_VAR_"), self.stack.env[name])
        return self._inputs(self.stack.variables)

    def working_copy(self) -> WorkingCopy:
        from airflow_tofu.planning.working_copy import WorkingCopy

        return WorkingCopy(self.stack.working_dir, plan_folder() / self.stack.name)

    def inputs_to_apply(self) -> Inputs:
        """The inputs, with only the variables that open the state or that a plan does not hold."""
        root = self.root
        with environment(self._environment):
            names = root.variables_to_apply()
        return self._inputs(names)

    @cached_property
    def root(self) -> RootModule:
        from airflow_tofu.config.root import RootModule

        if not os.path.isdir(self.stack.working_dir):  # noqa: PTH112 (never raises)
            raise ConfigurationError(
                f"This worker has no folder {self.stack.working_dir}. Correct the working_dir of {self.stack.name}. "
                "A relative one starts at the file that declares the stack."
            )
        return RootModule(self.stack.working_dir, is_opentofu=self.stack.is_opentofu)

    @cached_property
    def _environment(self) -> dict[str, str]:
        return self.credentials().environment

    @cached_property
    def _site(self) -> Site:
        from airflow_tofu.engine.site import Site

        root = self.root
        with environment(self._environment):
            names = root.variables_to_open()
        inputs = self._inputs(names)
        with environment(self._environment):
            return Site(root.backend(inputs), root.directory, root.encryption(inputs), plan_id=PLANNING)

    def _outputs(self) -> dict[str, dict[str, Any]]:
        """The outputs as state stores them, with `sensitive` also set on those that contain a secret."""
        from airflow_tofu.engine.outputs import find_withheld_outputs, read_withheld_outputs
        from airflow_tofu.engine.redaction import Redactor
        from airflow_tofu.state.file import decode_state

        inputs = msgspec.structs.replace(self._inputs(()), variables=self._render_secret_variables())
        with self.connected() as site:
            if (stored := site.backend.read_state()) is None:
                return {}
            state, withheld = decode_state(stored.content), set[str]()
            if not all(output.sensitive for output in state.outputs.values()):
                values = self.root.values(inputs, self.root.secret_variables())
                redactor = Redactor.from_state(site, state, self.root, values)
                withheld = find_withheld_outputs(state, redactor, redactor.finder) | read_withheld_outputs(site.backend)
        return {
            name: {"value": msgspec.json.decode(output.value), "sensitive": output.sensitive or name in withheld}
            for name, output in state.outputs.items()
        }

    def _render_secret_variables(self) -> dict[str, object]:
        """Return those that have no side effect to evaluate. `read_withheld_outputs` covers the others."""
        values = {}
        for name in self.root.secret_variables() & self.stack.variables.keys():
            if _is_plain_data(declared := self.stack.variables[name]):
                # A template may need the context of the stack's own tasks, and outside a task there is no context.
                with suppress(TofuError, RuntimeError):
                    values[name] = self._reveal(declared, name)
        return values

    def _inputs(self, variables: Collection[str]) -> Inputs:
        stack = self.stack
        return Inputs(
            directory=str(stack.working_dir),
            is_opentofu=stack.is_opentofu,
            workspace=stack.workspace,
            var_files=stack.var_files,
            variables={
                name: self._variable(name, value) for name, value in stack.variables.items() if name in variables
            },
            backend_files=stack.backend_files,
            backend_config={name: self._reveal(value, name) for name, value in stack.backend_config.items()},
        )

    def _variable(self, name: str, declared: object) -> object:
        is_marked, before = self.root.variable(name).marks, self._secrets_fetched
        value = self._reveal(declared, name)
        _json(value, name)
        if self._secrets_fetched > before and not is_marked:
            raise ConfigurationError(
                f'The variable "{name}" of {self.stack.name} is given a secret, which plans and outputs would then '
                "show. Declare it with `sensitive = true`."
            )
        return value

    def _reveal(self, declared: object, name: str) -> Any:
        """The value with its templates, functions and outputs evaluated."""
        if isinstance(declared, Mapping):
            return {key: self._reveal(item, name) for key, item in declared.items()}
        if isinstance(declared, list | tuple):
            return [self._reveal(item, name) for item in declared]
        if isinstance(declared, Output):
            return self._output(declared)
        if callable(declared):
            value = declared(self._context or get_current_context())
        elif isinstance(declared, str) and ("{{" in declared or "{%" in declared):
            value = render(declared, self._context or get_current_context(), f"{name} of {self.stack.name}")
        else:
            return fspath(declared) if isinstance(declared, PathLike) else declared
        # Airflow knows the passwords of the connections, and the sensitive Variables, that it has handed out.
        self._secrets_fetched += any(redact(text) != text for text in texts_in(value))
        return value

    def _output(self, wanted: Output) -> object:
        if wanted.stack not in self._others:
            self._others[wanted.stack] = TofuHook(wanted.stack, self._context)._outputs()
        outputs = self._others[wanted.stack]
        if wanted.name not in outputs:
            known = f"It has {', '.join(outputs)}." if outputs else "It has none yet. Apply it first."
            raise TofuError(f'The stack {wanted.stack.name} has no output "{wanted.name}". {known}')
        item = outputs[wanted.name]
        if item.get("sensitive"):
            self._secrets_fetched += 1
            _mask(item["value"])
        return item["value"]


def _is_plain_data(declared: object) -> bool:
    """Return whether `declared` contains no function and no output of another stack."""
    if isinstance(declared, Mapping):
        return all(map(_is_plain_data, declared.values()))
    if isinstance(declared, list | tuple):
        return all(map(_is_plain_data, declared))
    return not (callable(declared) or isinstance(declared, Output))


def _json(value: object, name: str) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except TypeError:
        raise ConfigurationError(f"The value of {name} must be made of text, numbers, lists and mappings.") from None


def _mask(value: object) -> None:
    for text in texts_in(value):
        mask_secret(text)
