"""A bundle is a zip file: a header, the plan, and the files that the plan needs. Its name is its SHA-256.

Since version 2, the header also lists the files and variables that each host must supply itself.
"""

from __future__ import annotations

import hashlib
import io
import posixpath
import shutil
import stat
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from airflow_tofu.exceptions import TofuError
from airflow_tofu.formats import decode_versioned
from airflow_tofu.plan.archive import ZIP_ERRORS, read_entry

FORMAT_VERSION: Final = 2
MAX_BYTES: Final = 1 << 30
MAX_FILES: Final = 100_000
REPLAN_ADVICE: Final = (
    "Trigger the stack's DAG, or for a saved plan run `airflow-tofu recover` and then make a new plan."
)
"""Either way, results that are only in the journal reach the state before the next plan reads it."""
_MAX_HEADER_BYTES: Final = 64 << 20
_HEADER, _PLAN, _FILES = "bundle.json", "plan", "files/"


class BundleError(TofuError):
    """A bundle cannot be made or used."""


class File(Struct, frozen=True):
    path: str
    """Relative to the working directory. It may begin with `..`, as the folders of modules do."""
    sha256: str
    is_executable: bool


class ExternalFile(Struct, frozen=True):
    """A file whose content is not in the bundle."""

    path: str
    digest: str | None
    """The keyed hash of the planned content. None for credentials, which may be rotated."""
    is_required: bool = False
    """A pending change names or reads it, so the plan is refused on a host that lacks the planned content."""
    plan_entries: tuple[str, ...] = ()
    """For a configuration file, the entries that were removed from the bundle's plan."""


class ExternalVariable(Struct, frozen=True):
    """A root variable that was removed from the bundle's plan."""

    name: str
    digest: str | None
    """The keyed hash of the planned value. None for credentials, which may be rotated."""


class Header(Struct, frozen=True):
    version: int
    digest: str
    """The digest of the plan file as saved. The bundle's copy lacks backend credentials, so it has another."""
    working_dir: str
    needs_same_path: bool
    """The plan holds the working directory's absolute path."""
    files: list[File]
    external_files: Sequence[ExternalFile] = ()
    external_variables: Sequence[ExternalVariable] = ()


def pack(
    plan: bytes,
    digest: str,
    working_dir: Path,
    paths: Collection[str],
    *,
    needs_same_path: bool,
    external_files: Sequence[ExternalFile] = (),
    external_variables: Sequence[ExternalVariable] = (),
) -> bytes:
    sizes = {path: (working_dir / path).stat().st_size for path in paths}
    if len(sizes) > MAX_FILES or len(plan) + sum(sizes.values()) > MAX_BYTES:
        raise BundleError(
            f"The plan and the files that it names exceed {MAX_BYTES >> 30} GiB or {MAX_FILES:,} files. "
            f"The largest is {max(sizes, key=sizes.__getitem__, default='the plan')}."
        )
    packed, files = io.BytesIO(), []
    with zipfile.ZipFile(packed, "w") as archive:
        # A bare ZipInfo has a fixed date, so that the same content always has the same name.
        archive.writestr(zipfile.ZipInfo(_PLAN), plan)
        for number, path in enumerate(sorted(paths)):
            content, mode = (working_dir / path).read_bytes(), (working_dir / path).stat().st_mode
            archive.writestr(zipfile.ZipInfo(f"{_FILES}{number}"), content, zipfile.ZIP_DEFLATED, compresslevel=1)
            files.append(File(path, hashlib.sha256(content).hexdigest(), bool(mode & stat.S_IXUSR)))
        header = Header(
            FORMAT_VERSION, digest, str(working_dir), needs_same_path, files, external_files, external_variables
        )
        archive.writestr(zipfile.ZipInfo(_HEADER), msgspec.json.encode(header), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


class Bundle:
    def __init__(self, content: bytes) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(content))
            entries = self._archive.infolist()
            if (
                len(entries) > MAX_FILES + 2
                or self._archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES
                or sum(entry.file_size for entry in entries) > MAX_BYTES + _MAX_HEADER_BYTES
            ):
                raise BundleError(f"The bundle unpacks to more than {MAX_BYTES >> 30} GiB or {MAX_FILES:,} files.")
        except (*ZIP_ERRORS, KeyError):
            raise _damaged() from None
        self.header = decode_versioned(self._read(_HEADER), Header, FORMAT_VERSION, "The bundle")

    @property
    def plan(self) -> bytes:
        return self._read(_PLAN)

    def is_present_in(self, working_dir: Path) -> bool:
        def is_there(file: File) -> bool:
            with (working_dir / file.path).open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256

        try:
            return working_dir.is_dir() and all(map(is_there, self.header.files))
        except OSError:
            return False

    def unpack(self, folder: Path, external_paths: Mapping[str, Path] | None = None) -> Path:
        """Returns the working directory. It has its old path under `folder`, so `..` leads where it did.

        `external_paths` maps the path of each external file to the local file to copy there.
        """
        old = self.header.working_dir
        working_dir = _inside(folder, old)
        try:
            working_dir.mkdir(parents=True, exist_ok=True)
            for number, file in enumerate(self.header.files):
                content, path = self._read(f"{_FILES}{number}"), _inside(folder, f"{old}/{file.path}")
                if hashlib.sha256(content).hexdigest() != file.sha256:
                    raise _damaged()
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                path.chmod(0o755 if file.is_executable else 0o644)
            for name, source in (external_paths or {}).items():
                path = _inside(folder, f"{old}/{name}")
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, path)
        except (OSError, ValueError) as error:
            raise BundleError(f"The bundle cannot be unpacked: {error}.") from None
        return working_dir

    def _read(self, name: str) -> bytes:
        try:
            return read_entry(self._archive, self._archive.getinfo(name))
        except (*ZIP_ERRORS, KeyError):
            raise _damaged() from None


def _inside(folder: Path, path: str) -> Path:
    """Places a path under the folder, however many `..` it has. A bundle holds no links that could lead out again."""
    return folder / posixpath.normpath(f"/{path}").lstrip("/")


def _damaged() -> BundleError:
    return BundleError(f"The plan's bundle is damaged. {REPLAN_ADVICE}")
