"""A whole `airflow-tofu apply` beside `tofu apply`, for each way of keeping state."""

import json
import re

import pytest

from airflow_tofu.encryption.cipher import is_encrypted
from tests.backends.project import Project, create_table, s3_settings
from tests.encryption import samples
from tests.support.differential.appliers import apply_with_cli, apply_with_tofu
from tests.support.differential.snapshots import state_lines

SECRET = "nobody-may-read-this"
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

BEFORE = """
resource "terraform_data" "updated" {
  input = "before"
}
resource "terraform_data" "destroyed" {}
"""
AFTER = f"""
resource "terraform_data" "updated" {{
  input = "{SECRET}"
}}
resource "terraform_data" "created" {{
  input = upper(terraform_data.updated.output)
}}
output "word" {{
  value = terraform_data.created.output
}}
"""
INTRUDER = """
resource "terraform_data" "intruder" {
  provisioner "local-exec" {
    command = "! tofu plan -no-color > intruder.txt 2>&1"
  }
}
"""


def apply_change(project, applier, after):
    """Returns the state as tofu then reads it, which also proves the digest and the keys right."""
    project.write({"main.tf": BEFORE})
    project.apply()
    project.write({"main.tf": after})
    outcome = applier(project, project.plan(), {})
    assert outcome.succeeded, outcome.output
    state = json.loads(project.tofu("state", "pull").stdout)
    return [UUID.sub("<id>", line) for line in state_lines(state, UUID)]


@pytest.mark.parametrize("kind", ["local", "dynamodb", "both"])
def test_locks_are_held_throughout_and_released(tmp_path, minio, moto, kind):
    def new_project(name):
        if kind == "local":
            return Project(tmp_path / name, "local", {"path": "state/main.tfstate"})
        endpoints = {"s3": minio.endpoint, "dynamodb": moto.endpoint}
        locks = {"dynamodb_table": create_table(moto), "use_lockfile": kind == "both"}
        return Project(tmp_path / name, "s3", s3_settings(minio, minio.create_bucket(), endpoints=endpoints, **locks))

    ours, theirs, after = new_project("ours"), new_project("theirs"), AFTER + INTRUDER
    assert apply_change(ours, apply_with_cli, after) == apply_change(theirs, apply_with_tofu, after)
    assert "Error acquiring the state lock" in (ours.path / "intruder.txt").read_text()
    assert ours.is_converged()


@pytest.mark.parametrize("provider", ["pbkdf2", "aws_kms"])
def test_nothing_reaches_the_bucket_unencrypted(tmp_path, minio, moto, relay, provider):
    encryption = samples.passphrase() if provider == "pbkdf2" else samples.kms(moto)

    def new_project(name, server):
        settings = s3_settings(server, minio.create_bucket(), use_lockfile=True)
        environment = {"AWS_ENDPOINT_URL": moto.endpoint}
        return Project(tmp_path / name, "s3", settings, environment=environment).encrypt(encryption)

    ours, theirs = new_project("ours", relay), new_project("theirs", minio)
    assert apply_change(ours, apply_with_cli, AFTER) == apply_change(theirs, apply_with_tofu, AFTER)
    assert is_encrypted((ours.path / "saved.tfplan").read_bytes())
    assert ours.is_converged()

    # Every write is judged, and not only what is left at the end.
    writes = [request for request in relay.requests if request.method == "PUT"]
    assert any("/records/" in request.path for request in writes)
    for request in writes:
        holds_no_values = request.body == b"{}" or request.writes(".tflock") or request.writes("/lease")
        assert is_encrypted(request.body) or holds_no_values, request.path
        sent = f"{request.target} {request.headers} {request.body}".lower()
        assert SECRET not in sent
        assert "terraform_data" not in sent


def test_a_plan_without_changes_moves_the_state_to_the_new_key(tmp_path):
    keys = samples.pbkdf2("main") + 'method "unencrypted" "plain" {}\n'
    project = Project(tmp_path, "local", {}).apply()
    project.encrypt(keys + "state {\nmethod = method.aes_gcm.main\nfallback { method = method.unencrypted.plain }\n}")

    assert apply_with_cli(project, project.plan(), {}).succeeded

    assert project.encrypt(keys + "state { method = method.aes_gcm.main }").is_converged()
