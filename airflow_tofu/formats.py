"""Reads what this package has stored. Every format is a JSON object with an integer `version`, counted from 1."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, TypeVar

import msgspec

from airflow_tofu.exceptions import TofuError
from airflow_tofu.values.nesting import shallow_json

_Stored = TypeVar("_Stored")


class UnreadableError(TofuError):
    """A stored record cannot be decoded. Code that skips or deletes records must catch a subclass instead."""


class CorruptRecordError(UnreadableError):
    """The record is truncated, is not JSON, or does not match the schema of its version."""


class NewerFormatError(UnreadableError):
    """The record was written by a newer release. It may be intact, so it must not be treated as corrupt."""


class _Header(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)]


def decode_versioned(
    content: bytes | str,
    kind: type[_Stored],
    version: int,
    subject: str,
    *,
    migrations: Mapping[int, Callable[[bytes], _Stored]] | None = None,
) -> _Stored:
    """Decode a record of any format version from 1 to `version`. Error messages begin with `subject`.

    `migrations` maps an older version to a function that decodes its JSON and converts it to `kind`. A version
    without an entry is decoded directly as `kind`, so fields added since need defaults.
    """
    with translate_decode_errors(subject):
        content = shallow_json(content.encode() if isinstance(content, str) else content)
        stored_version = msgspec.json.decode(content, type=_Header).version
        require_supported_version(stored_version, version, subject)
        if migrations and stored_version in migrations:
            return migrations[stored_version](content)
        return msgspec.json.decode(content, type=kind)


def require_supported_version(stored_version: int, current_version: int, subject: str) -> None:
    if stored_version > current_version:
        raise NewerFormatError(f"{subject} has format {stored_version}. Upgrade airflow-tofu to read it.")


@contextmanager
def translate_decode_errors(subject: str) -> Iterator[None]:
    """Raise `CorruptRecordError` for any decoding error in the block."""
    try:
        yield
    except (msgspec.DecodeError, UnicodeError) as error:
        raise CorruptRecordError(f"{subject} cannot be read: {error}.") from None
    except RecursionError:
        raise CorruptRecordError(f"{subject} cannot be read: it is nested too deeply.") from None
