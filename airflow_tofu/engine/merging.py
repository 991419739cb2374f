"""Folds a journal's results into a state that someone else has changed since. No I/O.

Their work wins: a result goes in only where they left the instance as the plan knew it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Final

import msgspec

from airflow_tofu.engine.entries import Write, fingerprint
from airflow_tofu.engine.history import History
from airflow_tofu.state.addresses import MANAGED, Instance
from airflow_tofu.state.file import ObjectAddress, State
from airflow_tofu.state.objects import StoredObject

_PLACEHOLDER_IDS: Final = (None, "", "-", "none")


class _Identified(msgspec.Struct):
    id: object = None


def merge(writes: Iterable[Write], created: Collection[ObjectAddress], theirs: State) -> tuple[State, list[str]]:
    """Return the merged state, and a line on each instance that was left out of it.

    An object at one of the `created` addresses also goes in where `theirs` has none.
    """
    by_instance: defaultdict[Instance, defaultdict[ObjectAddress, list[Write]]] = defaultdict(lambda: defaultdict(list))
    for write in writes:
        address = write.decoded()[0]
        if address.instance.resource.mode == MANAGED:
            by_instance[address.instance][address].append(write)
    found = {
        address: fingerprint(entry.object) if (entry := theirs.objects.get(address)) else ""
        for changes in by_instance.values()
        for address in changes
    }
    mergeable = {
        instance
        for instance, changes in by_instance.items()
        if all(
            found[address] in _versions(history) or (address in created and not found[address])
            for address, history in changes.items()
        )
    }
    elsewhere = {
        identity_of(address.instance, entry.object): address.instance
        for address, entry in theirs.objects.items()
        if address.instance not in mergeable and address.instance.resource.mode == MANAGED
    }
    elsewhere.pop(None, None)

    objects, left_out = dict(theirs.objects), []
    for instance, changes in by_instance.items():
        finals = dict(history[-1].decoded() for history in changes.values())
        new = [
            entry.object for address, entry in finals.items() if entry and found[address] != fingerprint(entry.object)
        ]
        owners = (elsewhere.get(identity_of(instance, stored), instance) for stored in new)
        twins = [owner for owner in owners if owner != instance]
        if twins:
            left_out.append(f"{instance}: state holds this object as {twins[0]} by now.")
        elif instance in mergeable:
            objects.update({address: entry for address, entry in finals.items() if entry})
            for address in finals.keys() - {address for address, entry in finals.items() if entry}:
                objects.pop(address, None)
        else:
            left_out.append(f"{instance}: someone else has changed its entry. {_advice(instance, new, theirs)}")
    return replace(theirs, objects=objects), left_out


def list_missing_objects(history: History, state: State) -> list[ObjectAddress]:
    """Return the addresses of the objects that the plan created and that `state` does not hold at any address."""
    managed = (item for item in state.objects.items() if item[0].instance.resource.mode == MANAGED)
    identities = {identity_of(address.instance, entry.object) for address, entry in managed}
    missing = []
    for address in history.created:
        if entry := history.written[address]:
            identity = identity_of(address.instance, entry.object)
            if not (identity in identities if identity else address in state.objects):
                missing.append(address)
    return missing


def _versions(history: list[Write]) -> set[str]:
    return {history[0].was, *(fingerprint(write.object) for write in history)}


def _advice(instance: Instance, new: list[StoredObject], theirs: State) -> str:
    current = theirs.objects.get(ObjectAddress(instance))
    held = identity_of(instance, current.object) if current else None
    if any(held is None or identity_of(instance, stored) != held for stored in new):
        return "The object that this plan made is in no state. Import it or delete it."
    return "The next plan will show any difference."


def identity_of(instance: Instance, stored: StoredObject) -> tuple[str, str] | None:
    """Its type and id, if the id tells objects apart."""
    found = msgspec.json.decode(stored.attributes, type=_Identified).id if len(stored.attributes) else None
    return None if found in _PLACEHOLDER_IDS else (instance.resource.type, str(found))
