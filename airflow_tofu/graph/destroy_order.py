"""The edges that come from the dependencies stored in state.

If B depended on A, then B is destroyed before A is destroyed, created or updated, and A is destroyed before B is
created or updated. An object with `create_before_destroy` turns round its edges to creates and updates: it goes last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal, TypeAlias

from airflow_tofu.graph import operations as op
from airflow_tofu.graph.steps import CycleError, Step, in_order, upstream_of
from airflow_tofu.plan.model import Action, Change, Plan
from airflow_tofu.state.addresses import ConfigResource, Instance, ModuleInstance, parse_block, qualify
from airflow_tofu.state.file import ObjectAddress

_Kind: TypeAlias = Literal["creates", "destroys", "late destroys"]
_Group: TypeAlias = tuple[_Kind, ConfigResource, ModuleInstance | None]
"""The steps of one kind in a resource block: those in one instance of its module, or with None in all."""
_Edge: TypeAlias = tuple[Step, Step]
"""The step that waits, and the one that it waits for."""


def destroys_last(step: Step, change: Change) -> bool:
    precedes_create = change.action.creates and not change.action.deposes
    if not isinstance(step.operation, op.ManagedDestroy | op.Forget) or precedes_create:
        return False
    target = step.operation.target
    return bool(target.address.deposed) or op.prior_of(target).entry.object.create_before_destroy


class DestroyOrder:
    def __init__(self, instances: Mapping[Step, Change], plan: Plan) -> None:
        self._instances = instances
        self._prior = plan.prior_state
        self._producer = plan.producer
        self._groups: defaultdict[_Group, list[Step]] = defaultdict(list)
        self._joins: dict[tuple[_Group, str], Step] = {}
        self._across_providers: set[_Edge] = set()

    def connect(self) -> None:
        removals: defaultdict[Instance, list[Step]] = defaultdict(list)
        kinds: dict[Step, _Kind] = {}
        for step, change in self._instances.items():
            if isinstance(step.operation, op.ManagedApply | op.DataRead):
                kinds[step] = "creates"
            elif isinstance(step.operation, op.ManagedDestroy):
                kinds[step] = "late destroys" if destroys_last(step, change) else "destroys"
            elif isinstance(step.operation, op.DataDrop):
                kinds[step] = "destroys"
            elif isinstance(step.operation, op.Forget) and self._producer.orders_forgets:
                is_late = change.action.deposes or (self._producer.forgets_deposed_last and destroys_last(step, change))
                kinds[step] = "late destroys" if is_late else "destroys"
            if isinstance(step.operation, op.ManagedDestroy | op.Forget) and change.action is not Action.FORGET:
                removals[change.address].append(step)
        if not removals:
            return
        for step, kind in kinds.items():
            address = self._instances[step].address
            for within in (None, address.module):
                self._groups[kind, address.block, within].append(step)
        for step, change in self._instances.items():
            if isinstance(step.operation, op.ManagedApply | op.InstanceCheck):
                for removal in removals.get(change.address, ()):
                    is_late = destroys_last(removal, self._instances[removal])
                    (removal if is_late else step).upstream.append(step if is_late else removal)
        for step, kind in kinds.items():
            for block, within in self._dependencies(step):
                self._connect_to_dependency(step, kind, block, within)

    def break_cycles(self, goals: list[Step]) -> list[Step]:
        """The steps in order. A provider that is configured from another's resource can make an edge between the two
        providers' objects impossible to keep, and only such an edge may go."""
        dropped = []
        while True:
            try:
                ordered = in_order(goals)
                break
            except CycleError as cycle:
                edges = [
                    edge for edge in pairwise([*cycle.members, cycle.members[0]]) if edge in self._across_providers
                ]
                if not edges:
                    raise
                for later, earlier in edges:
                    later.upstream = [step for step in later.upstream if step is not earlier]
                dropped += edges
        for later, earlier in dropped:
            if later not in upstream_of([earlier]):
                later.upstream.append(earlier)
        return in_order(goals) if dropped else ordered

    def _connect_to_dependency(
        self, step: Step, kind: _Kind, block: ConfigResource, within: ModuleInstance | None
    ) -> None:
        creates: _Group = ("creates", block, within)
        destroys: _Group = ("destroys", block, within)
        late_destroys: _Group = ("late destroys", block, within)
        if kind == "creates":
            earlier, later = [destroys], [late_destroys]
        elif kind == "destroys":
            earlier, later = [], [creates, destroys, late_destroys]
        else:
            earlier, later = [creates], [destroys, late_destroys]
        for group in (*earlier, *later):
            if group not in self._groups:
                continue
            edge = (step, self._after(group)) if group in earlier else (self._before(group), step)
            edge[0].upstream.append(edge[1])
            if kind != "creates" and self._instances[self._groups[group][0]].provider != self._instances[step].provider:
                self._across_providers.add(edge)

    def _dependencies(self, step: Step) -> Iterator[tuple[ConfigResource, ModuleInstance | None]]:
        """Those of the instance's current object, even for a deposed one, or else those that it is about to get."""
        address, operation = self._instances[step].address, step.operation
        if current := self._prior.objects.get(ObjectAddress(address)):
            names = current.object.dependencies
        elif isinstance(operation, op.ManagedApply | op.DataRead):
            names = operation.dependencies
        else:
            names = ()
        own = address.block
        for block in map(parse_block, names):
            if block != own:
                yield block, address.module if block.module == own.module else None

    def _after(self, group: _Group) -> Step:
        if (group, "after") not in self._joins:
            self._joins[group, "after"] = Step(_name(group), upstream=list(self._groups[group]))
        return self._joins[group, "after"]

    def _before(self, group: _Group) -> Step:
        if (group, "before") not in self._joins:
            gate = self._joins[group, "before"] = Step(f"what precedes {_name(group)}")
            for member in self._groups[group]:
                member.upstream.append(gate)
        return self._joins[group, "before"]


def _name(group: _Group) -> str:
    kind, block, within = group
    return f"{kind} of {qualify(block.module if within is None else within, str(block.resource))}"
