"""What managed resources, data sources and ephemeral resources have in common."""

from __future__ import annotations

from airflow_tofu.config.conditions import Verdict, judge
from airflow_tofu.config.decode import decode_body
from airflow_tofu.config.evaluator import Evaluator
from airflow_tofu.engine.attempt import Attempt
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import ProviderError
from airflow_tofu.hcl.scopes import Bindings, Scope
from airflow_tofu.hcl.source import HclError
from airflow_tofu.providers.base import Subject
from airflow_tofu.state.addresses import Instance
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.paths import is_wholly_known, mark_paths, marked_paths
from airflow_tofu.values.utf8 import replace_surrogates
from airflow_tofu.values.value import SENSITIVE, Value


class Desired:
    """An instance as the configuration wants it."""

    def __init__(self, work: Workshop, evaluator: Evaluator, address: Instance) -> None:
        self.address = address
        self.block, self.scope = evaluator.instance(address)
        self._work = work
        self._evaluator = evaluator
        self._preconditions: list[Verdict] = []

    def subject(self) -> Subject:
        return self._work.subject(self.address, self.block.provider.source, self._evaluator)

    def config(self, subject: Subject) -> Value:
        config = self._work.guard(decode_body(self.block.arguments, subject.schema, self.scope), subject.schema)
        if self._evaluator.recorder and not is_wholly_known(config):
            raise HclError("The configuration still has unknown values. Make a new plan.", self.block.location)
        return config

    def scope_with(self, own_value: Value) -> Scope:
        return Bindings(self.scope, {"self": own_value})

    def require_preconditions(self, attempt: Attempt) -> None:
        lifecycle = self.block.lifecycle
        self._preconditions = judge(lifecycle.preconditions, self.scope, "A precondition")
        attempt.require(str(self.address), self._preconditions, unchecked=bool(lifecycle.postconditions))

    def require_postconditions(self, attempt: Attempt, own_value: Value) -> None:
        if conditions := self.block.lifecycle.postconditions:
            verdicts = judge(conditions, self.scope_with(own_value), "A postcondition")
            attempt.require(str(self.address), [*self._preconditions, *verdicts])


def with_marks_of(source: Value, value: Value) -> Value:
    """A provider's answer, sensitive wherever the question was."""
    return mark_paths(value, marked_paths(source, SENSITIVE), SENSITIVE)


def require_whole(value: Value) -> Value:
    if value.is_null or not is_wholly_known(value):
        raise ProviderError("The provider returned no result, or one with unknown values. That is a fault in it.")
    return value


def blank_object(work: Workshop) -> StoredObject:
    producer = work.loaded.plan.producer
    always_versioned = producer.stores_identity and not producer.is_opentofu
    return StoredObject(schema_version=0, identity_schema_version=0 if always_versioned else None)


def shown_id(work: Workshop, value: Value) -> str | None:
    """The object's id, unless it is sensitive or has a secret in it."""
    found = value.data.get("id") if type(value.data) is dict and not value.marks else None
    if found is None or found.marks or type(found.data) is not str:
        return None
    return replace_surrogates(found.data) if work.secrets.redact(found.data) == found.data else None
