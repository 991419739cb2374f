"""The order of changes, with `tofu`'s own apply graph as the judge."""

import ast
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.support.differential.snapshots import instance_address

_EDGE = re.compile(r'^\s*"\[root\] (.*)" -> "\[root\] (.*)"$', re.MULTILINE)


@dataclass(frozen=True)
class Change:
    node: str
    """Its name in `tofu graph`."""
    address: str
    action: str
    deposed: bool
    prior_id: str | None

    def __str__(self):
        return _describe(self.action, self.address, self.deposed)


class RequiredOrder:
    """The changes of a saved plan, and every pair of them that `tofu apply` would keep in order."""

    def __init__(self, workspace, plan):
        upstream = defaultdict(list)
        for edge in _EDGE.findall(workspace.tofu("graph", f"-plan={plan.name}").stdout):
            # Names are quoted by Go, whose escapes Python shares.
            later, earlier = (ast.literal_eval(f'"{name}"') for name in edge)
            upstream[later].append(earlier)
        nodes = set(upstream).union(*upstream.values())
        shown = json.loads(workspace.tofu("show", "-json", plan.name).stdout)
        self.changes = list(_changes(shown.get("resource_changes", []), nodes))
        by_node = {change.node: change for change in self.changes}
        assert by_node.keys() <= nodes, f"Not found in `tofu graph`: {by_node.keys() - nodes}"
        self.pairs = [
            (by_node[node], later)
            for later in self.changes
            for node in sorted(_ancestors(upstream, later.node) & by_node.keys())
        ]

    def broken_by_effects(self, effects, final_state):
        """A line for each effect that started before one that had to end first."""
        final_ids = {
            instance_address(resource, instance): instance["attributes"].get("id")
            for resource in (final_state or {}).get("resources", [])
            for instance in resource["instances"]
            if "deposed" not in instance
        }
        observed = {}
        for change in self.changes:
            object_id = final_ids.get(change.address) if change.action in ("create", "read") else change.prior_id
            found = [effect for effect in effects if (effect.action, effect.id) == (change.action, object_id)]
            # A refused create has no id, and two reads of one object cannot be told apart.
            if object_id is not None and len(found) == 1:
                observed[change] = found[0]
        return [
            f"{later} started before {earlier} had ended"
            for earlier, later in self.pairs
            if earlier in observed and later in observed and observed[later].started < observed[earlier].ended
        ]

    def broken_by_tasks(self, tasks):
        """A line for each change that our graph lacks or adds, and for each ordering that it lacks."""
        names = {
            task["id"]: _describe(task["action"], task["address"], task.get("deposed", False))
            for task in tasks
            if task["kind"] == "change"
        }
        planned, ours = Counter(map(str, self.changes)), Counter(names.values())
        upstream = {task["id"]: task["upstream"] for task in tasks}
        kept = {(names.get(earlier), name) for later, name in names.items() for earlier in _ancestors(upstream, later)}
        return [
            *(f"no task to {name}" for name in planned - ours),
            *(f"an unplanned task to {name}" for name in ours - planned),
            *(f"{b} does not wait for {a}" for a, b in self.pairs if (str(a), str(b)) not in kept),
        ]


def _changes(resource_changes, nodes):
    leftovers = {change["deposed"] for change in resource_changes if "deposed" in change}
    for change in resource_changes:
        address, actions = change["address"], change["change"]["actions"]
        prior_id = (change["change"].get("before") or {}).get("id")
        for action in actions:
            if action in ("create", "update", "read"):
                yield Change(address, address, action, False, prior_id)
            elif action in ("delete", "forget") and change["mode"] == "managed":
                verb = "destroy" if action == "delete" else action
                key = change.get("deposed")
                if actions == ["create", "delete"]:
                    # The key under which the old object will be deposed is drawn when the graph is built.
                    prefix = f"{address} (destroy deposed "
                    (key,) = {node.removeprefix(prefix)[:-1] for node in nodes if node.startswith(prefix)} - leftovers
                node = f"{address} ({verb} deposed {key})" if key else f"{address} ({verb})"
                yield Change(node, address, verb, key is not None, prior_id)


def _describe(action, address, deposed):
    return f"{action} {address}{' (deposed)' if deposed else ''}"


def _ancestors(upstream, node):
    found, pending = set(), [node]
    while pending:
        new = set(upstream.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
