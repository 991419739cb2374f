"""What tofu encrypts we read, and what we encrypt tofu reads."""

import json

import pytest

from airflow_tofu.config.loading import load_plan
from airflow_tofu.encryption.cipher import EncryptionError, is_encrypted
from airflow_tofu.exceptions import BackendError
from tests.backends.project import WORD, Project, rewrite
from tests.encryption import samples
from tests.encryption.samples import PASSPHRASE, aws_kms, create_key, method, pbkdf2, targets

FAST = f'passphrase = "{PASSPHRASE}"\nhash_function = "sha256"'


def exchange_state(project):
    """Returns the names of the metadata entries, which must be the same from both writers."""
    file = project.path / "terraform.tfstate"
    theirs = json.loads(file.read_text())
    rewrite(project.backend(cipher=project.encryption().state), "written-by-us")
    ours = json.loads(file.read_text())
    assert "written-by" not in file.read_text() + (project.path / "terraform.tfstate.backup").read_text()
    assert project.word() == "written-by-us"
    assert ours.keys() == theirs.keys()
    assert (ours["serial"], ours["lineage"]) == (theirs["serial"] + 1, theirs["lineage"])
    assert ours["meta"].keys() == theirs["meta"].keys()
    return set(ours["meta"])


@pytest.mark.parametrize("provider", ["pbkdf2", "aws_kms"])
@pytest.mark.usefixtures("with_kms")
def test_plans_and_state_in_both_directions(project, moto, provider):
    project.encrypt(samples.passphrase() if provider == "pbkdf2" else samples.kms(moto)).init()
    plan = project.plan()
    theirs = plan.read_bytes()
    assert is_encrypted(theirs)

    cipher = load_plan(plan, project.path).encryption().plan
    plan.write_bytes(cipher.encrypt(cipher.decrypt(theirs)))
    assert plan.read_bytes() != theirs
    project.tofu("apply", plan.name)
    assert exchange_state(project) == {f"key_provider.{provider}.main"}


def test_the_defaults_of_pbkdf2_and_the_oldest_tofu(tmp_path):
    project = Project(tmp_path, "local", {}, binary="tofu-1.9")
    provider = f'key_provider "pbkdf2" "main" {{\npassphrase = "{PASSPHRASE}"\n}}\n'
    project.encrypt(provider + method("pbkdf2", "main") + "state {\nmethod = method.aes_gcm.main\n}")
    project.write({"backend.tf.json": "{}"})
    project.tofu("apply", "-auto-approve")
    assert exchange_state(project) == {"key_provider.pbkdf2.main"}
    assert project.encryption().plan is None


@pytest.mark.usefixtures("with_kms")
def test_a_chain_with_aliases_and_associated_data(project, moto):
    project.write({"values.tf": 'variable "key" {\nsensitive = true\n}\nlocals {\nbytes = 8 * 3\n}\n'})
    project.environment["TF_VAR_key"] = create_key(moto)
    project.encrypt(
        aws_kms("root", "${var.key}", 'key_spec = "AES_128"\nencrypted_metadata_alias = "outer"')
        + pbkdf2("inner", 'chain = key_provider.aws_kms.root\nkey_length = local.bytes\nhash_function = "sha256"')
        + 'method "aes_gcm" "main" {\nkeys = key_provider.pbkdf2.inner\naad = [1, 2, 255]\n}\n'
        + "state {\nmethod = method.aes_gcm.main\nenforced = true\n}\n"
    )
    assert exchange_state(project.apply()) == {"outer", "key_provider.pbkdf2.inner"}


@pytest.mark.parametrize(
    "variable",
    [
        'key_provider "pbkdf2" "main" {\npassphrase = "the one in the environment"\n}\n'
        "state {\nmethod = method.aes_gcm.main\n}",
        json.dumps(
            {
                "key_provider": {"pbkdf2": {"main": {"passphrase": "the one in the environment"}}},
                "method": {"aes_gcm": {"json": {"keys": "key_provider.pbkdf2.main"}}},
                "state": {"method": "method.aes_gcm.json"},
            }
        ),
    ],
    ids=["native", "json"],
)
def test_the_environment_overrides_an_override_file(project, variable):
    project.encrypt(pbkdf2("main", 'passphrase = "short"\nkey_length = 5') + "state {\nenforced = true\n}")
    override = 'key_provider "pbkdf2" "main" {\nkey_length = 16\nhash_function = "sha256"\n}'
    project.write({"a_override.tf": f"terraform {{\nencryption {{\n{override}\n}}\n}}\n"})
    project.environment["TF_ENCRYPTION"] = variable
    assert exchange_state(project.apply()) == {"key_provider.pbkdf2.main"}


def test_fallbacks_migrate_from_plain_text_to_a_key_to_another_and_back(project):
    def migrate(first, *fallbacks):
        nested = "".join(f"fallback {{\nmethod = method.{name}\n" for name in fallbacks) + "}\n" * len(fallbacks)
        keys = pbkdf2("old", FAST) + pbkdf2("new", FAST.replace("made-up", "newer")) + 'method "unencrypted" "x" {}\n'
        project.encrypt(f"{keys}state {{\nmethod = method.{first}\n{nested}}}")
        cipher = project.encryption().state
        assert cipher.decrypt(cipher.encrypt(b"{}")) == b"{}"
        assert not cipher.used_fallback
        backend = project.backend(cipher=cipher)
        stored = backend.read_state()
        assert cipher.used_fallback
        backend.write_state(stored.content, replacing=stored.version)
        project.encrypt(f"{keys}state {{\nmethod = method.{first}\n}}")
        assert project.word() == WORD
        return json.loads((project.path / "terraform.tfstate").read_text()).get("meta", {}).keys()

    project.apply()
    assert migrate("aes_gcm.old", "unencrypted.x") == {"key_provider.pbkdf2.old"}
    assert migrate("aes_gcm.new", "unencrypted.x", "aes_gcm.old") == {"key_provider.pbkdf2.new"}
    assert not migrate("unencrypted.x", "aes_gcm.new")


def test_what_does_not_fit_is_refused_as_tofu_refuses_it(project):
    def refusal(settings):
        project.encrypt(settings).refusal("output")
        with pytest.raises(EncryptionError, match="Cannot read the state at") as error:
            project.backend(cipher=project.encryption().state).read_state()
        assert "pass phras" not in str(error.value)
        return str(error.value)

    project.apply()
    assert "It is not encrypted" in refusal(samples.passphrase())
    (project.path / "terraform.tfstate").unlink()
    project.apply()
    assert "No configured key decrypts it" in refusal(samples.passphrase().replace("made-up", "wrong"))
    assert "encrypted with key_provider.pbkdf2.main" in refusal(pbkdf2("renamed", FAST) + targets("renamed"))
    assert "no encryption is configured" in refusal("")


@pytest.mark.usefixtures("with_kms")
def test_records_are_encrypted_under_one_data_key_for_each_process(project, moto):
    project.encrypt(samples.kms(moto))
    writer = project.backend(cipher=project.encryption().state)
    for name in "ab":
        writer.create_record(name, b"a secret record")

    files = [file.read_bytes() for file in (project.path / "terraform.tfstate.airflow-tofu" / "records").iterdir()]
    first, second = map(json.loads, files)
    assert b"secret" not in b"".join(files)
    assert first["meta"] == second["meta"]
    assert first["encrypted_data"] != second["encrypted_data"]
    assert project.backend(cipher=project.encryption().state).read_record("b") == b"a secret record"
    with pytest.raises(EncryptionError, match=r"the record b .* it is encrypted"):
        project.backend().read_record("b")


@pytest.mark.usefixtures("with_kms")
def test_a_missing_kms_key_is_named(project):
    key = "11111111-2222-4333-8444-555555555555"
    with pytest.raises(BackendError, match=f"Cannot get a data key from the KMS key {key}"):
        project.encrypt(aws_kms("main", key) + targets("main")).encryption().state.encrypt(b"{}")


def test_remote_states_are_named_as_tofu_names_them(project):
    project.encrypt(samples.passphrase()).apply()
    reader = Project(project.path.with_name("reader"), "local", {})
    reader.write(
        {
            "main.tf": 'module "a" {\nsource = "./a"\ncount = 1\n}\noutput "word" {\nvalue = module.a[0].word\n}\n',
            "a/main.tf": """
                data "terraform_remote_state" "b" {
                  for_each = toset(["c"])
                  backend  = "local"
                  config   = { path = "../project/terraform.tfstate" }
                }
                output "word" {
                  value = data.terraform_remote_state.b["c"].outputs.word
                }
            """,
        }
    )
    reader.encrypt(
        pbkdf2("main", FAST)
        + r"""
        method "unencrypted" "x" {}
        remote_state_data_sources {
          default {
            method = method.unencrypted.x
          }
          remote_state_data_source "a[0].b[\"c\"]" {
            method = method.aes_gcm.main
          }
        }
        """
    )
    assert reader.apply().word() == WORD
    encryption, stored = reader.encryption(), (project.path / "terraform.tfstate").read_bytes()
    assert WORD.encode() in encryption.remote_state('module.a[0].data.terraform_remote_state.b["c"]').decrypt(stored)
    with pytest.raises(EncryptionError):
        encryption.remote_state("data.terraform_remote_state.b").decrypt(stored)
