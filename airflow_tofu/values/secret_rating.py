"""Rates how likely it is that text equal to a sensitive value is a copy of that value, and not a coincidence."""

from __future__ import annotations

import re
from enum import IntEnum
from typing import Final


class Confidence(IntEnum):
    NONE = 0
    """Never redacted: `1`, `true`, or a common word inside a sensitive collection."""
    LOW = 1
    """Redacted in messages and diffs. An output that contains it stays public."""
    MEDIUM = 2
    """Also withholds an output, unless the state shows that the value has a non-sensitive origin."""
    HIGH = 3
    """Always withholds an output: a credential, a sensitive variable, or the value of a name such as `password`."""


_SECRET_NAME: Final = re.compile(
    r"(passw(or)?d|passphrase|secret|token|credential|(?<![a-z])(pass|pwd?|pin|creds)"
    r"|(api|access|secret|private|license|master)[_-]?key)(s|_wo|_pem|_string|_value)?$",
    re.IGNORECASE,
)
_PUBLIC_TOKEN_NAME: Final = re.compile(r"(creation|idempotency|lock|update|verification|version|http)_tokens?$")
_IDENTIFIER_NAME: Final = re.compile(r"id|(\w+_)?arn")
_TRIVIAL: Final = re.compile(r".{0,2}|true|false|null|none|yes|off", re.IGNORECASE)
_SMALL_NUMBER: Final = re.compile(r"-?\d{1,5}(\.\d{1,2}){0,2}")
_SHORT_WORD: Final = re.compile(r"[A-Za-z][a-z]{1,6}|[A-Z]{2,7}")
_SEPARATOR: Final = re.compile(r"[-_./ ]+")
_QUALIFIER: Final = re.compile(r"v?\d{1,2}[a-f]?|af|ap|ca|db|eu|me|my|sa|us")
_MAX_COMMON_WORDS: Final = 4
_COMMON_WORD_LIST: Final = """
    active admin administrator all allow alpha analytics api app application auto automatic backend backup basic beta
    blue bucket cache canary central client cloud cluster com common config customer daily data database debug default
    demo deny deploy deployment dev development disabled east enabled engineering enterprise env environment error
    europe example external finance frontend gateway global green guest hello high host http https inactive info infra
    infrastructure instance internal json kubernetes large latest linux live local localhost logging low main managed
    management manual mariadb marketing master medium micro mongodb monitoring monthly mysql name network nginx normal
    north northeast northwest operations operator opentofu optional org plain platform postgres postgresql premium
    preview primary private prod production project public read readonly readwrite red redis region regional release
    replica required root sandbox secondary security server service shared small south southeast southwest stable
    stage staging standard storage string system tcp team terraform test testing text ubuntu udp user username value
    version warning web weekly west windows worker world write
"""
_COMMON_WORDS: Final = frozenset(_COMMON_WORD_LIST.split())


def is_secret_name(name: str) -> bool:
    """Return whether an attribute, key or variable called `name` holds a credential by convention."""
    return bool(_SECRET_NAME.search(name)) and not _PUBLIC_TOKEN_NAME.search(name)


def rate_secret(text: str, name: str, *, is_declared: bool, is_element: bool) -> Confidence:
    """Rate the sensitive scalar `text`, which is the value of the attribute, key or variable `name`.

    :param is_declared: A variable or the environment declares it as a secret.
    :param is_element: It is sensitive only because a collection that contains it is.
    """
    if _TRIVIAL.fullmatch(text):
        return Confidence.LOW if text and is_secret_name(name) else Confidence.NONE
    if is_secret_name(name):
        return Confidence.HIGH
    if is_common_value(text):
        return Confidence.NONE if is_element and not text.isdigit() else Confidence.LOW
    if _SHORT_WORD.fullmatch(text) and (is_element or not is_declared):
        return Confidence.LOW
    if is_declared:
        return Confidence.HIGH
    return Confidence.LOW if is_element and _IDENTIFIER_NAME.fullmatch(name) else Confidence.MEDIUM


def is_common_value(text: str) -> bool:
    """Return whether `text` is a small number or a common setting, such as `5432`, `prod` or `eu-west-1`."""
    if _SMALL_NUMBER.fullmatch(text):
        return True
    words = _SEPARATOR.split(text.lower(), _MAX_COMMON_WORDS - 1)
    long_words = [word for word in words if not _QUALIFIER.fullmatch(word)]
    return bool(long_words) and _COMMON_WORDS.issuperset(long_words)
