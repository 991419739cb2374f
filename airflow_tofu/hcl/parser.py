"""From text to a syntax tree. Each function raises `HclError` at the first mistake."""

from __future__ import annotations

from airflow_tofu.hcl.json_syntax import parse_json_body
from airflow_tofu.hcl.native_syntax import NativeParser
from airflow_tofu.hcl.source import Location
from airflow_tofu.hcl.syntax import Body, Expression


def parse_file(content: bytes, filename: str) -> Body:
    """Parses the JSON syntax if the name ends in `.json`, and the native syntax otherwise."""
    # OpenTofu lets broken UTF-8 pass in comments, so it is refused only where it is used.
    text, start = content.decode(errors="surrogateescape"), Location(filename, 1)
    return parse_json_body(text, start) if filename.endswith(".json") else NativeParser(text, start).whole_body()


def parse_expression(text: str, filename: str) -> Expression:
    return NativeParser(text, Location(filename, 1)).whole_expression()


def parse_template(text: str, filename: str) -> Expression:
    return NativeParser(text, Location(filename, 1)).whole_template()
