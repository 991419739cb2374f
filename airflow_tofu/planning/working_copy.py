"""A private, writable copy of a working directory, which may be read-only and may change at any moment.

The copy has the directory's own path under a folder of ours, so relative paths lead where they did.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from airflow_tofu.bundle.external import CLAIM_MARKER
from airflow_tofu.config.inputs import Inputs
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.constants import constant_text
from airflow_tofu.hcl.parser import parse_file
from airflow_tofu.plan.archive import LOCK_ENTRY
from airflow_tofu.plan.model import ProviderLock
from airflow_tofu.planning.plan_folder import writing_to
from airflow_tofu.planning.survey import Survey, relative_paths, survey


class _Placed(Struct, frozen=True, array_like=True):
    stamps: str = ""
    """The inode, size and change time of the original and the copy. While they stay the same, so does the content."""
    content: str = ""


class _Listing(Struct):
    source: str = ""
    placed: dict[str, _Placed] = {}
    """Only these are ever removed, so what providers wrote stays, as it does in a person's own checkout."""
    fingerprint: str = ""


class WorkingCopy:
    def __init__(self, source: Path, folder: Path) -> None:
        self._source = source.resolve()
        self._folder = folder.resolve()
        self._root = self._folder / "work"
        self._listing = self._folder / "work.json"
        self._retained_providers = self._folder / "providers.txt"
        self.path = self._mirror(self._source)

    @property
    def fingerprint(self) -> str:
        """A hash of the files as they were last copied from this source, or empty if they never were."""
        listing = self._read_listing()
        return listing.fingerprint if listing.source == str(self._source) else ""

    @contextmanager
    def reserved(self, *, waits: bool = True) -> Iterator[bool]:
        """Gives whether this process now has the copy to itself, which a refresh needs."""
        with writing_to(self._folder.parent):
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self._folder / "work.lock").open("w")
        with lock:
            is_reserved = False
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
                is_reserved = True
            yield is_reserved

    def refresh(self, more: Iterable[str] = ()) -> None:
        """Brings the copy up to date. `more` are further paths that it needs, relative to the source."""
        try:
            self._refresh(survey(self._source, more, self._folder.parent))
        except OSError as error:
            raise ConfigurationError(
                f"{self._source} cannot be copied to {self._folder}: {error.filename}: {error.strerror}."
            ) from None

    def retain_providers(self, locks: Mapping[str, ProviderLock]) -> None:
        """Protect the releases in `locks` from `prune_providers`, in place of those that were protected before."""
        self._retained_providers.write_text("\n".join(f"{source}/{lock.version}" for source, lock in locks.items()))
        self.prune_providers()

    def prune_providers(self) -> None:
        """Delete each provider release that is neither in the lock file nor retained. Call it after `tofu init`."""
        needed = set()
        with suppress(FileNotFoundError):
            needed.update(self._retained_providers.read_text().split())
        with suppress(FileNotFoundError):
            for block in parse_file((self.path / LOCK_ENTRY).read_bytes(), LOCK_ENTRY).content({"provider": 1})[1]:
                if block.type == "provider":
                    needed.add(f"{block.labels[0]}/{constant_text(block.body.content({})[0]['version'].expression)}")
        providers = self.path / ".terraform" / "providers"
        # A release is at HOST/NAMESPACE/TYPE/VERSION. Its links into a plugin cache or a mirror are not followed.
        for release in list(providers.glob("*/*/*/*")):
            if release.relative_to(providers).as_posix() not in needed:
                _remove(release)

    def _refresh(self, found: Survey) -> None:
        old = self._read_listing()
        if old.source != str(self._source):
            self._start_over(old)
            old = _Listing()
        # Outermost first, so that nothing is ever removed through a link.
        for path in sorted(map(Path, old.placed)):
            copy = self._mirror(path)
            if copy.is_symlink() or (path not in found.copied and path not in found.around and not path.is_dir()):
                _remove(copy)
        _remove(self.path / CLAIM_MARKER)
        # One that `init` wrote would hold providers back where the source has none.
        _remove(self.path / ".terraform.lock.hcl")
        placed = {str(path): _Placed() for path in (*found.copied, *found.linked)}
        self._write_listing(_Listing(str(self._source), placed))

        for folder in found.around:
            self._mirror(folder).mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        for path in sorted(found.copied):
            placed[str(path)] = self._copy(path, old.placed.get(str(path)), follows_link=path in found.tops)
            digest.update(os.fsencode(f"{os.path.relpath(path, self._source)}\0{placed[str(path)].content}\0"))
        for path in found.linked:
            _remove(self._mirror(path))
            self._mirror(path).symlink_to(path)
        self._write_listing(_Listing(str(self._source), placed, digest.hexdigest()))

    def _copy(self, path: Path, before: _Placed | None, *, follows_link: bool) -> _Placed:
        copy = self._mirror(path)
        if path.is_symlink() and not follows_link:
            _remove(copy)
            copy.symlink_to(path.readlink())
            return _Placed(content=str(path.readlink()))
        if path.is_dir():
            if not copy.is_dir():
                _remove(copy)
                copy.mkdir()
            return _Placed()
        if not path.is_file():
            return _Placed()
        original = _stamp(path)
        if before and before.stamps == original + _stamp(copy):
            return before
        _remove(copy)
        shutil.copy2(path, copy)
        with copy.open("rb") as content:
            return _Placed(original + _stamp(copy), hashlib.file_digest(content, "sha256").hexdigest())

    def _start_over(self, old: _Listing) -> None:
        """Empties the copy for a new source, but keeps its providers: some deployments give each commit a folder."""
        downloads = self._folder / "downloads"
        with suppress(OSError):
            (self._mirror(Path(old.source or "/")) / ".terraform").rename(downloads)
        _remove(self._root)
        self.path.mkdir(parents=True)
        with suppress(FileNotFoundError):
            downloads.rename(self.path / ".terraform")

    def _mirror(self, path: Path) -> Path:
        return self._root / path.relative_to("/")

    def _read_listing(self) -> _Listing:
        try:
            return msgspec.json.decode(self._listing.read_bytes(), type=_Listing)
        except (FileNotFoundError, msgspec.DecodeError):
            return _Listing()

    def _write_listing(self, listing: _Listing) -> None:
        self._listing.write_bytes(msgspec.json.encode(listing))


def named_files(inputs: Inputs, secret: Collection[str]) -> tuple[str, ...]:
    """The relative paths that the inputs add to those in the files. Airflow stores them, so none is from a secret."""
    public = [value for name, value in inputs.variables.items() if name not in secret]
    files = (name for name in inputs.var_files if not Path(name).is_absolute())
    return (*files, *relative_paths(msgspec.json.encode(public).decode()))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns};"


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
