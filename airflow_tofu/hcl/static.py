"""What can be read from an expression without evaluating it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_tofu.hcl.native_syntax import NativeParser
from airflow_tofu.hcl.source import HclError
from airflow_tofu.hcl.syntax import (
    SPLAT_ITEM,
    Access,
    BareKey,
    Call,
    Conditional,
    Enclosed,
    Expression,
    For,
    Indexed,
    JsonString,
    Literal,
    ObjectConstructor,
    Operation,
    Splat,
    Template,
    TemplateLoop,
    Traversal,
    TupleConstructor,
    Unary,
)
from airflow_tofu.values.types import STRING
from airflow_tofu.values.value import string


def traversals(expression: Expression) -> Iterator[Traversal]:
    """The references, in source order. Names that the expression binds itself are left out."""
    return (node for node, bound in _walk(expression) if isinstance(node, Traversal) and node.root not in bound)


def function_calls(expression: Expression) -> Iterator[Call]:
    return (node for node, _ in _walk(expression) if isinstance(node, Call))


def is_sensitive_call(call: Call) -> bool:
    return call.name.removeprefix("core::") == "sensitive"


def literal_texts(expression: Expression) -> Iterator[str]:
    """Every string that is written out, and the fixed parts of templates."""
    values = (node.value.data for node, _ in _walk(expression) if isinstance(node, Literal))
    return (text for text in values if isinstance(text, str))


def as_traversal(expression: Expression) -> Traversal | None:
    """The expression as a plain reference or keyword, also if it is written as a string or as an object key."""
    match expression:
        case Traversal():
            return expression
        case BareKey():
            return expression.name
        case Access(source=Literal() as keyword) if (
            root := as_traversal(keyword)
        ) and keyword.value.type is not STRING:
            return Traversal(root.location, root.root, expression.steps)
        case Literal() if expression.value.data is None or type(expression.value.data) is bool:
            # As in `provider = null`.
            return Traversal(expression.location, {None: "null", True: "true", False: "false"}[expression.value.data])
        case JsonString():
            text = expression.text
        case Literal() if expression.value.type is STRING:
            text = expression.value.data
        case _:
            return None
    try:
        parsed = NativeParser(text, expression.location).whole_expression()
    except HclError:
        return None
    is_text = isinstance(parsed, Literal) and parsed.value.type is STRING
    return None if is_text else as_traversal(parsed)


def as_list(expression: Expression) -> Sequence[Expression] | None:
    return expression.items if isinstance(expression, TupleConstructor) else None


def as_pairs(expression: Expression) -> Sequence[tuple[Expression, Expression]] | None:
    return expression.pairs if isinstance(expression, ObjectConstructor) else None


def as_indexed(expression: Expression) -> tuple[Expression, Expression] | None:
    """The collection and the key of `x[k]`, where k is not a literal."""
    return (expression.collection, expression.key) if isinstance(expression, Indexed) else None


def as_native(expression: Expression) -> Expression:
    """A JSON string read again as the source of a native expression, which is how JSON spells a type."""
    if isinstance(expression, JsonString):
        return NativeParser(expression.text, expression.location).whole_expression()
    return expression


def as_verbatim(expression: Expression) -> Expression:
    """The expression with JSON strings as plain text, not templates.

    OpenTofu reads them so wherever it allows no references at all, as in the default of a variable.
    """
    match expression:
        case JsonString():
            return Literal(expression.location, string(expression.text))
        case TupleConstructor():
            return TupleConstructor(expression.location, tuple(map(as_verbatim, expression.items)))
        case ObjectConstructor():
            pairs = [(as_verbatim(key), as_verbatim(value)) for key, value in expression.pairs]
            return ObjectConstructor(expression.location, tuple(pairs), expression.unique_keys)
    return expression


def _walk(expression: Expression) -> Iterator[tuple[Expression, frozenset[str | None]]]:
    """Every node, with the names that are bound around it."""
    pending = [(expression, frozenset[str | None]([SPLAT_ITEM]))]
    while pending:
        node, bound = pending.pop()
        yield node, bound
        if isinstance(node, For):
            inside = bound | {node.key_name, node.value_name}
            pending += [(part, inside) for part in (node.condition, node.value, node.key) if part is not None]
            pending.append((node.collection, bound))
        elif not isinstance(node, Literal | Traversal):
            pending += [(part, bound) for part in reversed(_parts(node))]


def _parts(node: Expression) -> Sequence[Expression]:
    match node:
        case Call(arguments=parts) | Template(parts=parts) | TupleConstructor(items=parts):
            return parts
        case Access(source=part) | Enclosed(inner=part) | Unary(operand=part) | JsonString(template=part):
            return (part,)
        case ObjectConstructor():
            return [part for pair in node.pairs for part in pair]
        case Operation():
            return [node.first, *(operand for _, operand in node.rest)]
        case Conditional():
            return node.condition, node.if_true, node.if_false
        case Indexed():
            return node.collection, node.key
        case Splat():
            return node.source, node.each
        case TemplateLoop():
            return (node.loop,)
        case BareKey() if node.name.steps:
            return (node.name,)
    return ()
