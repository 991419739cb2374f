"""How the language differs between OpenTofu and Terraform, and between their releases."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Dialect:
    """The program that made the plan. A difference in one function is noted with that function."""

    is_opentofu: bool
    release: tuple[int, int]

    def since(self, *, opentofu: tuple[int, int] | None, terraform: tuple[int, int] | None) -> bool:
        """Whether it has a behaviour that came with these releases. None stands for never."""
        first = opentofu if self.is_opentofu else terraform
        return first is not None and self.release >= first

    @property
    def short_circuits(self) -> bool:
        """Whether one side can settle `&&` or `||`, even if the other fails."""
        return self.since(opentofu=(1, 10), terraform=(1, 12))

    @property
    def shares_conditional_marks(self) -> bool:
        """Whether a conditional has the marks of all its parts, and not only those of the chosen result."""
        return self.since(opentofu=(1, 10), terraform=(1, 10))

    @property
    def accepts_null_arguments(self) -> bool:
        """Whether `contains` can search for null, and `merge` accepts arguments that are all null objects."""
        return self.since(opentofu=(1, 13), terraform=(1, 16))

    @property
    def uses_unicode_17(self) -> bool:
        return self.since(opentofu=(1, 13), terraform=None)


DEFAULT_DIALECT = Dialect(is_opentofu=True, release=(1, 11))
"""For what is evaluated with no plan to name its producer."""
