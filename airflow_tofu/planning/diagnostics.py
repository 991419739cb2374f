"""Formats the diagnostics of `tofu init` and `tofu plan` for the task log.

Redaction by value cannot be complete here: a diagnostic may quote an ephemeral value, a part of a secret, or a value
computed from one. So where taint analysis finds that a secret reaches the block, only allowlisted words are kept.
"""

from __future__ import annotations

import re
from functools import cache, cached_property
from typing import Final

from msgspec import Struct

from airflow_tofu.hcl.source import Location
from airflow_tofu.planning.diagnostic_words import DIAGNOSTIC_WORDS
from airflow_tofu.planning.taint import TaintAnalysis
from airflow_tofu.values.secrets import HIDDEN, Secrets

UNSET_VARIABLE: Final = "No value for required variable"
_STATIC_SUMMARY: Final = re.compile(
    rf"{UNSET_VARIABLE}|Reference to undeclared [a-z ]+|Unsupported (argument|block type)|Missing required argument"
    r"|Value for undeclared variable|Output refers to sensitive values|Invalid for_each argument|Cycle: .*"
    r"|Instance cannot be destroyed"
    r"|Invalid (resource type|data source|target \"[^\n]*)"
)
"""These diagnostics quote only identifiers."""
_TOKEN: Final = re.compile(rf'{re.escape(HIDDEN)}|"(?:[^"\\\n]|\\.)*+"|(?:(?!{re.escape(HIDDEN)})\S)+')
_PUNCTUATION: Final = "\"'`()[]{}<>.,:;!?"
_REFERENCE_SEPARATOR: Final = re.compile(r"[.(]|\[\d*\]?")
_CODE_OR_RANGE: Final = re.compile(
    r"[1-5]\d\d|\d{1,2}|NoSuch(?:[A-Z][a-z]+)+|(?:[A-Z][a-z]+)+(?:Exception|Error|NotFound|Denied)"
    r"|[\w./-]+\.(?:tf|tofu|tfvars|json):\d+,[\d,-]+"
)
"""An HTTP or exit status, an API's error code, or a source range."""
_ADJACENT_MASKS: Final = re.compile(rf"{re.escape(HIDDEN)}(?: {re.escape(HIDDEN)})+")
_MASKING_NOTE: Final = "Words that may be part of a sensitive value are hidden. `tofu plan` prints the whole message."


class _Position(Struct):
    line: int


class _Range(Struct):
    filename: str
    start: _Position


class Diagnostic(Struct):
    """A diagnostic of the JSON log, without its snippet, which quotes the source and values."""

    severity: str = ""
    summary: str = ""
    detail: str = ""
    address: str = ""
    range: _Range | None = None


class DiagnosticFormatter:
    """`taint` is None if the configuration cannot be analysed, in which case every diagnostic is tainted."""

    def __init__(self, secrets: Secrets, taint: TaintAnalysis | None) -> None:
        self._secrets = secrets
        self._taint = taint
        self._is_tainted = cache(taint.is_tainted) if taint else lambda _location: True

    def format_diagnostic(self, diagnostic: Diagnostic) -> str:
        span = diagnostic.range
        location = Location(span.filename, span.start.line) if span else None
        detail = diagnostic.detail
        if diagnostic.summary == UNSET_VARIABLE:  # Its own advice is a command-line option.
            detail = f"{detail.partition(' Use a -var')[0]} Give it in the stack's `variables` or `var_files`."
        message = self._secrets.redact(f"{diagnostic.summary}\n{detail}".strip())
        if not _STATIC_SUMMARY.fullmatch(diagnostic.summary) and self._is_tainted(location):
            message = mask_unlisted_words(message, self._allowlist)
        return ": ".join(filter(None, [str(location or ""), self._secrets.redact(diagnostic.address), message]))

    @cached_property
    def _allowlist(self) -> frozenset[str]:
        texts = self._taint.iter_public_texts() if self._taint else ()
        return DIAGNOSTIC_WORDS | {word.strip(_PUNCTUATION) for text in texts for word in text.lower().split()}


def mask_unlisted_words(text: str, allowlist: frozenset[str]) -> str:
    """Replace each word or quoted string in `text` that is not in `allowlist`, a set of lowercase words."""

    def mask_token(match: re.Match[str]) -> str:
        token = match[0]
        word = token.strip(_PUNCTUATION)
        parts = filter(None, _REFERENCE_SEPARATOR.split(word.lower()))
        is_allowed = allowlist.issuperset(parts) or (token[0] != '"' and _CODE_OR_RANGE.fullmatch(word))
        if is_allowed or token in (HIDDEN, f'"{HIDDEN}"'):
            return token
        return HIDDEN + (token[-1] if token[-1] in ".,:" else "")

    masked = _TOKEN.sub(mask_token, text)
    return text if masked == text else f"{_ADJACENT_MASKS.sub(HIDDEN, masked)}\n{_MASKING_NOTE}"
