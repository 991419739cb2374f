"""Publishes a plan as a bundle beside its state, for the runners of other hosts. Every call blocks."""

from __future__ import annotations

import hashlib
import socket
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from airflow_tofu.backends.base import MissingRecordError
from airflow_tofu.backends.secrets import public_settings
from airflow_tofu.bundle.contents import BundleContents, select_saved_plan_contents, select_stack_contents
from airflow_tofu.bundle.credentials import without_credentials
from airflow_tofu.bundle.format import BundleError, pack
from airflow_tofu.bundle.hashing import KeyedHasher
from airflow_tofu.bundle.needs import FileReads, find_needed_files, iter_changing_expressions, needs_same_path
from airflow_tofu.config.inputs import Inputs
from airflow_tofu.config.reachability import (
    ScopedExpression,
    calls_file_function,
    compute_closure,
    iter_consumer_expressions,
    iter_provider_expressions,
)
from airflow_tofu.encryption.cipher import is_encrypted
from airflow_tofu.engine.reports import Event
from airflow_tofu.engine.target import Target
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import TofuError
from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.plan.identity import plan_id
from airflow_tofu.runner.protocol import Ticket


def collect_file_reads(work: Workshop) -> FileReads:
    """Return the files that the apply will read, by evaluating every call of a file function from the plan.

    Call it on the thread that evaluates for `work`.
    """
    root, evaluator = work.loaded.root, work.evaluator(applying=False)

    def collect_paths(expressions: Iterable[ScopedExpression]) -> set[Path]:
        with work.files.capture_accesses() as accesses:
            for module, expression in expressions:
                # An expression that fails here, such as one that needs `each`, names its files only as text.
                with suppress(TofuError):
                    for scope in evaluator.instances_of(module.path) if calls_file_function(expression) else ():
                        evaluate(expression, scope)
        return set(accesses)

    by_providers = collect_paths(compute_closure(iter_provider_expressions(root)).expressions)
    # Locals, module inputs and outputs are evaluated even if the resources that read them do not change.
    definitions = compute_closure(iter_consumer_expressions(root)).definitions
    by_others = collect_paths([*definitions, *iter_changing_expressions(work.loaded)])
    return FileReads(by_providers, by_others | work.files.seen)


def publish_bundle(
    target: Target,
    plan_path: Path,
    reads: FileReads,
    patterns: Collection[str],
    on_event: Callable[[Event], object],
    stack: Inputs | None = None,
) -> Ticket:
    """Store the plan's bundle, unless it has one. So a file that is edited later is never included.

    `patterns` are the globs of the option `bundle_files`. With `stack`, the bundle omits what the stack's workers have.
    """
    backend, record_name, loaded = target.backend, f"{target.plan_id}/ticket", target.loaded
    try:
        hasher = KeyedHasher.from_plan(plan_path.read_bytes()) if stack else KeyedHasher("")
        with suppress(MissingRecordError):
            return replace(msgspec.json.decode(backend.read_record(record_name), type=Ticket), hash_key=hasher.key)
        needed = find_needed_files(loaded, reads, patterns)
        contents = (
            select_stack_contents(loaded, needed, stack, hasher)
            if stack
            else select_saved_plan_contents(loaded, needed)
        )
        content = _build_bundle(target, plan_path, contents)
    except msgspec.DecodeError:
        raise BundleError(f"The record {record_name} is corrupt. Delete it to publish the bundle again.") from None
    except OSError as error:
        raise BundleError(f"{error.filename} cannot be read: {error.strerror}.") from None
    ticket = ticket_for(target, hashlib.sha256(content).hexdigest())
    backend.create_record(bundle_name(ticket), content)
    backend.create_record(record_name, msgspec.json.encode(ticket))
    for warning in contents.warnings:
        on_event(Event("", "warning", warning))
    return replace(ticket, hash_key=hasher.key)


def _build_bundle(target: Target, plan_path: Path, contents: BundleContents) -> bytes:
    loaded, cipher, plan = target.loaded, target.encryption.plan, plan_path.read_bytes()
    plan = without_credentials(
        cipher.decrypt(plan) if cipher and is_encrypted(plan) else plan,
        loaded.plan.backend.settings,
        {variable.name for variable in contents.external_variables},
        {name for file in contents.external_files for name in file.plan_entries},
    )
    content = pack(
        plan,
        loaded.digest,
        loaded.working_dir,
        contents.paths,
        needs_same_path=needs_same_path(loaded),
        external_files=contents.external_files,
        external_variables=contents.external_variables,
    )
    return cipher.encrypt(content) if cipher else content


def ticket_for(target: Target, bundle: str) -> Ticket:
    return Ticket(
        digest=target.loaded.digest,
        bundle=bundle,
        origin=origin_of(target.working_dir),
        backend=public_settings(target.settings.settings),
        workspace=target.settings.workspace,
    )


def bundle_name(ticket: Ticket) -> str:
    return f"{plan_id(ticket.digest)}/bundle/{ticket.bundle}"


def origin_of(working_dir: Path) -> str:
    """Stands for this folder on this host, without naming either."""
    return hashlib.sha256(f"{socket.gethostname()} {working_dir}".encode()).hexdigest()[:16]
