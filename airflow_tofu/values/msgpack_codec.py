"""Values as msgpack, the form they have in a saved plan and on the way to and from a provider."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final, TypeVar

import msgspec
from msgspec.msgpack import Ext

from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.json_codec import dump_json, type_from_json, type_to_json
from airflow_tofu.values.msgpack_layout import retag_binary_as_strings, retag_strings_as_binary
from airflow_tofu.values.nesting import TooDeepError, shallow_json, shallow_msgpack
from airflow_tofu.values.numbers import SizedInt, exact, format_number, from_float, parse_number, to_float
from airflow_tofu.values.types import DYNAMIC, NUMBER, STRING, Primitive, Type
from airflow_tofu.values.utf8 import LONE_SURROGATE, InvalidUtf8, encode_preserved
from airflow_tofu.values.value import UNKNOWN, Number, Unknown, Value, string
from airflow_tofu.values.wire import Format, wrong_data

_Item = TypeVar("_Item")

_PLAIN_UNKNOWN: Final = Ext(0, b"\0")
_REFINED_UNKNOWN_CODE: Final = 12
_IS_NULL, _PREFIX, _LOWER, _UPPER, _MIN_LENGTH, _MAX_LENGTH = range(1, 7)


def decode_msgpack(data: bytes, type_: Type, invalid_utf8: InvalidUtf8 = InvalidUtf8.REPLACE) -> Value:
    """Raises `UnicodeDecodeError` only with `InvalidUtf8.REJECT`."""
    try:
        return _MSGPACK.read(unpack_msgpack(data, invalid_utf8), type_)
    except msgspec.DecodeError:
        raise InvalidValueError("the data is not valid msgpack") from None
    except RecursionError:
        raise TooDeepError from None


def unpack_msgpack(data: bytes, invalid_utf8: InvalidUtf8 = InvalidUtf8.REPLACE) -> Any:
    """Decode `data` to plain Python data, with an `Unknown` for each unknown value."""
    try:
        return _DECODER.decode(shallow_msgpack(data))
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _decode_strings(_DECODER.decode(retag_strings_as_binary(data)), invalid_utf8)


def _decode_strings(plain: Any, invalid_utf8: InvalidUtf8) -> Any:
    return _map_items(plain, bytes, lambda item: item.decode(errors=invalid_utf8))


def read_unpacked(plain: Any, type_: Type) -> Value:
    """Convert a result of `unpack_msgpack`, or a part of one, to a value of `type_`."""
    return _MSGPACK.read(plain, type_)


def encode_msgpack(value: Value, type_: Type) -> bytes:
    """Marks are ignored. Where the type is dynamic, the value's own type is written before it."""
    plain = _MSGPACK.write(value, type_)
    try:
        return _ENCODER.encode(plain)
    except UnicodeEncodeError:
        return retag_binary_as_strings(msgspec.msgpack.encode(_map_items(plain, str, encode_preserved)))


def _map_items(plain: Any, item_type: type[_Item], convert: Callable[[_Item], object]) -> Any:
    """Apply `convert` to every key and leaf of `plain` that is an `item_type`."""

    def visit(node: Any) -> Any:
        if isinstance(node, dict):
            return {visit(key): visit(item) for key, item in node.items()}
        if isinstance(node, list):
            return list(map(visit, node))
        return convert(node) if isinstance(node, item_type) else node

    return visit(plain)


def _read_number(raw: Any) -> Number:
    if type(raw) is int:
        return SizedInt(raw)
    if type(raw) is float:
        return from_float(raw)
    if type(raw) is str:
        return parse_number(raw)
    raise wrong_data(NUMBER)


def _read_extension(code: int, body: memoryview) -> Unknown | None:
    if len(body) <= 1:
        return UNKNOWN
    if code != _REFINED_UNKNOWN_CODE:
        raise InvalidValueError(f"the msgpack extension {code} is not known")
    return _read_promises(bytes(body))


@lru_cache(maxsize=256)
def _read_promises(body: bytes) -> Unknown | None:
    fields = msgspec.msgpack.decode(retag_strings_as_binary(shallow_msgpack(body)), type=dict[int, Any])
    promises = _decode_strings(fields, InvalidUtf8.PRESERVE)
    if promises.get(_IS_NULL):
        return None
    lower, upper = (msgspec.convert(promises.get(key), tuple[Any, bool] | None) for key in (_LOWER, _UPPER))
    return Unknown(
        not_null=_IS_NULL in promises,
        # A prefix can be cut inside a character. Its valid start holds however the rest is decoded.
        prefix=LONE_SURROGATE.split(msgspec.convert(promises.get(_PREFIX, ""), str))[0],
        min_length=msgspec.convert(promises.get(_MIN_LENGTH, 0), int),
        max_length=msgspec.convert(promises.get(_MAX_LENGTH), int | None),
        lower=lower and (_read_number(lower[0]), lower[1]),
        upper=upper and (_read_number(upper[0]), upper[1]),
    )


@lru_cache(maxsize=256)
def _read_type(described: bytes) -> Type:
    return type_from_json(msgspec.json.decode(shallow_json(described).decode(errors=InvalidUtf8.REPLACE)))


class _Msgpack(Format):
    def read_primitive(self, raw: Any, type_: Primitive) -> Value:
        if type_ is NUMBER:
            return Value(NUMBER, _read_number(raw))
        if type_ is STRING and type(raw) is bytes:
            return string(raw.decode(errors=InvalidUtf8.REPLACE))
        raise wrong_data(type_)

    def unwrap_dynamic(self, raw: Any) -> tuple[Any, Type]:
        match raw:
            case [bytes(described) | str(described), inner]:
                return inner, _read_type(encode_preserved(described) if isinstance(described, str) else described)
        raise InvalidValueError("a value of any type must come with its type")

    def wrap_dynamic(self, raw: Any, type_: Type) -> Any:
        return [dump_json(type_to_json(type_)), raw]

    def write_number(self, amount: Number) -> Any:
        if isinstance(amount, int):
            return int(amount) if -(2**63) <= amount < 2**63 else format_number(amount)
        nearest = to_float(amount)
        return nearest if nearest == exact(amount) else format_number(amount)

    def write_unknown(self, promises: Unknown, type_: Type) -> Ext:
        if promises == UNKNOWN or type_ is DYNAMIC:
            return _PLAIN_UNKNOWN
        lower, upper = promises.lower, promises.upper
        fields = {
            _IS_NULL: False if promises.not_null else None,
            _PREFIX: promises.prefix or None,
            _LOWER: lower and (self.write_number(lower[0]), lower[1]),
            _UPPER: upper and (self.write_number(upper[0]), upper[1]),
            _MIN_LENGTH: promises.min_length or None,
            _MAX_LENGTH: promises.max_length,
        }
        given = {key: field for key, field in fields.items() if field is not None}
        return Ext(_REFINED_UNKNOWN_CODE, msgspec.msgpack.encode(given))


_MSGPACK: Final = _Msgpack()
_DECODER: Final = msgspec.msgpack.Decoder(ext_hook=_read_extension)
_ENCODER: Final = msgspec.msgpack.Encoder(order="deterministic")
