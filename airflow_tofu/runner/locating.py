"""Finds a run's plan on whichever host its runner starts: in its working directory, or in its bundle. Calls block."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from airflow_tofu.backends.base import ConflictError
from airflow_tofu.backends.secrets import with_secrets_of
from airflow_tofu.bundle.credentials import restore_entries
from airflow_tofu.bundle.external import CLAIM_MARKER, ExternalInputs
from airflow_tofu.bundle.format import REPLAN_ADVICE, Bundle, BundleError
from airflow_tofu.bundle.hashing import KeyedHasher
from airflow_tofu.config.inputs import Inputs
from airflow_tofu.config.loading import load_plan
from airflow_tofu.config.model import Module
from airflow_tofu.config.root import RootModule
from airflow_tofu.config.static_scope import StaticScope
from airflow_tofu.encryption.cipher import EncryptionError, is_encrypted
from airflow_tofu.encryption.settings import Encryption, load_encryption
from airflow_tofu.engine.reports import RunOptions
from airflow_tofu.engine.site import Site
from airflow_tofu.engine.target import Target
from airflow_tofu.exceptions import StalePlanError
from airflow_tofu.formats import CorruptRecordError
from airflow_tofu.janitor import Janitor
from airflow_tofu.plan.identity import plan_id
from airflow_tofu.plan.model import BackendSettings
from airflow_tofu.runner.protocol import Ticket
from airflow_tofu.runner.shipping import bundle_name, origin_of
from airflow_tofu.values.value import Value


def pin(target: Target, run: str) -> None:
    """Keeps a run with the plan that it began with, in a DAG whose id does not change with the plan."""
    name = f"run-{hashlib.sha256(run.encode()).hexdigest()[:24]}/pin"
    try:
        target.backend.create_record(name, target.loaded.digest.encode())
    except ConflictError:
        pinned = target.backend.read_record(name)
        if not re.fullmatch(rb"[0-9a-f]{64}", pinned):
            raise CorruptRecordError(
                f"The record {name}, which names this run's plan, is corrupt. Trigger a new run."
            ) from None
        raise _another_plan(pinned.decode(), target.loaded.digest) from None


def _another_plan(pinned: str, found: str) -> StalePlanError:
    return StalePlanError(
        f"This run began with plan {plan_id(pinned)}, but the plan file now holds {plan_id(found)}. "
        "Trigger a new run to apply the new plan, or put the old file back to finish this one."
    )


def locate(options: RunOptions, ticket: Ticket | None, cleanup: ExitStack) -> Target:
    """The plan in its working directory if this host has that, or else in a private copy that `cleanup` removes."""
    working_dir = Path(options.working_dir)
    if ticket and options.digest not in (None, ticket.digest):
        raise _another_plan(ticket.digest, options.digest or "")
    if ticket is None or (ticket.origin == origin_of(working_dir) and options.plan and working_dir.is_dir()):
        return Target.of(options)

    own = Target.of(options) if options.plan and working_dir.is_dir() else None
    site, known = (own, {}) if own else _connect(ticket, options.stack)
    bundle = _download(ticket, site)
    header = bundle.header
    source_dir = Path(options.stack.directory) if options.stack else working_dir if options.working_dir else None
    external = ExternalInputs(header, KeyedHasher(ticket.hash_key), source_dir)
    is_in_place = (
        bool(options.working_dir)
        and (header.working_dir == str(working_dir) or not header.needs_same_path)
        and (_claim_working_copy(bundle, external, working_dir) if options.stack else bundle.is_present_in(working_dir))
    )
    if own and is_in_place:
        return Target(own.loaded, has_moved=True, bundle=ticket.bundle)

    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="airflow-tofu-bundle-")))
    cleanup.callback(Janitor(folder=folder).dismiss)
    if not is_in_place:
        working_dir = bundle.unpack(folder / "files", external.find_files())
        os.environ.pop("TF_DATA_DIR", None)
    if own:
        loaded = own.loaded
    else:
        (folder / "plan").write_bytes(restore_entries(bundle.plan, external.read_plan_entries(working_dir)))
        names = [variable.name for variable in header.external_variables]
        if options.stack and (remaining := {*names} - known.keys()):
            root = RootModule.of(options.stack)
            known |= root.values(options.stack, remaining & root.public_variables())
        loaded = load_plan(
            folder / "plan", working_dir, options.variables, known=known, is_from_bundle=True, external_variables=names
        )
    loaded = replace(
        loaded, digest=header.digest, working_dir=working_dir, plan=replace(loaded.plan, backend=site.settings)
    )
    target = Target(loaded, has_moved=True, bundle=ticket.bundle)
    # Not raised here: a host that cannot apply the plan can still relay requests to one that can.
    target.obstacle = external.check_variables(loaded) or (None if is_in_place else external.check_files(working_dir))
    if header.needs_same_path and not is_in_place:
        target.obstacle = BundleError(
            f"The plan holds the absolute path {header.working_dir}, and this host lacks that folder or its files. "
            "This host applied nothing. Run its tasks where it was made, or plan without `abspath` and `path.cwd`."
        )
    return target


def _claim_working_copy(bundle: Bundle, external: ExternalInputs, working_dir: Path) -> bool:
    """Return whether a stack's working copy has the plan's files, or had them before the plan itself modified them."""
    marker, digest = working_dir / CLAIM_MARKER, bundle.header.digest
    try:
        if not (marker.is_file() and marker.read_text() == digest):
            if not (bundle.is_present_in(working_dir) and external.is_present_in(working_dir)):
                return False
            marker.parent.mkdir(exist_ok=True)
            marker.write_text(digest)
        external.update_credentials(working_dir)
    except OSError:
        return False
    return True


def encryption_for(ticket: Ticket) -> Encryption:
    """The encryption that the environment sets up, for a host that has no configuration at hand."""
    return load_encryption([], StaticScope(Module((), ".", None), {}, Path.cwd(), ticket.workspace))


def _connect(ticket: Ticket, stack: Inputs | None) -> tuple[Site, dict[str, Value]]:
    """The backend that a ticket leads to, and the values of the variables that the plan does not hold."""
    settings, known, here = ticket.backend, {}, Path(stack.directory if stack else "/")
    if stack:
        root = RootModule.of(stack)
        # The configuration may have moved on to another state since. The plan stays with its own.
        settings = with_secrets_of(root.backend(stack).settings, settings)
        encryption, known = root.encryption(stack), root.values(stack, root.variables_to_apply())
    else:
        encryption = encryption_for(ticket)
    backend = BackendSettings("s3", settings, ticket.workspace)
    return Site(backend, here, encryption, plan_id=plan_id(ticket.digest)), known


def _download(ticket: Ticket, site: Site) -> Bundle:
    backend, encryption = site.backend, site.encryption
    content = backend.read_record(bundle_name(ticket))
    if hashlib.sha256(content).hexdigest() != ticket.bundle:
        raise BundleError(f"The bundle beside {backend.location} is not the one that was published. {REPLAN_ADVICE}")
    if is_encrypted(content):
        if encryption.plan is None:
            raise EncryptionError("The plan is encrypted, and this host lacks its configuration. Set TF_ENCRYPTION.")
        content = encryption.plan.decrypt(content)
    bundle = Bundle(content)
    if bundle.header.digest != ticket.digest:
        raise _another_plan(ticket.digest, bundle.header.digest)
    return bundle
