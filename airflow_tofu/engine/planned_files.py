"""Verifies that the files which a plan reads change only through the plan's own steps.

A saved plan cannot show that a template was edited if the template's arguments are unknown. So the preflight check
journals the hash of each file that a resource reads, and every later read must match it. A file that changes while
one of the plan's writer steps runs, such as a provisioner, gets its new hash journaled instead.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

import msgspec

from airflow_tofu.config.credential_files import is_credential_file
from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.engine.entries import Memo
from airflow_tofu.engine.journal import Journal
from airflow_tofu.exceptions import InconsistentPlanError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.steps import Step
from airflow_tofu.plan.model import Change
from airflow_tofu.state.addresses import DATA
from airflow_tofu.values.msgpack_codec import decode_msgpack, encode_msgpack
from airflow_tofu.values.types import DYNAMIC
from airflow_tofu.values.value import null, string

FILE_MEMO: Final = "file "
"""The name prefix of the journal memos that hold file hashes."""
_TRACKED_MEMO: Final = "tracked "
"""The name prefix of the memos that mark each writer step whose file modifications are journaled."""
_SUPERSEDED_MEMO: Final = "superseded "
"""The name prefix of the memos that list the hashes that files had before a writer step modified them."""
_WRITER_PROVIDERS: Final = frozenset({"archive", "external", "local", "shell"})
"""The types of the providers that write local files or run local programs."""
_UPLOADING_TYPES: Final = frozenset({"aws_s3_bucket_object", "aws_s3_object"})
"""The resource types whose update uploads the source file again, even if neither its path nor its hash changes."""
_MISSING: Final = ""
"""The hash of a file that cannot be read."""
_SECRET_PREFIX: Final = "scrypt:"
"""Marks the hash of a file that holds a secret."""

_FileVersion: TypeAlias = tuple[int, int, int] | None
FileAccesses: TypeAlias = dict[Path, bool]
"""Maps each path to whether its content was read, as opposed to only its existence."""


class _Archive(NamedTuple):
    """The output of an `archive_file` data source that was read at plan time."""

    name: str
    sha256: str
    path_bytes: bytes
    hash_bytes: Sequence[bytes]
    """With `path_bytes`, the strings by which a planned value can refer to the archive."""

    def is_deployed_by(self, change: Change) -> bool:
        """Return whether `change` creates an object from the archive, or sets its path or one of its hashes."""
        markers = (self.path_bytes, *self.hash_bytes)
        return change.action.creates or any(item in change.after and item not in change.before for item in markers)


class PlannedFiles:
    def __init__(self, loaded: LoadedPlan, journal: Journal) -> None:
        self.seen: set[Path] = set()
        """The paths that the preflight check accessed for the plan's changes."""
        self._loaded = loaded
        self._journal = journal
        self._accesses: FileAccesses | None = None
        self._running_writer_count = 0
        self._versions: dict[str, _FileVersion] = {}
        """While a writer step runs, the version of each hashed file before that step could modify it."""

    def record_access(self, function: str, paths: Sequence[Path], *, is_rehearsal: bool) -> None:
        """Receive the `paths` that the HCL `function` accessed. During the apply, verify those that it read."""
        reads_content = not function.endswith(("fileset", "fileexists"))
        if not is_rehearsal:
            self.verify_hashes(paths if reads_content else ())
        elif self._accesses is not None:
            self._accesses.update({path: reads_content or self._accesses.get(path, False) for path in paths})

    @contextmanager
    def capture_accesses(self) -> Iterator[FileAccesses]:
        """Collect the files that plan-time evaluation accesses inside the block, which must not await."""
        self._accesses = {}
        try:
            yield self._accesses
        finally:
            self._accesses = None

    def record_hashes(self, paths: Iterable[Path], secret_paths: Collection[Path]) -> None:
        """Journal the hash of each of `paths` that has none yet. State will not hold the content of `secret_paths`."""
        for path in paths:
            if (name := self._get_name(path)) not in self._expected_hashes:
                if path in secret_paths or is_credential_file(path):
                    self._expected_hashes[name] = _SECRET_PREFIX
                self._record_hash(name)

    def verify_hashes(self, paths: Iterable[Path]) -> None:
        for name in map(self._get_name, paths):
            if name in self._expected_hashes:
                self._verify_hash(name)

    def verify_archives(self, step: Step) -> None:
        """Raise if an archive that `step` deploys is missing, or was rebuilt, as by a later `tofu plan`."""
        if isinstance(step.operation, op.ManagedApply):
            change = step.operation.plan.change
            may_upload = change.address.resource.type in _UPLOADING_TYPES
            for archive in self._archives:
                if archive.path_bytes in change.after and (
                    archive.is_deployed_by(change) or (may_upload and self._compute_hash(archive.name) != _MISSING)
                ):
                    self._verify_hash(archive.name)

    def is_writer(self, step: Step) -> bool:
        """Return whether `step` may write local files."""
        root = self._loaded.root
        match operation := step.operation:
            case op.ManagedApply(op.ManagedFinalPlan(desired=desired, prior=None)):
                block = root.find_resource(desired.address.block)
                if block and any(not provisioner.at_destroy for provisioner in block.provisioners):
                    return True
            case op.ManagedDestroy(target) if root.destroy_provisioners(target.address.instance.block)[1]:
                return True
        return (
            isinstance(operation, op.ManagedApply | op.ManagedDestroy | op.DataRead)
            and operation.provider.config.address.source.rpartition("/")[2] in _WRITER_PROVIDERS
        )

    @contextmanager
    def track_step(self, step: Step) -> Iterator[None]:
        """Wrap the execution of `step`. The hashes of the files that it modifies are journaled before its result."""
        self.verify_archives(step)
        if not (self._expected_hashes and self.is_writer(step)):
            yield
            return
        if not self._running_writer_count:
            self._versions = {name: self._get_version(name) for name in self._expected_hashes}
        self._running_writer_count += 1
        try:
            yield
        finally:
            for name in self._versions:
                self._record_if_modified(name)
            self._running_writer_count -= 1
        self._journal.settle(_TRACKED_MEMO + step.id, null())

    def accept_untracked_writes(self, steps: Iterable[Step]) -> None:
        """Journal the current hashes if a writer step ran untracked: in a process that was killed, or in release 0.1.

        A file that is missing or has a superseded hash is not accepted, since this host may lack what a step wrote.
        """
        history = self._journal.history
        untracked = [step for step in steps if self._is_untracked(step) and self.is_writer(step)]
        if not (untracked and self._expected_hashes):
            return
        for name in self._expected_hashes:
            is_superseded = f"{_SUPERSEDED_MEMO}{name} {self._compute_hash(name)}" in history.memos
            if self._get_version(name) and not is_superseded:
                self._record_hash(name)
        for step in untracked:
            if history.is_done(step.id):
                self._journal.settle(_TRACKED_MEMO + step.id, null())

    def _is_untracked(self, step: Step) -> bool:
        """Return whether `step` has begun, and has neither failed nor journaled the files that it modified."""
        history = self._journal.history
        if step.id not in history.mentioned or _TRACKED_MEMO + step.id in history.memos:
            return False
        result, position = history.results.get(step.id, (None, 0))
        return not (result and result.outcome in ("failed", "spent") and position == history.mentioned[step.id])

    def _verify_hash(self, name: str) -> None:
        if self._running_writer_count:
            self._record_if_modified(name)
        if self._compute_hash(name) != self._expected_hashes[name]:
            raise InconsistentPlanError(
                f"{name} is missing, or is not the file that was planned with. Restore it, or make a new plan."
            )

    def _record_if_modified(self, name: str) -> None:
        if (version := self._get_version(name)) != self._versions[name]:
            self._versions[name] = version
            self._record_hash(name)

    def _record_hash(self, name: str) -> None:
        sha256, previous_hash = self._compute_hash(name), self._expected_hashes.get(name)
        if sha256 != previous_hash:
            if previous_hash not in (None, _SECRET_PREFIX):
                self._journal.settle(f"{_SUPERSEDED_MEMO}{name} {previous_hash}", null())
            self._expected_hashes[name] = sha256
            self._journal.add(Memo(f"{FILE_MEMO}{name}", encode_msgpack(string(sha256), DYNAMIC), False))

    @cached_property
    def _expected_hashes(self) -> dict[str, str]:
        """By file name. First accessed by the preflight check, after the journal is loaded."""
        return {archive.name: archive.sha256 for archive in self._archives} | {
            name.removeprefix(FILE_MEMO): decode_msgpack(memo.value, DYNAMIC).data
            for name, memo in self._journal.history.memos.items()
            if name.startswith(FILE_MEMO)
        }

    @cached_property
    def _archives(self) -> list[_Archive]:
        """The archives whose path is in a planned value."""
        plan = self._loaded.plan
        changes = {change.address: change for change in plan.changes if change.action.has_new_value}
        archives = []
        for (instance, _), entry in plan.prior_state.objects.items():
            if instance.resource[:2] == (DATA, "archive_file") and instance not in changes:
                attributes = msgspec.json.decode(entry.object.attributes)
                path, sha256 = attributes["output_path"], attributes.get("output_sha256")
                if sha256 and any(path.encode() in change.after for change in changes.values()):
                    hashes = [
                        value.encode() for key, value in attributes.items() if value and ("sha" in key or "md5" in key)
                    ]
                    name = self._get_name(self._loaded.working_dir / path)
                    archives.append(_Archive(name, sha256, path.encode(), hashes))
        return archives

    def _get_name(self, path: Path) -> str:
        return os.path.relpath(path, self._loaded.working_dir)

    def _get_version(self, name: str) -> _FileVersion:
        try:
            status = (self._loaded.working_dir / name).stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns

    def _compute_hash(self, name: str) -> str:
        try:
            sha256 = _hash_file(self._loaded.working_dir / name, self._get_version(name))
        except OSError:
            sha256 = _MISSING
        if self._expected_hashes.get(name, "").startswith(_SECRET_PREFIX):
            return _SECRET_PREFIX + hash_secret(sha256.encode(), self._loaded.digest)
        return sha256


@lru_cache(maxsize=4096)
def hash_secret(secret: bytes, salt: str) -> str:
    """Return a slow, salted and truncated hash: enough to detect a change, and too short to confirm a guess."""
    return hashlib.scrypt(secret, salt=salt.encode(), n=1 << 14, r=8, p=1, dklen=3).hex()


@lru_cache(maxsize=4096)
def _hash_file(path: Path, version: _FileVersion) -> str:
    """`version` is only part of the cache key."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
