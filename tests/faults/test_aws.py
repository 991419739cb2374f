"""Faults that need the real AWS provider, which is built on the legacy SDK."""

import uuid

import pytest

from tests.support.command import apply, applying, command, kill_during, save_plan, stored_addresses
from tests.support.effects import restapi_object
from tests.support.relay import LOSE_REPLY, Relay
from tests.support.toolchain import ACCESS_KEY, SECRET_KEY
from tests.support.workspace import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def relay(moto):
    with Relay(moto) as server:
        yield server


@pytest.fixture
def workspace(tmp_path, minio, moto, relay, effects):
    environment = effects.environment() | {"AWS_ENDPOINT_URL": relay.endpoint}
    keys = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY}
    return Workspace(tmp_path, minio, environment=environment, backend=keys)


def ec2(action):
    return lambda request: f"Action={action}&".encode() in request.body


def test_a_vpc_whose_host_died_is_imported_and_its_denied_update_is_really_retried(workspace, relay, moto):
    name = uuid.uuid4().hex
    network = f"""
        resource "aws_vpc" "main" {{
          cidr_block = "10.9.0.0/16"
          tags       = {{ Name = "{name}", Size = SIZE }}
        }}
    """

    def vpcs():
        return moto.client("ec2").describe_vpcs(Filters=[{"Name": "tag:Name", "Values": [name]}])["Vpcs"]

    save_plan(workspace, network.replace("SIZE", "1"))
    with applying(workspace) as process:
        relay.inject(ec2("CreateVpc"), LOSE_REPLY, meanwhile=process.kill)
        process.wait()

    assert f'cidr_block "10.9.0.0/16", the tag Name "{name}"' in command(workspace, "recover")
    command(workspace, "resolve", "aws_vpc.main", "--import", vpcs()[0]["VpcId"])
    apply(workspace)

    save_plan(workspace, network.replace("SIZE", "2"))
    denied = (403, {}, b"<Response><Errors><Error><Code>UnauthorizedOperation</Code></Error></Errors></Response>")
    relay.inject(ec2("CreateTags"), denied, times=2)
    for _ in range(2):
        assert "UnauthorizedOperation" in apply(workspace, succeeds=False)
    assert "1 updated" in apply(workspace)

    (vpc,) = vpcs()
    assert {"Key": "Size", "Value": "2"} in vpc["Tags"]
    assert workspace.is_converged()


def test_another_account_is_refused_before_any_change(workspace, moto, effects):
    parameter = f"""
        resource "aws_ssm_parameter" "p" {{
          name  = "{uuid.uuid4()}"
          type  = "String"
          value = restapi_object.a.id
        }}
    """
    save_plan(workspace, restapi_object("a") + parameter)
    effects.fail("create a", times=1)
    apply(workspace, succeeds=False)

    role = moto.client("sts").assume_role(RoleArn="arn:aws:iam::210987654321:role/other", RoleSessionName="other")
    keys = role["Credentials"]
    elsewhere = {"AWS_ACCESS_KEY_ID": keys["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"]}
    usual, workspace.environment = workspace.environment, workspace.environment | elsewhere

    assert "now reaches the AWS account 210987654321, but this plan is for 123456789012" in apply(
        workspace, succeeds=False
    )
    assert effects.count("create a") == 1
    workspace.environment = usual
    apply(workspace)
    assert stored_addresses(workspace) == ["aws_ssm_parameter.p", "restapi_object.a"]

    # There the object would seem to be gone already, and state would lose it.
    workspace.plan("-destroy")
    workspace.environment = usual | elsewhere
    assert "this plan is for 123456789012" in apply(workspace, succeeds=False)
    assert len(stored_addresses(workspace)) == 2


def two_users_of(value):
    def user(label, description):
        return f"""
            resource "aws_ssm_parameter" "{label}" {{
              name             = "{label}-{uuid.uuid4()}"
              description      = {description}
              type             = "SecureString"
              value_wo         = {value}
              value_wo_version = 1
            }}
        """

    between = restapi_object("between", after="aws_ssm_parameter.first.version")
    return user("first", "null") + between + user("second", "restapi_object.between.id")


def test_a_runner_that_dies_between_two_users_of_one_password_stops_with_the_reason(workspace, effects):
    key = 'ephemeral "tls_private_key" "key" { algorithm = "ED25519" }'
    save_plan(workspace, key + two_users_of("ephemeral.tls_private_key.key.private_key_pem"))
    kill_during(workspace, effects, "create between")
    command(workspace, "resolve", "restapi_object.between", "--import", "/objects/between-1")

    assert "ephemeral.tls_private_key.key has been closed since" in apply(workspace, succeeds=False)
    assert stored_addresses(workspace) == ["aws_ssm_parameter.first", "restapi_object.between"]
    assert not any(b"PRIVATE KEY" in workspace.stored(name) for name in workspace.stored_keys())


def test_an_ephemeral_variable_that_was_written_must_stay_the_same_and_any_other_may_change(workspace, effects):
    variables = "".join(f'variable "{name}" {{ ephemeral = true }}\n' for name in ("password", "token"))
    variables += 'locals { password = upper(var.password) }\nprovider "restapi" { bearer_token = var.token }\n'
    save_plan(workspace, variables + two_users_of("local.password"), "-var", "password=planning", "-var", "token=t0")
    effects.fail("create between", times=1)
    apply(workspace, "--var", "password=one1", "--var", "token=t1", succeeds=False)

    assert "var.password had another value" in apply(
        workspace, "--var", "password=two2", "--var", "token=t2", succeeds=False
    )
    apply(workspace, "--var", "password=one1", "--var", "token=t3")
