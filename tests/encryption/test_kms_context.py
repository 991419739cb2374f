"""The `encryption_context` of `aws_kms`, which came with OpenTofu 1.13."""

import json

import pytest

from airflow_tofu.encryption.aws_kms import AwsKms, KmsSettings
from airflow_tofu.exceptions import TofuError
from tests.encryption.samples import create_key


@pytest.mark.usefixtures("with_kms")
def test_key_is_decrypted_with_stored_context(moto, tmp_path):
    key_id = create_key(moto)

    def open_provider(**settings):
        return AwsKms("entry", KmsSettings(kms_key_id=key_id, key_spec="AES_256", **settings), tmp_path)

    key, metadata = open_provider(encryption_context={"team": "a"}).encryption_key()
    stored = json.loads(metadata["entry"])
    assert stored.pop("encryption_context") == {"team": "a"}
    assert open_provider(encryption_context={"team": "b"}).decryption_key(metadata) == key
    with pytest.raises(TofuError):
        open_provider().decryption_key({"entry": json.dumps(stored).encode()})
