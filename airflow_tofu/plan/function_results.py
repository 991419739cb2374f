"""Compares a file function's result with the one that a Terraform plan recorded.

From 1.13, a plan maps the SHA-256 of each call to the SHA-256 of its result, both written in Go syntax.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from unicodedata import ucd_3_2_0

from airflow_tofu.values.sets import go_quote
from airflow_tofu.values.types import STRING, SetType
from airflow_tofu.values.value import Value


def differs_from_plan(
    result_hashes: Mapping[bytes, bytes], function: str, arguments: Sequence[Value], result: Value
) -> bool:
    """Return whether `result_hashes` has another result for this call. False for a call that cannot be compared."""
    texts = [_format_go_syntax(argument) for argument in arguments]
    if None in texts:
        return False
    expected = result_hashes.get(_hash_text("|".join([function.removeprefix("core::"), *filter(None, texts)])))
    text = expected and _format_go_syntax(result)
    if not text or _hash_text(text) == expected:
        return False
    # Whether Go escapes a recent character depends on its Unicode version.
    strings = [item.data for item in result.data] if isinstance(result.data, tuple) else [str(result.data)]
    return all(ucd_3_2_0.category(character) != "Cn" for character in set().union(*strings))


def _format_go_syntax(value: Value) -> str | None:
    """Return None unless `value` is an unmarked, known string, bool or set of strings."""
    match None if value.marks else value.data:
        case str(text):
            return f"cty.StringVal({go_quote(text)})"
        case bool(flag):
            return f"cty.{flag}"
        case tuple(items) if value.type == SetType(STRING):
            listed = ", ".join(map(str, map(_format_go_syntax, items)))
            return f"cty.SetVal([]cty.Value{{{listed}}})" if items else "cty.SetValEmpty(cty.String)"
    return None


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
