import random
from graphlib import TopologicalSorter

import pytest

from airflow_tofu.factory.grouping import Group, arrange
from airflow_tofu.graph.manifest import Task


def tasks(*lines):
    """From lines such as "m/n/b a": the task b, in module n within m, comes after a."""
    result = []
    for line in lines:
        path, *upstream = line.split()
        *group, name = path.split("/")
        result.append(Task(id=name, kind="change", label=name, group=tuple(group), upstream=tuple(upstream)))
    return result


def outline(members):
    return [{each.label: outline(each.members)} if isinstance(each, Group) else each.id for each in members]


def test_modules_nest():
    assert outline(arrange(tasks("a", "m/b a", "m/n/c b", "d c"))) == ["a", {"m": ["b", {"n": ["c"]}]}, "d"]


def test_only_a_module_that_work_returns_to_is_split():
    arranged = arrange(tasks("after/x", "m/a", "b a", "m/c b", "after/y c"))
    assert outline(arranged) == [{"after": ["x", "y"]}, {"m (1 of 2)": ["a"]}, {"m (2 of 2)": ["c"]}, "b"]


def flatten(member):
    return [task for each in member.members for task in flatten(each)] if isinstance(member, Group) else [member]


def assert_acyclic(members):
    position = {task.id: index for index, member in enumerate(members) for task in flatten(member)}
    edges = {
        index: {position.get(upstream, index) for task in flatten(member) for upstream in task.upstream} - {index}
        for index, member in enumerate(members)
    }
    TopologicalSorter(edges).prepare()
    for member in members:
        if isinstance(member, Group):
            assert_acyclic(member.members)


@pytest.mark.parametrize("seed", range(20))
def test_groups_never_depend_on_each_other_in_a_cycle(seed):
    chance = random.Random(seed)
    given = tasks(
        *(
            chance.choice(["", "m/", "n/", "o/", "m/p/", "m/q/"])
            + " ".join(map(str, [number, *chance.sample(range(number), min(number, chance.randrange(3)))]))
            for number in range(40)
        )
    )
    arranged = arrange(given)
    assert sorted(flatten(Group("", arranged)), key=lambda task: int(task.id)) == given
    assert_acyclic(arranged)
