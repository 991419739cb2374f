"""Builds the tree of modules from their blocks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path as FilePath
from typing import Final, Literal

from airflow_tofu.config.bodies import Arguments, layers, required
from airflow_tofu.config.decode import evaluate_as
from airflow_tofu.config.files import module_blocks, provider_alias
from airflow_tofu.config.model import (
    RESOURCE_MODES,
    ActionBlock,
    CheckBlock,
    Condition,
    Lifecycle,
    Module,
    ModuleCall,
    Output,
    ProviderBlock,
    ProviderChoice,
    Provisioner,
    RemovedBlock,
    Repetition,
    ResourceBlock,
    Variable,
)
from airflow_tofu.config.static_scope import StaticScope
from airflow_tofu.exceptions import InvalidPlanError
from airflow_tofu.hcl.constants import constant, constant_text
from airflow_tofu.hcl.source import HclError
from airflow_tofu.hcl.static import as_indexed, as_list, as_native, as_pairs, as_traversal
from airflow_tofu.hcl.syntax import Attribute, Block, Body, Expression
from airflow_tofu.hcl.type_constraints import parse_type_constraint
from airflow_tofu.plan.model import ModuleSource
from airflow_tofu.plan.producer import Producer
from airflow_tofu.state import addresses
from airflow_tofu.state.addresses import BUILTIN_PROVIDER, ModulePath, Resource
from airflow_tofu.values.convert import convert
from airflow_tofu.values.paths import Path
from airflow_tofu.values.types import BOOL, STRING
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, Value

_RESOURCE_ARGUMENTS: Final = frozenset({"count", "for_each", "provider", "depends_on"})
_RESOURCE_BLOCKS: Final = {"lifecycle": 0, "provisioner": 1, "connection": 0}
_CALL_ARGUMENTS: Final = frozenset({"source", "version", "count", "for_each", "providers", "depends_on"})
_PROVIDER_ARGUMENTS: Final = frozenset({"alias", "version", "for_each"})
_SETTINGS_BLOCKS: Final = {"required_providers": 0, "provider_meta": 1, "encryption": 0, "backend": 1, "cloud": 0}
_CONDITION_BLOCKS: Final = {"precondition": 0, "postcondition": 0}


def load_modules(
    sources: Mapping[ModulePath, ModuleSource],
    producer: Producer,
    variables: Mapping[str, Value] | None = None,
    working_dir: FilePath = FilePath(),
    workspace: str = "default",
) -> Module:
    """The root module, with every module that it calls. A provider's `source` is evaluated with `variables`."""
    parsed: dict[str, list[Block]] = {}

    def load(path: ModulePath, parent: Module | None, parent_scope: StaticScope | None) -> Module:
        if path not in sources:
            raise InvalidPlanError(f"The plan lacks the files of {addresses.format_module(path) or 'the root module'}.")
        source = sources[path]
        if source.directory not in parsed:
            parsed[source.directory] = module_blocks(source, reads_tofu_files=producer.is_opentofu)
        module = Module(path, source.directory, parent, parsed[source.directory])
        if parent_scope:
            scope = parent_scope.create_child_scope(module)
        else:
            scope = StaticScope(module, variables or {}, working_dir, workspace, producer.dialect)
        _read_static_blocks(module, module.blocks)
        _ModuleReader(module, producer.registry, scope).read(module.blocks)
        module.children = {name: load((*path, name), module, scope) for name in module.calls}
        return module

    return load((), None, None)


def load_settings(source: ModuleSource, *, reads_tofu_files: bool = True) -> Module:
    """The variables, locals, backend and encryption of a root module: all that opening its plans and state needs."""
    module = Module((), source.directory, None)
    _read_static_blocks(module, module_blocks(source, reads_tofu_files=reads_tofu_files))
    return module


def _read_static_blocks(module: Module, blocks: Sequence[Block]) -> None:
    """Read the variables, locals, backend and encryption into `module`. None of them names a provider."""
    module.variables = {block.labels[0]: _variable(block) for block in _of_type(blocks, "variable")}
    for block in _of_type(blocks, "locals"):
        module.locals.update({name: item.expression for name, item in block.body.content({})[0].items()})
    settings = _list_settings_blocks(blocks)
    module.encryption = _of_type(settings, "encryption")
    module.backends = _of_type(settings, "backend")


def _list_settings_blocks(blocks: Sequence[Block]) -> list[Block]:
    return [inner for block in _of_type(blocks, "terraform") for inner in block.body.content(_SETTINGS_BLOCKS)[1]]


class _ModuleReader:
    def __init__(self, module: Module, registry: str, scope: StaticScope) -> None:
        self._module = module
        self._registry = registry
        self._scope = scope

    def read(self, blocks: Sequence[Block]) -> None:
        module = self._module
        settings = _list_settings_blocks(blocks)
        # Every other block may name a provider, so the requirements come first.
        for block in _of_type(settings, "required_providers"):
            for name, requirement in block.body.content({})[0].items():
                module.provider_sources[name] = self._required_source(name, requirement.expression)
        for block in _of_type(settings, "provider_meta"):
            module.provider_metas[self._source(block.labels[0])] = block.body
        if module.call:
            module.passed_providers = {
                (self._source(name), alias): choice for (name, alias), choice in module.call.providers.items()
            }
        for block in blocks:
            self._read_block(block)

    def _read_block(self, block: Block) -> None:
        module = self._module
        match block.type:
            case "output":
                module.outputs[block.labels[0]] = _output(block)
            case "resource" | "data" | "ephemeral":
                self._add_resource(block)
            case "provider":
                arguments = Arguments(block.body, _PROVIDER_ARGUMENTS)
                provider = ProviderBlock(arguments, _repetition(block.body), not any(arguments.content({})))
                module.providers[self._source(block.labels[0]), provider_alias(block)] = provider
            case "module":
                module.calls[block.labels[0]] = self._call(block)
            case "check":
                inner = block.body.content({"data": 2, "assert": 0})[1]
                data = [self._add_resource(item, check=block.labels[0]) for item in _of_type(inner, "data")]
                module.checks[block.labels[0]] = CheckBlock(_conditions(inner, "assert"), data[0] if data else None)
            case "action":
                module.actions[tuple(block.labels)] = ActionBlock(block.body, self._read_provider_choice(block))
            case "removed":
                attributes, inner = block.body.content(_RESOURCE_BLOCKS)
                names = tuple(map(str, _static_path(required(block, attributes, "from"))))
                module.removed.append(RemovedBlock(names, _provisioners(inner)))

    def _add_resource(self, block: Block, check: str | None = None) -> Resource:
        address = Resource(RESOURCE_MODES[block.type], *block.labels)
        meta_blocks = _RESOURCE_BLOCKS if address.mode == addresses.MANAGED else {"lifecycle": 0}
        attributes, blocks = block.body.content(meta_blocks)
        blocks = [item for item in blocks if item.type in meta_blocks]
        self._module.resources[address] = ResourceBlock(
            address=address,
            location=block.location,
            arguments=Arguments(block.body, _RESOURCE_ARGUMENTS, meta_blocks),
            provider=self._read_provider_choice(block),
            repetition=_repetition(block.body),
            depends_on=_static_list(attributes.get("depends_on")),
            lifecycle=_lifecycle(_only_body(blocks, "lifecycle")),
            provisioners=_provisioners(blocks),
            connection=_only_body(blocks, "connection"),
            check=check,
        )
        return address

    def _call(self, block: Block) -> ModuleCall:
        attributes = block.body.content({"lifecycle": 0})[0]
        arguments = Arguments(block.body, _CALL_ARGUMENTS, {"lifecycle": 0}).content({})[0]
        passed = as_pairs(attributes["providers"].expression) if "providers" in attributes else None
        return ModuleCall(
            arguments={name: item.expression for name, item in arguments.items()},
            repetition=_repetition(block.body),
            depends_on=_static_list(attributes.get("depends_on")),
            providers={_provider_name(inner)[:2]: self._choice(outer) for inner, outer in passed or ()},
        )

    def _read_provider_choice(self, block: Block) -> ProviderChoice:
        """Return the `provider` argument of `block`, or else the provider that its type implies."""
        if argument := block.body.content({})[0].get("provider"):
            return self._choice(argument.expression)
        return ProviderChoice(self._source(block.labels[0].partition("_")[0]))

    def _choice(self, expression: Expression) -> ProviderChoice:
        named, computed_key = as_indexed(as_native(expression)) or (expression, None)
        name, alias, literal_key = _provider_name(named)
        return ProviderChoice(self._source(name), alias, computed_key or literal_key)

    def _source(self, local_name: str) -> str:
        return self._module.provider_sources.get(local_name) or self._qualified(local_name)

    def _required_source(self, name: str, requirement: Expression) -> str:
        for key, value in as_pairs(requirement) or ():
            if _static_path(key) == ("source",):
                return self._qualified(evaluate_as(value, STRING, self._scope).data or "")
        return self._qualified(name)

    def _qualified(self, source: str) -> str:
        if source == "terraform":
            return BUILTIN_PROVIDER
        source = source.lower()
        if "/" not in source:
            source = f"hashicorp/{source}"
        return f"{self._registry}/{source}" if source.count("/") == 1 else source


def _variable(block: Block) -> Variable:
    attributes, blocks = block.body.content({"validation": 0})
    constraint, default = None, None
    # Each file converts the default as it then stands.
    for layer in layers(block.body):
        if constraint and default:
            default = constraint.apply(default)
        own = layer.content({"validation": 0})[0]
        constraint = parse_type_constraint(own["type"].expression, constant) if "type" in own else constraint
        default = constant(own["default"].expression) if "default" in own else default
    return Variable(
        name=block.labels[0],
        location=block.location,
        constraint=constraint,
        default=default,
        nullable=_flag(attributes, "nullable", default=True),
        marks=_marks(attributes),
        validations=_conditions(blocks, "validation"),
    )


def _output(block: Block) -> Output:
    attributes, blocks = block.body.content(_CONDITION_BLOCKS)
    deprecated = attributes.get("deprecated")
    return Output(
        name=block.labels[0],
        value=required(block, attributes, "value"),
        constraint=parse_type_constraint(attributes["type"].expression, constant) if "type" in attributes else None,
        marks=_marks(attributes),
        deprecated=constant_text(deprecated.expression) if deprecated else "",
        depends_on=_static_list(attributes.get("depends_on")),
        preconditions=_conditions(blocks, "precondition"),
    )


def _lifecycle(body: Body | None) -> Lifecycle:
    if body is None:
        return Lifecycle()
    attributes, blocks = body.content({**_CONDITION_BLOCKS, "action_trigger": 0})
    return Lifecycle(
        create_before_destroy=_flag(attributes, "create_before_destroy", default=False),
        skips_destroy=not _flag(attributes, "destroy", default=True),
        ignore_changes=_ignored(body),
        replace_triggered_by=_static_list(attributes.get("replace_triggered_by")),
        preconditions=_conditions(blocks, "precondition"),
        postconditions=_conditions(blocks, "postcondition"),
        prevent_destroy=attributes["prevent_destroy"].expression if "prevent_destroy" in attributes else None,
        action_triggers=[block.body for block in _of_type(blocks, "action_trigger")],
    )


def _ignored(lifecycle: Body) -> Sequence[Path] | Literal["all"]:
    """An override can neither empty the list nor narrow `all`."""
    paths: list[Path] = []
    for layer in layers(lifecycle):
        attribute = layer.content(_CONDITION_BLOCKS)[0].get("ignore_changes")
        if attribute and as_list(attribute.expression) is None:
            return "all"
        paths = [_static_path(item) for item in _static_list(attribute)] or paths
    return paths


def _repetition(body: Body) -> Repetition | None:
    attributes, blocks = body.content({"lifecycle": 0})
    lifecycle = _only_body(blocks, "lifecycle")
    if "count" in attributes:
        return Repetition("count", attributes["count"].expression)
    if "for_each" in attributes:
        return Repetition("for_each", attributes["for_each"].expression)
    enabled = lifecycle.content(_CONDITION_BLOCKS)[0].get("enabled") if lifecycle else None
    return Repetition("enabled", enabled.expression) if enabled else None


def _provisioners(blocks: Sequence[Block]) -> list[Provisioner]:
    provisioners = []
    for block in _of_type(blocks, "provisioner"):
        attributes, inner = block.body.content({"connection": 0})
        keywords = {
            name: _static_path(attributes[name].expression) for name in attributes.keys() & {"when", "on_failure"}
        }
        provisioners.append(
            Provisioner(
                type=block.labels[0],
                arguments=Arguments(block.body, frozenset(keywords), {"connection": 0}),
                at_destroy=keywords.get("when") == ("destroy",),
                continues_on_failure=keywords.get("on_failure") == ("continue",),
                connection=_only_body(inner, "connection"),
                location=block.location,
            )
        )
    return provisioners


def _conditions(blocks: Sequence[Block], kind: str) -> list[Condition]:
    return [_condition(block) for block in _of_type(blocks, kind)]


def _condition(block: Block) -> Condition:
    attributes = block.body.content({})[0]
    return Condition(required(block, attributes, "condition"), required(block, attributes, "error_message"))


def _provider_name(expression: Expression) -> tuple[str, str, str | None]:
    """The local name, alias and literal instance key in `aws`, `aws.west` or `aws.by_region["west"]`."""
    name, *rest = (step if isinstance(step, str) else str(step.key) for step in _static_path(expression))
    return name, rest[0] if rest else "", rest[1] if rest[1:] else None


def _marks(attributes: Mapping[str, Attribute]) -> int:
    sensitive = SENSITIVE if _flag(attributes, "sensitive", default=False) else 0
    ephemeral = EPHEMERAL if _flag(attributes, "ephemeral", default=False) else 0
    return sensitive | ephemeral


def _flag(attributes: Mapping[str, Attribute], name: str, *, default: bool) -> bool:
    return bool(convert(constant(attributes[name].expression), BOOL).data) if name in attributes else default


def _static_list(attribute: Attribute | None) -> list[Expression]:
    """The elements of a list of references. Those written as strings, in JSON or in the old style, are read again."""
    items = as_list(attribute.expression) if attribute else None
    return [as_traversal(item) or as_native(item) for item in items or ()]


def _static_path(expression: Expression) -> Path:
    traversal = as_traversal(expression)
    if traversal is None:
        raise HclError("A plain name or reference is required here.", expression.location)
    return (traversal.root, *traversal.steps)


def _of_type(blocks: Sequence[Block], kind: str) -> list[Block]:
    return [block for block in blocks if block.type == kind]


def _only_body(blocks: Sequence[Block], kind: str) -> Body | None:
    return next((block.body for block in blocks if block.type == kind), None)
