"""Reads the data sources that the plan had to put off."""

from __future__ import annotations

from msgspec.structs import replace

from airflow_tofu.config.evaluator import Evaluator
from airflow_tofu.engine.attempt import Attempt
from airflow_tofu.engine.entries import CheckReport
from airflow_tofu.engine.holdings import Holdings
from airflow_tofu.engine.instances import Desired, blank_object, require_whole, shown_id, with_marks_of
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import ProviderError
from airflow_tofu.graph import operations as op
from airflow_tofu.state.addresses import qualify
from airflow_tofu.state.file import Entry, ObjectAddress


async def read_data(
    work: Workshop, evaluator: Evaluator, holdings: Holdings, attempt: Attempt, operation: op.DataRead
) -> None:
    address = operation.desired.address
    desired = Desired(work, evaluator, address)
    desired.require_preconditions(attempt)
    subject = desired.subject()
    config = desired.config(subject)
    check = qualify(address.module, f"check.{desired.block.check}") if desired.block.check else None
    key = evaluator.provider_key(address)
    async with holdings.provider(operation.provider, key) as provider:
        try:
            await provider.validate(subject, config)
            value = with_marks_of(config, require_whole(await provider.read_data(subject, config)))
        except ProviderError as error:
            if check is None:
                raise
            attempt.checks.append(CheckReport(check, "fail", (str(error),), is_data_source=True))
            work.warn(f"{check} could not read {address.resource}: {error}")
            return
    if check:
        attempt.checks.append(CheckReport(check, "pass", is_data_source=True))
    producer, schema = work.loaded.plan.producer, subject.schema
    marked = value if producer.is_opentofu else schema.mark_sensitive(value)
    stored = blank_object(work).holding(marked, schema, keeps_invalid_utf8=producer.keeps_invalid_utf8)
    if not producer.stores_data_schema_version:
        stored = replace(stored, schema_version=0)
    seen = work.secrets.learn(schema.mark_sensitive(stored.read_back(value, schema)))
    attempt.store(ObjectAddress(address), Entry(stored, operation.provider.config.address, key))
    attempt.id = shown_id(work, seen)
    evaluator.surroundings.objects.update(address, seen)
    desired.require_postconditions(attempt, seen)
