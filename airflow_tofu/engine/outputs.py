"""The root outputs that may be shown, logged and stored in Airflow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final

from airflow_tofu.backends.base import Backend, ConflictError
from airflow_tofu.engine.sensitive_attributes import SensitiveAttributeFinder, decode_attributes
from airflow_tofu.plain import texts_in
from airflow_tofu.state.addresses import MANAGED, Resource
from airflow_tofu.state.file import State
from airflow_tofu.values.json_codec import to_python
from airflow_tofu.values.secret_rating import Confidence, is_secret_name
from airflow_tofu.values.secrets import Secrets, iter_scalars, to_searchable

WITHHELD_OUTPUTS: Final = "withheld-outputs"
"""The prefix of the empty records that name the withheld outputs, for readers that have no plan and no provider."""
_IDENTIFIER_ATTRIBUTES: Final = ("arn", "bucket", "id", "name")


def find_withheld_outputs(state: State, secrets: Secrets, finder: SensitiveAttributeFinder) -> set[str]:
    """Return the names of the outputs that contain a secret although they are not declared sensitive."""
    names = [name for name, output in state.outputs.items() if not output.sensitive]
    return set(find_output_secrets(state, names, secrets, finder))


def find_output_secrets(
    state: State, names: Iterable[str], secrets: Secrets, finder: SensitiveAttributeFinder
) -> dict[str, set[str]]:
    """Map each of the outputs `names` that contains secrets to those secrets."""
    matches: dict[str, dict[str, Confidence]] = defaultdict(dict)
    for name in names:
        for text in texts_in(to_searchable(state.outputs[name].decoded()), with_keys=True):
            matches[name] |= secrets.find_secrets(text, Confidence.MEDIUM)
    candidates = {
        text for found in matches.values() for text, confidence in found.items() if confidence is Confidence.MEDIUM
    }
    public = set(_iter_public_values(state, candidates, finder)) if candidates else set()
    return {name: remaining for name, found in matches.items() if (remaining := found.keys() - public)}


def get_public_outputs(state: State, withheld: Collection[str]) -> dict[str, Any]:
    return {
        name: to_python(output.decoded())
        for name, output in state.outputs.items()
        if not output.sensitive and name not in withheld
    }


def read_withheld_outputs(backend: Backend) -> set[str]:
    """Return the names of the outputs that the last apply or plan withheld."""
    return {name.partition("/")[2] for name in backend.list_records(f"{WITHHELD_OUTPUTS}/")}


def store_withheld_outputs(backend: Backend, names: set[str]) -> None:
    stored = read_withheld_outputs(backend)
    for name in names - stored:
        with suppress(ConflictError):
            backend.create_record(f"{WITHHELD_OUTPUTS}/{name}", b"{}")
    for name in stored - names:
        backend.delete_record(f"{WITHHELD_OUTPUTS}/{name}")


def _iter_public_values(state: State, candidates: set[str], finder: SensitiveAttributeFinder) -> Iterator[str]:
    """Yield the `candidates` that are sensitive only where they are used, such as a VPC id in an SSM parameter.

    Such a value has an origin: an object that exposes it, with no mark on it there or in that object's dependencies.
    """
    matcher = Secrets()
    for text in candidates:
        matcher.register(text, is_declared=True)
    used: set[str] = set()
    holders: dict[str, set[str]] = defaultdict(set)
    origins: list[tuple[str, Sequence[str]]] = []
    for address, entry in state.objects.items():
        block, resource = str(address.instance.block), address.instance.resource
        attributes, dependencies = decode_attributes(entry.object), entry.object.dependencies
        is_plaintext = _is_plaintext_parameter(resource, attributes)
        for _, data in finder.iter_attributes(address.instance, entry):
            for _, text in iter_scalars(data):
                used.add(text)
                if is_plaintext:
                    origins.append((text, dependencies))
                else:
                    for candidate in matcher.find_secrets(text, Confidence.LOW):
                        holders[candidate].add(block)
        if resource.mode == MANAGED:
            exposed = candidates.intersection(data for data in attributes.values() if isinstance(data, str))
            for name in attributes.keys() & _IDENTIFIER_ATTRIBUTES:
                exposed.update(matcher.find_secrets(str(attributes[name]), Confidence.LOW))
            origins += [(text, (block, *dependencies)) for text in exposed]
    used &= candidates
    return (text for text, blocks in origins if text in used and holders[text].isdisjoint(blocks))


def _is_plaintext_parameter(resource: Resource, attributes: Mapping[str, Any]) -> bool:
    """The schema declares the value of every SSM parameter sensitive, although only a SecureString is a secret."""
    return (
        resource.type == "aws_ssm_parameter"
        and attributes.get("type") in ("String", "StringList")
        and not is_secret_name(attributes.get("name") or "")
    )
