"""Paths and files. A relative path starts at the working directory."""

import posixpath
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from airflow_tofu.hcl.functions.builtin import Context, Table
from airflow_tofu.hcl.functions.encoding import to_base64
from airflow_tofu.hcl.functions.globbing import glob
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.values.paths import elements
from airflow_tofu.values.sets import set_of
from airflow_tofu.values.types import STRING, SetType
from airflow_tofu.values.value import Value, string

FUNCTIONS = Table()


def _join(*parts: str) -> str:
    """Joins and simplifies by text alone. Unlike in Python, a later part that is absolute does not start afresh."""
    return posixpath.normpath("/".join(filter(None, parts))).replace("//", "/")


def _locate(context: Context, path: str) -> Path:
    if "\0" in path:
        raise CallError("a path must not hold a NUL character")
    return context.working_dir / _join(pathexpand(path))


def read_bytes(context: Context, path: str) -> bytes:
    try:
        return _locate(context, path).read_bytes()
    except OSError as error:
        raise CallError(f"the file cannot be read ({error.strerror})") from None


def paths_read(context: Context, function: str, path: Value, result: Value) -> Iterator[Path]:
    """The files behind a call that has succeeded, as far as they are known."""
    if type(path.data) is str and "\0" not in path.data and not path.data.startswith("~"):
        names = [item.data for item in elements(result)] if function.endswith("fileset") else [""]
        yield from (context.working_dir / _join(path.data, name) for name in names)


@FUNCTIONS.add
def pathexpand(path: str) -> str:
    if not path.startswith("~"):
        return path
    if path[1:2] not in ("", "/", "\\"):
        raise CallError("another user's home directory cannot be expanded")
    return _join(str(Path.home()), path[1:])


@FUNCTIONS.add
def abspath(context: Context, path: str) -> str:
    return _join(path) if path.startswith("/") else _join(str(context.working_dir), path)


@FUNCTIONS.add
def basename(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path[:1] or "."


@FUNCTIONS.add
def dirname(path: str) -> str:
    return _join(path[: path.rfind("/") + 1])


@FUNCTIONS.add
def file(context: Context, path: str) -> str:
    try:
        return read_bytes(context, path).decode()
    except UnicodeDecodeError:
        raise CallError("the file is not UTF-8 text; filebase64() reads any bytes") from None


@FUNCTIONS.add
def filebase64(context: Context, path: str) -> str:
    return to_base64(read_bytes(context, path))


@FUNCTIONS.add
def fileexists(context: Context, path: str) -> bool:
    try:
        mode = _locate(context, path).stat().st_mode
    except FileNotFoundError:
        return False
    except OSError as error:
        raise CallError(f"the path cannot be examined ({error.strerror})") from None
    if not stat.S_ISREG(mode):
        raise CallError("the path is not a regular file")
    return True


@FUNCTIONS.add
def fileset(context: Context, folder: str, pattern: str) -> Annotated[Value, SetType(STRING)]:
    base = abspath(context, folder)
    names = []
    for path in glob(context.working_dir, _join(folder or ".", pattern), context.dialect):
        try:
            mode = (context.working_dir / path).stat().st_mode
        except OSError as error:
            raise CallError(f"a matching file cannot be examined ({error.strerror})") from None
        if stat.S_ISREG(mode):
            names.append(string(posixpath.relpath(abspath(context, path), base)))
    return set_of(STRING, names)
