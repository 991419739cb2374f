"""Runs the stages of a case in both worlds, and stops at the first on which they disagree."""

import difflib

from tests.support.differential.appliers import apply_with_cli, apply_with_tofu, tasks_from_cli
from tests.support.differential.ordering import RequiredOrder
from tests.support.differential.world import open_world
from tests.support.workspace import PlanError

_MOST_LINES = 60


class Disagreement(AssertionError):
    def __init__(self, stage, findings, output):
        self.aspects = set(findings)
        sections = [f"{aspect}:\n  " + "\n  ".join(lines[:_MOST_LINES]) for aspect, lines in findings.items()]
        super().__init__(
            "\n\n".join([f"{stage.folder}: we (+) differ from tofu (-)", *sections, f"We said:\n{output}"])
        )


def run_case(case, folder, minio, *, binary=None, apply=apply_with_cli, tasks=tasks_from_cli):
    """Raises `Disagreement` unless `apply` does as `tofu apply` does. Both working directories stay in `folder`.

    `tasks` gives our graph of a plan, in the manifest's form; None leaves the graph out of the comparison.
    """
    binary = binary or case.binaries[0]
    with (
        open_world(case, binary, folder / "by tofu", minio) as theirs,
        open_world(case, binary, folder / "by us", minio) as ours,
    ):
        for stage in case.stages:
            _run_stage(case, stage, theirs, ours, apply, tasks)


def _run_stage(case, stage, theirs, ours, apply, tasks):
    theirs.set_up(stage)
    ours.set_up(stage)
    try:
        their_plan = theirs.plan(stage)
    except PlanError as error:
        # Some valid edits defeat `tofu` itself, and leave nothing to apply.
        if stage.may_fail and error.summaries == ["Cycle"]:
            print(f"Stage {stage.folder.name}: tofu finds a cycle")
            return
        raise
    their_outcome, their_effects = theirs.apply(stage, their_plan, apply_with_tofu)
    _check_case(stage, their_outcome)
    expected = theirs.snapshot(stage, their_effects)

    plan = ours.plan(stage)
    order = RequiredOrder(ours.workspace, plan)
    print(f"Stage {stage.folder.name}: {'; '.join(map(str, order.changes)) or 'no changes'}")
    findings = {"graph": order.broken_by_tasks(tasks(ours.workspace, plan)) if tasks else []}
    before = ours.workspace.state()
    outcome, effects = ours.apply(stage, plan, apply)
    after = ours.workspace.state()

    findings["outcome"] = _diff([f"succeeded: {their_outcome.succeeded}"], [f"succeeded: {outcome.succeeded}"])
    for aspect, lines in ours.snapshot(stage, effects).items():
        findings[aspect] = _diff(expected[aspect], lines)
    findings["order"] = order.broken_by_effects(effects, after)
    findings["history"] = _broken_history(before, after)
    findings["secrets"] = _leaks(case, stage, ours.workspace, outcome)
    if any(findings.values()):
        raise Disagreement(stage, {aspect: lines for aspect, lines in findings.items() if lines}, outcome.output)


def _check_case(stage, outcome):
    """A stage that fails under `tofu`, or fails for another reason than it says, tests nothing."""
    if stage.fails_with is None:
        as_described = outcome.succeeded or stage.may_fail
    else:
        as_described = not outcome.succeeded and stage.fails_with in " ".join(outcome.output.split())
    assert as_described, f"{stage.folder} does not do what it says under real tofu:\n{outcome.output}"


def _broken_history(before, after):
    """Lineage and serial differ between the worlds, but `tofu` relies on them to spot a stale plan."""
    if before is None or after is None:
        return []
    if after["lineage"] != before["lineage"]:
        return ["the lineage changed"]
    changed = any(after[part] != before[part] for part in ("resources", "outputs"))
    if after["serial"] < before["serial"] + changed:
        return [f"the serial went from {before['serial']} to {after['serial']}"]
    return []


def _leaks(case, stage, workspace, outcome):
    never_stored = [*case.never_stored, *stage.ephemeral.values()]
    return [
        *(f"{secret!r} was printed" for secret in [*case.secrets, *never_stored] if secret in outcome.output),
        *(
            f"{secret!r} is stored in {key}"
            for secret in never_stored
            for key in workspace.stored_keys()
            if secret.encode() in workspace.stored(key)
        ),
    ]


def _diff(expected, actual):
    return [line for line in difflib.unified_diff(expected, actual, n=0) if not line.startswith(("---", "+++", "@@"))]
