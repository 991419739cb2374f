"""Finds the credentials in a plan, and removes them. A host that gets a bundle has credentials of its own."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Collection, Mapping
from itertools import chain
from typing import Any, Final

import msgspec

from airflow_tofu.backends.secrets import backend_secrets, public_settings
from airflow_tofu.config.model import Module
from airflow_tofu.config.reachability import (
    Closure,
    NamedValue,
    compute_closure,
    find_provider_only_values,
    iter_consumer_expressions,
    iter_provider_arguments,
)
from airflow_tofu.hcl.static import function_calls, literal_texts, traversals
from airflow_tofu.plain import texts_in
from airflow_tofu.plan.archive import PLAN_ENTRY, unpack_plan
from airflow_tofu.plan.identity import BUNDLED_MARK
from airflow_tofu.plan.model import Plan
from airflow_tofu.plan.wire import PlanMessage
from airflow_tofu.values.json_codec import to_python
from airflow_tofu.values.value import SENSITIVE

_SECRET_ARGUMENT: Final = re.compile(r"(token|password|secret|(api|client|private|secret)_?key|headers)$")
_CREDENTIAL_ARGUMENT: Final = re.compile(rf"{_SECRET_ARGUMENT.pattern}|auth|cert|credential|jwt|key|secret|user")
"""The names of the provider arguments that say who calls an API, as opposed to which API is called."""
_BACKEND_BLOCK: Final = re.compile(rb'\bbackend"?\s*(?::\s*[{\[\s]*)?"?s3"?\s*:?\s*\[?\s*\{')
_BRACE_OR_STRING: Final = re.compile(rb'"(?:\\.|[^"\\\n])*"|(?:#|//)[^\n]*|[{}]')


def find_provider_secrets(root: Module) -> set[str]:
    """Return the names of the sensitive root variables that only configure a provider."""
    names = (value.name for value in find_provider_only_values(root) if value.kind == "var" and not value.module)
    return {name for name in names if root.variables[name].marks & SENSITIVE}


def find_backend_secret_variables(plan: Plan) -> set[str]:
    """Return the names of the variables whose value is one of the backend's credentials, as OpenTofu allows."""
    secrets = set(backend_secrets(plan.backend.settings))
    return {name for name, value in plan.variables.items() if type(value.data) is str and value.data in secrets - {""}}


def find_rotatable_variables(root: Module) -> set[str]:
    """Return the root variables that reach nothing but a provider's credentials, so that any value applies the plan."""
    other_arguments = [
        (module, argument.expression)
        for module, argument in iter_provider_arguments(root)
        if not _CREDENTIAL_ARGUMENT.search(argument.name)
    ]
    return root.variables.keys() - compute_closure([*other_arguments, *iter_consumer_expressions(root)]).root_variables


def find_provider_secret_closure(root: Module) -> Closure:
    """Return what the provider arguments with names such as `token` and `password` are computed from."""
    arguments = [
        (module, argument.expression)
        for module, argument in iter_provider_arguments(root)
        if _SECRET_ARGUMENT.search(argument.name)
    ]
    # The literals behind an argument that reads a file are parts of its path.
    return compute_closure(argument for argument in arguments if not compute_closure([argument]).reads_files)


def find_files_with_literal_secrets(root: Module) -> set[str]:
    """Return the configuration files that spell out a provider's secret or the default of a sensitive variable."""
    closure = find_provider_secret_closure(root)
    locations = [
        expression.location
        for _, expression in closure.expressions
        if any(literal_texts(expression)) and not any(chain(traversals(expression), function_calls(expression)))
    ]
    for module in root.walk():
        for name, variable in module.variables.items():
            is_secret = variable.marks or NamedValue(module.path, "var", name) in closure.values
            if is_secret and variable.default and any(texts_in(to_python(variable.default))):
                locations.append(variable.location)
    return {location.file for location in locations}


def without_credentials(
    plan: bytes, settings: Mapping[str, Any], variables: Collection[str], entry_names: Collection[str]
) -> bytes:
    """Return the decrypted `plan` without the secrets in its backend's `settings`, `variables` and `entry_names`."""
    entries = {name: content for name, content in unpack_plan(plan, "The plan").items() if name not in entry_names}
    message = PlanMessage.FromString(entries[PLAN_ENTRY])
    message.backend.settings.msgpack = msgspec.msgpack.encode(public_settings(settings))
    for variable in [variable for variable in message.variables if variable.name in variables]:
        message.variables.remove(variable)
    entries[PLAN_ENTRY] = message.SerializeToString(deterministic=True)
    secrets = {msgspec.json.encode(secret) for secret in backend_secrets(settings)}
    return _pack_plan(
        {
            name: _blanked(content, secrets) if name.startswith("tfconfig/m-/") else content
            for name, content in entries.items()
        }
    )


def restore_entries(plan: bytes, entries: Mapping[str, bytes]) -> bytes:
    """Return a bundle's `plan` with the `entries` that `without_credentials` removed."""
    return _pack_plan({**unpack_plan(plan, "The plan"), **entries}) if entries else plan


def _pack_plan(entries: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.comment = BUNDLED_MARK
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def _blanked(source: bytes, secrets: set[bytes]) -> bytes:
    """Empties the secrets in the backend block only: a provider may be given the same keys, and needs them."""
    block = _BACKEND_BLOCK.search(source)
    if block is None:
        return source
    parts, position, depth = [], 0, 1
    for token in _BRACE_OR_STRING.finditer(source, block.end()):
        depth += {b"{": 1, b"}": -1}.get(token[0], 0)
        if depth == 0:
            break
        if token[0] in secrets:
            parts += [source[position : token.start()], b'""']
            position = token.end()
    return b"".join([*parts, source[position:]])
