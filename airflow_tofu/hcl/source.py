"""Places in configuration files, and the errors that point at them."""

from __future__ import annotations

from typing import Final

from msgspec import Struct

from airflow_tofu.exceptions import ConfigurationError, UnsupportedError

MAX_NESTING: Final = 150
"""How deep blocks and expressions may be nested, which keeps every walk of a tree inside Python's own limit."""


class Location(Struct, frozen=True, gc=False):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class _Located(Exception):
    def __init__(self, message: str, location: Location) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class HclError(_Located, ConfigurationError):
    """A mistake at a known place in the configuration."""


class UnsupportedHclError(_Located, UnsupportedError):
    """Something valid that this package cannot do. Unlike a mistake, `try` and `can` never catch it."""


def too_deep(location: Location) -> UnsupportedHclError:
    message = f"nesting deeper than {MAX_NESTING} levels is not supported; move the inner part to a local value"
    return UnsupportedHclError(message, location)
