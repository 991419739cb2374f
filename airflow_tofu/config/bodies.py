"""Views of a block's body: with an override laid over it, or without its meta-arguments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Final

from airflow_tofu.hcl.source import HclError, Location
from airflow_tofu.hcl.syntax import Attribute, Block, Body, Content, Expression

_MERGED_BY_ARGUMENT: Final = ("lifecycle", "_")


@dataclass(frozen=True)
class OverriddenBody:
    """An override's argument replaces the original's, and its blocks of a type replace all those of that type."""

    layers: Sequence[Body]
    """The original, then each override of it."""

    @property
    def location(self) -> Location:
        return self.layers[0].location

    def content(self, block_labels: Mapping[str, int]) -> Content:
        return reduce(_laid_over, (layer.content(block_labels) for layer in self.layers))


def _laid_over(original: Content, override: Content) -> Content:
    (attributes, blocks), (new_attributes, new_blocks) = original, override
    replaced = {generated_type(block) for block in new_blocks}
    merged = [block for block in blocks if generated_type(block) not in replaced]
    for block in new_blocks:
        old = next((b for b in blocks if b.type == block.type), None) if block.type in _MERGED_BY_ARGUMENT else None
        merged.append(block if old is None else overridden(old, block))
    return {**attributes, **new_attributes}, merged


@dataclass(frozen=True)
class Arguments:
    """What a block passes on to a provider or a module: all but its meta-arguments, plus its `_` escape block."""

    body: Body
    meta_arguments: frozenset[str]
    meta_blocks: Mapping[str, int] = field(default_factory=dict)

    @property
    def location(self) -> Location:
        return self.body.location

    def content(self, block_labels: Mapping[str, int]) -> Content:
        all_attributes, all_blocks = self.body.content({**block_labels, **self.meta_blocks, "_": 0})
        attributes = {name: item for name, item in all_attributes.items() if name not in self.meta_arguments}
        blocks: list[Block] = []
        for block in all_blocks:
            if block.type == "_":
                escaped_attributes, escaped_blocks = block.body.content(block_labels)
                attributes.update(escaped_attributes)
                blocks += escaped_blocks
            elif block.type not in self.meta_blocks:
                blocks.append(block)
        return attributes, blocks


def overridden(original: Block, override: Block) -> Block:
    body = OverriddenBody([*layers(original.body), override.body])
    return Block(original.type, original.labels, body, original.location)


def iter_attributes(body: Body) -> Iterator[Attribute]:
    """Yield the attributes of `body` and of its nested blocks."""
    attributes, blocks = body.content({})
    yield from attributes.values()
    for block in blocks:
        yield from iter_attributes(block.body)


def layers(body: Body) -> Sequence[Body]:
    """The original body, then each override of it."""
    return body.layers if isinstance(body, OverriddenBody) else [body]


def generated_type(block: Block) -> str:
    """The type of the blocks that a block stands for: its own, unless it is `dynamic`."""
    return block.labels[0] if block.type == "dynamic" and block.labels else block.type


def required(block: Block, attributes: Mapping[str, Attribute], name: str) -> Expression:
    if name not in attributes:
        raise HclError(f'a "{block.type}" block needs the argument "{name}"', block.location)
    return attributes[name].expression
