"""Files may change through the plan's own steps, as under `tofu apply`, and through nothing else."""

import pytest

from tests.bundle.bucket import find_in_bucket
from tests.support.command import apply, applying, command, read_until, save_plan, stored_addresses
from tests.support.effects import restapi_object
from tests.support.workspace import Workspace

EDITED = "is missing, or is not the file that was planned with"
ARCHIVE = """
data "archive_file" "code" {
  type        = "zip"
  source_file = "handler.py"
  output_path = "code.zip"
}
"""


def define_command(name, script):
    return f'resource "terraform_data" "{name}" {{\n  provisioner "local-exec" {{ command = "{script}" }}\n}}\n'


def read_outputs(workspace):
    return {name: output["value"] for name, output in workspace.state()["outputs"].items()}


def test_missing_files_are_rebuilt_by_an_upstream_provisioner(workspace):
    build = "mkdir -p site && echo page > site/index.html && echo bytes > app.bin && cp code.saved code.zip"
    module = """
        locals { digest = filesha256("app.bin") }
        resource "terraform_data" "deploy" { input = local.digest }
        resource "terraform_data" "page" {
          for_each = fileset("site", "*")
          input    = file("site/${each.key}")
        }
        resource "terraform_data" "flag" { input = fileexists("app.bin") }
    """
    workspace.write({"deploy/main.tf": module, "app.bin": "bytes\n", "site/index.html": "page\n", "handler.py": ""})
    consumers = """
        module "deploy" {
          source     = "./deploy"
          depends_on = [terraform_data.build]
        }
        resource "terraform_data" "function" {
          input      = data.archive_file.code.output_path
          depends_on = [terraform_data.build]
        }
    """
    save_plan(workspace, ARCHIVE + define_command("build", build) + consumers)
    workspace.run("sh", "-c", "rm -r app.bin site && mv code.zip code.saved")

    assert "5 created" in apply(workspace)
    assert workspace.is_converged()


WRITERS = """
variable "revision" {}
resource "terraform_data" "created" {
  triggers_replace = var.revision
  provisioner "local-exec" { command = "echo ${var.revision} > created.txt" }
}
resource "terraform_data" "destroyed" {
  triggers_replace = var.revision
  provisioner "local-exec" {
    when    = destroy
    command = "echo after-${self.triggers_replace} > destroyed.txt"
  }
}
data "external" "program" {
  program    = ["sh", "-c", "echo ${var.revision} > external.txt; echo {}"]
  depends_on = [terraform_data.created]
}
resource "local_file" "unknown_name" {
  filename = terraform_data.created.id == "" ? "other.txt" : "local.txt"
  content  = var.revision
}
locals {
  ids = [terraform_data.created.id, terraform_data.destroyed.id, data.external.program.id, local_file.unknown_name.id]
}
resource "terraform_data" "reader" {
  input = [
    for name in ["created", "destroyed", "external", "local"] :
    join(restapi_object.gate.data, local.ids) == "" ? "" : trimspace(templatefile("${name}.txt", {}))
  ]
}
output "contents" { value = terraform_data.reader.output }
"""


def test_every_kind_of_writer_on_a_second_run_and_after_a_resume(workspace, effects):
    workspace.write({f"{name}.txt": "stale" for name in ("created", "destroyed", "external", "local")})
    save_plan(workspace, WRITERS + restapi_object("gate", revision="var.revision"), "-var=revision=1")
    apply(workspace)
    assert read_outputs(workspace) == {"contents": ["1", "stale", "1", "1"]}

    workspace.plan("-var=revision=2")
    effects.fail("update gate", times=1)
    apply(workspace, succeeds=False)
    workspace.write({"created.txt": "edited"})
    assert f"created.txt {EDITED}" in apply(workspace, succeeds=False)
    workspace.write({"created.txt": "2\n"})
    apply(workspace)
    assert read_outputs(workspace) == {"contents": ["2", "after-1", "2", "2"]}


def test_a_file_rewritten_by_a_killed_provisioner_is_accepted_but_an_outdated_copy_is_not(workspace):
    source = """
        resource "terraform_data" "build" {
          depends_on = [terraform_data.first]
          provisioner "local-exec" {
            command = "grep -q new built.txt || { echo new > built.txt; echo waiting-$((1 + 1)); sleep 600; }"
          }
        }
        resource "terraform_data" "reader" {
          input = [for name in ["first.txt", "built.txt"] : terraform_data.build.id == "" ? "" : file(name)]
        }
        output "contents" { value = terraform_data.reader.output }
    """
    workspace.write({"first.txt": "old\n", "built.txt": "old\n"})
    save_plan(workspace, define_command("first", "echo new > first.txt") + source)
    with applying(workspace) as process:
        read_until(process, "waiting-2")
    command(workspace, "resolve", "terraform_data.build", "--retry")

    workspace.write({"first.txt": "old\n"})  # As on a host where `first` did not run.
    assert f"first.txt {EDITED}" in apply(workspace, succeeds=False)
    workspace.write({"first.txt": "new\n"})
    apply(workspace)
    assert read_outputs(workspace) == {"contents": ["new\n", "new\n"]}


def test_an_edit_is_not_attributed_to_a_provisioner_that_left_the_file_alone(workspace, effects):
    workspace.write({"note.tftpl": "approved ${id}"})
    gate = restapi_object("gate", parent="terraform_data.unrelated.id")
    reader = restapi_object("reader", text='templatefile("note.tftpl", { id = restapi_object.gate.id })')
    save_plan(workspace, define_command("unrelated", "true") + gate + reader)
    effects.hold("create gate")
    with applying(workspace) as process:
        effects.wait_for("create gate")
        workspace.write({"note.tftpl": "edited ${id}"})
        effects.heal()
        assert f"note.tftpl {EDITED}" in process.communicate()[0]
    assert effects.writes() == ["create gate"]


def test_an_edit_behind_a_provisioner_fails_the_final_plan_and_can_be_restored(workspace, effects):
    workspace.write({"note.txt": "approved"})
    reader = restapi_object("reader", "depends_on = [terraform_data.unrelated]", text='file("note.txt")')
    save_plan(workspace, define_command("unrelated", "true") + reader)
    workspace.write({"note.txt": "edited"})
    assert "The final plan differs from the saved one" in apply(workspace, succeeds=False)
    assert effects.writes() == []

    workspace.write({"note.txt": "approved"})
    apply(workspace)
    assert effects.objects["reader-1"]["text"] == "approved"


def test_a_provisioner_does_not_delay_refusals_that_it_cannot_affect(workspace, tmp_path):
    workspace.write({"note.txt": "approved"})
    independent = 'resource "terraform_data" "independent" { input = file("note.txt") }\n'
    dependent = 'resource "terraform_data" "dependent" { input = [path.cwd, terraform_data.build.id] }\n'
    save_plan(workspace, define_command("build", "true") + independent + dependent)
    workspace.write({"note.txt": "edited"})
    assert "terraform_data.independent would get another input" in apply(workspace, succeeds=False)

    workspace.write({"note.txt": "approved"})
    workspace.path = workspace.path.rename(tmp_path / "moved")
    assert "terraform_data.dependent would get another input" in apply(workspace, succeeds=False)
    assert stored_addresses(workspace) == []


@pytest.mark.parametrize("binary", ["tofu", pytest.param("terraform-1.15", marks=pytest.mark.slow)])
def test_a_deferred_data_source_reads_a_changed_file_if_the_planning_binary_does(tmp_path, minio, binary):
    workspace = Workspace(tmp_path, minio, binary=binary)
    source = """
        resource "terraform_data" "first" {}
        locals { query = { text = file("query.txt") } }
        data "external" "echo" {
          program    = ["cat"]
          query      = local.query
          depends_on = [terraform_data.first]
        }
        output "text" { value = data.external.echo.result.text }
    """
    workspace.write({"query.txt": "planned"})
    save_plan(workspace, source)
    workspace.write({"query.txt": "current"})
    if binary == "tofu":
        apply(workspace)
        assert read_outputs(workspace) == {"text": "current"}
    else:
        assert "file() returned another result than in the plan" in apply(workspace, succeeds=False)
        assert "inconsistent result" in " ".join(workspace.tofu("apply", "saved.tfplan", check=False).stdout.split())


@pytest.mark.slow
def test_terraform_requires_the_planned_result_of_a_file_function_except_in_a_provider(tmp_path, minio, effects):
    workspace = Workspace(tmp_path, minio, binary="terraform-1.15", environment=effects.environment())
    calls = ['file("note.txt")', 'filemd5("note.txt")', 'fileexists("new")', 'fileset(".", "n*")', 'fileset("no", "*")']
    source = f"""
        provider "restapi" {{ bearer_token = file("token.txt") }}
        resource "terraform_data" "reader" {{
          input = terraform_data.build.id == "" ? [] : [
            {", ".join(f"can({call})" for call in calls)}, can(file("same.txt")), can(fileset(".", "*.txt"))
          ]
        }}
        output "succeeded" {{ value = terraform_data.reader.output }}
    """
    build = define_command("build", "echo new > note.txt; touch new; mkdir no; touch no/a")
    results = []
    for program in (workspace.binary, "airflow-tofu"):
        workspace.run("rm", "-rf", "new", "no")
        workspace.write({"note.txt": 'é\t"old"\x01\n', "same.txt": 'é\t"\x7f\u00a0\U0001f600\n', "token.txt": "old"})
        replacements = [f"-replace=terraform_data.{name}" for name in ("build", "reader")]
        save_plan(workspace, source + build + restapi_object("api", revision=str(len(results))), *replacements)
        workspace.write({"token.txt": "rotated"})
        workspace.run(program, "apply", "saved.tfplan")
        results.append(read_outputs(workspace)["succeeded"])
    assert results == [[False] * len(calls) + [True, True]] * 2


def test_a_missing_or_rebuilt_archive_is_refused_only_for_a_change_that_deploys_it(workspace):
    function = """
        variable "memory" { default = 128 }
        resource "terraform_data" "function" {
          input = {
            filename = data.archive_file.code.output_path
            hash     = data.archive_file.code.output_base64sha256
            memory   = var.memory
          }
        }
    """
    workspace.write({"handler.py": "first"})
    save_plan(workspace, ARCHIVE + function)
    archive = (workspace.path / "code.zip").rename(workspace.path / "code.saved")
    assert f"code.zip {EDITED}" in apply(workspace, succeeds=False)
    archive.rename(workspace.path / "code.zip")
    apply(workspace)

    workspace.plan("-var=memory=256")
    (workspace.path / "code.zip").unlink()
    assert "1 updated" in apply(workspace)

    workspace.plan("-var=memory=512")
    workspace.write({"code.zip": "rebuilt"})
    assert "1 updated" in apply(workspace)

    workspace.write({"handler.py": "second"})
    workspace.plan()
    workspace.write({"code.zip": "rebuilt"})
    assert f"code.zip {EDITED}" in apply(workspace, succeeds=False)
    (workspace.path / "code.zip").unlink()
    assert f"code.zip {EDITED}" in apply(workspace, succeeds=False)


@pytest.mark.slow
def test_a_rebuilt_archive_is_refused_for_an_update_that_uploads_it_again(tmp_path, moto):
    workspace = Workspace(tmp_path, moto)
    source = f"""
        variable "content_type" {{ default = "application/zip" }}
        provider "aws" {{ s3_use_path_style = true }}
        resource "aws_s3_object" "code" {{
          bucket       = "{workspace.bucket}"
          key          = "code.zip"
          source       = data.archive_file.code.output_path
          source_hash  = data.archive_file.code.output_md5
          content_type = var.content_type
        }}
    """
    workspace.write({"handler.py": "first"})
    save_plan(workspace, ARCHIVE + source)
    apply(workspace)

    workspace.plan("-var=content_type=application/octet-stream")
    workspace.write({"code.zip": "rebuilt"})
    assert f"code.zip {EDITED}" in apply(workspace, succeeds=False)
    workspace.tofu("apply", "saved.tfplan")
    assert workspace.stored("code.zip") == b"rebuilt"


def test_a_credential_file_is_verified_without_storing_its_plain_hash(workspace, effects):
    workspace.write({".env": "guessable"})
    reader = restapi_object("b", size='restapi_object.a.id == "" ? 0 : length(file(".env"))')
    save_plan(workspace, restapi_object("a") + reader)
    effects.fail("create a", times=1)
    apply(workspace, succeeds=False)
    workspace.write({".env": "edited"})
    assert f".env {EDITED}" in apply(workspace, succeeds=False)
    workspace.write({".env": "guessable"})
    apply(workspace)
    assert find_in_bucket(workspace, ["guessable"]) == []


@pytest.mark.slow
def test_the_plain_hash_of_a_write_only_value_is_not_stored(tmp_path, moto):
    workspace = Workspace(tmp_path, moto)
    source = """
        resource "aws_ssm_parameter" "password" {
          name             = "password-from-file"
          type             = "SecureString"
          value_wo         = file("password.txt")
          value_wo_version = 1
        }
    """
    workspace.write({"password.txt": "guessable"})
    save_plan(workspace, source)
    apply(workspace)
    assert find_in_bucket(workspace, ["guessable", "file password.txt"]) == ["file password.txt"]
