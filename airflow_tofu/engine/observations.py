"""The steps that call no provider: named values, conditions, check blocks and root outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from airflow_tofu.config.conditions import Verdict, judge, problems
from airflow_tofu.config.evaluator import Evaluator
from airflow_tofu.config.model import Condition, Module
from airflow_tofu.engine.attempt import Attempt
from airflow_tofu.engine.instances import Desired
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.graph import operations as op
from airflow_tofu.hcl.source import HclError
from airflow_tofu.state.addresses import ModulePath, parse_block, parse_provider, qualify
from airflow_tofu.state.file import ObjectAddress, StoredOutput
from airflow_tofu.values.paths import all_marks, is_wholly_known, unknown_as_null
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, null


def observe(work: Workshop, evaluator: Evaluator, attempt: Attempt, operation: op.Observation) -> None:
    def judge_all(path: ModulePath, name: str, what: str, conditions: Callable[[Module], Sequence[Condition]]) -> str:
        verdicts: list[Verdict] = []
        for scope in evaluator.instances_of(path):
            address = qualify(scope.address, name)
            found = judge(conditions(scope.module), scope, f"{what} of {address}")
            attempt.report(address, found)
            verdicts += found
        return problems(verdicts)

    unmet = ""
    match operation:
        case op.Evaluate():
            _evaluate_value(work, evaluator, operation)
        case op.InstanceCheck(op.DesiredInstance(address)):
            desired = Desired(work, evaluator, address)
            desired.require_preconditions(attempt)
            own = evaluator.surroundings.objects.instance(address.module, desired.block, address.key)
            desired.require_postconditions(attempt, own or null())
        case op.VariableCheck(path, name):
            unmet = judge_all(path, f"var.{name}", "A validation", lambda module: module.variables[name].validations)
        case op.OutputCheck(path, name):
            unmet = judge_all(
                path, f"output.{name}", "A precondition", lambda module: module.outputs[name].preconditions
            )
            if not unmet:
                _evaluate_value(work, evaluator, op.Evaluate(path, "output", name))
        case op.BlockCheck(path, name):
            if warning := judge_all(
                path, f"check.{name}", "An assertion", lambda module: module.checks[name].assertions
            ):
                work.warn(warning)
        case op.RootOutput(name, removes=True):
            attempt.outputs[name] = None
        case op.RootOutput(name):
            unmet = judge_all((), f"output.{name}", "A precondition", lambda module: module.outputs[name].preconditions)
            if not unmet:
                attempt.outputs[name] = _root_output(work, evaluator, name)
        case op.DataDrop(address):
            attempt.store(ObjectAddress(address), None)
    if unmet:
        raise ConfigurationError(unmet)


def _evaluate_value(work: Workshop, evaluator: Evaluator, operation: op.Evaluate) -> None:
    """The evaluator memoises the results for the steps that read them."""
    name = operation.name
    for scope in evaluator.instances_of(operation.module):
        match operation.kind:
            case "var":
                scope.variable(name)
            case "local":
                scope.evaluate_local(name)
            case "output":
                scope.output(name)
            case "instances" if name.startswith("module."):
                scope.call_expansion(name.removeprefix("module."))
            case "instances":
                scope.resource_expansion(scope.module.resources[parse_block(name).resource])
            case "provider":
                address = parse_provider(name)[0]
                for key in scope.expand_provider(address) or ():
                    scope.evaluate_provider(address, key, work.catalog.schemas(address.source).provider)


def _root_output(work: Workshop, evaluator: Evaluator, name: str) -> StoredOutput | None:
    output = work.loaded.root.outputs[name]
    value = work.loaded.plan.outputs.get(name)
    if value is None or not is_wholly_known(value):
        value = evaluator.module(()).output(name)
        if marks := all_marks(value) & ~output.marks:
            kind = "an ephemeral value" if marks & EPHEMERAL else "a sensitive value, so it needs `sensitive = true`"
            raise HclError(f'Output "{name}" holds {kind}.', output.value.location)
    if value.is_null:
        return None
    return StoredOutput.of(
        unknown_as_null(value), sensitive=bool(output.marks & SENSITIVE), deprecated=output.deprecated
    )
