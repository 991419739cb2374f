"""Bad input gets one message that names the cause, and changes nothing."""

import io
import shutil
import zipfile

import pytest

from airflow_tofu.plan.wire import PlanMessage
from tests.support import toolchain
from tests.support.command import apply, save_plan
from tests.support.workspace import PlanError, Workspace

SIMPLE = 'resource "random_id" "a" {\n  byte_length = 4\n}\n'


def refusal(workspace, *arguments, plan="saved.tfplan"):
    before = workspace.state()
    output = apply(workspace, *arguments, plan=plan, succeeds=False)
    assert output.startswith("Error: ")
    assert output.count("\n") == 1, output
    assert workspace.state() == before
    assert not workspace.is_locked()
    assert not [key for key in workspace.stored_keys() if "/journal/" in key]
    return output


def repacked(content, name, edit):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as target:
        for entry in source.namelist():
            target.writestr(entry, edit(source.read(entry)) if entry == name else source.read(entry))
    return result.getvalue()


def with_fields(content, suffix=b"", action=None, **fields):
    def edit(encoded):
        message = PlanMessage.FromString(encoded)
        for name, value in fields.items():
            setattr(message, name, value)
        if action:
            message.changes[0].change.action = action
        return message.SerializeToString() + suffix

    return repacked(content, "tfplan", edit)


def zip_of_notes():
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        archive.writestr("notes.txt", "hello")
    return result.getvalue()


FIELD_90 = b"\xd0\x05\x01"
ACTION_INVOCATION = b"\xf2\x01\x00"


@pytest.fixture(scope="module")
def planned(tmp_path_factory, minio):
    workspace = Workspace(tmp_path_factory.mktemp("planned"), minio)
    save_plan(workspace, SIMPLE)
    return workspace


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda plan: b"", "is empty, not a saved plan"),
        (lambda plan: SIMPLE.encode(), "not a saved plan"),
        (lambda plan: b'{"version": 4, "lineage": "x"}', "is a state file"),
        (lambda plan: zip_of_notes(), "is a zip file, but not a saved plan"),
        (lambda plan: plan[: len(plan) // 2], "truncated or damaged"),
        (lambda plan: plan[:60] + b"\0\0\0\0" + plan[64:], "truncated or damaged"),
        (lambda plan: repacked(plan, "tfplan", lambda encoded: encoded[:-9]), "truncated or damaged"),
        (lambda plan: with_fields(plan, producer_version="1.6.2"), "made by OpenTofu 1.6.2"),
        (lambda plan: with_fields(plan, producer_version="2.0.0"), "made by OpenTofu 2.0.0"),
        (lambda plan: with_fields(plan, format=4), "holds format 4"),
        (lambda plan: with_fields(plan, FIELD_90, producer_version="1.14.0"), "holds field 90"),
        (lambda plan: with_fields(plan, action=17, producer_version="1.14.0"), "holds action 17"),
        (lambda plan: with_fields(plan, ACTION_INVOCATION), "uses actions"),
    ],
)
def test_a_file_that_cannot_be_applied(planned, spoil, cause):
    planned.write({"spoilt": spoil((planned.path / "saved.tfplan").read_bytes())})
    assert cause in refusal(planned, plan="spoilt")


def test_a_value_that_is_nested_too_deeply(planned):
    def edit(encoded):
        message = PlanMessage.FromString(encoded)
        message.variables.add(name="deep").value.msgpack = b"\x91" * 500_000 + b"\xc0"
        return message.SerializeToString()

    planned.write({"deep": repacked((planned.path / "saved.tfplan").read_bytes(), "tfplan", edit)})
    assert "nested hundreds of levels deep" in refusal(planned, plan="deep")


def test_a_missing_file_and_a_folder(planned):
    assert "No such file" in refusal(planned, plan="absent.tfplan")
    assert "Is a directory" in refusal(planned, plan=".terraform")


def test_the_json_rendering_of_a_plan(planned):
    planned.write({"plan.json": planned.tofu("show", "-json", "saved.tfplan").stdout})
    assert "JSON rendering" in refusal(planned, plan="plan.json")


def test_a_variable_that_the_configuration_lacks(planned):
    assert 'no variable "size"' in refusal(planned, "--var", "size=1")


def test_an_errored_plan(workspace):
    failing = (
        'resource "terraform_data" "a" {\n  lifecycle {\n    precondition {\n      condition = path.module == ""\n'
    )
    with pytest.raises(PlanError):
        save_plan(workspace, failing + '      error_message = "No."\n    }\n  }\n}\n')
    assert "planning failed" in refusal(workspace)


def test_an_encrypted_plan_without_its_key(workspace):
    workspace.environment["TF_ENCRYPTION"] = """
        key_provider "pbkdf2" "key" { passphrase = "correct horse battery staple" }
        method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
        plan { method = method.aes_gcm.method }
    """
    save_plan(workspace, SIMPLE)
    del workspace.environment["TF_ENCRYPTION"]
    assert "is encrypted" in refusal(workspace)


def test_another_backend(workspace):
    workspace.write({"backend.tf": 'terraform {\n  backend "inmem" {}\n}\n'})
    save_plan(workspace, SIMPLE)
    assert 'The "inmem" backend is not supported' in refusal(workspace)


def test_a_provider_that_is_missing_altered_or_for_another_platform(workspace):
    save_plan(workspace, SIMPLE)
    (installed,) = workspace.path.glob(".terraform/providers/*/*/random/*/*_*64")
    original = installed.resolve()
    installed.unlink()
    assert "hashicorp/random 3.9.0 is not installed. Run `tofu init`" in refusal(workspace)

    installed.with_name("plan9_mips").mkdir()
    assert "is installed for plan9_mips" in refusal(workspace)

    shutil.copytree(original, installed)
    (installed / "extra").write_text("more")
    assert "matches no checksum" in refusal(workspace)

    (installed / "extra").unlink()
    assert "1 created" in apply(workspace)


def test_a_stale_plan(workspace):
    save_plan(workspace, SIMPLE)
    workspace.plan(out="second.tfplan")
    workspace.tofu("apply", "second.tfplan")
    assert "stale" in refusal(workspace)


def test_a_provisioner_over_ssh(workspace):
    remote = """resource "terraform_data" "a" {
      connection { host = "127.0.0.1" }
      provisioner "remote-exec" { inline = ["true"] }
    }"""
    save_plan(workspace, SIMPLE + remote)
    assert 'main.tf:6: The "remote-exec" provisioner is not supported' in refusal(workspace)


def test_remote_state_in_another_backend(workspace):
    remote = 'data "terraform_remote_state" "b" {\n  backend = "consul"\n  config = { path = random_id.a.hex }\n}\n'
    save_plan(workspace, SIMPLE + remote)
    assert 'main.tf:4: The "consul" backend is not supported' in refusal(workspace)


def test_a_function_that_we_do_not_know(workspace):
    plan = save_plan(workspace, SIMPLE + 'output "a" {\n  value = upper(random_id.a.hex)\n}\n')
    plan.write_bytes(repacked(plan.read_bytes(), "tfconfig/m-/main.tf", lambda text: text.replace(b"upper", b"shout")))
    assert "main.tf:5: The function shout() is not supported" in refusal(workspace)


def test_a_function_that_needs_the_planning_binary(workspace, tmp_path):
    save_plan(workspace, SIMPLE + 'output "a" {\n  value = base64gzip(random_id.a.hex)\n}\n')
    workspace.environment["AIRFLOW_TOFU_BINARY"] = str(tmp_path / "absent")
    assert "main.tf:5: base64gzip() needs OpenTofu 1.11.5" in refusal(workspace)
    workspace.environment["AIRFLOW_TOFU_BINARY"] = str(toolchain.binary("tofu-1.9"))
    assert "is another version" in refusal(workspace)

    workspace.write({"packed.tftpl": "${base64gzip(text)}"})
    user = 'resource "terraform_data" "b" {\n  input = templatefile("packed.tftpl", { text = random_id.a.hex })\n}\n'
    save_plan(workspace, SIMPLE + user)
    assert "base64gzip() needs OpenTofu 1.11.5" in refusal(workspace)


def test_a_file_that_was_edited_after_planning(workspace):
    workspace.write({"note.txt": "approved"})
    save_plan(workspace, SIMPLE + 'resource "terraform_data" "b" {\n  input = [random_id.a.hex, file("note.txt")]\n}\n')
    workspace.write({"note.txt": "edited"})
    assert "main.tf:4: terraform_data.b would get another input" in refusal(workspace)
    (workspace.path / "note.txt").unlink()
    assert "main.tf:5: " in refusal(workspace)


def test_an_archive_that_a_later_plan_has_built_again(workspace):
    archive = """
        data "archive_file" "code" {
          type        = "zip"
          source_file = "handler.py"
          output_path = "code.zip"
        }
        resource "terraform_data" "function" { input = data.archive_file.code.output_path }
    """
    workspace.write({"handler.py": "approved"})
    save_plan(workspace, archive)
    workspace.write({"handler.py": "edited"})
    workspace.plan(out="later.tfplan")
    assert "code.zip is missing, or is not the file that was planned with" in refusal(workspace)


def test_a_variable_with_another_value_or_an_ephemeral_one_with_none(workspace):
    variables = 'variable "size" {}\nvariable "token" {\n  ephemeral = true\n}\n'
    save_plan(workspace, SIMPLE + variables, "-var", "size=1", "-var", "token=x")
    assert 'Variable "token" needs a value' in refusal(workspace)
    assert "had another value" in refusal(workspace, "--var", "token=y", "--var", "size=2")
    assert "1 created" in apply(workspace, "--var", "token=y", "--var", "size=1")
