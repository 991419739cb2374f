"""A small model of a configuration, which `edits` changes at random and which renders itself as files."""

import json
from dataclasses import dataclass, field

from tests.support.effects import restapi_object


@dataclass(eq=False, kw_only=True)
class Block:
    """A resource or a module call."""

    name: str
    repetition: int | list[str] | None = None
    """A number for `count`, or the keys for `for_each`."""
    version: int = 1
    """Part of its arguments, so raising it is an update."""
    links: dict["Block", str] = field(default_factory=dict)
    """The earlier blocks of its module that it depends on, each in one of the ways in `Block.ways`."""
    reads_input: bool = False

    ways = ("all", "first", "depends_on")
    """How another block can depend on this one."""

    def indexes(self):
        """For each instance, its index in an address and its part of an object's name."""
        if self.repetition is None:
            return [("", "0")]
        keys = range(self.repetition) if isinstance(self.repetition, int) else self.repetition
        return [(f"[{json.dumps(key)}]", str(key)) for key in keys]

    def value(self, way):
        """An expression for the results of its instances."""
        return self._values(self.address, self.result, way)

    def _values(self, address, attribute, way):
        if self.repetition is None or (way == "first" and self.repetition):
            return f"{address}{self.indexes()[0][0]}.{attribute}"
        if isinstance(self.repetition, int):
            return f"{address}[*].{attribute}"
        return f"[for instance in {address} : instance.{attribute}]"

    def _own_key(self):
        if self.repetition is None:
            return "0"
        return "count.index" if isinstance(self.repetition, int) else "each.key"

    def _own_name(self):
        return f'"${{var.prefix}}{self.name}_${{{self._own_key()}}}"'

    def _argument(self):
        values = [target.value(way) for target, way in self.links.items() if way not in ("depends_on", "trigger")]
        return _joined([str(self.version), *values, *["var.input"] * self.reads_input])

    def _linked(self, way):
        return [target for target in self.links if self.links[target] == way]

    def _repetition_lines(self):
        if self.repetition is None:
            return []
        if isinstance(self.repetition, int):
            return [f"count = {self.repetition}"]
        return [f"for_each = toset({json.dumps(self.repetition)})"]

    def _meta_lines(self):
        waits_for = ", ".join(target.address for target in self._linked("depends_on"))
        return self._repetition_lines() + ([f"depends_on = [{waits_for}]"] if waits_for else [])


@dataclass(eq=False, kw_only=True)
class Resource(Block):
    create_before_destroy: bool = False

    @property
    def address(self):
        return f"{self.type}.{self.name}"

    def _meta_lines(self):
        rules = ["create_before_destroy = true"] if self.create_before_destroy else []
        # `tofu plan` refuses a trigger that has no instances.
        if triggers := ", ".join(target.address for target in self._linked("trigger") if target.indexes()):
            rules.append(f"replace_triggered_by = [{triggers}]")
        return super()._meta_lines() + (_block("lifecycle", rules).splitlines() if rules else [])


@dataclass(eq=False, kw_only=True)
class Remote(Resource):
    """An object on the effect server, so its changes can be watched and refused."""

    read_back: bool = False
    """A data source reads each instance, and dependents take their values from that."""

    type = "restapi_object"
    result = "api_data.token"
    ways = (*Block.ways, "id", "trigger")

    def value(self, way):
        address = f"data.{self.address}" if self.read_back else self.address
        return self._values(address, "id" if way == "id" else self.result, way)

    def text(self):
        body = "\n".join(self._meta_lines())
        text = restapi_object(self.name, body, name=self._own_name(), value=self._argument())
        if self.read_back:
            index = "" if self.repetition is None else f"[{self._own_key()}]"
            search = ['path = "/objects"', 'search_key = "id"', f"search_value = {self.address}{index}.id"]
            text += _block(f'data "{self.type}" "{self.name}"', self._repetition_lines() + search)
        return text


@dataclass(eq=False, kw_only=True)
class BuiltIn(Resource):
    """Belongs to a second provider, which changes how `tofu` orders destroys."""

    replaced_by_changes: bool = False

    type = "terraform_data"
    result = "output"
    ways = (*Block.ways, "trigger")

    def text(self):
        names = ["input", "triggers_replace"] if self.replaced_by_changes else ["input"]
        arguments = [f"{name} = {self._argument()}" for name in names]
        return _block(f'resource "{self.type}" "{self.name}"', arguments + self._meta_lines())


@dataclass(eq=False, kw_only=True)
class Call(Block):
    module: "Module"

    result = "result"

    @property
    def address(self):
        return f"module.{self.name}"

    def text(self):
        arguments = [f'source = "./{self.name}"', f'prefix = {self._own_name()[:-1]}_"', f"input = {self._argument()}"]
        return _block(f'module "{self.name}"', arguments + self._meta_lines())


@dataclass(eq=False)
class Module:
    depth: int = 0
    blocks: list[Block] = field(default_factory=list)
    exported: list[Block] = field(default_factory=list)

    def calls(self):
        return [block for block in self.blocks if isinstance(block, Call)]

    def modules(self):
        """This one and all below it."""
        return [self, *(module for call in self.calls() for module in call.module.modules())]

    def instances(self, path="", prefix=""):
        """Each resource instance as its block, its address and the name of its object."""
        for block in self.blocks:
            for index, key in block.indexes():
                address, name = f"{path}{block.address}{index}", f"{prefix}{block.name}_{key}"
                if isinstance(block, Call):
                    yield from block.module.instances(f"{address}.", f"{name}_")
                else:
                    yield block, address, name

    def files(self, folder=""):
        variables = [_block(f'variable "{name}"', ['default = ""']) for name in ("prefix", "input")]
        output = _block('output "result"', [f"value = {_joined([block.value('all') for block in self.exported])}"])
        files = {f"{folder}main.tf": "\n".join([*variables, *(block.text() for block in self.blocks), output])}
        for call in self.calls():
            files |= call.module.files(f"{folder}{call.name}/")
        return files


def _joined(expressions):
    return f'join(" ", flatten([{", ".join(expressions)}]))'


def _block(header, lines):
    return "".join([f"{header} {{\n", *(f"  {line}\n" for line in lines), "}\n"])
