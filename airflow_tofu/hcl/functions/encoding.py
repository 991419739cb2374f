"""Base64, gzip, URL and character encodings."""

import base64
import re
import zlib
from urllib.parse import quote_plus, unquote_to_bytes

from airflow_tofu.hcl.functions.builtin import Context, Table
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.hcl.unicode import text_of
from airflow_tofu.values.utf8 import encode_preserved

FUNCTIONS = Table()

_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
# Python's tables for other encodings, and its aliases, differ from Go's in places, so the binary is asked.
_CODECS = frozenset({"utf-8", "utf-16le", "utf-16be", "iso-8859-1", "windows-1252"})


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    text = text.replace("\r", "").replace("\n", "")
    if len(text) % 4 or not _BASE64.fullmatch(text):
        raise CallError("the text is not valid Base64")
    return base64.b64decode(text)


@FUNCTIONS.add
def base64encode(text: str) -> str:
    return to_base64(encode_preserved(text))


@FUNCTIONS.add
def base64decode(text: str) -> str:
    try:
        return from_base64(text).decode()
    except UnicodeDecodeError:
        raise CallError("the decoded bytes are not UTF-8 text") from None


@FUNCTIONS.add
def base64gzip(context: Context, text: str) -> str:
    # Go's compressor gives other bytes than zlib, and other bytes from one release to the next.
    return context.ask_binary("base64gzip", [text])


@FUNCTIONS.add
def base64gunzip(text: str) -> str:
    rest = from_base64(text)
    members: list[bytes] = []
    while rest or not members:
        stream = zlib.decompressobj(wbits=31)
        try:
            members.append(stream.decompress(rest))
        except zlib.error:
            raise CallError("the decoded bytes are not valid gzip") from None
        if not stream.eof:
            raise CallError("the gzip data is cut short")
        rest = stream.unused_data
    return text_of(b"".join(members), "base64gunzip")


@FUNCTIONS.add
def urlencode(text: str) -> str:
    return quote_plus(text)


@FUNCTIONS.add
def urldecode(text: str) -> str:
    if _BAD_ESCAPE.search(text):
        raise CallError("a % must be followed by two hexadecimal digits")
    return text_of(unquote_to_bytes(text.replace("+", " ")), "urldecode")


@FUNCTIONS.add
def textencodebase64(context: Context, text: str, encoding: str) -> str:
    if encoding.lower() not in _CODECS:
        return context.ask_binary("textencodebase64", [text, encoding])
    try:
        return to_base64(text.encode(encoding))
    except UnicodeEncodeError:
        raise CallError("the encoding lacks a character of the text") from None


@FUNCTIONS.add
def textdecodebase64(context: Context, text: str, encoding: str) -> str:
    if encoding.lower() not in _CODECS:
        return context.ask_binary("textdecodebase64", [text, encoding])
    decoded = from_base64(text).decode(encoding, errors="replace")
    if "\ufffd" in decoded:
        raise CallError("the decoded bytes are not valid in the encoding")
    return decoded
