"""The error for a value that cannot be converted, encoded, decoded or computed with."""

from __future__ import annotations

from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.values.paths import Path, Step, format_path


class InvalidValueError(ConfigurationError):
    """Says what is wrong and where inside the value, but never what the value is."""

    def __init__(self, problem: str, path: Path = ()) -> None:
        super().__init__(problem, path)
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{format_path(self.path)}: {self.problem}" if self.path else self.problem

    def under(self, step: Step) -> InvalidValueError:
        """The same error, as seen from the value one step further out."""
        return InvalidValueError(self.problem, (step, *self.path))
