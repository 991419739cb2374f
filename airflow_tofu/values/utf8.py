"""Strings that are not valid UTF-8. A Go string holds any bytes, so providers return them and plans store them.

State holds U+FFFD for each invalid byte, and OpenTofu's expressions read objects back from state. Where the original
bytes matter, a string holds them as surrogate escapes: in a value that goes back to its provider or is about to be
written to state, and in the results that Terraform keeps in memory for the rest of an apply.
"""

from __future__ import annotations

import codecs
import re
from enum import StrEnum
from typing import Final

LONE_SURROGATE: Final = re.compile("[\ud800-\udfff]")


class InvalidUtf8(StrEnum):
    """How a decoder treats invalid bytes. Each value is the name of a codec error handler."""

    REPLACE = "airflow_tofu.replace_each_byte"
    PRESERVE = "surrogateescape"
    REJECT = "strict"


def _replace_first_byte(error: UnicodeError) -> tuple[str, int]:
    """Python's `replace` handler emits one U+FFFD for a truncated sequence. Go emits one for each of its bytes."""
    assert isinstance(error, UnicodeDecodeError)
    return "\ufffd", error.start + 1


codecs.register_error(InvalidUtf8.REPLACE, _replace_first_byte)


def replace_surrogates(text: str) -> str:
    """Replace each surrogate escape, or half of a surrogate pair, with U+FFFD, as Go does."""
    return LONE_SURROGATE.sub("\ufffd", text)


def encode_preserved(text: str) -> bytes:
    """Return the original bytes of a string that was decoded with `InvalidUtf8.PRESERVE`."""
    return text.encode(errors=InvalidUtf8.PRESERVE)
