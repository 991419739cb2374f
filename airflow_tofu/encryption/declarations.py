"""What the `encryption` blocks and TF_ENCRYPTION declare, merged into one whole and not yet evaluated."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from airflow_tofu.hcl.constants import constant
from airflow_tofu.hcl.json_syntax import parse_json_body
from airflow_tofu.hcl.parser import parse_file
from airflow_tofu.hcl.source import HclError, Location, UnsupportedHclError
from airflow_tofu.hcl.static import as_verbatim
from airflow_tofu.hcl.syntax import Attribute, Block, Body, Expression
from airflow_tofu.values.convert import convert
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.types import BOOL, STRING, Primitive

VARIABLE = "TF_ENCRYPTION"

_TOP_LEVEL = {"key_provider": 2, "method": 2, "state": 0, "plan": 0, "remote_state_data_sources": 0}
_ALIAS = "encrypted_metadata_alias"


@dataclass
class Component:
    """A key provider or a method."""

    address: str
    type: str
    location: Location
    alias: str
    attributes: dict[str, Attribute] = field(default_factory=dict)
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Target:
    """Which methods apply to one kind of file."""

    location: Location
    method: Expression | None = None
    fallback: Target | None = None
    enforced: bool = False


class Declarations:
    def __init__(self) -> None:
        self.components: dict[str, Component] = {}
        self.targets: dict[str, Target] = {}
        """Under "state", "plan" and, for remote states, "default"."""
        self.remote_states: dict[str, Target] = {}

    def add(self, body: Body) -> None:
        """What is added later overrides."""
        for block in _content(body, (), _TOP_LEVEL)[1]:
            if block.type in ("key_provider", "method"):
                self._add_component(block)
            elif block.type in ("state", "plan"):
                self.targets[block.type] = _target(block, self.targets.get(block.type))
            else:
                for inner in _content(block.body, (), {"default": 0, "remote_state_data_source": 1})[1]:
                    known, name = (self.remote_states, inner.labels[0]) if inner.labels else (self.targets, "default")
                    known[name] = _target(inner, known.get(name))

    def _add_component(self, block: Block) -> None:
        address = ".".join((block.type, *block.labels))
        given, blocks = block.body.content({"endpoints": 0})
        if address not in self.components:
            # OpenTofu ignores an alias in an override.
            alias = _constant(given.get(_ALIAS), STRING)
            self.components[address] = Component(address, block.labels[0], block.location, str(alias or address))
        component = self.components[address]
        component.attributes |= {name: attribute for name, attribute in given.items() if name != _ALIAS}
        component.blocks = blocks or component.blocks


def parse_variable(text: str) -> Body:
    if text.lstrip().startswith("{"):
        return parse_json_body(text, Location(VARIABLE, 1))
    return parse_file(text.encode(errors="surrogateescape"), VARIABLE)


def _target(block: Block, earlier: Target | None) -> Target:
    attributes, fallbacks = _content(block.body, ("method", "enforced"), {"fallback": 0})
    target = earlier or Target(block.location)
    if "method" in attributes:
        target = replace(target, location=block.location, method=attributes["method"].expression)
    if _constant(attributes.get("enforced"), BOOL):
        target = replace(target, enforced=True)
    if len(fallbacks) > 1:
        raise HclError('only one "fallback" is allowed here; nest the next one inside it', fallbacks[1].location)
    return replace(target, fallback=_target(fallbacks[0], None)) if fallbacks else target


def _content(
    body: Body, names: Collection[str], block_labels: Mapping[str, int]
) -> tuple[Mapping[str, Attribute], Sequence[Block]]:
    attributes, blocks = body.content(block_labels)
    strangers = [(name, attribute.location) for name, attribute in attributes.items() if name not in names]
    strangers += [(block.type, block.location) for block in blocks if block.type not in block_labels]
    if strangers:
        name, location = strangers[0]
        raise UnsupportedHclError(f'"{name}" is not supported in this part of the encryption settings', location)
    for block in blocks:
        if len(block.labels) != block_labels[block.type]:
            raise HclError(f'a "{block.type}" block takes {block_labels[block.type]} labels', block.location)
    return attributes, blocks


def _constant(attribute: Attribute | None, type_: Primitive) -> object:
    if attribute is None:
        return None
    try:
        return convert(constant(as_verbatim(attribute.expression)), type_).data
    except InvalidValueError as error:
        raise HclError(f'"{attribute.name}" is not valid: {error}', attribute.location) from None
