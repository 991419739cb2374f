"""Which files a plan needs.

Nothing says so outright: to us, a provider's argument or a command is only text. So a file is needed if a function has
read it, or if some text in the configuration or the plan spells its path. Nothing else leaves the host.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from airflow_tofu.config.credential_files import is_credential_file, is_script
from airflow_tofu.config.files import is_configuration_file
from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.config.reachability import (
    Closure,
    ScopedExpression,
    compute_closure,
    iter_provider_expressions,
    iter_resource_expressions,
    iter_unconditional_expressions,
)
from airflow_tofu.hcl.static import function_calls, literal_texts, traversals
from airflow_tofu.hcl.syntax import Block, Expression
from airflow_tofu.plain import texts_in
from airflow_tofu.plan.model import Action
from airflow_tofu.plan.working_dir import data_dir
from airflow_tofu.state.addresses import DATA, MANAGED
from airflow_tofu.values.json_codec import to_python

_WORD: Final = re.compile(r"""[^\s"'`;&|<>()=,]+""")
_LONGEST_TEXT: Final = 1 << 16
_PRIVATE: Final = re.compile(
    r"\.git|\.terraform|\.terraform\.lock\.hcl|.*\.(tfstate|tfvars|tfplan|tfbackend)(\..*)?", re.DOTALL
)
"""Names that hold credentials or ephemeral values. They travel only if a function reads them."""
_NO_PATHS: Final = frozenset({"source", "description", "error_message"})
_OUTPUT_ATTRIBUTES: Final = {
    (DATA, "archive_file"): "output_path",
    (MANAGED, "archive_file"): "output_path",
    (MANAGED, "local_file"): "filename",
    (MANAGED, "local_sensitive_file"): "filename",
}


class FileReads(NamedTuple):
    """The paths that functions access when the configuration is evaluated from the plan."""

    by_providers: Collection[Path]
    by_others: Collection[Path]


class NeededFiles(NamedTuple):
    """Paths relative to the working directory. The other fields are subsets of `paths`."""

    paths: set[str]
    required: set[str]
    """Those that a change, a provider, an output or a condition names or reads."""
    credentials: set[str]
    """Well-known credential files, and files other than scripts that only configure a provider."""
    data: set[str]
    """Those whose content may become part of a resource."""
    included: set[str]
    """Those that every bundle includes: the requested ones, downloaded modules and the outputs of providers."""


def find_needed_files(loaded: LoadedPlan, reads: FileReads, patterns: Iterable[str]) -> NeededFiles:
    """`patterns` are the globs of the option `bundle_files`."""
    root, finder = loaded.working_dir, _FileFinder(loaded)
    data = finder.select_files(reads.by_others) | finder.find_in_texts(".", _iter_planned_texts(loaded))
    required = data | finder.find_in_closure(compute_closure(iter_changing_expressions(loaded)))
    for_providers = finder.select_files(reads.by_providers)
    for_providers |= finder.find_in_closure(compute_closure(iter_provider_expressions(loaded.root)))
    requested = finder.select_files(path for pattern in patterns for path in root.glob(pattern))
    paths = required | for_providers | requested | finder.find_in_texts(".", _iter_variable_texts(loaded))
    for directory, expressions in _by_folder(loaded).items():
        paths |= finder.find_in_texts(directory, chain.from_iterable(map(literal_texts, expressions)))

    modules = os.path.relpath(data_dir(root) / "modules", root)
    downloaded = {path for path in paths if path.startswith(f"{modules}/")}
    included = requested | downloaded | (paths & finder.select_files(_iter_generated_files(loaded)))
    provider_only = for_providers - required
    credentials = {
        path
        for path in paths - included
        if is_credential_file(root / path) or (path in provider_only and not is_script(root / path))
    }
    return NeededFiles(paths, required | for_providers, credentials, data, included)


class _FileFinder:
    def __init__(self, loaded: LoadedPlan) -> None:
        self._loaded = loaded
        self._root = loaded.working_dir
        directories = {".", *(source.directory for source in loaded.plan.modules.values())}
        self._module_directories = {os.path.normpath(self._root / directory) for directory in directories}
        self._list_names = cache(self._list_names_uncached)
        self._find_in_word = cache(self._find_in_word_uncached)

    def select_files(self, paths: Iterable[Path]) -> set[str]:
        """Return the regular files among `paths`. One under another absolute path, as in /etc, belongs to the host."""
        relative_paths = (path for path in paths if path.is_relative_to(self._root))
        return {os.path.relpath(path, self._root) for path in relative_paths if os.path.isfile(path)}  # noqa: PTH113

    def find_in_texts(self, directory: str, texts: Iterable[str]) -> set[str]:
        """Return the files that `texts` name, relative to the module `directory` or to the working directory."""
        words = {word for text in set(texts) if len(text) < _LONGEST_TEXT for word in (text, *_WORD.findall(text))}
        return {path for word in words for start in {directory, "."} for path in self._find_in_word(start, word)}

    def find_in_closure(self, closure: Closure) -> set[str]:
        texts = defaultdict(list, {".": list(_iter_variable_texts(self._loaded, closure.root_variables))})
        for module, expression in closure.expressions:
            texts[module.directory] += literal_texts(expression)
        for value in closure.values:
            owner = self._loaded.root.find(value.module)
            if owner and value.kind == "var" and (default := owner.variables[value.name].default):
                texts[owner.directory] += texts_in(to_python(default))
        return {path for directory, group in texts.items() for path in self.find_in_texts(directory, group)}

    def _find_in_word_uncached(self, start: str, word: str) -> Collection[str]:
        # In the configuration, "/x" is what is left of "${path.module}/x".
        name = posixpath.normpath(word.lstrip("/") or ".")
        if name.partition("/")[0] not in self._list_names(start) or "\0" in name:
            return ()
        path = self._root / start / name
        return self.select_files(_files_at(path, self._module_directories, may_be_folder="/" in word))

    def _list_names_uncached(self, directory: str) -> frozenset[str]:
        with suppress(OSError):
            return frozenset({"..", *(entry.name for entry in (self._root / directory).iterdir())})
        return frozenset()


def needs_same_path(loaded: LoadedPlan) -> bool:
    """Whether the plan holds the working directory's absolute path, or may compute it."""
    expressions = list(chain(*_by_folder(loaded).values()))
    texts = chain(_iter_variable_texts(loaded), _iter_planned_texts(loaded, os.fsencode(loaded.working_dir)))
    return (
        any(f"{loaded.working_dir}/" in f"{text}/" for text in texts)
        or any(call.name.endswith("abspath") for item in expressions for call in function_calls(item))
        or any(
            (found.root, found.steps[:1]) == ("path", ("cwd",)) for item in expressions for found in traversals(item)
        )
    )


def _files_at(path: Path, modules: Collection[str], *, may_be_folder: bool) -> Iterator[Path]:
    """The path, and the files under it if it is meant as a folder.

    A lone word is too likely to match a folder by chance, and the folder of a module holds too much else.
    """
    if _PRIVATE.fullmatch(path.name):
        return
    yield path
    place = os.path.normpath(path)
    if may_be_folder and not any(f"{module}/".startswith(f"{place.rstrip('/')}/") for module in modules):
        for parent, folders, names in os.walk(path):
            folders[:] = [name for name in folders if not _PRIVATE.fullmatch(name)]
            yield from (Path(parent, n) for n in names if not _PRIVATE.fullmatch(n) and not is_configuration_file(n))


def _iter_variable_texts(loaded: LoadedPlan, names: Collection[str] | None = None) -> Iterator[str]:
    variables = loaded.plan.variables
    return texts_in([to_python(value) for name, value in variables.items() if names is None or name in names])


def _iter_planned_texts(loaded: LoadedPlan, substring: bytes = b"") -> Iterator[str]:
    """Yield the strings in the planned values. A value that does not contain `substring` is not decoded."""
    for after in {change.after for change in loaded.plan.changes if change.after and substring in change.after}:
        yield from texts_in(msgspec.msgpack.decode(after))


def iter_changing_expressions(loaded: LoadedPlan) -> Iterator[ScopedExpression]:
    """Yield the expressions of the resources that change, and of the root outputs and conditions."""
    yield from iter_unconditional_expressions(loaded.root)
    for address in {change.address.block for change in loaded.plan.changes if change.action is not Action.NO_OP}:
        module = loaded.root.find(address.module)
        if module and address.resource in module.resources:
            yield from iter_resource_expressions(module, module.resources[address.resource])


def _iter_generated_files(loaded: LoadedPlan) -> Iterator[Path]:
    """Yield the files that providers wrote before the apply. State already holds the content of a `local_file`."""
    for (instance, _), entry in loaded.plan.prior_state.objects.items():
        attribute = _OUTPUT_ATTRIBUTES.get(instance.resource[:2])
        if attribute and (path := msgspec.json.decode(entry.object.attributes).get(attribute)):
            yield loaded.working_dir / path


def _by_folder(loaded: LoadedPlan) -> dict[str, Iterator[Expression]]:
    # The `terraform` block names the backend's own credential files.
    return {
        module.directory: _expressions(block for block in module.blocks if block.type != "terraform")
        for module in loaded.root.walk()
    }


def _expressions(blocks: Iterable[Block]) -> Iterator[Expression]:
    for block in blocks:
        attributes, inner = block.body.content({})
        skipped = _NO_PATHS if block.type in ("module", "variable", "output") else _NO_PATHS - {"source"}
        yield from (item.expression for name, item in attributes.items() if name not in skipped)
        yield from _expressions(inner)
