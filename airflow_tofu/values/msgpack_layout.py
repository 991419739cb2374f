"""The byte layout of msgpack items, for code that scans encoded data without decoding it."""

from __future__ import annotations

from typing import Final

# By the first byte of a msgpack item: the size of its length field, and the size of what follows besides that length.
_LAYOUTS: Final = {
    **{0xA0 + size: (0, size) for size in range(32)},  # Short strings
    # Binary data, extensions and strings
    **{code + n: (1 << n, extra) for code, extra in ((0xC4, 0), (0xC7, 1), (0xD9, 0)) for n in range(3)},
    **{code + n: (0, 1 << n) for code in (0xCC, 0xD0) for n in range(4)},  # Integers
    **{0xD4 + n: (0, 1 + (1 << n)) for n in range(5)},  # Extensions of fixed size
    0xCA: (0, 4),  # Floats
    0xCB: (0, 8),
    0xDC: (2, 0),  # Arrays and maps
    0xDD: (4, 0),
    0xDE: (2, 0),
    0xDF: (4, 0),
}
_ITEMS_PER_MEMBER: Final = {
    **dict.fromkeys([*range(0x90, 0xA0), 0xDC, 0xDD], 1),
    **dict.fromkeys([*range(0x80, 0x90), 0xDE, 0xDF], 2),
}
ITEM_LAYOUTS: Final = [(*_LAYOUTS.get(code, (0, 0)), _ITEMS_PER_MEMBER.get(code, 0)) for code in range(256)]
"""By first byte: the size of the length field, the fixed size after it, and the number of items per member."""

_STRING_CODES: Final = frozenset({*range(0xA0, 0xC0), 0xD9, 0xDA, 0xDB})
_BINARY_CODES: Final = frozenset({0xC4, 0xC5, 0xC6})
_STRING_32, _BINARY_32 = 0xDB, 0xC6


def retag_strings_as_binary(data: bytes) -> bytes:
    """Return `data` with every string item turned into a binary item, which a decoder does not validate as UTF-8."""
    return _retag_items(data, _STRING_CODES, _BINARY_32)


def retag_binary_as_strings(data: bytes) -> bytes:
    return _retag_items(data, _BINARY_CODES, _STRING_32)


def _retag_items(data: bytes, old_codes: frozenset[int], new_code: int) -> bytes:
    """`new_code` must have a length field of four bytes."""
    result = bytearray()
    offset = 0
    while offset < len(data):
        code = data[offset]
        length_size, fixed_size, items_per_member = ITEM_LAYOUTS[code]
        start = end = offset + 1 + length_size
        if not items_per_member:
            end += int.from_bytes(data[offset + 1 : start]) + fixed_size
        if code in old_codes:
            result += bytes([new_code]) + (end - start).to_bytes(4) + data[start:end]
        else:
            result += data[offset:end]
        offset = end
    return bytes(result)
