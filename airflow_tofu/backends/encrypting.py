"""Puts OpenTofu's state encryption in front of a backend, for the state and the records alike."""

from __future__ import annotations

import msgspec

from airflow_tofu.backends.base import Backend, ConflictError, LockInfo, StoredState
from airflow_tofu.encryption.cipher import Cipher, EncryptionError, is_encrypted
from airflow_tofu.formats import translate_decode_errors


class EncryptingBackend:
    """With no cipher it changes nothing, but refuses to hand out ciphertext.

    The same content never encrypts to the same bytes twice, so the backend behind cannot recognise a repeated write.
    """

    def __init__(self, backend: Backend, cipher: Cipher | None) -> None:
        self._backend = backend
        self._cipher = cipher

    @property
    def location(self) -> str:
        return self._backend.location

    def read_state(self) -> StoredState | None:
        stored = self._backend.read_state()
        if stored is None:
            return None
        return StoredState(self._decrypt(stored.content, f"the state at {self.location}"), stored.version)

    def state_version(self) -> str | None:
        return self._backend.state_version()

    def write_state(self, content: bytes, *, replacing: str | None) -> str:
        if self._cipher is None:
            return self._backend.write_state(content, replacing=replacing)
        try:
            return self._backend.write_state(self._cipher.encrypt(content), replacing=replacing)
        except ConflictError:
            stored = self._backend.read_state()
            if stored is None or not _decrypts_to(self._cipher, stored.content, content):
                raise
            return self._backend.write_state(stored.content, replacing=replacing)

    def lock(self, info: LockInfo) -> None:
        self._backend.lock(info)

    def unlock(self, lock_id: str) -> None:
        self._backend.unlock(lock_id)

    def read_lock(self) -> LockInfo | None:
        return self._backend.read_lock()

    def holds_lock(self, lock_id: str) -> bool:
        return self._backend.holds_lock(lock_id)

    def read_lease(self) -> StoredState | None:
        return self._backend.read_lease()

    def write_lease(self, content: bytes, *, replacing: str | None) -> str:
        return self._backend.write_lease(content, replacing=replacing)

    def create_record(self, name: str, content: bytes) -> None:
        try:
            self._backend.create_record(name, self._cipher.encrypt(content) if self._cipher else content)
        except ConflictError:
            if self._cipher is None or not _decrypts_to(self._cipher, self._backend.read_record(name), content):
                raise

    def read_record(self, name: str) -> bytes:
        content, subject = self._backend.read_record(name), f"record {name} beside {self.location}"
        try:
            return self._decrypt(content, f"the {subject}")
        except EncryptionError:
            # No key would decrypt an envelope that is not even JSON.
            with translate_decode_errors(f"The {subject}, which must be encrypted,"):
                msgspec.json.decode(content, type=msgspec.Raw)
            raise

    def list_records(self, prefix: str) -> dict[str, float]:
        return self._backend.list_records(prefix)

    def delete_record(self, name: str) -> None:
        self._backend.delete_record(name)

    def _decrypt(self, content: bytes, subject: str) -> bytes:
        if self._cipher:
            try:
                return self._cipher.decrypt(content)
            except EncryptionError as error:
                raise EncryptionError(f"Cannot read {subject}. {error}") from None
        if is_encrypted(content):
            raise EncryptionError(
                f"Cannot read {subject}: it is encrypted, and no encryption is configured for it. "
                "Supply the `encryption` block or the TF_ENCRYPTION that it was written with."
            )
        return content


def _decrypts_to(cipher: Cipher, stored: bytes, content: bytes) -> bool:
    try:
        return cipher.decrypt(stored) == content
    except EncryptionError:
        return False
