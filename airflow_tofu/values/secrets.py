"""A registry of sensitive strings, and the search for copies of them in text and outputs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Final

import msgspec

from airflow_tofu.values.decodings import Decoding, iter_decodings
from airflow_tofu.values.numbers import format_number
from airflow_tofu.values.paths import all_marks
from airflow_tofu.values.pattern_set import PatternSet, split_pattern
from airflow_tofu.values.secret_rating import Confidence, is_common_value, is_secret_name, rate_secret
from airflow_tofu.values.types import NUMBER, STRING
from airflow_tofu.values.value import Value

HIDDEN: Final = "(sensitive value)"
_MIN_SUBSTRING_LENGTH: Final = 5
"""A shorter secret matches only as a whole word: redacting it inside other words would disclose it."""
_ASSIGNMENT: Final = re.compile(r"""(?<![\w-])([\w-]++)["']?[ \t]*+[:=][ \t]*+["']?([^\s"',;&]+)""")
_KEY_FIELD: Final = re.compile(r"(?<!public)(?<!public[_-])key$", re.IGNORECASE)
_URL_PASSWORD: Final = re.compile(r"://[^\s/:@]*+:([^\s/@]++)@")


class Secrets:
    """One thread may register secrets while others redact. `engine.redaction.Redactor` seeds it."""

    def __init__(self) -> None:
        self._patterns = PatternSet()
        self._confidences: dict[str, Confidence] = {}
        self._whole_words: set[str] = set()
        self._registered: set[tuple[str, str, bool, bool]] = set()

    def learn(self, value: Value, name: str = "") -> Value:
        """Register the marked parts of `value`, the value of the attribute or variable `name`. Return `value`."""
        if value.marks:
            self.register(to_searchable(value), name)
        elif all_marks(value):
            items = value.data.items() if type(value.data) is dict else ((name, item) for item in value.data)
            for key, item in items:
                self.learn(item, key)
        return value

    def register(self, data: object, name: str = "", *, is_declared: bool = False) -> None:
        """Register every string and number in the JSON-like `data`, the value of the attribute or variable `name`.

        :param is_declared: A variable or the environment declares `data` as a secret.
        """
        is_element = isinstance(data, dict | list)
        for key, text in iter_scalars(data, name):
            if (key, text, is_declared, is_element) not in self._registered:
                self._registered.add((key, text, is_declared, is_element))
                self._add_secret(text, rate_secret(text.strip(), key, is_declared=is_declared, is_element=is_element))
                self._add_parts(text)

    def redact(self, text: str) -> str:
        """Replace each secret in `text`, plain or encoded, with `HIDDEN`."""
        spans = sorted(
            decoding.get_source_span(index, index + len(pattern))
            for decoding, index, pattern in self._find_matches(text, Confidence.LOW)
        )
        parts: list[str] = []
        position = 0
        for start, end in spans:
            if start > position or not parts:
                parts += [text[position:start], HIDDEN]
            position = max(position, end)
        return "".join(parts) + text[position:]

    def find_secrets(self, text: str, minimum: Confidence) -> dict[str, Confidence]:
        """Return the secrets rated `minimum` or higher that `text` contains, plain or encoded."""
        return {pattern: self._confidences[pattern] for _, _, pattern in self._find_matches(text, minimum)}

    def _find_matches(self, text: str, minimum: Confidence) -> Iterator[tuple[Decoding, int, str]]:
        for decoding in iter_decodings(Decoding(text)) if self._confidences else ():
            for index, pattern in self._patterns.find_matches(
                decoding.text, partial(self._is_match, decoding, minimum)
            ):
                yield decoding, index, pattern

    def _is_match(self, decoding: Decoding, minimum: Confidence, index: int, pattern: str) -> bool:
        if self._confidences[pattern] < minimum:
            return False
        if pattern not in self._whole_words:
            return True
        text, end = decoding.text, index + len(pattern)
        return not (decoding.is_binary or text[index - 1 : index].isalnum() or text[end : end + 1].isalnum())

    def _add_parts(self, text: str) -> None:
        """Register the parts of a sensitive document or URL, which a command or a provider may print separately."""
        for credential in iter_credentials(text):
            self._add_secret(credential, rate_secret(credential, "", is_declared=False, is_element=True))
        for key, field in _list_json_fields(text):
            self._add_part(field, key, Confidence.MEDIUM if _KEY_FIELD.search(key) else Confidence.LOW)
        for line in text.splitlines() if "\n" in text else ():
            self._add_part(line.strip(), "", Confidence.LOW)

    def _add_part(self, text: str, name: str, maximum: Confidence) -> None:
        """Parts are often public: a private key has lines in common with its public key."""
        if len(text) >= _MIN_SUBSTRING_LENGTH:
            self._add_secret(text, min(maximum, rate_secret(text, name, is_declared=False, is_element=True)))

    def _add_secret(self, text: str, confidence: Confidence) -> None:
        for form in {text.strip(), " ".join(text.split())} - {""} if confidence else ():
            for pattern in split_pattern(form):
                previous = self._confidences.get(pattern, Confidence.NONE)
                self._confidences[pattern] = max(previous, confidence)
                if not previous:
                    if len(pattern) < _MIN_SUBSTRING_LENGTH or is_common_value(pattern):
                        self._whole_words.add(pattern)
                    self._patterns.add_pattern(pattern)


def iter_credentials(document: str) -> Iterator[str]:
    """Yield the passwords of the URLs in `document`, and the values that it assigns to names such as `token`."""
    fields = _list_json_fields(document) or _ASSIGNMENT.findall(document)
    values = [value for name, value in fields if is_secret_name(name)] + _URL_PASSWORD.findall(document)
    return (value for value in values if value and not value.startswith("$"))


def _list_json_fields(document: str) -> list[tuple[str, str]]:
    if document.startswith(("{", "[")):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return list(iter_scalars(msgspec.json.decode(document)))
    return []


def to_searchable(value: Value) -> object:
    """Convert `value` to JSON-like data, with numbers as strings, and booleans and unknown values as None."""
    data = value.data
    if type(data) is dict:
        return {key: to_searchable(item) for key, item in data.items()}
    if type(data) is tuple:
        return [to_searchable(item) for item in data]
    if value.is_null or not value.is_known:
        return None
    return data if value.type is STRING else format_number(data) if value.type is NUMBER else None


def iter_scalars(data: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string and number in the JSON-like `data` as text, with its nearest key, or else `name`."""
    if isinstance(data, dict):
        for key, item in data.items():
            yield from iter_scalars(item, key)
    elif isinstance(data, list):
        for item in data:
            yield from iter_scalars(item, name)
    elif data is not None and not isinstance(data, bool):
        yield name, str(data)
