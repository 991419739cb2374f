"""The program that made a plan. We apply a plan as that program would, and this file lists where they differ."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

from airflow_tofu.exceptions import InvalidPlanError, UnsupportedError
from airflow_tofu.hcl.dialect import Dialect

_OLDEST: Final = (1, 9)
_NEWEST_KNOWN: Final = {"tofu": (1, 13), "terraform": (1, 17)}
SUPPORTED_RELEASES: Final = " and ".join(
    f"{name} 1.{_OLDEST[1]} to 1.{_NEWEST_KNOWN[command][1]}"
    for command, name in (("tofu", "OpenTofu"), ("terraform", "Terraform"))
)


@dataclass(frozen=True)
class Producer:
    command: str
    """`tofu` or `terraform`."""
    version: str
    release: tuple[int, int]

    def __str__(self) -> str:
        return f"{'OpenTofu' if self.is_opentofu else 'Terraform'} {self.version}"

    @property
    def is_opentofu(self) -> bool:
        return self.command == "tofu"

    @property
    def patch(self) -> int:
        return int(re.split(r"\D", self.version)[2])

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.is_opentofu, self.release)

    @property
    def is_newer_than_known(self) -> bool:
        return self.release > _NEWEST_KNOWN[self.command]

    @property
    def may_add_fields(self) -> bool:
        """Whether its plans may have fields that are not declared here. A patch release can add one too."""
        return self.release >= _NEWEST_KNOWN[self.command]

    @property
    def version_for_providers(self) -> str:
        """The version in `ConfigureProvider`. Since 1.12, OpenTofu sends a fixed Terraform version."""
        return "1.13.0" if self.is_opentofu and self.release >= (1, 12) else self.version

    @property
    def registry(self) -> str:
        """The host of a provider whose source names none."""
        return "registry.opentofu.org" if self.is_opentofu else "registry.terraform.io"

    @property
    def counts_modules_by_outputs(self) -> bool:
        """Whether a repeated module that has no outputs looks to expressions as if it had no instances."""
        return self.is_opentofu

    @property
    def separates_module_instances(self) -> bool:
        """Whether a resource in a repeated module waits only for what it refers to in its own instance."""
        return self.is_opentofu

    @property
    def ignores_missing_outputs(self) -> bool:
        """Whether a reference to an output that its module lacks waits for nothing."""
        return self.is_opentofu

    @property
    def orders_forgets(self) -> bool:
        """Whether forgetting an object takes the place in the order that destroying it would."""
        return not self.is_opentofu

    @property
    def forgets_deposed_last(self) -> bool:
        """Whether forgetting a deposed object is ordered like a destroy with `create_before_destroy`."""
        return not self.is_opentofu and self.release >= (1, 16)

    @property
    def waits_for_module_checks(self) -> bool:
        """Whether a reference to a whole module waits for its `check` blocks and their data sources."""
        return not self.is_opentofu or self.release < (1, 12)

    @property
    def depends_on_actions(self) -> bool:
        """Whether a resource depends on the actions in its `action_trigger` blocks, even if none is invoked."""
        return not self.is_opentofu and self.release >= (1, 16)

    @property
    def validates_when_destroying(self) -> bool:
        return self.is_opentofu

    @property
    def validates_unread_variables_when_destroying(self) -> bool:
        """OpenTofu stopped doing so in 1.11.0, and backported that to 1.9.4 and 1.10.6."""
        return self.is_opentofu and self.patch < {(1, 9): 4, (1, 10): 6}.get(self.release, 0)

    @property
    def skips_unread_values(self) -> bool:
        """Whether an ordinary apply leaves out the values that nothing reads, and with them their conditions."""
        return self.is_opentofu or self.release < (1, 10)

    @property
    def stores_rule_when_deposing(self) -> bool:
        """Whether an object that was created before its predecessor's destroy always stores `create_before_destroy`."""
        return self.is_opentofu and self.release >= (1, 10)

    @property
    def spreads_rule_from_blocks(self) -> bool:
        """Whether `create_before_destroy` also spreads from a block none of whose instances change."""
        return not self.is_opentofu and self.release >= (1, 10)

    @property
    def knows_write_only(self) -> bool:
        return self.release >= (1, 11)

    @property
    def stores_identity(self) -> bool:
        return self.release >= (1, 12)

    @property
    def stores_data_schema_version(self) -> bool:
        """Whether a data source is stored with its provider's schema version rather than with 0."""
        return not self.is_opentofu and self.release >= (1, 12)

    @property
    def keeps_invalid_utf8(self) -> bool:
        """Whether expressions see the invalid bytes of a result of this apply, rather than the U+FFFD in state."""
        return not self.is_opentofu and self.release >= (1, 10)

    @property
    def verifies_file_functions(self) -> bool:
        """Whether an apply fails if a file function returns another result than it did in the plan."""
        return not self.is_opentofu and self.release >= (1, 13)

    @property
    def supports_protocol_6_11(self) -> bool:
        """Whether it offers computed blocks and `planned_private` to providers that speak protocol 6."""
        return not self.is_opentofu and self.release >= (1, 16)

    @property
    def has_store_block(self) -> bool:
        """Whether `terraform_data` has the `store` block."""
        return not self.is_opentofu and self.release >= (1, 16)

    @property
    def fails_destroy_that_forgets(self) -> bool:
        """Whether a destroy plan that forgets an object ends with an error, after all its changes are applied."""
        return self.is_opentofu and self.release >= (1, 12)

    @property
    def stores_skip_destroy(self) -> bool:
        return self.is_opentofu and self.release >= (1, 12)


def identify_producer(version: str, lock_file: bytes) -> Producer:
    """Both programs number their versions alike. Only the heading of the lock file tells them apart."""
    numbers = re.match(r"(\d{1,9})\.(\d{1,9})\.\d{1,9}(?!\d)", version)
    if numbers is None:
        raise InvalidPlanError("The plan does not say which version made it. Make it again with `tofu plan -out`.")
    command = "terraform" if b'"terraform init"' in lock_file.partition(b"\n")[0] else "tofu"
    producer = Producer(command, version, (int(numbers[1]), int(numbers[2])))
    if producer.release < _OLDEST or producer.release[0] != 1:
        raise UnsupportedError(
            f"The plan was made by {producer}. Plans from {SUPPORTED_RELEASES} are supported: plan again with one of "
            "those."
        )
    return producer
