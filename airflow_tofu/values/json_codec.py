"""Types and values as JSON, byte for byte as OpenTofu writes them."""

from __future__ import annotations

import json
from typing import Any, Final, NoReturn

import msgspec

from airflow_tofu.values.convert import convert
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.nesting import TooDeepError, shallow_json
from airflow_tofu.values.numbers import format_number, parse_number, rounded, to_float
from airflow_tofu.values.types import (
    BOOL,
    COLLECTION_KINDS,
    DYNAMIC,
    NUMBER,
    STRING,
    ObjectType,
    Primitive,
    TupleType,
    Type,
)
from airflow_tofu.values.utf8 import LONE_SURROGATE, InvalidUtf8, encode_preserved, replace_surrogates
from airflow_tofu.values.value import Number, Unknown, Value, boolean, null, number, object_of, string, tuple_of
from airflow_tofu.values.wire import Format, wrong_data

_PRIMITIVES: Final = {each.name: each for each in (STRING, NUMBER, BOOL, DYNAMIC)}
_COLLECTION_NAMES: Final = {kind: name for name, kind in COLLECTION_KINDS.items()}
_GO_ESCAPES: Final = [(each.encode(), b"\\u%04x" % ord(each)) for each in "<>&\u2028\u2029"]


class _Numeral(msgspec.Struct):
    text: str


_DECODER: Final = msgspec.json.Decoder(float_hook=_Numeral)
_SORTING_ENCODER: Final = msgspec.json.Encoder(order="deterministic")


def type_from_json(described: Any) -> Type:
    match described:
        case str() if described in _PRIMITIVES:
            return _PRIMITIVES[described]
        case [str(kind), element] if kind in COLLECTION_KINDS:
            return COLLECTION_KINDS[kind](type_from_json(element))
        case ["tuple", list(inner)]:
            return TupleType(tuple(map(type_from_json, inner)))
        case ["tuple", None]:
            return TupleType(())
        case ["object", dict(attributes)]:
            return ObjectType({name: type_from_json(inner) for name, inner in attributes.items()})
        case ["object", dict(attributes), list(optional)] if all(type(name) is str for name in optional):
            return ObjectType({name: type_from_json(inner) for name, inner in attributes.items()}, frozenset(optional))
    raise InvalidValueError("the description of a type is not valid")


def type_to_json(type_: Type) -> Any:
    match type_:
        case Primitive():
            return type_.name
        case TupleType():
            return ["tuple", list(map(type_to_json, type_.elements))]
        case ObjectType():
            described = ["object", {name: type_to_json(type_.attributes[name]) for name in sorted(type_.attributes)}]
            return [*described, sorted(type_.optional)] if type_.optional else described
        case _:
            return [_COLLECTION_NAMES[type(type_)], type_to_json(type_.element)]


def dump_json(plain: Any) -> bytes:
    """Plain data as Go writes it: compact, with sorted keys, and safe inside HTML."""
    try:
        data = _SORTING_ENCODER.encode(plain)
    except UnicodeEncodeError:
        data = _dump_with_invalid_utf8(plain)
    for character, escape in _GO_ESCAPES:
        data = data.replace(character, escape)
    return data


def _dump_with_invalid_utf8(plain: Any) -> bytes:
    """Write each preserved invalid byte as an escaped U+FFFD. Keys are sorted by their original bytes."""
    match plain:
        case str():
            valid_parts = (_SORTING_ENCODER.encode(part)[1:-1] for part in LONE_SURROGATE.split(plain))
            return b'"%b"' % b"\\ufffd".join(valid_parts)
        case list():
            return b"[%b]" % b",".join(map(_dump_with_invalid_utf8, plain))
        case dict():
            members = (map(_dump_with_invalid_utf8, (key, plain[key])) for key in sorted(plain, key=encode_preserved))
            return b"{%b}" % b",".join(map(b":".join, members))
    return _SORTING_ENCODER.encode(plain)


def decode_json(data: bytes, type_: Type) -> Value:
    """Reads a value of a known type. Attributes that are missing are null."""
    try:
        return _JSON.read(_DECODER.decode(shallow_json(data).decode(errors=InvalidUtf8.REPLACE)), type_)
    except msgspec.DecodeError:
        raise InvalidValueError("the data is not valid JSON") from None
    except RecursionError:
        raise TooDeepError from None


def encode_json(value: Value, type_: Type) -> bytes:
    """Marks are ignored. Where the type is dynamic, the value's own type is written beside it."""
    return dump_json(_JSON.write(value, type_))


def to_python(value: Value) -> Any:
    """Plain data that any JSON library can write. Marks are ignored, and fractions become floats."""
    return _PLAIN.write(value, value.type)


def implied_json(data: bytes, *, lets_types_clash: bool = False) -> Value:
    """Reads JSON with no type given, as `jsondecode` does: arrays are tuples, and null has no type."""
    try:
        return _implied(
            json.loads(
                shallow_json(data).decode(errors="replace"),
                parse_int=_Numeral,
                parse_float=_Numeral,
                parse_constant=_refuse_constant,
                object_pairs_hook=lambda pairs: _implied_object(pairs, lets_types_clash),
            )
        )
    except json.JSONDecodeError as error:
        raise InvalidValueError(f"the text is not valid JSON at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise TooDeepError from None


def _refuse_constant(_name: str) -> NoReturn:
    raise InvalidValueError("the text is not valid JSON")


def _implied(raw: Any) -> Value:
    match raw:
        case Value():
            return raw
        case str():
            return string(replace_surrogates(raw))
        case bool():
            return boolean(raw)
        case _Numeral():
            return number(parse_number(raw.text))
        case list():
            return tuple_of(map(_implied, raw))
    return null()


def _implied_object(pairs: list[tuple[str, Any]], lets_types_clash: bool) -> Value:
    attributes: dict[str, Value] = {}
    for key, raw in pairs:
        name, item = _implied(key).data, _implied(raw)
        if not lets_types_clash and attributes.get(name, item).type != item.type:
            raise InvalidValueError("a JSON object has the same property twice, with different types")
        attributes[name] = item
    return object_of(attributes)


class _Json(Format):
    def read_primitive(self, raw: Any, type_: Primitive) -> Value:
        if type(raw) is int:
            return convert(Value(NUMBER, rounded(raw)), type_)
        if type(raw) is _Numeral and type_ is not BOOL:
            raw = raw.text
        if isinstance(raw, str | bool):
            return convert(_implied(raw), type_)
        raise wrong_data(type_)

    def unwrap_dynamic(self, raw: Any) -> tuple[Any, Type]:
        if type(raw) is not dict or raw.keys() != {"value", "type"}:
            raise InvalidValueError("a value of any type must come with its type")
        return raw["value"], type_from_json(raw["type"])

    def wrap_dynamic(self, raw: Any, type_: Type) -> Any:
        # The one place where keys are not sorted.
        return msgspec.Raw(b'{"value":%b,"type":%b}' % (dump_json(raw), dump_json(type_to_json(type_))))

    def write_number(self, amount: Number) -> Any:
        if isinstance(amount, float):
            raise InvalidValueError("an infinity cannot be written as JSON")
        return self.write_finite(amount)

    def write_finite(self, amount: Number) -> Any:
        return msgspec.Raw(format_number(amount))

    def write_unknown(self, promises: Unknown, type_: Type) -> NoReturn:
        raise InvalidValueError("an unknown value cannot be written as JSON")


class _Plain(_Json):
    def write_finite(self, amount: Number) -> Any:
        return int(amount) if isinstance(amount, int) else to_float(amount)


_JSON: Final = _Json()
_PLAIN: Final = _Plain()
