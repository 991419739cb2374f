"""What operations work with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from airflow_tofu.backends.base import Backend
from airflow_tofu.config.decode import decode_body
from airflow_tofu.config.evaluator import Evaluator, Surroundings
from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.config.objects import Objects
from airflow_tofu.engine.binary import PlanningBinary
from airflow_tofu.engine.clearance import NotClearedError
from airflow_tofu.engine.custody import Custody
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.outputs import find_withheld_outputs, get_public_outputs, store_withheld_outputs
from airflow_tofu.engine.planned_files import PlannedFiles
from airflow_tofu.engine.redaction import Redactor
from airflow_tofu.engine.reports import Event
from airflow_tofu.exceptions import BackendError
from airflow_tofu.hcl.functions.library import NEEDS_BINARY
from airflow_tofu.providers.base import Subject
from airflow_tofu.providers.catalog import Catalog
from airflow_tofu.state.addresses import Instance
from airflow_tofu.state.file import State
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.value import Value


@dataclass
class Workshop:
    loaded: LoadedPlan
    catalog: Catalog
    custody: Custody
    binary: PlanningBinary
    on_event: Callable[[Event], None]
    bundle: str | None = None
    """The digest of the bundle that the plan came from."""
    is_interrupted: bool = False
    """Calls in flight have been asked to end early."""
    _warnings: set[str] = field(default_factory=set)

    @property
    def journal(self) -> Journal:
        return self.custody.journal

    @property
    def objection(self) -> NotClearedError | None:
        return self.custody.clearance.objection(self.loaded.digest, self.bundle)

    @cached_property
    def files(self) -> PlannedFiles:
        return PlannedFiles(self.loaded, self.journal)

    @cached_property
    def secrets(self) -> Redactor:
        """`evaluator` adds the journal's results, and each step adds the values that it obtains."""
        return Redactor.from_plan(self.loaded, self.catalog.schema)

    def learn_credentials(self) -> None:
        self.secrets.register_credentials()

    def collect_public_outputs(self, state: State, backend: Backend) -> dict[str, Any]:
        """Return the outputs of `state`, this plan's result, that may be shown. Record the withheld ones. Blocks."""
        if all(output.sensitive for output in state.outputs.values()):
            return {}
        history = self.journal.history
        self.secrets.register_results(history.written, history.outputs)
        withheld = find_withheld_outputs(state, self.secrets, self.secrets.finder)
        if history.is_committed:
            try:
                store_withheld_outputs(backend, withheld)
            except BackendError as error:
                self.warn(f"The names of the outputs that contain a secret could not be stored for TofuHook. {error}")
        return get_public_outputs(state, withheld)

    def evaluator(self, *, applying: bool) -> Evaluator:
        """One that sees the results so far, or else only what the plan knew."""
        loaded = self.loaded
        objects = Objects(loaded.plan, self.catalog.schema, self.secrets)
        history = self.journal.history
        if applying:
            self.secrets.register_results(history.written, history.outputs)
        for address, entry in history.written.items() if applying else ():
            if entry and not address.deposed:
                objects.update(address.instance, entry.object)
        surroundings = Surroundings(
            plan=loaded.plan,
            variables=loaded.variables,
            working_dir=loaded.working_dir,
            objects=objects,
            secrets=self.secrets,
            ask_binary=self.binary.ask,
            on_need=partial(self._note_need, is_rehearsal=not applying),
            call_provider=self.catalog.call_function,
        )
        return Evaluator(loaded.root, surroundings, self.journal if applying else None)

    def subject(self, address: Instance, source: str, evaluator: Evaluator) -> Subject:
        schemas = self.catalog.schemas(source)
        module = self.loaded.root.find(address.block.module)
        body = module.provider_metas.get(source) if module else None
        meta = decode_body(body, schemas.meta, evaluator.module(address.module)) if body and schemas.meta else None
        return Subject(address, schemas.resource(address.resource), meta)

    def guard(self, value: Value, schema: Schema) -> Value:
        """Remembers the secrets in a value that a provider is about to see, and may echo. Returns the value."""
        self.secrets.learn(schema.mark_write_only(schema.mark_sensitive(value)))
        return value

    def tell(self, event: Event) -> None:
        self.on_event(Event(event.step, event.kind, self.secrets.redact(event.text)))

    def warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self.tell(Event("", "warning", text))

    def _note_need(self, function: str, files: Sequence[Path], *, is_rehearsal: bool) -> None:
        self.files.record_access(function, files, is_rehearsal=is_rehearsal)
        if function in NEEDS_BINARY:
            self.binary.require(f"{function}()")
