"""Evaluates the configuration lazily: a value is computed when it is first asked for, and only once.

The graph guarantees that nothing is asked for before the changes that it depends on are done, so a memoised value
never goes stale. Where the time of evaluation matters, an `Evaluate` step asks for the value as early as OpenTofu does.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path as FilePath
from typing import Any, Protocol, TypeVar

from airflow_tofu.config.decode import decode_body, evaluate_as
from airflow_tofu.config.model import Module, ResourceBlock
from airflow_tofu.config.objects import Objects
from airflow_tofu.config.providers import function_provider, resolve_provider
from airflow_tofu.config.reachability import NamedValue, find_provider_only_values
from airflow_tofu.config.references import (
    LocalReference,
    ModuleReference,
    ResourceReference,
    ValueKind,
    VariableReference,
    iter_post_apply_references,
    parse_reference,
)
from airflow_tofu.config.repetition import Expansion, create_resource_scope, expand, repeated
from airflow_tofu.config.variables import final_value
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.functions.builtin import AskBinary
from airflow_tofu.hcl.functions.library import Library, OnNeed, is_repeatable
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.hcl.invariants import Inputs, Invariants
from airflow_tofu.hcl.scopes import Scope
from airflow_tofu.hcl.source import HclError
from airflow_tofu.plan.function_results import differs_from_plan
from airflow_tofu.plan.model import Plan
from airflow_tofu.state.addresses import (
    Instance,
    Key,
    ModuleInstance,
    ModulePath,
    ProviderAddress,
    format_key,
    module_path,
    qualify,
)
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.paths import Path, all_marks
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.secrets import Secrets
from airflow_tofu.values.types import STRING
from airflow_tofu.values.value import EPHEMERAL, Value, boolean, null, object_of, string, tuple_of, unknown

_T = TypeVar("_T")


class Recorder(Protocol):
    def settle(self, name: str, value: Value) -> Value:
        """The value that is on record under a name. If there is none, this one goes on record."""


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What expressions can reach outside the configuration."""

    plan: Plan
    variables: Mapping[str, Value]
    working_dir: FilePath
    objects: Objects
    secrets: Secrets
    ask_binary: AskBinary
    on_need: OnNeed
    call_provider: Callable[[str, str, Sequence[Value]], Value]
    """Takes a provider's source address and a function's name."""


class ReadLog(Protocol):
    """The calls that read the disk during one evaluation of one named value."""

    def replay(self, function: str, arguments: Sequence[Value]) -> Value | None:
        """Return the result of this call in an earlier evaluation, or raise its error. None if there is no record."""

    def record(self, result: Value | None) -> None:
        """Record the outcome of the call that `replay` had no record of. `result` is None if the call failed."""

    def commit(self, marks: int) -> None:
        """Keep the records, because the evaluation succeeded. `marks` are those of the resulting value."""


@dataclass
class _Computation:
    module: ModuleInstance
    kind: ValueKind
    name: str
    impure_call_count: int = 0
    reads: ReadLog | None = None


class Evaluator:
    """With a recorder it evaluates as an apply does. Without, as a plan does: `uuid()` and the like are unknown."""

    def __init__(self, root: Module, surroundings: Surroundings, recorder: Recorder | None) -> None:
        self.surroundings = surroundings
        self.recorder = recorder
        self.open_read_log: Callable[[ModuleInstance, ValueKind, str], ReadLog] | None = None
        self.computation: _Computation | None = None
        self.dialect = surroundings.plan.producer.dialect
        self.inputs = Inputs(is_repeatable)
        self._libraries: dict[ModulePath, Library] = {}
        self._root = root
        self._scopes: dict[ModuleInstance, ModuleScope] = {}

    def module(self, address: ModuleInstance) -> ModuleScope:
        if address not in self._scopes:
            parent = self.module(address[:-1]) if address else None
            module = parent.module.children[address[-1][0]] if parent else self._root
            self._scopes[address] = ModuleScope(self, module, address, parent)
        return self._scopes[address]

    def instances_of(self, path: ModulePath) -> Iterator[ModuleScope]:
        """Every instance of a module, as far as they are known."""
        if not path:
            yield self.module(())
            return
        for parent in self.instances_of(path[:-1]):
            for key in parent.call_expansion(path[-1]) or ():
                yield self.module((*parent.address, (path[-1], key)))

    def instance(self, address: Instance) -> tuple[ResourceBlock, Scope]:
        """A resource instance's block, and the scope of the expressions in it."""
        scope = self.module(address.module)
        block = scope.module.resources[address.resource]
        return block, create_resource_scope(scope, block.repetition, scope.resource_expansion(block), address.key)

    def evaluate_post_apply_inputs(self, address: Instance) -> None:
        """Evaluate the named values that the provisioners and postconditions of `address` refer to."""
        scope = self.module(address.module)
        for reference in iter_post_apply_references(scope.module.resources[address.resource]):
            match reference:
                case VariableReference(name) if name in scope.module.variables:
                    scope.variable(name)
                case LocalReference(name) if name in scope.module.locals:
                    scope.evaluate_local(name)
                case ModuleReference(name) if name in scope.module.calls:
                    scope.resolve_module(reference)

    def provider_key(self, address: Instance) -> Key:
        """Which instance of its provider configuration a resource instance uses."""
        module = self.module(address.module).module
        _, key, depth = resolve_provider(module, module.resources[address.resource].provider)
        if key is None or isinstance(key, str):
            return key
        scope = self.instance(address)[1] if depth is None else self.module(address.module[:depth]).caller()
        value = evaluate_as(key, STRING, scope)
        if type(value.data) is not str:
            raise HclError("The provider's instance key must be known, and not null.", key.location)
        return value.data

    def evaluate_provider(self, address: ProviderAddress, key: Key, schema: Schema) -> Value:
        """Return the configuration of the instance `key` of the provider configuration at `address`."""
        module = self._root.find(address.module)
        if module is None or (address.source, address.alias) not in module.providers:
            return schema.empty
        # A module that configures a provider cannot be repeated.
        return self.module(tuple((name, None) for name in address.module)).evaluate_provider(address, key, schema)

    def is_configuring_provider(self) -> bool:
        """Return whether only provider configurations read the value that is being computed."""
        match self.computation:
            case _Computation(module, "var" | "local" | "output" as kind, name):
                return NamedValue(module_path(module), kind, name) in find_provider_only_values(self._root)
        return self.computation is not None and self.computation.kind == "provider"

    def forget_values(self) -> None:
        """Drops what is memoised, which may hold the values of an ephemeral resource that has closed."""
        self._scopes.clear()

    def library(self, module: Module) -> Library:
        if module.path not in self._libraries:
            self._libraries[module.path] = Library(
                working_dir=self.surroundings.working_dir,
                plan_timestamp=self.surroundings.plan.timestamp,
                pure_only=self.recorder is None,
                ask_binary=self.surroundings.ask_binary,
                on_need=self.surroundings.on_need,
                call_provider=partial(self._call_provider, module),
                dialect=self.dialect,
            )
        return self._libraries[module.path]

    def _call_provider(self, module: Module, function: str, arguments: Sequence[Value]) -> Value:
        choice, name = function_provider(module, function)
        return self.surroundings.call_provider(choice.source, name, arguments)


class ModuleScope:
    """The names that are visible in one instance of a module."""

    def __init__(self, evaluator: Evaluator, module: Module, address: ModuleInstance, parent: ModuleScope | None):
        self.module = module
        self.address = address
        self.dialect = evaluator.dialect
        self.invariants = Invariants(evaluator.inputs, {})
        self._evaluator = evaluator
        self._surroundings = evaluator.surroundings
        self._parent = parent
        self._library = evaluator.library(module)
        self._memo: dict[tuple[str, str], Any] = {}
        self._in_progress: set[tuple[str, str]] = set()

    def resolve(self, root: str, steps: Path) -> tuple[Value, int]:
        reference, used = parse_reference(root, steps) or (None, 1)
        module = self.module
        match reference:
            case VariableReference(name) if name in module.variables:
                return self.variable(name), used
            case LocalReference(name) if name in module.locals:
                return self.evaluate_local(name), used
            case ResourceReference(resource, key) if resource in module.resources:
                objects, block = self._surroundings.objects, module.resources[resource]
                if key is None:
                    return objects.whole(self.address, block), used
                one = objects.instance(self.address, block, key)
                return (one, used) if one else (objects.whole(self.address, block), used - 1)
            case ModuleReference(name) if name in module.calls:
                return self.resolve_module(reference)
            case None if steps and (value := self._context(root, steps[0])):
                return value, used
        raise ConfigurationError(f"The reference that starts with {root} is to nothing that this module declares.")

    def call(self, name: str, arguments: Sequence[Value]) -> Value:
        """Call a function. A named value must be the same after a crash, so its unrepeatable calls are recorded."""
        evaluator = self._evaluator
        computation, recorder = evaluator.computation, evaluator.recorder
        if is_repeatable(name):
            return self._library.call(name, arguments)
        if computation is None or recorder is None:
            return self._call_and_verify(name, arguments)
        if computation.reads is None and evaluator.open_read_log:
            computation.reads = evaluator.open_read_log(computation.module, computation.kind, computation.name)
        reads, impure_calls = computation.reads, self._library.impure_calls
        if reads and (recorded := reads.replay(name, arguments)):
            return recorded
        try:
            result = self._call_and_verify(name, arguments)
        except ConfigurationError:
            if reads:
                reads.record(None)
            raise
        if self._library.impure_calls != impure_calls:
            computation.impure_call_count += 1
            address = qualify(computation.module, f"{computation.kind}.{computation.name}")
            return recorder.settle(f"{address}#{computation.impure_call_count}", result)
        if reads:
            reads.record(result)
        return result

    def evaluate_local(self, name: str) -> Value:
        return self._once("local", name, lambda: evaluate(self.module.locals[name], self))

    def expand_provider(self, address: ProviderAddress) -> Expansion:
        block = self.module.providers[address.source, address.alias]
        return self._once("instances", str(address), lambda: expand(block.repetition, self))

    def evaluate_provider(self, address: ProviderAddress, key: Key, schema: Schema) -> Value:
        block = self.module.providers[address.source, address.alias]
        scope = repeated(self, block.repetition, self.expand_provider(address), key)
        name = f"{address}{format_key(key)}"
        return self._once("provider", name, lambda: decode_body(block.arguments, schema, scope))

    def variable(self, name: str) -> Value:
        return self._once("var", name, lambda: self._surroundings.secrets.learn(self._variable(name)))

    def output(self, name: str) -> Value:
        return self._once("output", name, lambda: self._output(name))

    def resource_expansion(self, block: ResourceBlock) -> Expansion:
        return self._once("instances", str(block.address), lambda: expand(block.repetition, self))

    def call_expansion(self, name: str) -> Expansion:
        return self._once("instances", f"module.{name}", lambda: expand(self.module.calls[name].repetition, self))

    def caller(self) -> Scope:
        """The scope of the arguments in this instance's `module` block."""
        assert self._parent is not None
        name, key = self.address[-1]
        repetition = self._parent.module.calls[name].repetition
        return repeated(self._parent, repetition, self._parent.call_expansion(name), key)

    def resolve_module(self, reference: ModuleReference) -> tuple[Value, int]:
        name, outputs = reference.name, self.module.children[reference.name].outputs
        key, output = reference.split_selectors(self.module)
        if output is None:
            return self._once("module", name, lambda: self._called(name, outputs)), 1
        instance_step_count = 1 if key is None else 2
        if output not in outputs:  # As in `try(module.a.b, null)`, written for more than one version of the module.
            return object_of({}), instance_step_count
        # Only the output that is asked for is evaluated: the others may not be ready.
        if key in (self.call_expansion(name) or ()):
            return self._child(name, key).output(output), instance_step_count + 1
        return self._called(name, [output]), 1

    def _call_and_verify(self, name: str, arguments: Sequence[Value]) -> Value:
        result = self._library.call(name, arguments)
        planned_results = self._surroundings.plan.function_results
        if (
            planned_results
            and differs_from_plan(planned_results, name, arguments, result)
            and not self._evaluator.is_configuring_provider()
        ):
            raise CallError(
                f"{name}() returned another result than in the plan, which Terraform 1.13 and later do not allow. "
                "Restore the files that it reads, or make a new plan."
            )
        return result

    def _once(self, kind: ValueKind, name: str, compute: Callable[[], _T]) -> _T:
        if (kind, name) not in self._memo:
            # OpenTofu's graph has no edge for `module.a.KEY.b`, so it does not reject a cycle through one.
            if (kind, name) in self._in_progress:
                raise ConfigurationError(f"{qualify(self.address, f'{kind}.{name}')} depends on its own value")
            self._in_progress.add((kind, name))
            evaluator = self._evaluator
            outer = evaluator.computation
            computation = evaluator.computation = _Computation(self.address, kind, name)
            try:
                computed = self._memo[kind, name] = compute()
            finally:
                evaluator.computation = outer
                self._in_progress.remove((kind, name))
            if computation.reads:
                computation.reads.commit(_collect_marks(computed))
        result: _T = self._memo[kind, name]
        return result

    def _variable(self, name: str) -> Value:
        call = self.module.call
        if call is None:
            given = self._surroundings.variables.get(name)
        else:
            given = evaluate(call.arguments[name], self.caller()) if name in call.arguments else None
        return final_value(self.module.variables[name], given)

    def _output(self, name: str) -> Value:
        output = self.module.outputs[name]
        value = evaluate(output.value, self)
        try:
            return (output.constraint.apply(value) if output.constraint else value).marked(output.marks)
        except InvalidValueError as error:
            raise HclError(f'Unsuitable value for output "{name}": {error}', output.value.location) from error

    def _child(self, name: str, key: Key) -> ModuleScope:
        return self._evaluator.module((*self.address, (name, key)))

    def _called(self, name: str, outputs: Collection[str]) -> Value:
        """A module call's instances, each an object of some of its outputs."""
        expansion, repetition = self.call_expansion(name), self.module.calls[name].repetition
        if expansion is None:
            return unknown()
        if repetition and not outputs and self._surroundings.plan.producer.counts_modules_by_outputs:
            expansion = {}
        values = {key: object_of({o: self._child(name, key).output(o) for o in outputs}) for key in expansion}
        if repetition is None or repetition.kind == "enabled":
            return values.get(None) or null()
        return (
            tuple_of(values.values()) if repetition.kind == "count" else object_of({str(k): values[k] for k in values})
        )

    def _context(self, root: str, attribute: object) -> Value | None:
        match root, attribute:
            case "path", "module":
                return string(self.module.directory)
            case "path", "root":
                return string(self._evaluator.module(()).module.directory)
            case "path", "cwd":
                return string(str(self._surroundings.working_dir))
            case "terraform" | "tofu", "workspace":
                return string(self._surroundings.plan.backend.workspace)
            case "terraform" | "tofu", "applying":
                return boolean(self._evaluator.recorder is not None).marked(EPHEMERAL)
        return None


def _collect_marks(computed: object) -> int:
    """Return the marks anywhere in a value or in an expansion."""
    if isinstance(computed, Mapping):
        return all_marks(tuple_of(filter(None, computed.values())))
    return all_marks(computed) if isinstance(computed, Value) else 0
