"""Refuses data that is nested too deeply, before a decoder sees it.

Decoders recurse in C. Under the engine's recursion limit, Python 3.11 lets them overflow the stack and end the process.
"""

from __future__ import annotations

import sys
from array import array
from itertools import accumulate
from typing import Final

from airflow_tofu.exceptions import UnsupportedError
from airflow_tofu.values.msgpack_layout import ITEM_LAYOUTS

MAX_DEPTH: Final = 10_000
"""OpenTofu reads no deeper JSON either."""

_NOT_STRUCTURE: Final = bytes(set(range(256)) - set(b'[]{}"'))
_BRACKETS_AS_STEPS: Final = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")

_NOT_CONTAINERS: Final = bytes(set(range(256)) - {*range(0x80, 0xA0), *range(0xDC, 0xE0)})


class TooDeepError(UnsupportedError, RecursionError):
    """Also a `RecursionError`, so that a caller who can name the place handles both alike."""

    def __init__(self, message: str = "A value is nested hundreds of levels deep. Flatten it.") -> None:
        super().__init__(message)


def shallow_json(data: bytes) -> bytes:
    """Returns the data, valid or not, or raises `TooDeepError`. A low recursion limit stops the decoder in time."""
    if min(len(data), sys.getrecursionlimit()) > MAX_DEPTH and data.count(b"[") + data.count(b"{") > MAX_DEPTH:
        # Drops all but quotes and brackets, which become the signed bytes 1 and -1. Their running sum is the depth.
        structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_BRACKETS_AS_STEPS, _NOT_STRUCTURE)
        outside_strings = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
        if max(accumulate(array("b", outside_strings)), default=0) > MAX_DEPTH:
            raise TooDeepError
    return data


def shallow_msgpack(data: bytes) -> bytes:
    """Returns the data, valid or not, or raises `TooDeepError`."""
    if len(data) <= MAX_DEPTH or len(data.translate(None, _NOT_CONTAINERS)) <= MAX_DEPTH:
        return data
    position, end = 0, len(data)
    awaited = 1  # How many items of the innermost open container are still to come.
    enclosing: list[int] = []
    while awaited and position < end:
        code = data[position]
        width, extra, items_per_member = ITEM_LAYOUTS[code]
        length = int.from_bytes(data[position + 1 : position + 1 + width]) if width else 0
        awaited -= 1
        if not items_per_member:
            position += 1 + width + length + extra
        elif len(enclosing) >= MAX_DEPTH:
            raise TooDeepError
        else:
            position += 1 + width
            enclosing.append(awaited)
            awaited = items_per_member * (length if width else code & 0x0F)
        while not awaited and enclosing:
            awaited = enclosing.pop()
    return data
