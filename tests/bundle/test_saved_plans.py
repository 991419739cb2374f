"""A saved plan's bundle holds everything that the plan needs, except credentials."""

import pytest

from airflow_tofu.bundle.credentials import find_files_with_literal_secrets, find_rotatable_variables
from airflow_tofu.config.credential_files import is_credential_file
from airflow_tofu.config.modules import load_modules
from airflow_tofu.plan.model import ModuleSource
from airflow_tofu.plan.producer import identify_producer
from airflow_tofu.runner.client import RunnerError
from airflow_tofu.runner.protocol import Lock
from tests.bundle.bucket import find_in_bucket
from tests.runner.stack import Stack

SOURCE = """
variable "token" { sensitive = true }
locals { bearer = var.token }
provider "restapi" { bearer_token = local.bearer }
provider "restapi" {
  alias    = "unused"
  key_file = "${path.module}/tls/client"
  headers  = { Helper = "./get-token.sh", Shared = "shared.txt" }
}
resource "terraform_data" "e" {
  provisioner "local-exec" { command = "sh deploy.sh shared.txt requested.env .env config/ --kubeconfig admin.conf" }
}
"""


def test_credentials_stay_behind_unless_bundle_files_names_them(workspace, temporary, effects, tmp_path):
    workspace.write(
        {
            "secret.auto.tfvars": 'token = "planted-token"',
            "tls/client": "planted-provider-file",
            ".env": "planted-env",
            "admin.conf": "current-context: planted-kubeconfig",
            "config/aws": "[default]\naws_secret_access_key = planted-profile",
            "config/app.yaml": "included-settings",
            "get-token.sh": "included-helper",
            "shared.txt": "included-shared",
            "requested.env": "included-requested",
            "deploy.sh": f'cat "$1" "$2" config/* > {tmp_path}/deployed',
        }
    )
    stack, events = Stack(workspace, temporary, SOURCE), []
    ticket = stack.client(on_event=events.append).lock(Lock(bundle_files=("requested.*",)))
    stack.client().dismiss()
    warnings = " ".join(event.text for event in events if event.kind == "warning")
    assert "omits the credential files .env, admin.conf, config/aws, tls/client." in warnings
    assert "in the variables token." in warnings
    workspace.path = workspace.path.rename(tmp_path / "unreachable")

    remote = {"host": "other", "plan": "", "working_dir": "/absent", "installs_providers": True, "ticket": ticket}
    with pytest.raises(RunnerError, match='omits the sensitive variable "token"'):
        stack.apply("a", **remote)
    assert effects.writes() == []
    for name in "ae":
        stack.apply(name, variables={"token": "planted-token"}, **remote)
    stack.client(**remote).dismiss()

    assert effects.effects[-1].bearer_token == "planted-token"
    assert (tmp_path / "deployed").read_text() == "included-sharedincluded-requestedincluded-settings"
    assert find_in_bucket(workspace, ["planted", "included-helper"]) == ["included-helper"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        *((name, "", True) for name in (".env.prod", ".kube/config", "eks.kubeconfig", "aws-credentials", "id_rsa")),
        ("server.pem", "-----BEGIN EC PRIVATE KEY-----", True),
        ("project-1a2b.json", '{"type": "service_account"}', True),
        ("ca.pem", "-----BEGIN CERTIFICATE-----", False),
        ("manifest.yaml", "kind: ConfigMap\n", False),
        ("login", "#!/bin/sh\naws_secret_access_key=$1", False),
        *((name, "", False) for name in ("kubeconfig.tftpl", "credentials.sh", ".ssh/id_rsa.pub", ".aws/policy.json")),
    ],
)
def test_credential_files_are_recognised_by_name_or_content(tmp_path, name, content, expected):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    assert is_credential_file(tmp_path / name) is expected


def test_only_variables_that_reach_nothing_but_provider_credentials_can_be_rotated():
    files = {
        "main.tf": """
            variable "token" {}
            variable "host" {}
            variable "password" {}
            module "child" {
              source = "./child"
              value  = var.password
            }
            provider "restapi" {
              uri      = "https://${var.host}"
              headers  = { Authorization = "Bearer ${var.token}" }
              password = module.child.value
              oauth_client_credentials { oauth_client_secret = local.literal }
            }
            resource "terraform_data" "a" { input = module.child.value }
        """,
        "locals.tf": 'locals { literal = "secret" }',
    }
    child = {"main.tf": b'variable "value" {}\noutput "value" { value = var.value }'}
    sources = {
        (): ModuleSource(".", {name: text.encode() for name, text in files.items()}),
        ("child",): ModuleSource("child", child),
    }
    root = load_modules(sources, identify_producer("1.11.5", b""))
    assert find_rotatable_variables(root) == {"token"}
    assert find_files_with_literal_secrets(root) == {"locals.tf"}


def test_a_corrupt_ticket_or_pin_is_reported_with_a_remedy_that_works(workspace, temporary, minio):
    def find_key(suffix):
        return next(key for key in workspace.stored_keys() if key.endswith(suffix))

    stack, s3, events = Stack(workspace, temporary), minio.client("s3"), []
    client = stack.client(is_pinned=True, on_event=events.append)
    ticket = client.lock()
    s3.put_object(Bucket=workspace.bucket, Key=find_key("/ticket"), Body=b'{"digest')
    assert client.lock() is None
    assert "is corrupt. Delete it" in events[-1].text
    s3.delete_object(Bucket=workspace.bucket, Key=find_key("/ticket"))
    assert client.lock() == ticket
    client.dismiss()

    s3.put_object(Bucket=workspace.bucket, Key=find_key("/pin"), Body=b"\xff")
    with pytest.raises(RunnerError, match=r"is corrupt\. Trigger a new run"):
        stack.client(is_pinned=True).lock()
    assert stack.apply("a", is_pinned=True, run="new run").id == "a-1"
