"""`provider_meta` leaves no trace in state, so this compares the requests that the provider makes."""

import re

import pytest

from tests.support.differential import apply_with_cli, apply_with_tofu
from tests.support.relay import Relay
from tests.support.workspace import Workspace

MODULE = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
  provider_meta "aws" {
    user_agent = ["meta-NAME/1.0"]
  }
}
"""
FILES = {
    "main.tf": MODULE.replace("NAME", "root")
    + """
    resource "aws_cloudwatch_log_group" "root" {}
    module "own" { source = "./own" }
    module "none" { source = "./none" }
    """,
    "own/main.tf": MODULE.replace("NAME", "own") + 'resource "aws_sns_topic" "own" {}',
    "none/main.tf": 'resource "aws_eip" "none" {}',
}


@pytest.mark.slow
def test_each_module_sends_its_own_provider_meta(tmp_path, minio, moto):
    def marks_by_service(apply):
        with Relay(moto) as relay:
            workspace = Workspace(tmp_path / apply.__name__, minio, environment={"AWS_ENDPOINT_URL": relay.endpoint})
            workspace.write(FILES)
            workspace.init()
            plan = workspace.plan()
            relay.requests.clear()
            outcome = apply(workspace, plan, {})
        assert outcome.succeeded, outcome.output
        return {
            (request.headers["authorization"].split("/")[3], *re.findall(r"meta-\w+", request.headers["user-agent"]))
            for request in relay.requests
        }

    expected = marks_by_service(apply_with_tofu)
    assert {("logs", "meta-root"), ("sns", "meta-own"), ("ec2",)} <= expected
    assert marks_by_service(apply_with_cli) == expected
