"""Follows a module's choice of provider up to the configuration that serves it."""

from __future__ import annotations

from typing import NamedTuple

from airflow_tofu.config.model import Module, ProviderChoice
from airflow_tofu.hcl.syntax import Expression
from airflow_tofu.state.addresses import ProviderAddress


class ResolvedProvider(NamedTuple):
    address: ProviderAddress
    key: Expression | str | None
    """Picks the instance of a configuration with `for_each`."""
    key_depth: int | None
    """The depth of the module whose call holds the key, or None when the resource itself does."""


def resolve_provider(module: Module, choice: ProviderChoice) -> ResolvedProvider:
    source, alias, key, key_depth = choice.source, choice.alias, choice.key, None
    while module.parent is not None:
        own = module.providers.get((source, alias))
        passed = module.passed_providers.get((source, alias))
        # An empty provider block in a called module only declares what the caller may pass.
        if own is not None and not (passed and own.is_empty):
            break
        if passed is not None:
            alias = passed.alias
            if passed.key is not None:
                key, key_depth = passed.key, len(module.path)
        module = module.parent
    return ResolvedProvider(ProviderAddress(module.path, source, alias), key, key_depth)


def function_provider(module: Module, function: str) -> tuple[ProviderChoice, str]:
    """The provider and the bare name in `provider::name::function` or `provider::name::alias::function`."""
    _, local_name, *alias, name = function.split("::")
    return ProviderChoice(module.provider_sources.get(local_name, local_name), "".join(alias)), name
