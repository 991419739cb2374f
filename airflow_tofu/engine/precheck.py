"""The check before the first change: everything that the plan needs is supported, and our evaluator agrees with it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from airflow_tofu.backends.kinds import require_supported_backend
from airflow_tofu.config.ignored import ignore_changes
from airflow_tofu.config.providers import function_provider
from airflow_tofu.config.reachability import resource_reads_files
from airflow_tofu.config.references import functions_used
from airflow_tofu.engine.final_plan import plan_again
from airflow_tofu.engine.holdings import Holdings, configured_provider
from airflow_tofu.engine.instances import Desired
from airflow_tofu.engine.provisioners import refuse_unsupported
from airflow_tofu.engine.shared import Shared
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import ConfigurationError, InconsistentPlanError, ProviderError, UnsupportedError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.steps import Step, effect_of
from airflow_tofu.hcl.functions.library import NEEDS_BINARY, is_function
from airflow_tofu.hcl.source import UnsupportedHclError
from airflow_tofu.plan.releases import require_known_release
from airflow_tofu.providers.base import Object, Provider, Subject
from airflow_tofu.state.addresses import BUILTIN_PROVIDER, ConfigResource, Instance, Key
from airflow_tofu.state.objects import TAINTED
from airflow_tofu.values.paths import children, elements
from airflow_tofu.values.types import SetType
from airflow_tofu.values.value import Value, null


def refuse_unsupported_parts(work: Workshop, steps: Sequence[Step]) -> None:
    root = work.loaded.root
    for module in {module.directory: module for module in root.walk()}.values():
        for function in functions_used(module):
            if function.name.startswith("provider::"):
                choice, name = function_provider(module, function.name)
                is_known = work.catalog.has_function(choice.source, name)
            else:
                is_known = is_function(function.name)
            if not is_known:
                raise UnsupportedHclError(f"The function {function.name}() is not supported.", function.location)
            if function.name in NEEDS_BINARY:
                work.binary.require(f"{function.location}: {function.name}()")
    for step in steps:
        match step.operation:
            case op.ManagedApply(op.ManagedFinalPlan(desired=desired, prior=None)):
                block = root.find_resource(desired.address.block)
                refuse_unsupported([item for item in block.provisioners if not item.at_destroy] if block else ())
            case op.ManagedDestroy(op.PriorInstance(address, entry)) if (
                not address.deposed and entry.object.status != TAINTED
            ):
                refuse_unsupported(root.destroy_provisioners(address.instance.block)[1])


async def validate_plan(
    work: Workshop,
    holdings: Holdings,
    steps: Sequence[Step],
    pending: Sequence[Step],
    parallelism: int,
    *,
    has_moved: bool,
) -> None:
    """Raise if those of the plan's `steps` that are `pending` would depart from the saved plan."""
    if not work.journal.is_resumed:
        require_known_release(work.loaded.plan.producer, work.warn)
        work.loaded.verify_variables()
    # A finished plan needs no variables, and a resumed one was validated on the host where it began.
    if any(isinstance(step.operation, op.Mutation | op.Observation) for step in pending):
        work.files.accept_untracked_writes(steps)
        is_checked = work.journal.is_resumed and not has_moved
        after_writers = _find_steps_after_writers(work, pending)
        # Once any step has run, a file may differ from what an earlier read of it put into the plan.
        rehearsal = Rehearsal(work, holdings, set(pending) if work.journal.history.mentioned else after_writers)
        await rehearsal.run(() if is_checked else pending, parallelism)
        for step in pending:
            if step not in after_writers:
                work.files.verify_archives(step)


def _find_steps_after_writers(work: Workshop, pending: Sequence[Step]) -> set[Step]:
    """Return the `pending` steps that wait for a pending step which may write files. `pending` is in graph order."""
    writers = set(filter(work.files.is_writer, pending))
    after_writers: set[Step] = set()
    for step in pending if writers else ():
        if any(earlier in writers or earlier in after_writers for earlier in step.upstream):
            after_writers.add(step)
    return after_writers


class _Mismatch(NamedTuple):
    """A change whose evaluated `config` differs from its planned value at `attribute_names`."""

    operation: op.ManagedApply
    desired: Desired
    config: Value
    attribute_names: list[str]


class Rehearsal:
    """Evaluates every changing instance from the plan's own values, as planning did, and compares.

    A step in `after_writers` that reads files cannot be validated yet, so its errors are left to its final plan.
    """

    def __init__(self, work: Workshop, holdings: Holdings, after_writers: Collection[Step]) -> None:
        self._work = work
        self._holdings = holdings
        self._after_writers = after_writers
        self._evaluator = work.evaluator(applying=False)
        self._stand_ins: dict[tuple[op.ProviderOpen, Key], Shared[Provider]] = {}
        self._mismatches: dict[Step, _Mismatch] = {}
        self._unverified: list[Step] = []
        """The steps whose errors were left to their final plan."""
        self._write_only_addresses: set[Instance] = set()
        self._verifies_data_files = work.loaded.plan.producer.verifies_file_functions

    async def run(self, steps: Sequence[Step], parallelism: int) -> None:
        scope, files = self._evaluator.module(()), self._work.files
        for name in scope.module.variables:
            scope.variable(name)
        evaluated = [step for step in steps if isinstance(step.operation, op.ManagedApply | op.DataRead)]
        verified = dict.fromkeys(
            step for step in evaluated if self._verifies_data_files or isinstance(step.operation, op.ManagedApply)
        )
        # Values are memoised, so a file is attributed to the first group that reads it.
        stable_files = self._evaluate_steps(step for step in verified if step not in self._after_writers)
        writable_files = self._evaluate_steps(step for step in verified if step in self._after_writers)
        self._evaluate_steps(step for step in evaluated if step not in verified)
        await self._verify_mismatches(parallelism)
        files.verify_hashes(stable_files)
        # The files of unverified steps may not have the planned content now. A hash would forbid restoring it.
        hashed_files = stable_files | (writable_files - self._find_files_read_by(self._unverified))
        write_only_steps = (step for step in evaluated if _get_address(step) in self._write_only_addresses)
        secret_files = self._find_files_read_by(list(write_only_steps)) if hashed_files else ()
        files.record_hashes(sorted(hashed_files), secret_files)

    def _find_files_read_by(self, steps: Sequence[Step]) -> set[Path]:
        """Evaluate `steps` again without memoised values, so that files read through shared values count too."""
        if not steps:
            return set()
        self._evaluator = self._work.evaluator(applying=False)
        return self._evaluate_steps(list(steps))

    def _evaluate_steps(self, steps: Iterable[Step]) -> set[Path]:
        """Return the files whose content was read."""
        with self._work.files.capture_accesses() as accesses:
            for step in steps:
                with self._defer_file_errors(step):
                    if isinstance(step.operation, op.DataRead):
                        self._rehearse_read(step.operation)
                    elif isinstance(step.operation, op.ManagedApply) and (
                        mismatch := self._rehearse_apply(step.operation)
                    ):
                        self._mismatches[step] = mismatch
        self._work.files.seen.update(accesses)
        return {path for path, is_read in accesses.items() if is_read}

    async def _verify_mismatches(self, parallelism: int) -> None:
        slots = asyncio.Semaphore(parallelism)

        async def verify_mismatch(step: Step) -> None:
            with self._defer_file_errors(step):
                await self._arbitrate(slots, *self._mismatches[step])

        try:
            errors = await asyncio.gather(*map(verify_mismatch, self._mismatches), return_exceptions=True)
        finally:
            await asyncio.gather(*(shared.close() for shared in self._stand_ins.values()))
        if error := next(filter(None, errors), None):
            raise error

    @contextmanager
    def _defer_file_errors(self, step: Step) -> Iterator[None]:
        try:
            yield
        except (ConfigurationError, InconsistentPlanError):
            if step not in self._after_writers or not self._reads_files(_get_address(step).block):
                raise
            self._unverified.append(step)

    @cached_property
    def _reads_files(self) -> Callable[[ConfigResource], bool]:
        return cache(partial(resource_reads_files, self._work.loaded.root))

    def _rehearse_read(self, operation: op.DataRead) -> None:
        desired = Desired(self._work, self._evaluator, operation.desired.address)
        subject = desired.subject()
        config = desired.config(subject)
        if desired.block.provider.source == BUILTIN_PROVIDER and config.data["backend"].is_known:
            try:
                require_supported_backend(config.data["backend"].data)
            except UnsupportedError as error:
                raise UnsupportedHclError(str(error), desired.block.location) from None
        # One inside a check block was read when planning, so its planned value is the provider's.
        names = [] if desired.block.check else _disputed(config, operation.change.planned_value(subject.schema))
        # A read changes nothing, and uses the current content of its files. Its dependents have their own final plans.
        if names and (self._verifies_data_files or not self._reads_files(desired.address.block)):
            _refuse(desired, names)

    def _rehearse_apply(self, operation: op.ManagedApply) -> _Mismatch | None:
        plan = operation.plan
        desired = Desired(self._work, self._evaluator, plan.desired.address)
        subject = desired.subject()
        wanted = config = desired.config(subject)
        schema, ignored = subject.schema, desired.block.lifecycle.ignore_changes
        if plan.prior and ignored:
            wanted = ignore_changes(ignored, plan.prior.entry.object.value(schema), config, schema)
        if (stored := schema.without_write_only(wanted)) != wanted:
            self._write_only_addresses.add(desired.address)
        names = _disputed(stored, plan.change.planned_value(schema))
        return _Mismatch(operation, desired, config, names) if names else None

    async def _arbitrate(
        self, slots: asyncio.Semaphore, operation: op.ManagedApply, desired: Desired, config: Value, names: list[str]
    ) -> None:
        """Providers reword what they are given, so only the provider can tell that from a real difference."""
        plan, subject = operation.plan, desired.subject()
        # A provider that cannot plan yet will have its say in the final plan.
        with suppress(ProviderError):
            async with slots, self._provider(operation.provider, subject) as provider:
                prior = await provider.upgrade(subject, plan.prior.entry.object) if plan.prior else Object(null())
                planned = await plan_again(provider, subject, desired.block.lifecycle, prior, config)
            still = _disputed(planned.value, plan.change.planned_value(subject.schema))
            _refuse(desired, [name for name in names if name in still])

    def _provider(self, operation: op.ProviderOpen, subject: Subject) -> AbstractAsyncContextManager[Provider]:
        """The run's own, unless that has to wait for other steps."""
        key = self._evaluator.provider_key(subject.address)
        if not self._holdings.opens[operation].upstream:
            return self._holdings.provider(operation, key)
        stand_in = Shared(partial(configured_provider, self._work, self._evaluator, operation.config.address, key))
        return self._stand_ins.setdefault((operation, key), stand_in).use()


def _get_address(step: Step) -> Instance:
    assert isinstance(step.operation, op.Mutation)
    return effect_of(step.operation).address.instance


def _refuse(desired: Desired, names: Sequence[str]) -> None:
    if names:
        raise InconsistentPlanError(
            f"{desired.block.location}: {desired.address} would get another {', '.join(names)} than was planned. "
            "Nothing was changed. A file that it reads may have been edited, or the working directory moved; make a "
            "new plan. If that does not help, it is a fault in airflow-tofu."
        )


def _disputed(ours: Value, planned: Value) -> list[str]:
    return [name for name, value in ours.data.items() if _contradicts(value, planned.data[name])]


def _contradicts(ours: Value, planned: Value) -> bool:
    """What we leave null is the provider's to fill in, and what either side leaves unknown says nothing."""
    if ours.is_null or ours == planned or not ours.is_known or not planned.is_known:
        return False
    if type(ours.data) not in (dict, tuple) or type(ours.data) is not type(planned.data):
        return bool(ours.data != planned.data)
    if isinstance(ours.type, SetType):
        pairs = enumerate(elements(ours))
        # Both are in the same order unless some element is filled in, so the one at the same place comes first.
        return any(
            all(_contradicts(item, other) for other in chain(planned.data[i : i + 1], planned.data))
            for i, item in pairs
        )
    mine, theirs = dict(children(ours)), dict(children(planned))
    return mine.keys() != theirs.keys() or any(_contradicts(mine[step], theirs[step]) for step in mine)
