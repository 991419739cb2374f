"""The journal's format. A record is a batch of entries, stored as JSON beside the state."""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import suppress
from typing import Final, Literal, TypeAlias

import msgspec
from msgspec import Struct

from airflow_tofu.formats import decode_versioned
from airflow_tofu.state import file
from airflow_tofu.state.addresses import format_key, parse_instance, parse_provider
from airflow_tofu.state.objects import StoredObject

FORMAT_VERSION: Final = 2
"""Version 1 lacks `Started.writes`, `Intent.cause`, `Checkpoint.serial` and `Committed.write_count`."""

_RECORD_HEADER: Final = re.compile(r'\{"version":\d+,"writer":"([^"]*)","entries":\[')

Call: TypeAlias = Literal["create", "update", "destroy", "provision", "compute"]
"""`compute`: a create that makes nothing outside state."""
DOUBTFUL_CALLS: Final[tuple[Call, ...]] = ("create", "provision")
"""Without its result, nothing tells what such a call has done."""
Outcome: TypeAlias = Literal["done", "partial", "failed", "spent", "doubt"]
"""`partial`: one part of the step is done, either the object's create or its destroy provisioners. `failed`: it can be
tried again. `spent`: it failed after making its change, so only a new plan can go on. `doubt`: nobody knows."""
Status: TypeAlias = Literal["pass", "unknown", "fail", "error"]


Cause: TypeAlias = Literal["", "lost record", "missing from state"]
"""Why recovery added an intent, to put its address in doubt. Empty for the intent of a provider call."""


class Write(Struct, frozen=True, omit_defaults=True):
    """Puts an object in state, or with no object removes one."""

    address: str
    deposed: str = ""
    object: StoredObject | None = None
    provider: str = ""
    was: str = ""
    """The fingerprint of the object that was there."""

    def decoded(self) -> tuple[file.ObjectAddress, file.Entry | None]:
        entry = file.Entry(self.object, *parse_provider(self.provider)) if self.object else None
        return file.ObjectAddress(parse_instance(self.address), self.deposed), entry


class CheckReport(Struct, frozen=True, omit_defaults=True):
    address: str
    status: Status
    messages: tuple[str, ...] = ()
    is_data_source: bool = False
    """A `check` block's data source reports apart from its assertions."""


class _Entry(Struct, frozen=True, omit_defaults=True):
    """Subclasses name their `tag` explicitly, because it is stored."""


class Started(_Entry, frozen=True, tag="started"):
    """The plan was found to fit the state."""

    digest: str
    """Of the plan file."""
    base: str
    """The digest of that state. Empty if there was none."""
    lineage: str
    version: str
    """Of the program that made the plan."""
    writes: tuple[Write, ...] = ()
    """The plan's moves and imports, relative to the `base` state, so that a replay does not need the plan."""


class Sealed(_Entry, frozen=True, tag="sealed"):
    """Takes the record's name that an earlier runner would write next, so that it can add nothing more."""


class Intent(_Entry, frozen=True, kw_only=True, tag="intent"):
    """Durable before the call that it announces."""

    step: str
    call: Call
    address: str
    time: str
    clues: str = ""
    """What a person could find a new object by."""
    openings: dict[str, str] = {}
    """For each ephemeral resource that may feed a write-only argument, a random name of that opening of it.
    For each such variable, a short digest."""
    cause: Cause = ""


class Result(_Entry, frozen=True, kw_only=True, tag="result"):
    """Ends a step's intent, if it has one. Durable before anything that depends on the step starts."""

    step: str
    outcome: Outcome
    started: str
    seconds: float
    message: str = ""
    id: str | None = None
    writes: tuple[Write, ...] = ()
    outputs: dict[str, file.StoredOutput | None] = {}
    checks: tuple[CheckReport, ...] = ()
    intent: int = 0
    """The position in the journal of the intent that it ends."""


class Settled(_Entry, frozen=True, tag="settled"):
    """Ends an intent that has no result: a person has closed its doubt, or its call was withdrawn before it began."""

    step: str


class Answered(_Entry, frozen=True, tag="answered"):
    """A request to settle doubts is used up. A DAG run can be replayed, but its word held for those doubts alone."""

    request: str


class Memo(_Entry, frozen=True, tag="memo"):
    """The result of a function that would give another one after a crash."""

    name: str
    value: bytes
    """As msgpack, with its type."""
    is_sensitive: bool = False


class Checkpoint(_Entry, frozen=True, tag="checkpoint"):
    """Durable before the state with this digest is written. That state holds every earlier result."""

    digest: str
    serial: int = 0


class Stored(_Entry, frozen=True, tag="stored"):
    """The checkpoint with this digest was written."""

    digest: str


class Merged(_Entry, frozen=True, tag="merged"):
    """The results so far went into a state that someone else had changed."""

    left_out: tuple[str, ...] = ()
    """A line on each one that did not."""


class Committed(_Entry, frozen=True, tag="committed"):
    """State holds every result, and no call is in flight."""

    write_count: int | None = None
    """The number of writes that the journal held. A reader that finds more has a record that the writer lacked."""


Entry: TypeAlias = (
    Started | Sealed | Intent | Result | Settled | Answered | Memo | Checkpoint | Stored | Merged | Committed
)


class Record(Struct):
    version: int
    writer: str
    """The runner's id. It also tells apart two runners that would write the same entries under the same name."""
    entries: list[Entry]


def encode_record(entries: list[Entry], writer: str) -> bytes:
    return msgspec.json.encode(Record(FORMAT_VERSION, writer, entries))


def decode_record(content: bytes, name: str) -> Record:
    return decode_versioned(content, Record, FORMAT_VERSION, f"The record {name}")


def salvage_record(content: bytes) -> Record:
    """Return the complete entries at the start of a truncated record."""
    text = content.decode(errors="replace")
    header = _RECORD_HEADER.match(text)
    record = Record(FORMAT_VERSION, header[1] if header else "", [])
    if header:
        start, decoder = header.end(), json.JSONDecoder()
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            while "\ufffd" not in text[start : (end := decoder.raw_decode(text, start)[1])]:
                record.entries.append(msgspec.json.decode(text[start:end], type=Entry))
                start = end + 1
    return record


def build_write(address: file.ObjectAddress, entry: file.Entry | None, previous: file.Entry | None) -> Write:
    """Return the write that replaces `previous` with `entry` at `address`."""
    provider = f"{entry.provider}{format_key(entry.provider_key)}" if entry else ""
    was = fingerprint(previous.object if previous else None)
    return Write(str(address.instance), address.deposed, entry.object if entry else None, provider, was)


def fingerprint(stored: StoredObject | None) -> str:
    """The same for the same attributes and taint, whichever program laid out their JSON."""
    if stored is None:
        return ""
    attributes = msgspec.json.decode(stored.attributes) if len(stored.attributes) else stored.attributes_flat
    return hashlib.sha256(msgspec.json.encode([stored.status, attributes], order="sorted")).hexdigest()[:16]
