"""What a task and its runner say to each other: one line of JSON for each message.

A connection carries one request. The runner answers `Accepted`, any number of `Progress` and `Renew`, and one outcome.
A connection that ends before `Accepted` met a runner that was leaving; nothing was done, and the request may be sent
again. Runners on different hosts pass the same requests and replies through the backend, but never `Credentials`.

During an upgrade the two ends can run different releases. A new field with a default is compatible. Any other change
must increment `FORMAT_VERSION`, so that an older release rejects the message instead of misreading it.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Final, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from airflow_tofu.engine.reports import ChangeResult, Event, Report, RunOptions, Summary
from airflow_tofu.formats import require_supported_version, translate_decode_errors

FORMAT_VERSION: Final = 1
_RETRY_ADVICE: Final = (
    "Retry the task: changes that are finished or in progress are not repeated. If the error recurs, check that all "
    "workers have the same airflow-tofu release and encryption keys."
)

_MessageT = TypeVar("_MessageT")


class _Message(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION


class _Header(Struct):
    version: int = 1
    """The first release omits it."""


class Ticket(Struct, frozen=True, kw_only=True):
    """Leads any host to a plan's bundle. It holds no secret, and travels in XCom."""

    digest: str
    bundle: str
    origin: str
    """Stands for the host and the folder that it was made from."""
    backend: dict[str, Any]
    workspace: str
    hash_key: str = ""
    """The key of the hashes in a stack's bundle. It is never stored in the backend, and is useless without it."""


class Resolution(Struct, frozen=True):
    address: str
    import_id: str | None
    """None allows a retry."""


class Lock(_Message, frozen=True, tag="Lock"):
    """Waits until a runner holds the state, and publishes the plan for other hosts."""

    resolution: Resolution | None = None
    bundle_files: tuple[str, ...] = ()
    publishes: bool = True
    """False when no other task will need the plan. The ticket then only says where its records are."""


class Describe(_Message, frozen=True, tag="Describe"):
    """Asks what a task is to do, for a host that has no manifest."""

    task: str
    max_tasks: int


class Execute(_Message, frozen=True, tag="Execute"):
    steps: tuple[str, ...]
    upstream: tuple[ChangeResult, ...] = ()


class Commit(_Message, frozen=True, tag="Commit"):
    """Writes state, unlocks and ends the runner that holds it."""


class Leave(_Message, frozen=True, tag="Leave"):
    """Ends this host's runner, once its calls in flight have finished. Another host's can then take over."""


Request: TypeAlias = Lock | Describe | Execute | Commit | Leave


class Credentials(Struct, frozen=True):
    """The runner's environment, which holds secrets, and when it expires."""

    environment: dict[str, str]
    expires: float | None = None


class Start(_Message, frozen=True, kw_only=True):
    """Takes the place of the request on the connection that a new runner inherits. It holds secrets."""

    options: RunOptions
    ticket: Ticket | None
    is_pinned: bool
    """Whether the run could come to see another plan."""
    credentials: Credentials
    idle_seconds: float
    request: Request


class Accepted(_Message, frozen=True, tag="Accepted"):
    pid: int


class Progress(_Message, frozen=True, tag="Progress"):
    event: Event


class Renew(_Message, frozen=True, tag="Renew"):
    """Asks the task for a line with `Credentials`, or with null."""


class Locked(_Message, frozen=True, tag="Locked"):
    ticket: Ticket | None


class Described(_Message, frozen=True, tag="Described"):
    steps: tuple[str, ...]
    upstream_changes: tuple[str, ...]


class Executed(_Message, frozen=True, tag="Executed"):
    report: Report


class Committed(_Message, frozen=True, tag="Committed"):
    summary: Summary


class Left(_Message, frozen=True, tag="Left"):
    pass


class Failed(_Message, frozen=True, tag="Failed"):
    message: str
    retryable: bool
    is_busy: bool = False


Outcome: TypeAlias = Locked | Described | Executed | Committed | Left | Failed
Reply: TypeAlias = Accepted | Progress | Renew | Outcome


def _decode(decoder: msgspec.json.Decoder[_MessageT], subject: str, content: bytes | msgspec.Raw) -> _MessageT:
    """Raise `UnreadableError` if `content` is corrupt or has a newer version."""
    with translate_decode_errors(subject):
        header = msgspec.json.decode(content, type=_Header | None)
        if header:
            require_supported_version(header.version, FORMAT_VERSION, subject)
        return decoder.decode(content)


decode_start = partial(_decode, msgspec.json.Decoder(Start), "The request")
decode_request = partial(_decode, msgspec.json.Decoder[Request](Request), "The request")
decode_credentials = partial(_decode, msgspec.json.Decoder[Credentials | None](Credentials | None), "The reply")
decode_reply = partial(_decode, msgspec.json.Decoder[Reply](Reply), "The reply")
decode_message = partial(_decode, msgspec.json.Decoder[Request | Reply](Request | Reply), "The message")


def encode(message: Start | Request | Credentials | Reply | None) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def build_request_failure(error: Exception) -> Failed:
    """Return the outcome for a request that the runner could not read."""
    return Failed(f"The runner that serves this run could not read a request. {error} {_RETRY_ADVICE}", retryable=True)


def build_reply_failure(error: Exception) -> Failed:
    """Return the outcome for a request whose reply could not be read."""
    return Failed(f"A reply from the runner that serves this run was lost. {error} {_RETRY_ADVICE}", retryable=True)
