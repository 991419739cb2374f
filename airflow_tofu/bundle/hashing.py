"""Keyed hashes of the files and variables that a stack's bundle omits.

The hashes are in the bucket and their key is in Airflow, so access to only one of them cannot confirm a guessed secret.
"""

from __future__ import annotations

import hashlib
import hmac
import secrets
import zipfile
from dataclasses import dataclass
from pathlib import Path

from airflow_tofu.config.model import Variable
from airflow_tofu.config.variables import final_value
from airflow_tofu.values.msgpack_codec import encode_msgpack
from airflow_tofu.values.types import DYNAMIC
from airflow_tofu.values.value import Value


@dataclass(frozen=True, repr=False)
class KeyedHasher:
    key: str

    @classmethod
    def from_plan(cls, plan: bytes) -> KeyedHasher:
        """Derive the key from the original plan file, so that publishing a plan again gives the same key."""
        return cls(hmac.digest(b"airflow-tofu bundle key", plan, "sha256").hex())

    def hash_file(self, path: Path) -> str | None:
        """Return None if `path` cannot be read."""
        try:
            with path.open("rb") as content:
                return self._sign(hashlib.file_digest(content, "sha256").digest())
        except OSError:
            return None

    def hash_variable(self, variable: Variable, value: Value) -> str:
        return self._sign(variable.name.encode() + encode_msgpack(final_value(variable, value), DYNAMIC))

    def _sign(self, message: bytes) -> str:
        return hmac.digest(self.key.encode(), message, "sha256").hex()


def salt_plan_file(path: Path) -> None:
    """Add a random zip comment to the plan at `path`, unless it is encrypted and so has a random nonce.

    The plan's digest is public. Without a salt, a guessed secret could be confirmed by rebuilding the file around it.
    """
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = secrets.token_hex().encode()
