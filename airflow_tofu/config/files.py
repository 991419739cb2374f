"""Turns the files of one module into its top-level blocks, with override files merged in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final

from airflow_tofu.config.bodies import overridden
from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.constants import constant_text
from airflow_tofu.hcl.parser import parse_file
from airflow_tofu.hcl.source import UnsupportedHclError
from airflow_tofu.hcl.syntax import Block
from airflow_tofu.plan.model import ModuleSource

_NAME: Final = re.compile(r"(?P<stem>[^.].*)\.(?P<dialect>tf|tofu)(?P<json>\.json)?", re.DOTALL)
_TOP_LEVEL: Final = {
    "action": 2,
    "check": 1,
    "data": 2,
    "ephemeral": 2,
    "import": 0,
    "language": 0,
    "locals": 0,
    "module": 1,
    "moved": 0,
    "output": 1,
    "provider": 1,
    "removed": 0,
    "resource": 2,
    "symbols": 1,
    "terraform": 0,
    "variable": 1,
}


def module_blocks(source: ModuleSource, *, reads_tofu_files: bool) -> list[Block]:
    """Blocks without labels are not merged: those of override files simply come last."""
    labelled: dict[tuple[str, ...], Block] = {}
    unlabelled = []
    for name in _in_loading_order(source.files, reads_tofu_files):
        filename = name if source.directory == "." else f"{source.directory}/{name}"
        for block in parse_file(source.files[name], filename).content(_TOP_LEVEL)[1]:
            if block.type == "symbols":
                raise UnsupportedHclError("The experimental `symbols` block is not supported.", block.location)
            if not block.labels:
                unlabelled.append(block)
                continue
            identity = (block.type, *block.labels, provider_alias(block) if block.type == "provider" else "")
            labelled[identity] = overridden(labelled[identity], block) if identity in labelled else block
    return [*unlabelled, *labelled.values()]


def provider_alias(block: Block) -> str:
    alias = block.body.content({})[0].get("alias")
    return constant_text(alias.expression) if alias else ""


def configuration_files(directory: Path) -> dict[str, bytes]:
    try:
        found = [file for file in directory.iterdir() if is_configuration_file(file.name) and file.is_file()]
        return {file.name: file.read_bytes() for file in found}
    except OSError as error:
        raise ConfigurationError(f"{error.filename} cannot be read: {error.strerror}.") from None


def is_configuration_file(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def _in_loading_order(files: Mapping[str, bytes], reads_tofu_files: bool) -> Iterator[str]:
    overrides = []
    for name in sorted(files):
        parts = _NAME.fullmatch(name)
        if parts is None or (parts["dialect"] == "tofu" and not reads_tofu_files):
            continue
        if reads_tofu_files and parts["dialect"] == "tf" and f"{parts['stem']}.tofu{parts['json'] or ''}" in files:
            continue
        if parts["stem"] == "override" or parts["stem"].endswith("_override"):
            overrides.append(name)
        else:
            yield name
    yield from overrides
