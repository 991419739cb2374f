"""One object as state stores it, and its conversion from and to a value."""

from __future__ import annotations

from typing import Any, Final

import msgspec
from msgspec import Raw, Struct

from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.json_codec import decode_json, encode_json
from airflow_tofu.values.msgpack_codec import decode_msgpack, encode_msgpack
from airflow_tofu.values.paths import Index, Path, mark_paths, marked_paths
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.utf8 import InvalidUtf8, replace_surrogates
from airflow_tofu.values.value import SENSITIVE, Value

TAINTED: Final = "tainted"
_ESCAPED_INVALID_BYTE: Final = rb"\ufffd"


class StoredObject(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """An entry of a resource's `instances`. The fields that say where it belongs are set only inside a state file."""

    index_key: int | str | None = None
    status: str = ""
    deposed: str = ""
    provider: str = ""
    schema_version: int
    attributes: Raw = Raw()
    attributes_flat: dict[str, str] | None = None
    sensitive_attributes: list[list[dict[str, Any]]] | None = None
    identity_schema_version: int | None = None
    identity: Raw = Raw()
    private: bytes = b""
    dependencies: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    """Written only by the experimental engine of OpenTofu 1.13. Kept while the object is unchanged."""
    create_before_destroy: bool = False
    skip_destroy: bool = False
    exact_attributes: bytes = b""
    """`attributes` as msgpack, with the invalid UTF-8 that JSON cannot hold. In the journal only, never in state."""

    def value(self, schema: Schema) -> Value:
        """The object, with the marks that were stored. It must be of the schema's version."""
        if self.exact_attributes:
            return self.with_marks(decode_msgpack(self.exact_attributes, schema.type, InvalidUtf8.PRESERVE))
        return self.with_marks(decode_json(bytes(self.attributes), schema.type))

    def read_back(self, value: Value, schema: Schema) -> Value:
        """Return `value`, which this entry holds, as expressions see it. The two differ only in invalid UTF-8."""
        return self.value(schema) if _ESCAPED_INVALID_BYTE in bytes(self.attributes) else value

    def with_marks(self, value: Value) -> Value:
        return mark_paths(value, map(_decode_path, self.sensitive_attributes or ()), SENSITIVE)

    def holding(self, value: Value, schema: Schema, *, keeps_invalid_utf8: bool = False) -> StoredObject:
        """The same entry with other attributes."""
        attributes = encode_json(value, schema.type)
        needs_exact_copy = keeps_invalid_utf8 and _ESCAPED_INVALID_BYTE in attributes
        return msgspec.structs.replace(
            self,
            schema_version=schema.version,
            attributes=Raw(attributes),
            exact_attributes=encode_msgpack(value, schema.type) if needs_exact_copy else b"",
            attributes_flat=None,
            sensitive_attributes=[_encode_path(path) for path in sorted(marked_paths(value, SENSITIVE), key=repr)],
        )


def _encode_path(path: Path) -> list[dict[str, Any]]:
    return [
        {"type": "get_attr", "value": step}
        if isinstance(step, str)
        else {"type": "index", "value": _encode_key(step.key)}
        for step in path
    ]


def _encode_key(key: int | str) -> dict[str, Any]:
    if isinstance(key, str):
        return {"value": replace_surrogates(key), "type": "string"}
    return {"value": key, "type": "number"}


def _decode_path(steps: list[dict[str, Any]]) -> Path:
    path: list[str | Index] = []
    for step in steps:
        kind, given = step.get("type"), step.get("value")
        if kind == "get_attr" and type(given) is str:
            path.append(given)
        elif kind != "index" or type(given) is not dict or "value" not in given:
            raise InvalidValueError("the path of a sensitive attribute in the state is not valid")
        elif type(given["value"]) in (str, int):
            path.append(Index(given["value"]))
        else:
            break  # Only a set has other keys, and a set carries the marks of its elements.
    return tuple(path)
