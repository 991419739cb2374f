"""Finds the object that a create made, when its result was lost."""

from __future__ import annotations

from msgspec.structs import replace

from airflow_tofu.engine.merging import identity_of
from airflow_tofu.exceptions import ProviderError, TofuError
from airflow_tofu.providers.base import Object, Planned, Provider, Subject
from airflow_tofu.state.addresses import MANAGED, Instance
from airflow_tofu.state.file import State
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.paths import is_wholly_known, unknown_as_null, unmark_deep


async def find_created(provider: Provider, subject: Subject, import_id: str, planned: Planned) -> Object:
    """As `tofu import`, but what a read cannot see has its planned value, as it would after the create."""
    imported = await provider.import_object(subject, import_id)
    # The object must prove to exist by its id alone, before any planned name can lead the provider to another.
    found = imported if imported.value.is_null else await provider.read(subject, imported)
    if not found.value.is_null:
        expected = unmark_deep(planned.value).data
        known = {name: item for name, item in expected.items() if name != "id" and is_wholly_known(item)}
        seed = subject.schema.object(found.value.data | known)
        found = await provider.read(subject, replace(found, value=seed, private=planned.private or found.private))
    if found.value.is_null:
        raise ProviderError("The provider finds no object with that id.")
    return replace(found, value=unknown_as_null(found.value))


def refuse_known(address: Instance, stored: StoredObject, state: State) -> None:
    """With two addresses for one object, destroying either would destroy both."""
    if identity := identity_of(address, stored):
        for other, entry in state.objects.items():
            is_alike = other.instance.resource[:2] == (MANAGED, address.resource.type)
            if is_alike and identity_of(other.instance, entry.object) == identity:
                advice = "If the create in doubt made no other object, use `--retry`."
                raise TofuError(f"State already holds that object, as {other.instance}. {advice}")
