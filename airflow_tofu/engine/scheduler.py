"""Runs steps in the order of the graph, for requests that may overlap."""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence

from airflow_tofu.engine.reports import Failure
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.steps import Step, effect_of


class Scheduler:
    """A change runs only for a request that names it, and once for requests that overlap.

    An observation needs no request. It runs as soon as its upstream steps are done, before any change that waits for
    those steps can start, so it sees the disk and the clock as it would under `tofu apply`.

    Closes run for any request that they are upstream of. An open that was not asked for is passed through, since its
    users open what they need themselves.
    """

    def __init__(
        self, perform: Callable[[Step], Awaitable[Failure | None]], done: Iterable[Step], steps: Sequence[Step]
    ) -> None:
        self.done = _include_inputs(done)
        self.failures: dict[Step, Failure] = {}
        """Of the steps whose own last try failed."""
        self._perform = perform
        self._running: dict[Step, asyncio.Future[Failure | None]] = {}
        self._visits: set[asyncio.Task[Failure | None]] = set()
        self._ready = _ReadyQueue(steps, self.done)

    async def run(self, steps: Collection[Step]) -> list[Failure]:
        """The failures that kept any of the steps from succeeding. Cancelling the call cancels none of the work."""
        await self._run_ready()
        requested = _include_siblings(steps)
        visits: dict[Step, asyncio.Task[Failure | None]] = {}

        def visit(step: Step) -> asyncio.Task[Failure | None]:
            if step not in visits:
                visits[step] = task = asyncio.create_task(self._visit(step, step in requested, visit))
                self._visits.add(task)
                task.add_done_callback(self._visits.discard)
            return visits[step]

        tasks = [visit(step) for step in steps]
        if tasks:
            await asyncio.wait(tasks)
        return list(dict.fromkeys(failure for task in tasks if (failure := task.result())))

    async def wait_until_idle(self) -> None:
        while self._visits:
            await asyncio.wait(self._visits)

    async def _visit(
        self, step: Step, is_wanted: bool, visit: Callable[[Step], asyncio.Task[Failure | None]]
    ) -> Failure | None:
        operation = step.operation
        if isinstance(operation, op.Mutation) and not is_wanted and step not in self._running and step not in self.done:
            message = f"This depends on `{step.id}`, which is not done. Clear that task, with its downstream tasks."
            return Failure(step.id, message, retryable=False)
        if step not in self.done and step not in self._running:
            upstream = [
                await task for task in [visit(earlier) for earlier in step.upstream if earlier not in self.done]
            ]
            if isinstance(operation, op.CloseBlocker):
                return None
            if failure := next(filter(None, upstream), None):
                return failure
            if isinstance(operation, op.Opening) and not is_wanted:
                return None
        if step in self.done:
            return None
        if step in self._running:
            return await self._running[step]
        # A second evaluation could succeed only through the effects of changes that it does not depend on.
        if isinstance(operation, op.Observation) and (failure := self.failures.get(step)) and not failure.retryable:
            return failure
        failure = await self._run(step)
        await self._run_ready()
        return failure

    async def _run_ready(self) -> None:
        """Run the observations whose upstream steps are done. Only one that opens an ephemeral resource suspends."""
        while step := self._ready.pop():
            if step not in self.done and step not in self._running and step not in self.failures:
                await self._run(step)

    async def _run(self, step: Step) -> Failure | None:
        outcome = self._running[step] = asyncio.get_running_loop().create_future()
        try:
            failure = await self._perform(step)
            outcome.set_result(failure)
        finally:
            del self._running[step]
            outcome.cancel()
        self.failures.pop(step, None)
        if failure:
            self.failures[step] = failure
        elif not isinstance(step.operation, op.Closing):
            self.done.add(step)
            self._ready.release_dependents(step)
        return failure


class _ReadyQueue:
    """The observations and waiters whose upstream steps are all done."""

    def __init__(self, steps: Sequence[Step], done: Collection[Step]) -> None:
        self._queue: deque[Step] = deque()
        self._dependents: defaultdict[Step, list[Step]] = defaultdict(list)
        self._pending_counts: dict[Step, int] = {}
        for step in steps:
            if isinstance(step.operation, op.Observation | op.Wait) and step not in done:
                pending = [earlier for earlier in step.upstream if earlier not in done]
                self._pending_counts[step] = len(pending)
                for earlier in pending:
                    self._dependents[earlier].append(step)
                self._push_if_ready(step)

    def pop(self) -> Step | None:
        return self._queue.popleft() if self._queue else None

    def release_dependents(self, step: Step) -> None:
        for dependent in self._dependents.pop(step, ()):
            self._pending_counts[dependent] -= 1
            self._push_if_ready(dependent)

    def _push_if_ready(self, step: Step) -> None:
        if not self._pending_counts[step]:
            # One that may have to open an ephemeral resource goes last, so that it delays no other.
            (self._queue.append if step.ephemerals else self._queue.appendleft)(step)


def _include_inputs(done: Iterable[Step]) -> set[Step]:
    """Return `done` with the evaluations and waiters that those steps waited for, which a journal need not list."""
    steps = set(done)
    pending = list(steps)
    while pending:
        for earlier in pending.pop().upstream:
            if isinstance(earlier.operation, op.Evaluate | op.Wait) and earlier not in steps:
                steps.add(earlier)
                pending.append(earlier)
    return steps


def _include_siblings(requested: Iterable[Step]) -> set[Step]:
    """Return `requested` with the changes to other instances of the same block that they wait for.

    A stored manifest may lack the edges between those instances, so their tasks can start in any order.
    """
    steps = set(requested)
    pending = [(step, effect_of(step.operation)) for step in steps if isinstance(step.operation, op.ManagedApply)]
    while pending:
        step, effect = pending.pop()
        own = effect.address.instance
        for earlier in step.upstream:
            if isinstance(earlier.operation, op.Mutation) and earlier not in steps:
                other = effect_of(earlier.operation).address.instance
                if other[:2] == own[:2] and other.key != own.key:
                    steps.add(earlier)
                    pending.append((earlier, effect))
    return steps
