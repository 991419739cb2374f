"""Reverses the encodings that providers and commands apply to a value that they embed in other text.

The searched text is decoded, rather than each secret encoded. That finds a secret inside a compressed or nested
document, and keeps the cost of registering a secret low.
"""

from __future__ import annotations

import base64
import html
import json
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Final, NamedTuple
from urllib.parse import unquote, unquote_plus

_MAX_DEPTH: Final = 3
_MAX_DECOMPRESSED_BYTES: Final = 1 << 26
_MIN_WRAP_WIDTH: Final = 60
_GZIP_MAGIC: Final = b"\x1f\x8b\x08"
_GZIP_WINDOW_BITS: Final = 16 + zlib.MAX_WBITS

_BACKSLASH_ESCAPE: Final = re.compile(r"(?:\\u[\da-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\.", re.ASCII)
_CONTROL_ESCAPES: Final = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_FLAT_ESCAPES: Final[Sequence[tuple[re.Pattern[str], Callable[[str], str]]]] = (
    (re.compile(r"\s{2,}|[^\S ]"), lambda _: " "),  # Line wrapping and indentation.
    (re.compile(r"(?:%[0-9a-fA-F]{2})+"), unquote),
    (re.compile(r"(?:%[0-9a-fA-F]{2})+|\+"), unquote_plus),
    (re.compile(r"&#?\w{2,7};"), html.unescape),
)
_BASE64_RUN: Final = re.compile(
    rf"(?=[\w+/-]{{6}})(?:[\w+/-]{{{_MIN_WRAP_WIDTH},}}+\r?\n *+)*[\w+/-]++={{0,2}}", re.ASCII
)
_WRAPPED_LINE_END: Final = re.compile(rf"[\w+/-]{{{_MIN_WRAP_WIDTH}}}", re.ASCII)
_LOWERCASE_IDENTIFIER: Final = re.compile(r"[a-z_-]+")
_HEX_RUN: Final = re.compile(r"(?:[0-9a-fA-F]{2}){5,}")
_BINARY_CHARACTER: Final = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")


class _Replacement(NamedTuple):
    start: int
    end: int
    source_start: int
    source_end: int


class Decoding(NamedTuple):
    text: str
    parent: Decoding | None = None
    replacements: Sequence[_Replacement] = ()
    """The spans of `text` that differ from `parent.text`, in order."""
    is_binary: bool = False
    """Whether `text` is probably noise, in which a short pattern can match by chance."""

    def get_source_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the span of the original text that encodes `text[start:end]`."""
        if self.parent is None:
            return start, end
        if index := bisect_right(self.replacements, start, key=attrgetter("start")):
            first = self.replacements[index - 1]
            start = first.source_start if start < first.end else first.source_end + start - first.end
        if index := bisect_left(self.replacements, end, key=attrgetter("start")):
            last = self.replacements[index - 1]
            end = last.source_end + max(0, end - last.end)
        return self.parent.get_source_span(start, end)


def iter_decodings(source: Decoding, depth: int = _MAX_DEPTH) -> Iterator[Decoding]:
    """Yield `source` and its decodings. Backslash escapes, base64, hex and gzip may be nested `depth` levels deep."""
    yield source
    if source.is_binary:
        return
    for pattern, decode in _FLAT_ESCAPES:
        yield from _replace_escapes(source, pattern, decode)
    if depth:
        for decoding in (*_replace_escapes(source, _BACKSLASH_ESCAPE, _decode_backslash), *_decode_runs(source)):
            yield from iter_decodings(decoding, depth - 1)


def is_wrapped_line(line: str) -> bool:
    """Return whether `line` ends in Base64 or hex that may continue on the next line."""
    return _WRAPPED_LINE_END.fullmatch(line[-_MIN_WRAP_WIDTH:]) is not None


def _replace_escapes(source: Decoding, pattern: re.Pattern[str], decode: Callable[[str], str]) -> Iterator[Decoding]:
    replacements: list[_Replacement] = []

    def replace_escape(match: re.Match[str]) -> str:
        decoded = decode(match[0])
        start = match.start() + (replacements[-1].end - replacements[-1].source_end if replacements else 0)
        replacements.append(_Replacement(start, start + len(decoded), *match.span()))
        return decoded

    text = pattern.sub(replace_escape, source.text)
    if replacements:
        yield Decoding(text, source, replacements)


def _decode_backslash(escape: str) -> str:
    if len(escape) == len(r"\n"):
        return _CONTROL_ESCAPES.get(escape[1], escape[1])
    return chr(int(escape[2:], 16)) if escape[1] == "x" else str(json.loads(f'"{escape}"'))


def _decode_runs(source: Decoding) -> Iterator[Decoding]:
    for match in _BASE64_RUN.finditer(source.text):
        if not _LOWERCASE_IDENTIFIER.fullmatch(match[0]):
            for content in _decode_run("".join(match[0].rstrip("=").split())):
                text = _decompress(content).decode(errors="replace")
                is_binary = _BINARY_CHARACTER.search(text) is not None
                yield Decoding(text, source, [_Replacement(0, len(text), *match.span())], is_binary)


def _decode_run(run: str) -> Iterator[bytes]:
    if _HEX_RUN.fullmatch(run):
        yield bytes.fromhex(run)
        return
    # The run may start with unrelated characters, so every alignment is decoded.
    for offset in range(4):
        aligned = run[offset:]
        yield base64.urlsafe_b64decode((aligned[:-1] if len(aligned) % 4 == 1 else aligned) + "==")


def _decompress(content: bytes) -> bytes:
    if (start := content.find(_GZIP_MAGIC)) >= 0:
        with suppress(zlib.error):
            return zlib.decompressobj(_GZIP_WINDOW_BITS).decompress(content[start:], _MAX_DECOMPRESSED_BYTES)
    return content
