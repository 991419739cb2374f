"""Answers the requests of a run: with the engine if this runner has the state, or else through the one that does."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from airflow_tofu.bundle.format import BundleError
from airflow_tofu.engine.clearance import NotClearedError
from airflow_tofu.engine.custody import HostedElsewhereError
from airflow_tofu.engine.lease import Holder, LeaseWatch
from airflow_tofu.engine.reports import Event
from airflow_tofu.engine.reviewing import Diffs
from airflow_tofu.engine.run import Run, resolve_doubt
from airflow_tofu.engine.target import Target
from airflow_tofu.exceptions import StalePlanError, TofuError
from airflow_tofu.graph.manifest import Task, upstream_changes
from airflow_tofu.graph.tasks import build_manifest
from airflow_tofu.runner import locating, protocol, shipping
from airflow_tofu.runner.following import Follower
from airflow_tofu.runner.mail import Mailbox


class Host:
    def __init__(self, start: protocol.Start, target: Target, cleanup: ExitStack, on_event: Callable[[Event], None]):
        self.mailbox: asyncio.Future[Mailbox] = asyncio.get_running_loop().create_future()
        """Where other hosts leave requests, once this runner has the state."""
        self._start = start
        self._target = target
        self._cleanup = cleanup
        self._on_event = on_event
        self._watch = LeaseWatch()
        self._follower = Follower(target, self._watch, on_event)
        self._diffs = Diffs(target)
        self._run: Run | None = None
        self._finding: asyncio.Task[Run | Holder] | None = None
        self._refusal: Exception | None = None
        self._is_stopping = False
        self._tasks: dict[int, dict[str, Task]] = {}
        """The manifest's tasks by id, for each `max_tasks` that was asked about."""

    @classmethod
    async def open(cls, start: protocol.Start, on_event: Callable[[Event], None]) -> Host:
        with ExitStack() as cleanup:
            target = await asyncio.to_thread(locating.locate, start.options, start.ticket, cleanup)
            if start.is_pinned:
                await asyncio.to_thread(locating.pin, target, start.options.run)
            return cls(start, target, cleanup.pop_all(), on_event)

    @property
    def is_spent(self) -> bool:
        """Whether this runner was refused the state or has lost it, so that only a new one can go on."""
        return self._refusal is not None or bool(self._run and self._run.custody.loss)

    async def answer(
        self, request: protocol.Lock | protocol.Describe | protocol.Execute | protocol.Commit
    ) -> protocol.Outcome:
        if isinstance(request, protocol.Describe):
            return self._describe(request)
        while isinstance(found := await self._find(), Holder):
            if outcome := await self._follower.ask(found, request):
                return outcome
        match request:
            case protocol.Lock():
                return protocol.Locked(await self._lock(found, request))
            case protocol.Execute():
                await self._diffs.tell(found.work, request.steps)
                return protocol.Executed(await found.execute(request.steps, request.upstream))
            case protocol.Commit():
                self._run, self._is_stopping = None, True
                return protocol.Committed(await found.commit())

    def renew(self) -> None:
        self._target.reconnect()
        if self._run:
            self._run.restart_providers()

    def stop(self) -> None:
        self._is_stopping = True
        self._follower.give_up()
        if self._run:
            self._run.stop()

    async def interrupt(self) -> None:
        """Cancel the provider calls and provisioners in flight."""
        if self._run:
            await self._run.interrupt()

    async def close(self) -> None:
        """Commits, if this runner has the state."""
        with self._cleanup:
            if self._run:
                await self._run.commit()

    async def _find(self) -> Run | Holder:
        """This runner's own run, or the runner on another host that has the state."""
        if self._run:
            return self._run
        if self._refusal:
            raise self._refusal
        if self._finding is None or self._finding.done():
            self._finding = asyncio.create_task(self._take_or_follow())
        return await self._finding

    async def _take_or_follow(self) -> Run | Holder:
        options, target = self._start.options, self._target
        try:
            while not self._is_stopping:
                # Without a ticket there is seldom another host, and opening the run finds one all the same.
                if self._start.ticket or self._watch.version:
                    holder = await asyncio.to_thread(lambda: self._watch.look(target.backend))
                    if holder and holder.serves(options.run, target.plan_id):
                        return holder
                try:
                    self._run = await Run.open(
                        target, options, self._on_event, watch=self._watch, is_cancelled=lambda: self._is_stopping
                    )
                except HostedElsewhereError:
                    continue
                except (StalePlanError, NotClearedError):
                    await self._resolve_refused_plan()
                    raise
                if self._is_stopping:
                    self._run.stop()
                self.mailbox.set_result(Mailbox(target, self._run.custody.holder.id))
                return self._run
            stopped = TofuError("The runner was stopped before it could start this.")
            stopped.retryable = True
            raise stopped
        except Exception as error:
            self._refusal = error
            raise

    async def _resolve_refused_plan(self) -> None:
        """Perform the requested resolution, if any. A plan that cannot resume may still have operations in doubt."""
        request = self._start.request
        if isinstance(request, protocol.Lock) and (resolution := request.resolution):
            options, address = self._start.options, resolution.address
            await resolve_doubt(self._target, options, self._on_event, address, resolution.import_id, options.run)
            self._on_event(Event("", "warning", f"{address} is resolved."))

    async def _lock(self, run: Run, request: protocol.Lock) -> protocol.Ticket | None:
        if resolution := request.resolution:
            await run.resolve(resolution.address, resolution.import_id, request=self._start.options.run)
        await self._diffs.load(run.work)
        if self._target.loaded.plan.backend.kind == "local":
            return None
        if not request.publishes:
            return shipping.ticket_for(self._target, bundle="")
        loop = asyncio.get_running_loop()

        def emit_event(event: Event) -> None:
            loop.call_soon_threadsafe(self._on_event, event)

        try:
            plan_path, reads = Path(self._start.options.plan), shipping.collect_file_reads(run.work)
            return await asyncio.to_thread(
                shipping.publish_bundle, self._target, plan_path, reads, request.bundle_files, emit_event
            )
        except BundleError as error:
            self._on_event(Event("", "warning", f"Only hosts that have the working directory can run this. {error}"))
            return None

    def _describe(self, request: protocol.Describe) -> protocol.Described:
        if request.max_tasks not in self._tasks:
            manifest = build_manifest(self._target.loaded, request.max_tasks)
            self._tasks[request.max_tasks] = {task.id: task for task in manifest.tasks}
        tasks = self._tasks[request.max_tasks]
        if request.task not in tasks:
            raise TofuError(f"The plan has no task `{request.task}`. Its DAG was made from another plan or release.")
        return protocol.Described(tasks[request.task].steps, upstream_changes(tasks[request.task], tasks))
