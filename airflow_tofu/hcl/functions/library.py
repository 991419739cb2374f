"""Every function by name, bound to one working directory and one plan."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TypeAlias

from airflow_tofu.exceptions import UnsupportedError
from airflow_tofu.hcl.dialect import DEFAULT_DIALECT, Dialect
from airflow_tofu.hcl.evaluate import SPECIAL_FORMS
from airflow_tofu.hcl.functions.builtin import AskBinary, Builtin, Context, Table
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.values.types import STRING
from airflow_tofu.values.value import Value, unknown

_MODULES = (
    *("sequences", "mappings", "casts", "text", "documents", "formatting", "arithmetic", "set_algebra", "patterns"),
    *("encoding", "network", "files", "templates", "crypto", "dates", "yaml_decode", "yaml_encode", "assumptions"),
)
"""The most used first. They are imported one by one, until a name is found."""


def _with_core(*names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names for prefix in ("", "core::"))


_READ_FILES = ("file", "templatefile", "core::file", "core::templatefile")
"""How the names of the functions that read files begin."""
_ALWAYS_NEEDS_BINARY = _with_core("base64gzip")
_IMPURE = _with_core("bcrypt", "timestamp", "uuid")
_LENGTH_ASSUMPTIONS = [f"assume{kind}length{bound}" for kind in ("list", "set", "map") for bound in ("", "min", "max")]

# The first releases of OpenTofu and of Terraform to have a function. Elsewhere a call fails, which `try` can catch.
_ARRIVALS: dict[str, tuple[tuple[int, int] | None, tuple[int, int] | None]] = {
    **dict.fromkeys(_with_core("base64gunzip", "cidrcontains", "urldecode"), ((1, 7), None)),
    **dict.fromkeys(_with_core("ephemeralasnull"), ((1, 11), (1, 10))),
    **dict.fromkeys(_with_core("convert"), ((1, 13), (1, 15))),
    **dict.fromkeys(
        _with_core("assumeequal", "assumenotnull", "assumestringprefix", *_LENGTH_ASSUMPTIONS), ((1, 13), None)
    ),
}

NEEDS_BINARY = _with_core("base64gzip", "textdecodebase64", "textencodebase64")
"""The functions that may run the planning binary. The last two do so only for uncommon encodings."""

OnNeed: TypeAlias = Callable[[str, Sequence[Path]], None]
"""Hears of each call that depends on this host, also inside a template: with its files, or with none for the binary."""


def all_names() -> frozenset[str]:
    return _with_core(*(name for table in _tables() for name in table)) | SPECIAL_FORMS


def is_function(name: str) -> bool:
    return name in SPECIAL_FORMS or _find(name) is not None


def is_repeatable(name: str) -> bool:
    """Whether the result follows from the arguments alone. A template can call anything."""
    return name not in _IMPURE and not name.startswith((*_READ_FILES, "template", "core::template", "provider::"))


def _tables() -> Iterator[Table]:
    return (import_module(f"{__package__}.{module}").FUNCTIONS for module in _MODULES)


@cache
def _find(name: str) -> Builtin | None:
    bare = name.removeprefix("core::")
    return next((table[bare] for table in _tables() if bare in table), None)


def is_missing(name: str, dialect: Dialect) -> bool:
    """Whether a function belongs only to another program, or to a later release."""
    return name in _ARRIVALS and not dialect.since(opentofu=_ARRIVALS[name][0], terraform=_ARRIVALS[name][1])


class Library:
    def __init__(
        self,
        *,
        working_dir: Path,
        plan_timestamp: str,
        pure_only: bool,
        ask_binary: AskBinary,
        call_provider: Callable[[str, Sequence[Value]], Value],
        dialect: Dialect = DEFAULT_DIALECT,
        on_need: OnNeed = lambda function, files: None,
    ) -> None:
        self.impure_calls = 0
        """How often a function was called that gives another result each time. With `pure_only` it is unknown."""
        self._context = Context(dialect, working_dir.absolute(), plan_timestamp, ask_binary, self.call)
        self._pure_only = pure_only
        self._call_provider = call_provider
        self._on_need = on_need

    def call(self, name: str, arguments: Sequence[Value]) -> Value:
        if name.startswith("provider::"):
            return self._call_provider(name, arguments)
        builtin = _find(name)
        if builtin is None:
            raise UnsupportedError(f"The function {name}() is not supported.")
        if is_missing(name, self._context.dialect):
            raise CallError(f"The program that made the plan has no function {name}().")
        if name in _IMPURE:
            self.impure_calls += 1
            if self._pure_only:
                return builtin.function.call(arguments, lambda _: unknown(STRING))
        result = builtin.call(arguments, self._context)
        if name.startswith(_READ_FILES):
            from airflow_tofu.hcl.functions.files import paths_read

            self._on_need(name, list(paths_read(self._context, name, arguments[0], result)))
        elif name in _ALWAYS_NEEDS_BINARY:
            self._on_need(name, ())
        return result
