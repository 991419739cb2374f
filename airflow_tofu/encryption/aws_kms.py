"""The `aws_kms` key provider: a data key that is stored encrypted under a KMS key. Imports botocore."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from airflow_tofu.aws.failures import explaining
from airflow_tofu.aws.session import open_session
from airflow_tofu.aws.settings import AwsSettings
from airflow_tofu.encryption.keys import KeyProvider, Metadata

if TYPE_CHECKING:
    from mypy_boto3_kms import KMSClient


class KmsSettings(AwsSettings, kw_only=True):
    kms_key_id: str
    key_spec: Literal["AES_128", "AES_256"]
    encryption_context: dict[str, str] = msgspec.field(default_factory=dict)


class _WrappedKey(msgspec.Struct, omit_defaults=True):
    ciphertext_blob: bytes
    encryption_context: dict[str, str] = {}
    """Decryption uses this context rather than the configured one, which may have changed since."""


class AwsKms(KeyProvider):
    def __init__(self, entry: str, settings: KmsSettings, working_dir: Path) -> None:
        super().__init__(entry)
        self._settings = settings
        self._working_dir = working_dir

    @cached_property
    def _client(self) -> KMSClient:
        client: KMSClient = open_session(self._settings, self._working_dir).create_client("kms")
        return client

    def _generate(self) -> tuple[bytes, Metadata]:
        key_id, context = self._settings.kms_key_id, self._settings.encryption_context
        with explaining(f"get a data key from the KMS key {key_id}"):
            reply = self._client.generate_data_key(
                KeyId=key_id, KeySpec=self._settings.key_spec, EncryptionContext=context
            )
        return reply["Plaintext"], {self.entry: msgspec.json.encode(_WrappedKey(reply["CiphertextBlob"], context))}

    def _recover(self, metadata: Metadata) -> bytes:
        key_id = self._settings.kms_key_id
        wrapped = msgspec.json.decode(metadata[self.entry], type=_WrappedKey)
        with explaining(f"decrypt a data key with the KMS key {key_id}"):
            reply = self._client.decrypt(
                KeyId=key_id, CiphertextBlob=wrapped.ciphertext_blob, EncryptionContext=wrapped.encryption_context
            )
        return reply["Plaintext"]
