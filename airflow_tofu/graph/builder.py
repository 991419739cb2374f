"""Derives the execution graph of a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.destroy_order import DestroyOrder, destroys_last
from airflow_tofu.graph.evaluations import add_evaluations
from airflow_tofu.graph.masks import as_key, positions, union
from airflow_tofu.graph.reduction import bypass
from airflow_tofu.graph.references import ReferenceGraph, Role
from airflow_tofu.graph.steps import CycleError, Step, in_order, upstream_of
from airflow_tofu.plan.model import Mode, Plan
from airflow_tofu.state.addresses import MANAGED, qualify
from airflow_tofu.values.value import EPHEMERAL


def build_graph(loaded: LoadedPlan, *, evaluates_values: bool = False) -> list[Step]:
    """Return every step of the plan, each after those upstream of it.

    `evaluates_values` adds the `Evaluate` steps, which only the engine needs. They add no order between other steps,
    and tasks are made from the graph without them, so they affect no manifest.
    """
    graph = ReferenceGraph(loaded)
    ordered = in_order(graph.roles)
    _record_dependencies(graph, ordered)
    _hold_back_checks(graph, loaded)
    _spread_create_before_destroy(graph, loaded)
    if _skips_unread_values(loaded.plan):
        _prune(graph)
    goals = _targeted_goals(graph, loaded.plan, ordered) if loaded.plan.is_targeted else _goals(graph, loaded.plan)
    destroy_order = DestroyOrder(graph.instances, loaded.plan)
    destroy_order.connect()
    steps = destroy_order.break_cycles(goals)
    if graph.undeclared_reads:
        steps = _connect_undeclared_reads(graph, goals)
    _find_ephemerals(graph, steps, loaded)
    if evaluates_values:
        add_evaluations(graph, steps, loaded.root)
    steps = in_order([*steps, *_closes(steps)])
    edges = bypass({step: step.upstream for step in steps}, lambda step: isinstance(step.operation, op.Wait), slack=0)
    for step, upstream in edges.items():
        step.upstream = upstream
    return list(edges)


def _record_dependencies(graph: ReferenceGraph, ordered: Sequence[Step]) -> None:
    """State lists every resource block that an instance waits for, however indirectly. Sets of them are bit masks."""
    blocks = sorted(set(graph.blocks.values()), key=str)
    bits = {block: 1 << position for position, block in enumerate(blocks)}
    names = [str(block) for block in blocks]
    named: dict[bytes, tuple[str, ...]] = {}
    waited_for = {earlier for step in ordered for earlier in step.upstream}
    masks: dict[Step, int] = {}
    for step in ordered:
        mask = union(map(masks.__getitem__, step.upstream))
        own = bits[graph.blocks[step]] if step in graph.blocks else 0
        if isinstance(step.operation, op.ManagedApply | op.DataRead):
            others = mask & ~own
            if (key := as_key(others)) not in named:
                named[key] = tuple([names[position] for position in positions(others)])
            step.operation = replace(step.operation, dependencies=named[key])
        if step in waited_for:
            masks[step] = mask if mask & own else union([mask, own])


def _hold_back_checks(graph: ReferenceGraph, loaded: LoadedPlan) -> None:
    """A data source inside a `check` block is read once every resource is as planned."""
    all_applied = Step("every create and update")
    graph.roles[all_applied] = Role.JOIN
    for step, change in graph.instances.items():
        if isinstance(step.operation, op.ManagedApply | op.InstanceCheck) and change.address.resource.mode == MANAGED:
            all_applied.upstream.append(step)
        elif isinstance(step.operation, op.DataRead):
            block = loaded.root.find_resource(graph.blocks[step])
            if block and block.check:
                step.upstream.append(all_applied)


def _spread_create_before_destroy(graph: ReferenceGraph, loaded: LoadedPlan) -> None:
    """Whatever an instance with the setting waits for gets it too."""
    producer = loaded.plan.producer

    def is_configured(step: Step) -> bool:
        block = loaded.root.find_resource(graph.blocks[step])
        return block is not None and block.lifecycle.create_before_destroy

    sources = set()
    if producer.spreads_rule_from_blocks:
        sources = {step for step in graph.blocks if graph.roles[step] is Role.EXPANSION and is_configured(step)}
    for step, change in graph.instances.items():
        if isinstance(step.operation, op.ManagedApply | op.InstanceCheck):
            if is_configured(step) or (change.action.deposes and producer.stores_rule_when_deposing):
                sources.add(step)
        elif isinstance(step.operation, op.ManagedDestroy) and destroys_last(step, change):
            sources.add(step)
    for step in sources | upstream_of(sources):
        if isinstance(step.operation, op.ManagedApply):
            step.operation = replace(step.operation, create_before_destroy=True)


def _skips_unread_values(plan: Plan) -> bool:
    return plan.mode is Mode.DESTROY or plan.producer.skips_unread_values


def _prune(graph: ReferenceGraph) -> None:
    """Removes the edges to values that nothing reads. With destroys among the steps, they could close a cycle."""
    roles = graph.roles
    pending = [(step, role is Role.ACTOR) for step, role in roles.items() if role in (Role.ACTOR, Role.OBSERVER)]
    seen = set(pending)
    while pending:
        step, keeps_expansions = pending.pop()
        for earlier in step.upstream:
            role = roles[earlier]
            if role is Role.JOIN or role is Role.VALUE or (role is Role.EXPANSION and keeps_expansions):
                visit = (earlier, keeps_expansions or role is not Role.JOIN)
                if visit not in seen:
                    seen.add(visit)
                    pending.append(visit)
    unread = {step for step, role in roles.items() if role in (Role.VALUE, Role.EXPANSION) and (step, True) not in seen}
    for step in roles.keys() - unread:
        step.upstream = [earlier for earlier in step.upstream if earlier not in unread]


def _connect_undeclared_reads(graph: ReferenceGraph, goals: Sequence[Step]) -> list[Step]:
    """Order the reads that OpenTofu leaves to chance, except those that would close a cycle. Return the sorted steps.

    This runs last, so that the edges affect neither `dependencies` nor `create_before_destroy`.
    """
    for join, output in graph.undeclared_reads.items():
        join.upstream.append(output)
    while True:
        try:
            return in_order(goals)
        except CycleError as cycle:
            joins = [step for step in cycle.members if step in graph.undeclared_reads]
            if not joins:
                raise
            joins[0].upstream.clear()


def _find_ephemerals(graph: ReferenceGraph, ordered: Sequence[Step], loaded: LoadedPlan) -> None:
    """An ephemeral value travels through locals, variables and outputs, but never through a resource or a provider."""
    variables = {f"var.{name}": name for name, item in loaded.root.variables.items() if item.marks & EPHEMERAL}
    if not variables and not any(isinstance(step.operation, op.EphemeralOpen) for step in ordered):
        return
    for step in ordered:
        if step.id in variables:
            step.ephemeral_variables = frozenset({variables[step.id]})
        for earlier in step.upstream:
            if isinstance(earlier.operation, op.EphemeralOpen):
                step.ephemerals |= {earlier}
            elif not (
                earlier in graph.blocks
                or isinstance(earlier.operation, op.ProviderOpen)
                or graph.roles.get(earlier) is Role.MODULE_END
            ):
                step.ephemerals |= earlier.ephemerals
                step.ephemeral_variables |= earlier.ephemeral_variables


def _goals(graph: ReferenceGraph, plan: Plan) -> list[Step]:
    kept = {Role.ACTOR, Role.OBSERVER} if _skips_unread_values(plan) else {Role.ACTOR, Role.OBSERVER, Role.VALUE}
    return [step for step, role in graph.roles.items() if role in kept]


def _targeted_goals(graph: ReferenceGraph, plan: Plan, ordered: Sequence[Step]) -> list[Step]:
    """Besides its changes, a targeted plan covers the outputs and validations that follow from the targets alone."""
    after_resources: set[Step] = set()
    for step in ordered:
        if step in graph.blocks or not after_resources.isdisjoint(step.upstream):
            after_resources.add(step)
    planned_checks = {results.config_addr for results in plan.check_results if results.objects}

    def is_covered(step: Step) -> bool:
        match step.operation:
            case op.RootOutput(name):
                return name in plan.outputs
            case op.VariableCheck(path, name) if plan.producer.is_opentofu:
                return step in after_resources and qualify(path, f"var.{name}") in planned_checks
        return step in graph.blocks

    return [step for step, role in graph.roles.items() if role in (Role.ACTOR, Role.OBSERVER) and is_covered(step)]


def _closes(steps: Sequence[Step]) -> list[Step]:
    """One close for each open, behind a blocker that the open and every user join."""
    closes = {}
    for step in steps:
        if isinstance(opening := step.operation, op.Opening):
            name = step.id.removeprefix("open ")
            operation = (
                op.ProviderClose(opening) if isinstance(opening, op.ProviderOpen) else op.EphemeralClose(opening)
            )
            closes[step] = Step(f"close {name}", operation, [Step(f"users of {name}", op.CloseBlocker(), [step])])
    for opened, users in users_of_opens(steps).items():
        closes[opened].upstream[0].upstream += [closes.get(user, user) for user in users]
    return list(closes.values())


def users_of_opens(steps: Sequence[Step]) -> Mapping[Step, list[Step]]:
    """For each step that opens a provider or an ephemeral resource, the steps that need it open."""
    opens = {step.operation: step for step in steps if isinstance(step.operation, op.ProviderOpen)}
    users = defaultdict(list)
    for step in steps:
        if isinstance(step.operation, op.ManagedApply | op.ManagedDestroy | op.DataRead | op.EphemeralOpen):
            users[opens[step.operation.provider]].append(step)
        if not isinstance(step.operation, op.Wait):
            for ephemeral in step.ephemerals:
                users[ephemeral].append(step)
    return users
