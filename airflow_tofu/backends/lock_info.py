"""A lock's body, as OpenTofu stores it."""

from __future__ import annotations

from datetime import UTC, datetime

import msgspec

from airflow_tofu.backends.base import LockedError, LockInfo

_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def encode_lock(info: LockInfo, path: str) -> bytes:
    """Go's exact bytes: `tofu force-unlock` deletes a DynamoDB lock only if encoding it again changes nothing."""
    moment = datetime.fromisoformat(info.created) if info.created else datetime.now(UTC)
    created = f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}".rstrip("0").removesuffix(".") + "Z"
    complete = msgspec.structs.replace(info, created=created, path=path)
    return msgspec.json.encode(complete).decode().translate(_GO_ESCAPES).encode()


def decode_lock(body: bytes) -> LockInfo:
    """A body that cannot be read is a lock all the same, with nothing known about it."""
    try:
        return msgspec.json.decode(body, type=LockInfo)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return LockInfo(id="")


def locked_error(location: str, holder: LockInfo, advice: str) -> LockedError:
    details = ", ".join(filter(None, (holder.id and f"lock {holder.id}", holder.operation, holder.info)))
    return LockedError(
        f"The state at {location} is locked by {holder.who or 'someone unknown'}"
        f"{holder.created and f' since {holder.created}'}{details and f' ({details})'}. {advice}",
        holder,
    )
