"""The engine as Airflow's tasks drive it: a few steps at a time, in any order, and more than once."""

import asyncio

import pytest
from msgspec.structs import replace

from airflow_tofu.engine.reports import RunOptions
from airflow_tofu.engine.run import Run
from airflow_tofu.engine.target import Target
from airflow_tofu.exceptions import StalePlanError, TofuError
from tests.engine.test_resuming import CHAIN
from tests.support.command import save_plan

A, B, C, ASIDE = (f"create restapi_object.{name}" for name in ("a", "b", "c", "aside"))


@pytest.fixture
def options(workspace, monkeypatch):
    plan = save_plan(workspace, CHAIN)
    for name, value in workspace.environment.items():
        monkeypatch.setenv(name, value)
    return RunOptions(plan=str(plan), working_dir=str(workspace.path))


def drive(options, requests):
    async def main():
        run = await Run.open(Target.of(options), options, lambda event: None)
        try:
            await requests(run)
        finally:
            summary = await run.commit()
        return summary

    return asyncio.run(main())


def test_a_change_is_refused_until_those_before_it_are_done(options, effects):
    async def requests(run):
        report = await run.execute([B])
        assert report.results == []
        assert [(failure.step, failure.retryable) for failure in report.failures] == [(A, False)]

    summary = drive(options, requests)

    assert effects.writes() == []
    assert sorted(summary.not_applied) == sorted([A, B, C, ASIDE])
    assert summary.failures


def test_requests_that_overlap_share_one_call_even_if_the_first_gives_up(options, effects):
    effects.hold("create a")

    async def requests(run):
        first = asyncio.create_task(run.execute([A]))
        await asyncio.to_thread(effects.wait_for, "create a")
        first.cancel()
        second = asyncio.gather(run.execute([A]), run.execute([B]))
        effects.release("create a")
        assert [report.results[0].id for report in await second] == ["a-1", "b-1"]

    drive(options, requests)

    assert effects.writes() == ["create a", "create b"]


def test_a_provider_opens_again_for_a_change_that_comes_after_its_close(options, effects, workspace):
    async def requests(run):
        (close,) = [name for name in run.step_ids if name.startswith("close ")]
        for step in (A, close, B, C, close, ASIDE):
            assert (await run.execute([step])).failures == []

    summary = drive(options, requests)

    assert (summary.applied, summary.outputs, summary.failures) == ({"create": 4}, {"last": "c-1"}, [])
    assert workspace.is_converged()


def test_upstream_results_are_checked_against_the_journal_also_by_a_later_run(options):
    results = []

    async def first(run):
        results.extend((await run.execute([A])).results)

    async def second(run):
        assert (await run.execute([A])).results == [replace(results[0], outcome="already applied")]
        for forged in (replace(results[0], journal_entry="elsewhere#1"), replace(results[0], step=ASIDE)):
            with pytest.raises(TofuError, match="does not hold the result"):
                await run.execute([B], [forged])
        assert (await run.execute([B], results)).failures == []

    drive(options, first)
    assert drive(options, second).applied == {"create": 2}


def test_a_run_is_pinned_to_its_digest(options, workspace):
    with pytest.raises(StalePlanError, match="no longer the plan"):
        drive(replace(options, digest="0" * 64), None)
    assert workspace.stored_keys() == []
