"""Steps, and the order in which they can run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from airflow_tofu.exceptions import InvalidPlanError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.manifest import ChangeAction
from airflow_tofu.state.file import ObjectAddress

WAIT: Final = op.Wait()


@dataclass(eq=False, slots=True)
class Step:
    id: str
    """Readable, and the same whenever the graph of a plan is built: the journal refers to steps by it."""
    operation: op.Operation = field(default=WAIT, repr=False)
    upstream: list[Step] = field(default_factory=list, repr=False)
    ephemerals: frozenset[Step] = field(default=frozenset(), repr=False)
    """The steps that open the ephemeral resources which this one's expressions can reach."""
    ephemeral_variables: frozenset[str] = field(default=frozenset(), repr=False)
    """Likewise, of the root module."""


class Effect(NamedTuple):
    action: ChangeAction
    address: ObjectAddress

    def __str__(self) -> str:
        instance, deposed = self.address
        return f"{self.action} {instance} (deposed {deposed})" if deposed else f"{self.action} {instance}"


class CycleError(InvalidPlanError):
    def __init__(self, members: list[Step]) -> None:
        names = "\n  ".join(step.id for step in members)
        super().__init__(
            f"The plan cannot be put in order. Each of these waits for the next, and the last for the first:\n  {names}"
            "\nApply part of it first, with `-target`."
        )
        self.members = members


def effect_of(operation: op.Mutation) -> Effect:
    match operation:
        case op.ManagedApply(plan):
            return Effect("update" if plan.prior else "create", ObjectAddress(plan.desired.address))
        case op.DataRead():
            return Effect("read", ObjectAddress(operation.desired.address))
        case op.ManagedDestroy():
            return Effect("destroy", operation.target.address)
        case op.Forget():
            return Effect("forget", operation.target.address)


def in_order(goals: Iterable[Step]) -> list[Step]:
    """The goals and all that they wait for, each after those upstream of it."""
    ordered: dict[Step, None] = {}
    path: dict[Step, Iterator[Step]] = {}
    stack = [iter(goals)]
    while stack:
        step = next(stack[-1], None)
        if step is None:
            stack.pop()
            if path:
                ordered[path.popitem()[0]] = None
        elif step in path:
            members = list(path)
            raise CycleError(members[members.index(step) :])
        elif step not in ordered:
            path[step] = iter(step.upstream)
            stack.append(path[step])
    return list(ordered)


def upstream_of(steps: Iterable[Step]) -> set[Step]:
    """Everything that any of the steps waits for, directly or not."""
    found: set[Step] = set()
    pending = list(steps)
    while pending:
        for earlier in pending.pop().upstream:
            if earlier not in found:
                found.add(earlier)
                pending.append(earlier)
    return found


def waits_for_changes(step: Step) -> bool:
    """Return whether a change or the opening of an ephemeral resource is upstream of `step`."""
    return any(isinstance(earlier.operation, op.Mutation | op.Opening) for earlier in upstream_of([step]))


def remaining_chains(steps: Sequence[Step]) -> dict[Step, int]:
    """The number of changes on the longest chain that starts at each step. `steps` are in order."""
    chains = dict.fromkeys(steps, 0)
    for step in reversed(steps):
        chain = chains[step] = chains[step] + isinstance(step.operation, op.Mutation)
        for earlier in step.upstream:
            if chains[earlier] < chain:
                chains[earlier] = chain
    return chains
