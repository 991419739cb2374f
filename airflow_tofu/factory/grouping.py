"""Which task group each task is shown in.

A group stands for a module instance. Work can leave a module and come back to it, and Airflow refuses groups that
depend on each other in a cycle, so such a module is shown in parts. No other module is split.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from airflow_tofu.graph.manifest import Task


@dataclass(frozen=True)
class Group:
    label: str
    members: list[Task | Group]


def arrange(tasks: Sequence[Task], depth: int = 0) -> list[Task | Group]:
    """Nests tasks, which come each after those upstream of it, in groups. `depth` modules are already around them."""
    # A unit is a module, or a task that lies in none. Each is known by the position of its first task.
    firsts: dict[tuple[str, ...], int] = {}
    unit = {
        task.id: firsts.setdefault(task.group[: depth + 1], position) if len(task.group) > depth else position
        for position, task in enumerate(tasks)
    }
    edges: dict[int, set[int]] = {each: set() for each in unit.values()}
    for task in tasks:
        edges[unit[task.id]].update(unit[upstream] for upstream in task.upstream if upstream in unit)
    component = _strong_components(edges)

    # Within a cycle, an edge back to an earlier unit begins a new lap. Edges then follow the order of (lap, unit).
    lap: dict[str, int] = {}
    parts: defaultdict[int, defaultdict[int, list[Task]]] = defaultdict(lambda: defaultdict(list))
    for task in tasks:
        own = unit[task.id]
        in_cycle = [each for each in task.upstream if each in unit and component[unit[each]] == component[own]]
        lap[task.id] = max((lap[each] + (unit[each] > own) for each in in_cycle), default=0)
        parts[own][lap[task.id]].append(task)

    members: list[Task | Group] = []
    for own, laps in parts.items():
        first = tasks[own]
        if len(first.group) <= depth:
            members.append(first)
            continue
        for number, key in enumerate(sorted(laps), start=1):
            suffix = f" ({number} of {len(laps)})" if len(laps) > 1 else ""
            members.append(Group(first.group[depth] + suffix, arrange(laps[key], depth + 1)))
    return members


def _strong_components(edges: Mapping[int, set[int]]) -> dict[int, int]:
    """For each node, one that stands for its strongly connected component. Kosaraju's algorithm, without recursion."""
    finished: list[int] = []
    seen: set[int] = set()
    stack = [(node, False) for node in edges]
    while stack:
        node, is_finished = stack.pop()
        if is_finished:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((target, False) for target in edges[node])]

    sources = defaultdict(list)
    for node, targets in edges.items():
        for target in targets:
            sources[target].append(node)
    component: dict[int, int] = {}
    for root in reversed(finished):
        pending = [root]
        while pending:
            if (node := pending.pop()) not in component:
                component[node] = root
                pending += sources[node]
    return component
