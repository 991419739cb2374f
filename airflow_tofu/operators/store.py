"""Private copies of plans with their manifests, and which runs use them.

    <plan_folder>/<name>/plans/<plan id>/   plan, manifest.json, unfinished/<run>; its time is that of the last use

The DAG processor cannot ask the database which runs are unfinished, and XCom does not survive a clear; hence files.
Many processes use them at once, so each appears whole or not at all.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from airflow.sdk import conf

from airflow_tofu.exceptions import InvalidPlanError
from airflow_tofu.formats import CorruptRecordError
from airflow_tofu.graph.manifest import Manifest, decode_manifest, encode_manifest
from airflow_tofu.hooks.environment import plan_folder
from airflow_tofu.plan.identity import plan_digest, plan_id
from airflow_tofu.planning.plan_folder import writing_to

RECENT_PLANS = 5
"""How many replaced plans are kept although they have no unfinished run."""


@dataclass(frozen=True, kw_only=True)
class KeptPlan:
    folder: Path
    manifest: Manifest

    @property
    def path(self) -> Path:
        return self.folder / "plan"

    def join(self, run: str) -> None:
        """Notes that a run uses the plan, which is then kept until `finish`."""
        with writing_to(self.folder):
            self._unfinished(run).touch()
            os.utime(self.folder)

    def finish(self, run: str) -> None:
        self._unfinished(run).unlink(missing_ok=True)

    def _unfinished(self, run: str) -> Path:
        return self.folder / "unfinished" / _file_name(run)


class PlanStore:
    """The plans of one DAG or task group.

    :param name: Unique in this Airflow, and valid as a DAG id.
    """

    def __init__(self, *, name: str) -> None:
        self._root = plan_folder()
        self._plans = self._root / name / "plans"

    def keep(self, plan: Path, working_dir: Path, max_tasks: int) -> KeptPlan:
        """Copies a plan file into the store. Only the first call for each plan does more than hash it."""
        try:
            content = plan.read_bytes()
        except OSError as error:
            raise InvalidPlanError(
                f"The plan {plan} cannot be read: {error.strerror}. Correct `plan`, or save one with `tofu plan -out`."
            ) from None
        with writing_to(self._root):
            return self._keep(content, plan, working_dir, max_tasks)

    def _keep(self, content: bytes, plan: Path, working_dir: Path, max_tasks: int) -> KeptPlan:
        digest = plan_digest(content)
        if not (self._plans / plan_id(digest)).exists():
            manifest = _build_manifest(plan, working_dir, max_tasks)
            if manifest.digest != digest:  # The file was replaced meanwhile.
                return self.keep(plan, working_dir, max_tasks)
            self._add(content, manifest)
            self.prune()
        folder = self._plans / plan_id(digest)
        try:
            kept = self.get(folder.name)
        except CorruptRecordError:
            kept = _rebuild_manifest(folder, working_dir, max_tasks)
        # A DAG must not change its shape under a run.
        if kept.manifest.max_tasks != max_tasks and not _last_uses(folder / "unfinished"):
            kept = _rebuild_manifest(folder, working_dir, max_tasks)
        os.utime(folder)
        return kept

    def get(self, identifier: str) -> KeptPlan:
        folder = self._plans / identifier
        return KeptPlan(folder=folder, manifest=decode_manifest((folder / "manifest.json").read_bytes()))

    def plan_ids(self) -> list[str]:
        """The ids of the kept plans, the most recently used first."""
        used = _last_uses(self._plans)
        return [folder.name for folder in sorted(used, key=used.__getitem__, reverse=True) if folder.name[0] != "."]

    def prune(self) -> None:
        """Removes what is past its retention, and plans that are neither recent nor unfinished."""
        oldest = time.time() - conf.getfloat("tofu", "plan_retention_days") * 24 * 3600
        newest_first = self.plan_ids()
        for folder, used in _last_uses(self._plans).items():
            is_surplus = folder.name in newest_first[1 + RECENT_PLANS :] and not _last_uses(folder / "unfinished")
            if folder.name not in newest_first[:1] and (used < oldest or is_surplus):
                with suppress(OSError), tempfile.TemporaryDirectory(prefix=".", dir=self._plans) as trash:
                    folder.rename(Path(trash, "plan"))

    def _add(self, content: bytes, manifest: Manifest) -> None:
        for folder in (self._root, self._plans.parent, self._plans):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        destination = self._plans / manifest.plan_id
        draft = Path(tempfile.mkdtemp(prefix=".", dir=self._plans))
        try:
            (draft / "plan").touch(mode=0o600)
            (draft / "plan").write_bytes(content)
            (draft / "manifest.json").write_bytes(encode_manifest(manifest))
            (draft / "unfinished").mkdir()
            draft.rename(destination)
        except OSError:
            shutil.rmtree(draft)
            if not destination.exists():
                raise


def _rebuild_manifest(plan_directory: Path, working_dir: Path, max_tasks: int) -> KeptPlan:
    manifest = _build_manifest(plan_directory / "plan", working_dir, max_tasks)
    with tempfile.NamedTemporaryFile(dir=plan_directory, delete=False) as draft:
        draft.write(encode_manifest(manifest))
    Path(draft.name).replace(plan_directory / "manifest.json")
    return KeptPlan(folder=plan_directory, manifest=manifest)


def _build_manifest(plan: Path, working_dir: Path, max_tasks: int) -> Manifest:
    from airflow_tofu.config.loading import load_plan
    from airflow_tofu.graph.tasks import build_manifest

    return build_manifest(load_plan(plan, working_dir), max_tasks)


def _last_uses(folder: Path) -> dict[Path, float]:
    """When each entry of a folder was last touched."""
    uses = {}
    for entry in folder.glob("*"):
        with suppress(FileNotFoundError):
            uses[entry] = entry.stat().st_mtime
    return uses


def _file_name(run: str) -> str:
    return hashlib.sha256(run.encode()).hexdigest()[:32]
