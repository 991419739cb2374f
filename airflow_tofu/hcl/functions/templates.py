"""`templatefile` and `templatestring`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.functions.builtin import Context, Plain, Table
from airflow_tofu.hcl.functions.files import file
from airflow_tofu.hcl.functions.mappings import require_variables
from airflow_tofu.hcl.functions.signature import CallError, Marks, Parameter
from airflow_tofu.hcl.parser import parse_template
from airflow_tofu.hcl.source import HclError
from airflow_tofu.hcl.static import traversals
from airflow_tofu.hcl.syntax import Expression
from airflow_tofu.values.convert import convert
from airflow_tofu.values.paths import Path, all_marks, unmark_deep
from airflow_tofu.values.types import STRING
from airflow_tofu.values.value import Value, string

FUNCTIONS = Table()

_TEMPLATE_FUNCTIONS = frozenset({"templatefile", "templatestring"})


class _Scope:
    def __init__(self, context: Context, variables: dict[str, Value], *, in_file: bool) -> None:
        self.dialect = context.dialect
        self._context = context
        self._variables = variables
        self._in_file = in_file

    def resolve(self, root: str, steps: Path) -> tuple[Value, int]:
        return self._variables[root], 0

    def call(self, name: str, arguments: Sequence[Value]) -> Value:
        if not self.dialect.is_opentofu:
            bare = name.removeprefix("core::")
            if bare in _TEMPLATE_FUNCTIONS or (bare.startswith("file") and not self._in_file):
                raise CallError(f"Terraform does not allow {bare}() in this template")
        return self._context.call(name, arguments)


@lru_cache(maxsize=128)
def _parse(source: str, name: str) -> tuple[Expression, dict[str, int]]:
    """The template, and a line that refers to each of its variables."""
    template = parse_template(source, name)
    return template, {reference.root: reference.location.line for reference in traversals(template)}


def _render(context: Context, source: str, variables: Value, path: str | None) -> Value:
    require_variables(variables)
    try:
        template, references = _parse(source, path or "template")
        for name, line in references.items():
            if name not in variables.data:
                raise CallError(f"line {line} of the template refers to a variable that is not given", name)
        result = evaluate(template, _Scope(context, variables.data, in_file=path is not None))
    except HclError as error:
        raise CallError(f"line {error.location.line} of the template has a mistake", str(error)) from None
    if result.is_null and context.dialect.since(opentofu=None, terraform=(1, 11)):
        raise CallError("the result of the template is null")
    return result


@FUNCTIONS.add
def templatefile(context: Context, path: str, variables: Plain) -> Value:
    return _render(context, string(file(context, path)).data, variables, path)


@FUNCTIONS.add
def templatestring(context: Context, source: str, variables: Annotated[Value, Parameter(marks=Marks.NONE)]) -> Value:
    if not context.dialect.is_opentofu:
        return convert(_render(context, source, unmark_deep(variables), None), STRING).marked(all_marks(variables))
    if variables.marks and not context.dialect.since(opentofu=(1, 13), terraform=None):
        raise CallError("the map of variables must not be sensitive or ephemeral as a whole")
    return _render(context, source, variables.unmarked(), None).marked(variables.marks)
