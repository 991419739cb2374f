"""The msgpack and JSON codecs, held to the bytes in a real plan and a real state."""

import subprocess
import zipfile
from fractions import Fraction

import msgspec
import pytest

from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.json_codec import (
    decode_json,
    encode_json,
    implied_json,
    to_python,
    type_from_json,
    type_to_json,
)
from airflow_tofu.values.msgpack_codec import decode_msgpack, encode_msgpack
from airflow_tofu.values.types import BOOL, DYNAMIC, NUMBER, STRING, ListType, MapType, ObjectType, SetType, TupleType
from airflow_tofu.values.value import SENSITIVE, Unknown, Value, null, number, object_of, string, tuple_of, unknown
from tests.hcl.verdicts import assert_both_refuse, assert_same_values, lines
from tests.support import toolchain
from tests.support.judge import FunctionScope, value_of

KNOWN = lines(r"""
    ["", "é 😀", "<a href=\"x\">&\\", "\n\r\t\u0000\u0008\u000c\u001f\u007f\u2028\u2029"]
    format("%300s", "long")
    [true, false]
    [0, 1, 127, 128, 255, 256, 65536, 4294967296, -1, -32, -33, -129, -32769, -2147483649]
    [9223372036854775807, 9223372036854775808, -9223372036854775808, -9223372036854775809, 1e30]
    [0.5, -2.25, 0.1, 1e-30, 3.14159265358979323846264338327950288]
    [null, tostring(null), true ? null : [1]]
    [[], {}, tolist([]), toset([]), tomap({})]
    range(20)
    toset([{ a = 10 }, { a = 9 }])
    tomap({ b = [1], a = [2], "é" = [3], "<" = [4], B = [5] })
    { z = { y = toset(["b", "a"]) }, a = null, "&" = 1 }
""")

_LATER = "terraform_data.later"
UNKNOWN = {
    f"{_LATER}.output": unknown(STRING),
    f'"id-${{{_LATER}.output}}"': Value(STRING, Unknown(not_null=True, prefix="id-")),
    f'{_LATER}.output == ""': Value(BOOL, Unknown(not_null=True)),
    f'{_LATER}.output == "" ? 1 : 2.5': Value(
        NUMBER, Unknown(not_null=True, lower=(1, True), upper=(Fraction(5, 2), True))
    ),
    f'{_LATER}.output == "" ? tolist([1]) : tolist([1, 2])': Value(
        ListType(NUMBER), Unknown(not_null=True, min_length=1, max_length=2)
    ),
    f"jsondecode({_LATER}.output)": unknown(),
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The bytes of a plan and of a state in which each expression is an output, beside its number."""
    root = tmp_path_factory.mktemp("codecs")
    outputs = [f'output "o{n}" {{\n  value = [{n}, {text}]\n}}\n' for n, text in enumerate([*KNOWN, *UNKNOWN])]
    inputs = [f'resource "terraform_data" "r{n}" {{\n  input = {text}\n}}\n' for n, text in enumerate(KNOWN)]
    later = 'resource "terraform_data" "later" {\n  input = "1"\n}\n'
    (root / "main.tf").write_text("".join([later, *outputs, *inputs]), encoding="utf-8")
    for arguments in (["plan", "-out=saved"], ["apply", "saved"]):
        command = [toolchain.tofu(), *arguments]
        subprocess.run(command, cwd=root, env=toolchain.environment(), check=True, stdout=subprocess.DEVNULL)
    with zipfile.ZipFile(root / "saved") as archive:
        return {"plan": archive.read("tfplan"), "state": (root / "terraform.tfstate").read_bytes()}


@pytest.mark.parametrize("expression", KNOWN)
def test_msgpack_is_that_of_a_plan(written, expression):
    value = tuple_of([number(KNOWN.index(expression)), value_of(expression, FunctionScope())])
    data = encode_msgpack(value, DYNAMIC)
    assert data in written["plan"]
    assert decode_msgpack(data, DYNAMIC) == value


@pytest.mark.parametrize("expression", UNKNOWN)
def test_unknowns_and_their_promises_are_those_of_a_plan(written, expression):
    value = tuple_of([number([*KNOWN, *UNKNOWN].index(expression)), UNKNOWN[expression]])
    data = encode_msgpack(value, DYNAMIC)
    assert data in written["plan"]
    assert decode_msgpack(data, DYNAMIC) == value


@pytest.mark.parametrize("expression", KNOWN)
def test_json_is_that_of_a_state(written, expression):
    value = value_of(expression, FunctionScope())
    data = encode_json(value, DYNAMIC)
    assert b'"input":' + data in written["state"]
    assert decode_json(data, DYNAMIC) == value


def test_json_without_a_type():
    def decoded(text):
        return implied_json(text.encode())

    def as_call(text):
        return f"jsondecode({encode_json(string(text), STRING).decode()})"

    valid = [
        '{"a": [1, "x", null, {}], "b": true}',
        " 1.10e2 ",
        "123456789012345678901.5",
        r'"\ud800"',
        '{"a":1,"a":2}',
    ]
    assert_same_values(valid, decoded, as_call)
    assert_both_refuse(["", "NaN", "[1,]", "1 2", "01", "{a: 1}", '{"a": 1, "a": "x"}'], decoded, as_call)


SCHEMA = ObjectType({"name": STRING, "ports": SetType(NUMBER), "tags": MapType(BOOL), "extra": DYNAMIC})
CODECS = pytest.mark.parametrize(
    ("encode", "decode", "pack"),
    [(encode_msgpack, decode_msgpack, msgspec.msgpack.encode), (encode_json, decode_json, msgspec.json.encode)],
    ids=["msgpack", "json"],
)


@CODECS
def test_writing_converts_to_the_schema_and_drops_marks(encode, decode, pack):
    given = value_of('{ name = sensitive(1), ports = ["2", 1, 2], tags = null, extra = [1] }', FunctionScope())
    expected = '{ name = "1", ports = toset([1, 2]), tags = true ? null : tomap({ a = true }), extra = [1] }'
    assert decode(encode(given.marked(SENSITIVE), SCHEMA), SCHEMA) == value_of(expected, FunctionScope())


@CODECS
def test_reading_fills_in_nulls_and_normalises(encode, decode, pack):
    read = decode(pack({"name": "e\u0301", "ports": [2, 1, 2]}), SCHEMA).data
    assert (read["name"].data, read["ports"].data) == ("\u00e9", (number(1), number(2)))
    assert (read["tags"], read["extra"]) == (null(MapType(BOOL)), null())


@CODECS
@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ("hunter2", "object is required"),
        ({"other": "hunter2"}, "other: there is no such attribute"),
        ({"name": ["hunter2"]}, "name: string is required"),
        ({"ports": [1, "hunter2"]}, "ports[1]: a number is required"),
        ({"tags": {"hunter2": []}}, "tags: bool is required"),
        ({"extra": "hunter2"}, "extra: a value of any type must come with its type"),
    ],
)
def test_data_of_another_type_is_refused_without_being_shown(encode, decode, pack, raw, message):
    with pytest.raises(InvalidValueError) as raised:
        decode(pack(raw), SCHEMA)
    assert str(raised.value) == message


@CODECS
def test_data_that_is_cut_short_is_refused(encode, decode, pack):
    data = pack({"name": "web", "ports": [80, 443]})
    for length in range(len(data)):
        with pytest.raises(InvalidValueError, match="not valid"):
            decode(data[:length], SCHEMA)


def test_a_float_from_a_provider_keeps_its_short_text():
    read = decode_msgpack(msgspec.msgpack.encode(0.1), NUMBER)
    assert encode_json(read, NUMBER) == b"0.1"
    assert encode_msgpack(read, NUMBER) == msgspec.msgpack.encode(0.1)


@pytest.mark.parametrize("value", [unknown(NUMBER), number(float("inf"))])
def test_json_cannot_hold_an_unknown_or_an_infinity(value):
    with pytest.raises(InvalidValueError, match="cannot be written as JSON"):
        encode_json(value, NUMBER)


def test_plain_data():
    value = object_of({"a": value_of('[1, 0.1, null, toset(["b", "a"])]', FunctionScope())})
    assert to_python(value) == {"a": [1, 0.1, None, ["a", "b"]]}


def test_types_as_json():
    type_ = ObjectType({"b": TupleType((DYNAMIC,)), "a": MapType(SetType(BOOL))}, frozenset("a"))
    described = ["object", {"a": ["map", ["set", "bool"]], "b": ["tuple", ["dynamic"]]}, ["a"]]
    assert (type_to_json(type_), type_from_json(described)) == (described, type_)
    with pytest.raises(InvalidValueError):
        type_from_json(["list"])
