"""Seeds the redactor. Every path that emits text or outputs gets its secrets from a `Redactor`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NoReturn, Self

from airflow_tofu.backends.base import Backend
from airflow_tofu.backends.secrets import backend_secrets
from airflow_tofu.config.evaluator import Evaluator, Surroundings
from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.config.model import Module, Variable
from airflow_tofu.config.objects import Objects, SchemaLookup
from airflow_tofu.config.root import RootModule
from airflow_tofu.engine.environment import find_credentials
from airflow_tofu.engine.outputs import find_output_secrets, read_withheld_outputs
from airflow_tofu.engine.sensitive_attributes import SensitiveAttributeFinder, decode_attributes, unwrap_dynamic
from airflow_tofu.engine.site import Site
from airflow_tofu.exceptions import TofuError, UnsupportedError
from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.static import function_calls, is_sensitive_call
from airflow_tofu.plan.model import BackendSettings, Change
from airflow_tofu.state.addresses import DATA, Instance
from airflow_tofu.state.file import Entry, ObjectAddress, State, StoredOutput, decode_state
from airflow_tofu.values.secret_rating import is_secret_name
from airflow_tofu.values.secrets import Secrets, iter_scalars, to_searchable
from airflow_tofu.values.value import Value


class Redactor(Secrets):
    """Knows the secrets of the environment, the backend settings, the variables, the state and the plan.

    :param backend: The settings of the state's own backend.
    :param open_remote_backend: Opens the backend that a `terraform_remote_state` reads. None to open none.
    :param schemas: None where no provider is installed.
    """

    def __init__(
        self,
        backend: BackendSettings,
        open_remote_backend: Callable[[Instance, BackendSettings], Backend] | None,
        schemas: SchemaLookup | None,
    ) -> None:
        super().__init__()
        self.finder = SensitiveAttributeFinder(schemas)
        self._backend = backend
        self._open_remote_backend = open_remote_backend
        self._visited_remotes: set[str] = set()
        self.register_credentials()

    @classmethod
    def from_plan(cls, loaded: LoadedPlan, schemas: SchemaLookup) -> Self:
        plan, root = loaded.plan, loaded.root

        def open_remote_backend(address: Instance, remote: BackendSettings) -> Backend:
            site = Site(plan.backend, loaded.working_dir, loaded.encryption(), plan_id="")
            return site.open_remote_backend(address, remote)

        redactor = cls(plan.backend, open_remote_backend, schemas)
        redactor.register_variables(root.variables.values(), loaded.variables)
        redactor.register_module_defaults(root)
        redactor.register_state(plan.prior_state)
        for change in (*plan.changes, *plan.drift):
            redactor._register_change(change, schemas)
        for output in plan.output_changes:
            for value in (output.before, output.after) if output.is_sensitive else ():
                redactor._register_output(output.name, value)
        redactor._register_module_values(loaded, schemas)
        return redactor

    @classmethod
    def from_state(cls, site: Site, state: State, root: RootModule, values: Mapping[str, Value]) -> Self:
        """For a reader that has neither a plan nor providers. `values` are those given to the variables of `root`."""
        redactor = cls(site.settings, site.open_remote_backend, None)
        redactor.register_variables(map(root.variable, root.secret_variables()), values)
        redactor.register_state(state)
        return redactor

    def register_credentials(self) -> None:
        for name, text in find_credentials(os.environ).items():
            self.register(text, name, is_declared=True)
        for text in backend_secrets(self._backend.settings):
            self.register(text, is_declared=True)

    def register_variables(self, variables: Iterable[Variable], values: Mapping[str, Value]) -> None:
        """Register the default and the given value of each variable that is sensitive or ephemeral."""
        for variable in variables:
            for value in filter(None, (variable.default, values.get(variable.name))) if variable.marks else ():
                self.register(to_searchable(value), variable.name, is_declared=True)

    def register_module_defaults(self, root: Module) -> None:
        for module in root.walk():
            self.register_variables(module.variables.values(), {})

    def register_state(self, state: State) -> None:
        self.register_results(state.objects, state.outputs)

    def register_results(
        self, objects: Mapping[ObjectAddress, Entry | None], outputs: Mapping[str, StoredOutput | None]
    ) -> None:
        """Register the objects and outputs of a state, or of a journal, in which None stands for a removal."""
        for address, entry in objects.items():
            if entry:
                for name, data in self.finder.iter_attributes(address.instance, entry):
                    self.register(data, name)
                if address.instance.resource[:2] == (DATA, "terraform_remote_state"):
                    self._register_remote_state(address.instance, entry)
        for name, output in outputs.items():
            if output and output.sensitive:
                self._register_output(name, output.decoded())

    def _register_output(self, name: str, value: Value) -> None:
        """A collection is often sensitive because of one element, so only its credentials are registered."""
        data = to_searchable(value)
        for key, text in iter_scalars(data, name):
            if isinstance(data, str) or is_secret_name(key):
                self.register(text, key)

    def _register_remote_state(self, address: Instance, entry: Entry) -> None:
        """The outputs of another state can hold unmarked copies of secrets that only that state identifies."""
        attributes = decode_attributes(entry.object)
        settings = unwrap_dynamic(attributes.get("config"))
        workspace = attributes.get("workspace") or "default"
        remote = BackendSettings(
            attributes.get("backend", ""), settings if isinstance(settings, dict) else {}, workspace
        )
        if self._open_remote_backend is None or repr(remote) in self._visited_remotes:
            return
        self._visited_remotes.add(repr(remote))
        # `tofu apply` does not read that state again, so an unsupported or inaccessible backend must not fail ours.
        with suppress(TofuError):
            backend = self._open_remote_backend(address, remote)
            if stored := backend.read_state():
                state, upstream = decode_state(stored.content), Redactor(remote, None, None)
                upstream.register_state(state)
                found = find_output_secrets(state, state.outputs, upstream, upstream.finder)
                for text in set().union(*found.values()):
                    self.register(text, is_declared=True)
                for name in (read_withheld_outputs(backend) & state.outputs.keys()) - found.keys():
                    self.register(to_searchable(state.outputs[name].decoded()), name)

    def _register_change(self, change: Change, schemas: SchemaLookup) -> None:
        sides = (
            (change.before, change.before_sensitive, change.prior_value),
            (change.after, change.after_sensitive, change.planned_value),
        )
        for encoded, sensitive_paths, decode in sides:
            if encoded and (sensitive_paths or self.finder.get_schema_paths(change.provider, change.address)):
                with suppress(TofuError):  # The step that applies the change reports the error.
                    schema = schemas(change.provider.source, change.address.resource)
                    self.learn(schema.mark_sensitive(decode(schema)))

    def _register_module_values(self, loaded: LoadedPlan, schemas: SchemaLookup) -> None:
        """Evaluate the variables, locals and outputs that introduce a mark: neither state nor plan stores them."""
        surroundings = Surroundings(
            plan=loaded.plan,
            variables=loaded.variables,
            working_dir=loaded.working_dir,
            objects=Objects(loaded.plan, schemas, self),
            secrets=self,
            ask_binary=_refuse_call,
            on_need=lambda _function, _files: None,
            call_provider=_refuse_call,
        )
        evaluator = Evaluator(loaded.root, surroundings, None)
        for module in loaded.root.walk():
            with suppress(TofuError):
                self._register_module(evaluator, module)

    def _register_module(self, evaluator: Evaluator, module: Module) -> None:
        """A value that cannot be evaluated yet is skipped. The apply registers it when it reaches a resource."""
        variables = [name for name, variable in module.variables.items() if variable.marks and module.parent]
        outputs = [name for name, output in module.outputs.items() if output.marks and module.parent]
        local_values = {
            name: expression
            for name, expression in module.locals.items()
            if any(map(is_sensitive_call, function_calls(expression)))
        }
        for scope in evaluator.instances_of(module.path) if variables or outputs or local_values else ():
            for name in variables:
                with suppress(TofuError):
                    self.learn(scope.variable(name), name)
            for name in outputs:
                with suppress(TofuError):
                    self._register_output(name, scope.output(name))
            for name, expression in local_values.items():
                with suppress(TofuError):
                    self.learn(evaluate(expression, scope), name)


def _refuse_call(*_: object) -> NoReturn:
    raise UnsupportedError("Seeding the redactor starts no process.")
