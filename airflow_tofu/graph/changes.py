"""Turns each change of a plan into operations, and checks that their operands exist."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.exceptions import InvalidPlanError
from airflow_tofu.graph import operations as op
from airflow_tofu.plan.model import Action, Change
from airflow_tofu.state.addresses import DATA, EPHEMERAL
from airflow_tofu.state.file import ObjectAddress


def operations_of(change: Change, loaded: LoadedPlan) -> Iterator[op.Mutation | op.InstanceCheck | op.DataDrop]:
    """A replacement gives two, and an instance that stays as it is at most a check."""
    action, mode = change.action, change.address.resource.mode
    provider = op.ProviderOpen(op.ProviderConfig(change.provider))
    if mode == EPHEMERAL:
        return
    if action is Action.NO_OP:
        block = loaded.root.find_resource(change.address.block)
        if block and block.lifecycle.has_conditions and not change.deposed:
            yield op.InstanceCheck(op.DesiredInstance(change.address))
    elif mode == DATA:
        is_read = action is Action.READ
        yield op.DataRead(change, _desired(change, loaded), provider) if is_read else op.DataDrop(change.address)
    else:
        depose = op.ManagedDepose(_prior(change, loaded), _deposed_key(change, loaded)) if action.deposes else None
        if action.has_new_value:
            prior = None if action.creates else _prior(change, loaded)
            yield op.ManagedApply(op.ManagedFinalPlan(change, _desired(change, loaded), prior), provider, depose)
        if action.destroys:
            yield op.ManagedDestroy(depose or _prior(change, loaded), provider, change.private)
        if action.forgets:
            yield op.Forget(depose or _prior(change, loaded))


def _desired(change: Change, loaded: LoadedPlan) -> op.DesiredInstance:
    if loaded.root.find_resource(change.address.block) is None:
        raise InvalidPlanError(
            f"The plan changes {change.address}, which its configuration does not declare. If it was made with "
            "`-generate-config-out`, plan again with the generated file in place."
        )
    return op.DesiredInstance(change.address)


def _prior(change: Change, loaded: LoadedPlan) -> op.PriorInstance:
    address = ObjectAddress(change.address, change.deposed)
    entry = loaded.plan.prior_state.objects.get(address)
    if entry is None:
        raise InvalidPlanError(f"The plan changes {change.address}, which its state does not hold. Make a new plan.")
    return op.PriorInstance(address, entry)


def _deposed_key(change: Change, loaded: LoadedPlan) -> str:
    """OpenTofu draws one at random. Ours must be the same in every attempt at the plan."""
    return hashlib.sha256(f"{loaded.digest} {change.address}".encode()).hexdigest()[:8]
