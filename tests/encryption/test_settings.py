"""Settings that are wrong or unsupported, damaged files, and what loading costs."""

import json
import subprocess
import sys

import pytest

from airflow_tofu.encryption.cipher import EncryptionError
from airflow_tofu.exceptions import ConfigurationError, UnsupportedError
from tests.encryption.samples import PASSPHRASE, method, passphrase, pbkdf2, targets

USE = targets("main")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('key_provider "gcp_kms" "main" {}\n' + method("gcp_kms", "main") + USE, 'key provider "gcp_kms"'),
        ('method "external" "x" {}\nstate {\nmethod = method.external.x\n}', 'method "external"'),
        (pbkdf2("main", "novelty = 1") + USE, '"novelty"'),
        (pbkdf2("main", "novelty {\nx = 1\n}") + USE, '"novelty"'),
        ("novelty {}", '"novelty"'),
        ("state { novelty = 1 }", '"novelty"'),
        ('method "aes_gcm" "main" { keys = { encryption_key = [1] } }\n' + USE, '"keys"'),
    ],
)
def test_what_is_unsupported_is_refused_by_name_and_line(project, settings, message):
    with pytest.raises(UnsupportedError, match=rf"^encryption\.tf:3: .*{message}"):
        project.encrypt(settings).encryption()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("state {\nenforced = true\n}", 'no encryption "method"'),
        (USE, "method.aes_gcm.main is not declared"),
        (method("pbkdf2", "main") + USE, "key_provider.pbkdf2.main is not declared"),
        ('method "unencrypted" "x" {}\nplan {\nmethod = method.unencrypted.x\nenforced = true\n}', "enforced"),
        (
            pbkdf2("main")
            + 'method "unencrypted" "x" {}\n'
            + targets("main", "enforced = true\nfallback {\nmethod = method.unencrypted.x\n}"),
            "enforced",
        ),
        (pbkdf2("main", 'passphrase = "a pass phrase"') + USE, "16 bytes or more"),
        (passphrase().replace("200000", "1000"), "200000 iterations or more"),
        (passphrase().replace("sha256", "md5"), "hash_function"),
    ],
)
def test_mistakes_that_tofu_refuses_are_refused_with_their_place(project, settings, message):
    project.encrypt(settings).refusal("output")
    with pytest.raises(ConfigurationError, match=rf"^encryption\.tf:\d+: .*{message}") as error:
        project.encryption().state.encrypt(b"{}")
    assert "pass phras" not in str(error.value)


def test_a_circular_chain_is_refused(project):
    with pytest.raises(ConfigurationError, match="chained to itself"):
        project.encrypt(pbkdf2("main", "chain = key_provider.pbkdf2.main") + USE).encryption()


def test_a_mistake_in_the_variable_is_placed_there_without_quoting_it(project):
    project.environment["TF_ENCRYPTION"] = f'key_provider "pbkdf2" "main" {{\npassphrase = "{PASSPHRASE}\n}}'
    with pytest.raises(ConfigurationError, match=r"^TF_ENCRYPTION:2: ") as error:
        project.encryption()
    assert "pass phras" not in str(error.value)


def test_damaged_files_are_refused(project):
    cipher = project.encrypt(passphrase()).encryption().state
    envelope = json.loads(cipher.encrypt(b"content"))
    for damage in (
        {"encrypted_data": ""},
        {"encrypted_data": "AAAA" + envelope["encrypted_data"][4:]},
        {"encrypted_data": "!"},
        {"meta": None},
        {"meta": {"key_provider.pbkdf2.main": "e30="}},
        {"encryption_version": "v9"},
    ):
        with pytest.raises(EncryptionError):
            cipher.decrypt(json.dumps(envelope | damage).encode())


def test_no_settings_means_no_cipher_and_no_heavy_import():
    script = """
import sys
from airflow_tofu.encryption.settings import load_encryption

found = load_encryption([], None)
print(found.plan, found.state, found.remote_state("a"), *{"boto3", "botocore", "cryptography"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None None None\n"
