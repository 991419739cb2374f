"""What a key provider is. The metadata that it leaves in an envelope lets it produce the same key again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from threading import Lock

Metadata = Mapping[str, bytes]
"""One entry for each key provider in a chain, under its alias or its address."""


class KeyProvider(ABC):
    """Produces each key once, since one costs a few tenths of a second or a call to AWS."""

    def __init__(self, entry: str) -> None:
        self.entry = entry
        self._guard = Lock()
        self._current: tuple[bytes, Metadata] | None = None
        self._known: dict[frozenset[tuple[str, bytes]], bytes | None] = {}

    def encryption_key(self) -> tuple[bytes, Metadata]:
        with self._guard:
            if self._current is None:
                self._current = key, metadata = self._generate()
                self._known[frozenset(metadata.items())] = key
            return self._current

    def decryption_key(self, metadata: Metadata) -> bytes | None:
        """None if the envelope was made without this provider."""
        if self.entry not in metadata:
            return None
        identity = frozenset(metadata.items())
        with self._guard:
            if identity not in self._known:
                self._known[identity] = self._recover(metadata)
            return self._known[identity]

    @abstractmethod
    def _generate(self) -> tuple[bytes, Metadata]: ...

    @abstractmethod
    def _recover(self, metadata: Metadata) -> bytes | None: ...
