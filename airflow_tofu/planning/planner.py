"""From a stack's inputs to a published plan. Every call blocks, and takes credentials from the environment.

`tofu plan` runs under our own lease and lock. So it sees the results of any runner that died, and if it is killed
itself, the next run takes the lock over rather than waiting for a person.
"""

from __future__ import annotations

import asyncio
import hashlib
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from airflow_tofu.bundle.hashing import salt_plan_file
from airflow_tofu.bundle.needs import FileReads
from airflow_tofu.config.inputs import Inputs
from airflow_tofu.config.loading import LoadedPlan, load_plan
from airflow_tofu.config.model import Module
from airflow_tofu.config.objects import SchemaLookup
from airflow_tofu.config.root import RootModule
from airflow_tofu.engine.accounts import ACCOUNT_MEMOS
from airflow_tofu.engine.clearance import Request, Terms, Withdrawal, put_on_record, read_clearance
from airflow_tofu.engine.custody import Custody
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.outputs import (
    find_withheld_outputs,
    get_public_outputs,
    read_withheld_outputs,
    store_withheld_outputs,
)
from airflow_tofu.engine.planned_files import FILE_MEMO
from airflow_tofu.engine.redaction import Redactor
from airflow_tofu.engine.reports import Event, RunOptions
from airflow_tofu.engine.reviewing import review_of
from airflow_tofu.engine.run import Run
from airflow_tofu.engine.site import Site
from airflow_tofu.engine.target import Target
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import TofuError
from airflow_tofu.graph.manifest import Manifest
from airflow_tofu.graph.tasks import build_manifest
from airflow_tofu.plan.model import Action, Plan
from airflow_tofu.planning.diagnostics import DiagnosticFormatter
from airflow_tofu.planning.installed_modules import load_installed_modules
from airflow_tofu.planning.order import Order
from airflow_tofu.planning.private_files import PrivateFiles
from airflow_tofu.planning.program import Planned, Program
from airflow_tofu.planning.saved import fetch_plan, require_same_state
from airflow_tofu.planning.standing import standing_of
from airflow_tofu.planning.taint import TaintAnalysis
from airflow_tofu.planning.working_copy import WorkingCopy
from airflow_tofu.providers.catalog import Catalog
from airflow_tofu.review.model import Review
from airflow_tofu.review.storage import store_review
from airflow_tofu.runner import shipping
from airflow_tofu.runner.protocol import Ticket
from airflow_tofu.state.file import State, encode_state
from airflow_tofu.values.json_codec import dump_json, to_python


@dataclass(frozen=True, repr=False)
class Proposal:
    """A plan with changes, examined but not yet published."""

    target: Target
    review: Review
    terms: Terms
    files_read: FileReads


class _SecretSources(NamedTuple):
    redactor: Redactor
    root: Module | None
    schemas: SchemaLookup | None


class Planner:
    """A context manager, which keeps the plan and the values that it was given in private files until it ends.

    :param site: The stack's backend.
    :param root: The stack's root module, as it is in the source.
    :param inputs: Its variables and backend settings.
    :param copy: Where `tofu` runs. The caller has reserved and refreshed it.
    :param binary: `tofu`, `terraform`, or the path of either.
    :param run: What the lease calls this run.
    :param tell: Receives warnings and progress.
    """

    def __init__(
        self,
        site: Site,
        root: RootModule,
        inputs: Inputs,
        copy: WorkingCopy,
        *,
        binary: str,
        run: str,
        tell: Callable[[Event], None],
    ) -> None:
        self._site = site
        self._inputs = inputs
        self._copy = copy
        self._tell = tell
        self._root = root
        self._state = State()
        with ExitStack() as cleanup:
            files = PrivateFiles(cleanup)
            # `init` writes the backend's settings there, keys included. Terraform rejects an empty file.
            files.redirect_file(copy.path / ".terraform" / "terraform.tfstate", b'{"version": 3}')
            self._program = Program(binary, copy.path, files, self, tell)
            self._variables = self._program.variable_options(inputs, self._root.convert(inputs.variables))
            self._plan = files.write_file("plan")
            self._cleanup = cleanup.pop_all()
        self._options = RunOptions(
            plan=str(self._plan), working_dir=str(copy.path), lock_timeout=0, run=run, installs_providers=True
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def interrupt(self) -> None:
        self._program.interrupt()

    def fingerprint_of_variables(self) -> str:
        """A hash of the variables that are not secret, wherever they are given."""
        values = self._root.values(self._inputs, self._root.public_variables())
        return hashlib.sha256(dump_json({name: to_python(value) for name, value in values.items()})).hexdigest()

    def remaining_changes(self, order: Order) -> Planned:
        """Plans again after an apply, with the modules that are there already."""
        with self._holding(fetches_modules=False):
            return self._program.plan([*self._variables, *order.options()], self._plan)

    def propose(self, order: Order, supersedes: Collection[str]) -> Proposal | None:
        """Makes or fetches a plan, and withdraws those that it supersedes. None if nothing would change."""
        with self._holding(fetches_modules=True) as custody:
            if order.saved_plan:
                self._plan.write_bytes(fetch_plan(self._site, order.saved_plan))
                has_changes = True
            else:
                has_changes = self._program.plan([*self._variables, *order.options()], self._plan).has_changes
                salt_plan_file(self._plan)
            target = self._target(order.saved_plan)
            if order.saved_plan:
                self._require_usable(target, custody)
            if order.replace:
                _require_replaced(order.replace, target.loaded.plan)
            for earlier in set(supersedes) - {target.plan_id}:
                reason = "is superseded by a newer plan, so it can no longer be resumed. Trigger the stack's DAG."
                if not standing_of(self._site, earlier).is_applied:
                    put_on_record(self._site.backend, earlier, Withdrawal(kind="superseded", reason=reason))
        if order.action != "detect drift":
            # Only this plan can be applied from now on, even after a drift check has installed newer providers.
            self._copy.retain_providers(target.loaded.plan.provider_locks)
        return asyncio.run(self._examine(target, will_apply=order.action != "detect drift")) if has_changes else None

    def outputs(self) -> dict[str, Any]:
        """The root outputs of the state that was planned from, without those that are or contain a secret."""
        if all(output.sensitive for output in self._state.outputs.values()):
            return {}
        redactor, _, schemas = self._load_secrets()
        withheld = find_withheld_outputs(self._state, redactor, redactor.finder)
        if schemas:
            store_withheld_outputs(self._site.backend, withheld)
        else:
            withheld |= read_withheld_outputs(self._site.backend)
        return get_public_outputs(self._state, withheld)

    def redact_text(self, text: str) -> str:
        return self._load_secrets().redactor.redact(text)

    def create_formatter(self, *, has_read_resources: bool) -> DiagnosticFormatter:
        redactor, root, schemas = self._load_secrets()
        taint = TaintAnalysis(root, schemas, has_read_resources=has_read_resources or bool(schemas)) if root else None
        return DiagnosticFormatter(redactor, taint)

    def show(self) -> dict[str, Any]:
        """The plan as `tofu show -json` gives it, secrets included."""
        return self._program.show(self._plan, self._variables if self._inputs.is_opentofu else [])

    def keep_review(self, proposal: Proposal) -> Ticket:
        """Stores the plan's review, and returns a ticket that leads the plan page to it. It names no bundle yet."""
        store_review(self._site.backend, proposal.review)
        return shipping.ticket_for(proposal.target, bundle="")

    def refuse(self, proposal: Proposal, reason: str) -> None:
        put_on_record(self._site.backend, proposal.target.plan_id, Withdrawal(kind="refused", reason=reason))

    def publish(
        self, proposal: Proposal, *, request: Request | None, max_tasks: int, bundle_files: Collection[str]
    ) -> tuple[Ticket, Manifest]:
        """Puts the plan where workers find it.

        The request for approval is stored first, so that a plan that needs one is never within reach without it.
        """
        target = proposal.target
        for record in filter(None, (request, proposal.terms)):
            put_on_record(self._site.backend, target.plan_id, record)
        ticket = shipping.publish_bundle(
            target, self._plan, proposal.files_read, bundle_files, self._tell, self._inputs
        )
        return ticket, build_manifest(target.loaded, max_tasks)

    @contextmanager
    def _holding(self, *, fetches_modules: bool) -> Iterator[Custody]:
        """Holds the state and runs `init`, in that order: `init` refuses a state that a crash left without a digest."""
        self._site.version = self._program.version()
        with asyncio.Runner() as loop:
            custody = Custody(self._site, self._options, self._tell)
            try:
                loop.run(custody.take())
                self._state = custody.state.current
                for doubt in custody.doubts():
                    self._tell(Event("", "warning", str(doubt)))
                if self._inputs.workspace != "default" and not custody.state.digest:
                    # This is all that a workspace is. `tofu workspace new` would wait for our lock.
                    empty = State(self._site.version, lineage=str(uuid.uuid4()))
                    self._site.backend.write_state(encode_state(empty), replacing=None)
                if fetches_modules:  # Or each worker would stay with whichever version it first met.
                    shutil.rmtree(self._copy.path / ".terraform" / "modules", ignore_errors=True)
                self._program.initialise(self._inputs, self._variables)
                self._copy.prune_providers()
                yield custody
            finally:
                loop.run(custody.release())

    def _load_plan(self, name: str, *, allow_errored: bool = False) -> LoadedPlan:
        given = self._root.values(self._inputs, self._root.variables_to_apply())
        return load_plan(self._plan, self._copy.path, known=given, name=name, allow_errored=allow_errored)

    def _target(self, name: str) -> Target:
        loaded = self._load_plan(name)
        require_same_state(self._site, loaded.plan.backend)
        # Whoever saved the plan may have reached the state with credentials that are not the stack's.
        target = Target(replace(loaded, plan=replace(loaded.plan, backend=self._site.settings)))
        target.backend = self._site.backend
        return target

    def _require_usable(self, target: Target, custody: Custody) -> None:
        clearance = read_clearance(self._site.backend, target.plan_id)
        journal = Journal(target, target.plan_id, "")
        journal.load()
        is_settled = clearance.decision or clearance.withdrawal
        objection = clearance.objection(target.loaded.digest) if is_settled else None
        if refusal := objection or custody.state.objection_to(target.loaded.plan, journal):
            raise refusal

    async def _examine(self, target: Target, *, will_apply: bool) -> Proposal:
        """A plan that cannot be applied is refused now, before anyone is asked to approve it."""
        async with Run.preview(target, self._options, self._tell, rehearses=will_apply) as work:
            return Proposal(target, review_of(work), _terms(work), shipping.collect_file_reads(work))

    def _load_secrets(self) -> _SecretSources:
        """Seed from the saved plan, which a failed `tofu plan` writes too, with the data sources that it has read."""
        values = self._root.values(self._inputs, self._root.secret_variables())
        try:
            loaded = self._load_plan("", allow_errored=True)
            with closing(Catalog(loaded.plan, loaded.working_dir, lambda _address, _remote: None, None)) as catalog:
                catalog.load(())
        except TofuError:
            redactor = Redactor.from_state(self._site, self._state, self._root, values)
            with suppress(TofuError):  # `tofu` has reported the invalid value.
                values |= self._root.values(self._inputs, self._root.public_variables())
            if root := load_installed_modules(self._copy.path, self._site.version, self._inputs, values):
                redactor.register_module_defaults(root)
            return _SecretSources(redactor, root, None)
        redactor = Redactor.from_plan(loaded, catalog.schema)
        redactor.register_variables(loaded.root.variables.values(), values)
        redactor.register_state(self._state)
        return _SecretSources(redactor, loaded.root, catalog.schema)


def _require_replaced(addresses: Collection[str], plan: Plan) -> None:
    """`tofu` passes over an address that matches nothing, so a mistyped one would look like a rotated secret."""
    changing = {str(change.address) for change in plan.changes if change.action is not Action.NO_OP}
    for address in addresses:
        if address not in changing:
            raise TofuError(
                f"{address} under Replace matches nothing that this plan changes. Write it as `tofu state list` does."
            )


def _terms(work: Workshop) -> Terms:
    """The AWS accounts, regions and file hashes that the rehearsal saw, and that the real run must find too."""
    memos = work.journal.history.memos.values()
    return Terms(memos=tuple(memo for memo in memos if memo.name.startswith((*ACCOUNT_MEMOS, FILE_MEMO))))
