"""Parses the JSON syntax. The standard parser would lose the line numbers."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from msgspec import Struct

from airflow_tofu.hcl.native_syntax import CONSTANTS, NativeParser, number_literal
from airflow_tofu.hcl.source import MAX_NESTING, HclError, Location, too_deep
from airflow_tofu.hcl.syntax import (
    Attribute,
    Block,
    Content,
    Expression,
    JsonString,
    Literal,
    Malformed,
    ObjectConstructor,
    TupleConstructor,
)
from airflow_tofu.values.utf8 import replace_surrogates
from airflow_tofu.values.value import string

_TOKEN: Final = re.compile(
    r"""([ \t\r\n]*+)
    (?: (?P<string>"(?>[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+")
      | (?P<number>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)
      | (?P<other>true|false|null|.|)
    )""",
    re.VERBOSE,
)
_NEEDS_PARSING: Final = re.compile("[$%]{|\ufeff")
_COMMENT: Final = "//"


class JsonBody(Struct, frozen=True):
    location: Location
    node: Expression

    def content(self, block_labels: Mapping[str, int]) -> Content:
        attributes: dict[str, Attribute] = {}
        blocks: list[Block] = []
        for key, node in _properties(self.node):
            name = key.text
            if name in block_labels:
                blocks += _blocks(name, (), block_labels[name], node)
            elif name in attributes:
                raise HclError(f'the argument "{name}" was already set at {attributes[name].location}', key.location)
            elif name != _COMMENT:
                attributes[name] = Attribute(name, node, key.location)
        return attributes, blocks


def parse_json_body(source: str, start: Location) -> JsonBody:
    parser = _Parser(source, start)
    root = parser.node(0)
    parser.expect("")
    if not isinstance(root, ObjectConstructor | TupleConstructor):
        raise HclError("a JSON configuration must be an object, or an array of objects", root.location)
    return JsonBody(start, root)


def _alternatives(node: Expression) -> Sequence[Expression]:
    """Wherever the syntax takes an object, it also takes an array of them, or null for none."""
    if isinstance(node, Literal) and node.value.is_null:
        return ()
    return node.items if isinstance(node, TupleConstructor) else (node,)


def _properties(node: Expression) -> Iterator[tuple[JsonString, Expression]]:
    for each in _alternatives(node):
        if not isinstance(each, ObjectConstructor):
            raise HclError("a JSON object, or an array of objects, is required here", each.location)
        yield from ((key, value) for key, value in each.pairs if isinstance(key, JsonString))


def _blocks(type_: str, labels: tuple[str, ...], label_count: int, node: Expression) -> list[Block]:
    if len(labels) == label_count:
        return [Block(type_, labels, JsonBody(each.location, each), each.location) for each in _alternatives(node)]
    properties = list(_properties(node))
    if not properties:
        raise HclError(f'a "{type_}" block needs a label here, as the name of a property', node.location)
    return [block for key, inner in properties for block in _blocks(type_, (*labels, key.text), label_count, inner)]


class _Parser:
    def __init__(self, source: str, start: Location) -> None:
        self._tokens = _TOKEN.finditer(source)
        self._location = start
        self._advance()

    def _advance(self) -> None:
        token = next(self._tokens)
        if lines := token[1].count("\n"):
            self._location = Location(self._location.file, self._location.line + lines)
        self._kind = token.lastgroup or ""
        self._text = token[self._kind]

    def _accept(self, text: str) -> bool:
        if self._text != text:
            return False
        if text:
            self._advance()
        return True

    def expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._invalid(repr(text) if text else "the end of the file")

    def _invalid(self, wanted: str) -> HclError:
        return HclError(f"this is not valid JSON: expected {wanted}", self._location)

    def node(self, depth: int) -> Expression:
        location, kind, text = self._location, self._kind, self._text
        if depth > MAX_NESTING:
            raise too_deep(location)
        if kind == "other" and text not in ("[", "{", *CONSTANTS):
            raise self._invalid("a value")
        self._advance()
        if kind == "string":
            return _string(replace_surrogates(json.loads(text)), location)
        if kind == "number":
            return number_literal(text, location)
        if text == "[":
            return TupleConstructor(location, tuple([self.node(depth + 1) for _ in self._members("]")]))
        if text == "{":
            pairs = [self._pair(depth + 1) for _ in self._members("}")]
            return ObjectConstructor(location, tuple(pairs), unique_keys=True)
        return Literal(location, CONSTANTS[text])

    def _members(self, closing: str) -> Iterator[None]:
        """Yields once at the start of each member."""
        if self._text != closing:
            yield
            while self._accept(","):
                yield
        self.expect(closing)

    def _pair(self, depth: int) -> tuple[Expression, Expression]:
        if self._kind != "string":
            raise self._invalid("the name of a property")
        key = self.node(depth)
        self.expect(":")
        return key, self.node(depth)


def _string(text: str, location: Location) -> JsonString:
    if not _NEEDS_PARSING.search(text):
        return JsonString(location, text, Literal(location, string(text)))
    try:
        return JsonString(location, text, NativeParser(text, location).whole_template())
    except HclError as error:
        return JsonString(location, text, Malformed(location, error.message))
