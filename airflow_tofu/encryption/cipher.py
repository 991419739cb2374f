"""OpenTofu's envelope for encrypted plans and states, and the methods that fill and open it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from airflow_tofu.encryption.keys import KeyProvider, Metadata
from airflow_tofu.exceptions import TofuError

_VERSION = "v0"
_NONCE_SIZE = 12


class EncryptionError(TofuError):
    """The configured keys do not fit what is stored."""


class _Header(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An encrypted state repeats its serial and lineage in the clear."""

    serial: int | None = None
    lineage: str = ""
    encryption_version: str = ""


class _Envelope(_Header, kw_only=True):
    meta: dict[str, bytes] | None
    encrypted_data: bytes


def is_encrypted(content: bytes) -> bool:
    return bool(_read_header(content).encryption_version)


def _read_header(content: bytes) -> _Header:
    try:
        return msgspec.json.decode(content, type=_Header)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _Header()


class AesGcm(msgspec.Struct, frozen=True):
    keys: KeyProvider
    aad: bytes = b""

    def seal(self, content: bytes) -> tuple[bytes, Metadata]:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        key, metadata = self.keys.encryption_key()
        if len(key) not in (16, 24, 32):
            raise EncryptionError(f"aes_gcm needs a key of 16, 24 or 32 bytes, but {self.keys.entry} gives {len(key)}.")
        nonce = os.urandom(_NONCE_SIZE)
        return nonce + AESGCM(key).encrypt(nonce, content, self.aad), metadata

    def open(self, sealed: bytes, metadata: Metadata) -> bytes | None:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        if key := self.keys.decryption_key(metadata):
            with suppress(InvalidTag, ValueError):
                return AESGCM(key).decrypt(sealed[:_NONCE_SIZE], sealed[_NONCE_SIZE:], self.aad)
        return None


class Cipher:
    """Writes with the first method and reads with any. None stands for the method `unencrypted`."""

    def __init__(self, methods: Sequence[AesGcm | None]) -> None:
        self._methods = methods
        self.used_fallback = False
        """Whether something was read with any method but the first. OpenTofu rewrites such a state even unchanged."""

    def encrypt(self, content: bytes) -> bytes:
        method = self._methods[0]
        if method is None:
            return content
        sealed, metadata = method.seal(content)
        header = _read_header(content)
        return msgspec.json.encode(
            _Envelope(
                serial=header.serial,
                lineage=header.lineage,
                meta=dict(metadata),
                encrypted_data=sealed,
                encryption_version=_VERSION,
            )
        )

    def decrypt(self, content: bytes) -> bytes:
        version = _read_header(content).encryption_version
        if not version:
            if None in self._methods:
                self.used_fallback |= self._methods[0] is not None
                return content
            raise EncryptionError(
                'It is not encrypted, but the configuration requires that. To migrate, add an "unencrypted" fallback.'
            )
        if version != _VERSION:
            raise EncryptionError(f'Its encryption format "{version}" is not supported.')
        try:
            return self._open(msgspec.json.decode(content, type=_Envelope))
        except msgspec.DecodeError:
            raise EncryptionError("Its encryption metadata is damaged, or belongs to another key provider.") from None

    def _open(self, envelope: _Envelope) -> bytes:
        metadata = envelope.meta or {}
        failure: Exception | None = None
        for method in filter(None, self._methods):
            try:
                if (content := method.open(envelope.encrypted_data, metadata)) is not None:
                    self.used_fallback |= method is not self._methods[0]
                    return content
            except (TofuError, msgspec.DecodeError) as error:
                failure = failure or error  # A fallback may still fit.
        raise failure or EncryptionError(
            f"No configured key decrypts it. It was encrypted with {', '.join(sorted(metadata)) or 'an unnamed key'}; "
            "check the passphrase or key, or add the old method as a fallback."
        )
