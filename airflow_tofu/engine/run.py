"""One run at a plan, from taking the lock to giving it back. The command line and the runner both drive this."""

from __future__ import annotations

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Final

from airflow_tofu.config.cli_arguments import is_apply_flag_set
from airflow_tofu.engine.accounts import is_aws
from airflow_tofu.engine.attempt import STOPPED
from airflow_tofu.engine.binary import PlanningBinary
from airflow_tofu.engine.checkpoints import Checkpoints
from airflow_tofu.engine.custody import Custody
from airflow_tofu.engine.doubts import Doubt
from airflow_tofu.engine.entries import Answered
from airflow_tofu.engine.lease import LeaseWatch
from airflow_tofu.engine.performer import Performer
from airflow_tofu.engine.precheck import refuse_unsupported_parts, validate_plan
from airflow_tofu.engine.recovery import close_doubts, doubts_at, list_new_plan_hazards
from airflow_tofu.engine.reports import ChangeResult, Event, Failure, Report, RunOptions, Summary
from airflow_tofu.engine.scheduler import Scheduler
from airflow_tofu.engine.settings import get_parallelism
from airflow_tofu.engine.target import Target
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import ConfigurationError, ProviderError, TofuError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.builder import build_graph
from airflow_tofu.graph.steps import Step, effect_of, upstream_of, waits_for_changes
from airflow_tofu.plan.model import Action, Mode, Plan
from airflow_tofu.providers.catalog import Catalog
from airflow_tofu.providers.installing import install

_RECURSION_LIMIT: Final = 100_000
"""Evaluation recurses along a chain of references, which can be thousands long."""
_INCOMPLETE: Final = Failure("", "The plan is not fully applied.", retryable=False)
_FORGOTTEN_OBJECTS: Final = Failure(
    "",
    "Every change is applied, but the destroy plan removed objects from state without destroying them, so they still "
    "exist. To accept that, add -suppress-forget-errors to TF_CLI_ARGS_apply.",
    retryable=False,
)
_UNSTORED_RESULTS: Final = (
    "State lacks results of this run, so `tofu` would repeat their changes. Do not force-unlock it or make a new plan "
    "before `airflow-tofu recover PLAN` has stored them. In Airflow, clear the `commit` task."
)


class Run:
    def __init__(self, target: Target, work: Workshop, steps: Sequence[Step], parallelism: int) -> None:
        self.custody = work.custody
        self._target = target
        self._parallelism = parallelism
        self.work = work
        self._checkpoints = Checkpoints(target, work.custody)
        self._steps = {step.id: step for step in steps if not isinstance(step.operation, op.Wait)}
        self._changes = {step: effect_of(step.operation) for step in steps if isinstance(step.operation, op.Mutation)}
        self._performer = Performer(work, steps, parallelism)
        self._history = work.journal.history
        done = (step for name, step in self._steps.items() if self._history.is_done(name))
        self._scheduler = Scheduler(self._performer.perform, done, steps)

    @classmethod
    async def open(
        cls,
        target: Target,
        options: RunOptions,
        on_event: Callable[[Event], None],
        *,
        watch: LeaseWatch | None = None,
        is_cancelled: Callable[[], bool] = lambda: False,
        only_to_resolve: bool = False,
    ) -> Run:
        """Locks the state, unless the plan is refused. Changes no object."""
        async with AsyncExitStack() as undo:
            try:
                work, steps = await _prepare(target, options, on_event, undo)
                refuse_unsupported_parts(work, steps)
            except TofuError:
                # The refusal may advise a new plan, and nothing has been replayed into state yet.
                for warning in await asyncio.to_thread(list_new_plan_hazards, target):
                    on_event(Event("", "warning", warning))
                raise
            custody = work.custody
            undo.push_async_callback(custody.release)
            await custody.take(watch, is_cancelled)
            # Before any refusal, since the new plan that it advises would create these objects again.
            for doubt in () if only_to_resolve else custody.doubts():
                on_event(Event("", "warning", str(doubt)))
            objection = _objection(work, steps)
            if objection and not (only_to_resolve and custody.journal.history.doubts()):
                raise objection
            terms = custody.clearance.terms
            for memo in terms.memos if terms and not custody.journal.is_resumed else ():
                custody.journal.add(memo)
            run = cls(target, work, steps, get_parallelism(options.parallelism))
            undo.push_async_callback(run._close_all)
            await run._rehearse(steps)
            if not objection:
                run._checkpoints.begin()
            undo.pop_all()
        if not only_to_resolve:
            run._checkpoints.keep_up()
        return run

    @classmethod
    @asynccontextmanager
    async def preview(
        cls, target: Target, options: RunOptions, on_event: Callable[[Event], None], *, rehearses: bool = True
    ) -> AsyncIterator[Workshop]:
        """Makes the checks of `open` that concern the plan alone. Takes no lock and writes nothing."""
        async with AsyncExitStack() as undo:
            work, steps = await _prepare(target, options, on_event, undo)
            if rehearses:
                refuse_unsupported_parts(work, steps)
                run = cls(target, work, steps, get_parallelism(options.parallelism))
                undo.push_async_callback(run._close_all)
                await run._rehearse(steps)
            yield work

    @property
    def step_ids(self) -> list[str]:
        return list(self._steps)

    @property
    def pending(self) -> list[str]:
        """The changes that are not done."""
        return [step.id for step in self._changes if step not in self._scheduler.done]

    @property
    def change_count(self) -> int:
        return len(self._changes)

    async def execute(self, steps: Collection[str], upstream: Sequence[ChangeResult] = ()) -> Report:
        """Runs some steps, or collects their results. `upstream` is what the caller believes to be done."""
        if unknown := [name for name in steps if name not in self._steps]:
            raise TofuError(f"The plan has no step `{unknown[0]}`. Its tasks were made from another plan or release.")
        for claimed in upstream:
            step = self._steps.get(claimed.step)
            if (
                step not in self._scheduler.done
                or self._result(step, is_new=False).journal_entry != claimed.journal_entry
            ):
                raise TofuError(
                    f"The journal does not hold the result that `{claimed.step}` reported. Clear that task."
                )
        self.custody.outage = None
        wanted = [self._steps[name] for name in steps]
        was_done = self._scheduler.done.intersection(wanted)
        failures = await self._scheduler.run(wanted)
        # The next request may reach another host, which lacks the files that values have just read. After a failure,
        # the entries stay queued for the next write.
        if not failures:
            with suppress(TofuError):
                await self.custody.save()
        done = [step for step in wanted if step in self._changes and step in self._scheduler.done]
        return Report([self._result(step, is_new=step not in was_done) for step in done], failures)

    async def commit(self) -> Summary:
        """Waits for what is running, settles outputs and checks, closes everything, writes state and unlocks."""
        scheduler = self._scheduler
        await scheduler.wait_until_idle()
        await scheduler.run([step for step in self._steps.values() if isinstance(step.operation, op.Observation)])
        await self._close_all()
        failures = [failure for failure in scheduler.failures.values() if failure is not STOPPED]
        for last_step in (self._checkpoints.commit, self.custody.fold_after_forced_unlock, self.custody.release):
            try:
                await last_step()
            except TofuError as error:
                failures.append(Failure("", str(error), error.retryable))
        if self.custody.has_unstored_results:
            failures.append(Failure("", _UNSTORED_RESULTS, retryable=True))
        if spooled := self.work.journal.late.spooled:
            message = f"Results that the backend would not take are in {spooled}, so resume on this host."
            failures.append(Failure("", message, retryable=True))
        return self._summary(failures)

    async def resolve(self, address: str, import_id: str | None, request: str = "") -> None:
        """Settles the doubts about an address: takes an object as its create's result, or lets it be tried again."""
        custody = self.custody
        if request and request in custody.journal.history.requests:
            return
        await self._scheduler.wait_until_idle()
        doubts = doubts_at(custody, address)
        if import_id is not None:
            step = self._create_of(doubts)
            with _redacting(self.work):
                await self._performer.adopt(step, import_id)
        if request:
            custody.journal.add(Answered(request))
        await close_doubts(custody, doubts)

    async def leave(self) -> None:
        """Ends a run that was opened only to resolve."""
        try:
            await self._close_all()
            await self.custody.fold_own()
        finally:
            await self.custody.release()

    def restart_providers(self) -> None:
        """Before the next change. They keep the environment that they started in."""
        self.work.learn_credentials()
        self._performer.restarts.providers_are_stale = True

    def stop(self) -> None:
        """Starts no further change. Those in flight finish."""
        self._performer.is_stopping = True

    async def interrupt(self) -> None:
        """Also asks providers and provisioners to cut short the calls in flight."""
        self.stop()
        self.work.is_interrupted = True
        await self._performer.holdings.interrupt()

    async def _rehearse(self, steps: Sequence[Step]) -> None:
        pending = [step for step in steps if step not in self._scheduler.done]
        holdings, has_moved = self._performer.holdings, self._target.has_moved
        with _redacting(self.work):
            await validate_plan(self.work, holdings, steps, pending, self._parallelism, has_moved=has_moved)
            await asyncio.gather(*map(self._check_account, pending))

    async def _check_account(self, step: Step) -> None:
        """Opens it early, so that another account is refused before any change. Its step reports other errors."""
        operation = step.operation
        if isinstance(operation, op.ProviderOpen) and is_aws(operation.config.address) and not waits_for_changes(step):
            with suppress(ProviderError, ConfigurationError):
                if self._performer.is_needed(step):
                    await self._performer.holdings.open(step, operation)

    def _create_of(self, doubts: Sequence[Doubt]) -> Step:
        if any(doubt.intent.address != doubts[0].intent.address or not doubt.intent.address for doubt in doubts):
            raise TofuError("An import needs the address of one instance, not the id of a plan.")
        address = doubts[0].intent.address
        step = self._steps.get(f"create {address}")
        if any(doubt.intent.call != "create" for doubt in doubts):
            raise TofuError(f"State holds {address}, and only its provisioners are in doubt. Use `--retry`.")
        if step is None or (upstream_of([step]) & self._changes.keys()) - self._scheduler.done:
            raise TofuError(
                f"This plan is not about to create {address}. Use the plan {doubts[0].plan_id}, or import the object "
                "with `tofu import` and then use `--retry`."
            )
        return step

    async def _close_all(self) -> None:
        for step in self._steps.values():
            if isinstance(step.operation, op.Closing) and (failure := await self._performer.perform(step)):
                self._scheduler.failures[step] = failure
        self.work.catalog.close()

    def _summary(self, failures: list[Failure]) -> Summary:
        applied = [effect.action for step, effect in self._changes.items() if self._history.is_done(step.id)]
        pending = [step.id for step in self._changes if not self._history.is_done(step.id)]
        if pending and not failures:
            failures = [STOPPED if self._performer.is_stopping else _INCOMPLETE]
        elif not failures and _fails_for_forgotten_objects(self.work.loaded.plan):
            failures = [_FORGOTTEN_OBJECTS]
        state = self._history.applied_to(self.work.loaded.plan.prior_state)
        public = self.work.collect_public_outputs(state, self._target.backend)
        return Summary(
            applied=dict(Counter(applied)),
            not_applied=pending,
            failures=list(dict.fromkeys(failures)),
            outputs=public,
            sensitive_outputs=[name for name in state.outputs if name not in public],
        )

    def _result(self, step: Step, *, is_new: bool) -> ChangeResult:
        journal, effect = self.work.journal, self._changes[step]
        result, position = journal.history.results[step.id]
        return ChangeResult(
            step=step.id,
            address=str(effect.address.instance),
            action=effect.action,
            outcome="applied" if is_new else "already applied",
            started=result.started,
            seconds=result.seconds,
            id=result.id,
            journal_entry=journal.reference(position),
        )


async def resolve_doubt(
    target: Target,
    options: RunOptions,
    on_event: Callable[[Event], None],
    address: str,
    import_id: str | None,
    request: str = "",
) -> None:
    """Call `Run.resolve` in a run that applies nothing, so that it also works for a plan that cannot resume."""
    run = await Run.open(target, options, on_event, only_to_resolve=True)
    try:
        await run.resolve(address, import_id, request)
    finally:
        await run.leave()


async def _prepare(
    target: Target, options: RunOptions, on_event: Callable[[Event], None], undo: AsyncExitStack
) -> tuple[Workshop, list[Step]]:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    loaded, plan = target.loaded, target.loaded.plan
    if target.obstacle:
        raise target.obstacle
    binary = PlanningBinary(plan.producer)
    installer = partial(install, program=binary.program) if options.installs_providers else None
    catalog = Catalog(plan, loaded.working_dir, target.read_remote_state, installer)
    undo.callback(catalog.close)
    in_use = {change.provider.source for change in plan.changes if change.action is not Action.NO_OP}
    loading = asyncio.create_task(asyncio.to_thread(catalog.load, in_use))
    undo.push_async_callback(asyncio.wait, [loading])
    await asyncio.sleep(0)  # The providers start while the rest is prepared.
    target.backend  # noqa: B018 (opens it)
    steps = build_graph(loaded, evaluates_values=True)
    await loading
    work = Workshop(loaded, catalog, Custody(target, options, on_event, loaded), binary, on_event, target.bundle)
    work.learn_credentials()
    return work, steps


def _fails_for_forgotten_objects(plan: Plan) -> bool:
    return (
        plan.mode is Mode.DESTROY
        and plan.producer.fails_destroy_that_forgets
        and any(change.action is Action.FORGET for change in plan.changes)
        and not is_apply_flag_set("suppress-forget-errors")
    )


def _objection(work: Workshop, steps: Sequence[Step]) -> TofuError | None:
    """Why the plan may not go on. One with no change left needs no approval to finish."""
    journal = work.journal
    changes = (step.id for step in steps if isinstance(step.operation, op.Mutation))
    is_over = journal.is_resumed and all(map(journal.history.is_done, changes))
    not_cleared = None if is_over else work.objection
    return not_cleared or work.custody.state.objection_to(work.loaded.plan, journal)


@contextmanager
def _redacting(work: Workshop) -> Iterator[None]:
    try:
        yield
    except TofuError as error:
        refusal = TofuError(work.secrets.redact(str(error)))
        refusal.retryable = error.retryable
        raise refusal from None
