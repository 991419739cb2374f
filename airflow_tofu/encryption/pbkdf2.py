"""The `pbkdf2` key provider: a key derived from a passphrase, or from the key of another provider."""

from __future__ import annotations

import hashlib
import os
from typing import Annotated, Literal

import msgspec

from airflow_tofu.arguments import Arguments
from airflow_tofu.encryption.keys import KeyProvider, Metadata
from airflow_tofu.exceptions import ConfigurationError

_SHORTEST_PASSPHRASE = 16
_FEWEST_ITERATIONS = 200_000

_HashFunction = Literal["sha256", "sha512"]
_Count = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class Pbkdf2Settings(Arguments):
    passphrase: str = ""
    key_length: _Count = 32
    iterations: _Count = 600_000
    salt_length: _Count = 32
    hash_function: _HashFunction = "sha512"


class _Recipe(msgspec.Struct):
    salt: bytes
    iterations: _Count
    hash_function: _HashFunction
    key_length: _Count

    def derive(self, secret: bytes) -> bytes:
        return hashlib.pbkdf2_hmac(self.hash_function, secret, self.salt, self.iterations, self.key_length)


class Pbkdf2(KeyProvider):
    def __init__(self, entry: str, subject: str, settings: Pbkdf2Settings, chain: KeyProvider | None) -> None:
        super().__init__(entry)
        self._subject = subject
        self._settings = settings
        self._chain = chain

    def _generate(self) -> tuple[bytes, Metadata]:
        settings = self._settings
        secret, inherited = self._chain.encryption_key() if self._chain else (settings.passphrase.encode(), {})
        # Checked only now, because a fallback that is never needed may have an empty passphrase.
        if len(secret) < _SHORTEST_PASSPHRASE:
            raise ConfigurationError(f"{self._subject} needs a passphrase of {_SHORTEST_PASSPHRASE} bytes or more.")
        if settings.iterations < _FEWEST_ITERATIONS:
            raise ConfigurationError(f"{self._subject} needs {_FEWEST_ITERATIONS} iterations or more.")
        if self.entry in inherited:
            raise ConfigurationError(f'{self._subject} shares the metadata alias "{self.entry}" with its chain.')
        salt = os.urandom(settings.salt_length)
        recipe = _Recipe(salt, settings.iterations, settings.hash_function, settings.key_length)
        return recipe.derive(secret), {**inherited, self.entry: msgspec.json.encode(recipe)}

    def _recover(self, metadata: Metadata) -> bytes | None:
        recipe = msgspec.json.decode(metadata[self.entry], type=_Recipe)
        secret = self._chain.decryption_key(metadata) if self._chain else self._settings.passphrase.encode()
        return recipe.derive(secret) if secret else None
