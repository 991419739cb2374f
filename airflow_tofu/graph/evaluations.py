"""Decides which named values need a step of their own.

OpenTofu evaluates every value in its apply graph as soon as the value's dependencies are done. That is observable only
if the result depends on the time of evaluation, or if it can differ from the plan's and therefore fail. Any other value
is left to lazy evaluation, which costs nothing if no change reads it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from airflow_tofu.config import references as ref
from airflow_tofu.config.model import Module
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.references import ReferenceGraph
from airflow_tofu.graph.steps import Step
from airflow_tofu.hcl.functions.library import is_repeatable
from airflow_tofu.hcl.static import traversals
from airflow_tofu.hcl.syntax import Expression
from airflow_tofu.state.addresses import parse_block, parse_provider


def add_evaluations(graph: ReferenceGraph, steps: Sequence[Step], root: Module) -> None:
    """Turn the waiters that stand for such values into `Evaluate` steps. `steps` are in topological order."""
    open_providers = {
        str(step.operation.config.address) for step in steps if isinstance(step.operation, op.ProviderOpen)
    }
    volatile: set[Step] = set()
    for step in steps:
        evaluation = graph.evaluations.get(step)
        is_volatile = (
            isinstance(step.operation, op.Mutation | op.EphemeralOpen)
            or bool(step.ephemeral_variables)
            or not volatile.isdisjoint(step.upstream)
        )
        if evaluation and evaluation.kind == "provider":
            # Opening the provider reports its errors, so only its own reads of the disk or the clock need a step.
            needs_step = evaluation.name in open_providers and _has_volatile_expression(evaluation, root)
        elif evaluation:
            needs_step = is_volatile = is_volatile or _has_volatile_expression(evaluation, root)
        if is_volatile:
            volatile.add(step)
        if evaluation and needs_step and isinstance(step.operation, op.Wait):
            step.id, step.operation = f"evaluate {step.id}", evaluation


def _has_volatile_expression(evaluation: op.Evaluate, root: Module) -> bool:
    """Return whether the value's own expression can give another result than at plan time, from the same inputs."""
    module = root.find(evaluation.module)
    assert module is not None
    if evaluation.kind == "provider":
        address = parse_provider(evaluation.name)[0]
        return _has_unrepeatable_call(ref.in_provider(module.providers[address.source, address.alias]))
    expression = _get_expression(evaluation, module)
    return _has_unrepeatable_call(ref.in_expressions([expression])) or any(
        traversal.root in ("terraform", "tofu") and traversal.steps[:1] == ("applying",)
        for traversal in traversals(expression)
    )


def _has_unrepeatable_call(references: Iterable[ref.Reference]) -> bool:
    return any(isinstance(item, ref.FunctionReference) and not is_repeatable(item.name) for item in references)


def _get_expression(evaluation: op.Evaluate, module: Module) -> Expression:
    name = evaluation.name
    match evaluation.kind:
        case "var":
            assert module.call is not None
            return module.call.arguments[name]
        case "local":
            return module.locals[name]
        case "output":
            return module.outputs[name].value
    is_call = name.startswith("module.")
    block = module.calls[name.removeprefix("module.")] if is_call else module.resources[parse_block(name).resource]
    assert block.repetition is not None
    return block.repetition.expression
