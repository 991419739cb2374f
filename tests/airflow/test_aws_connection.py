import json

import pytest

from airflow_tofu.exceptions import TofuError

WORKER = {"AWS_ACCESS_KEY_ID": "worker", "AWS_SESSION_TOKEN": "worker", "AWS_PROFILE": "worker", "OTHER": "kept"}


@pytest.fixture
def environment_for(airflow_home, monkeypatch):
    from airflow_tofu.hooks.aws import with_aws_connection

    def environment_for(**connection):
        monkeypatch.setenv("AIRFLOW_CONN_TARGET", json.dumps({"conn_type": "aws", **connection}))
        return with_aws_connection(WORKER, "target").environment

    return environment_for


def test_a_connection_replaces_the_workers_identity_whole(environment_for):
    extra = {"region_name": "eu-west-1", "service_config": {"s3": {"endpoint_url": "http://127.0.0.1:1"}}}
    assert environment_for(login="key", password="secret", extra=extra) == {
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_REGION": "eu-west-1",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1",
        "OTHER": "kept",
    }


def test_a_connection_without_an_identity_keeps_the_workers(environment_for):
    assert environment_for() == WORKER


def test_a_role_is_assumed(environment_for, moto):
    extra = {
        "role_arn": "arn:aws:iam::123456789012:role/deploy",
        "service_config": {"sts": {"endpoint_url": moto.endpoint}},
    }
    environment = environment_for(login="key", password="secret", extra=extra)
    assert environment["AWS_ACCESS_KEY_ID"].startswith("ASIA")
    assert environment["AWS_SESSION_TOKEN"] != "worker"


def test_a_missing_connection_never_falls_back_to_the_workers_identity(airflow_home):
    from airflow_tofu.hooks.aws import with_aws_connection

    with pytest.raises(TofuError, match="'misspelt' does not exist"):
        with_aws_connection(WORKER, "misspelt")
