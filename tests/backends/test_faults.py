"""Lost replies, servers that misbehave, and what users are told when a setting is wrong."""

import json

import pytest

from airflow_tofu.backends.base import LockInfo
from airflow_tofu.backends.open import open_backend
from airflow_tofu.exceptions import BackendError, ConfigurationError, UnsupportedError
from tests.encryption.samples import passphrase
from tests.support import toolchain
from tests.support.relay import LOSE_REPLY, s3_error

OURS = LockInfo(id="ours")


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    monkeypatch.setattr("airflow_tofu.backends.s3.locks._PAUSE_SECONDS", 0)


@pytest.fixture
def project(s3, relay):
    return s3(endpoints={"s3": relay.endpoint}, use_lockfile=True)


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_write_whose_reply_is_lost_succeeds(project, relay, encrypted):
    backend = project.backend(cipher=project.encrypt(passphrase()).encryption().state if encrypted else None)
    for suffix in (".tflock", ".tfstate", "/entry"):
        relay.inject(lambda request, suffix=suffix: request.writes(suffix), LOSE_REPLY)
    backend.lock(OURS)
    backend.create_record("entry", b"1")
    version = backend.write_state(b'{"serial": 1}', replacing=None)
    relay.inject(lambda request: request.writes(".tfstate"), LOSE_REPLY)
    version = backend.write_state(b'{"serial": 2}', replacing=version)

    assert relay.faults == []
    assert backend.read_state().version == version
    assert backend.read_record("entry") == b"1"
    assert backend.read_lock().id == "ours"


def test_lost_replies_from_dynamodb(s3, dynamodb, moto_relay):
    dynamodb["endpoints"]["dynamodb"] = moto_relay.endpoint
    backend = s3(**dynamodb).backend()
    for step in (
        lambda: backend.lock(OURS),
        lambda: backend.write_state(b"{}", replacing=None),
        lambda: backend.unlock("ours"),
    ):
        moto_relay.inject(lambda request: not request.headers["x-amz-target"].endswith("GetItem"), LOSE_REPLY)
        step()
        assert moto_relay.faults == []
    assert backend.read_state().content == b"{}"
    assert backend.read_lock() is None


def test_an_unlock_whose_reply_is_lost_spares_the_next_holder(project, relay):
    backend, other = project.backend(), project.backend()
    backend.lock(OURS)
    relay.inject(lambda request: request.method == "DELETE", LOSE_REPLY, meanwhile=lambda: other.lock(LockInfo("next")))
    backend.unlock("ours")
    assert backend.read_lock().id == "next"


def test_an_unlock_that_fails_says_how_to_finish_it(project, relay):
    backend = project.backend()
    backend.lock(OURS)
    relay.inject(lambda request: request.method == "DELETE", s3_error(403, "AccessDenied"), times=9)
    with pytest.raises(BackendError, match=r"access is denied.*airflow-tofu recover"):
        backend.unlock("ours")


@pytest.mark.parametrize(
    "reply",
    [(409, "ConditionalRequestConflict"), (409, "OperationAborted"), (429, "TooManyRequests"), (503, "SlowDown")],
)
def test_a_passing_refusal_is_retried(project, relay, reply):
    relay.inject(lambda request: request.writes("/entry"), s3_error(*reply), times=2)
    relay.inject(lambda request: request.method == "DELETE", s3_error(*reply), times=2)
    backend = project.backend()
    backend.lock(OURS)
    backend.create_record("entry", b"1")
    backend.unlock("ours")
    assert backend.read_record("entry") == b"1"
    assert not project.is_locked()


def test_a_listing_that_breaks_off_after_its_200_is_repeated(project, relay):
    backend = project.backend()
    backend.create_record("entry", b"1")
    relay.inject(lambda request: "list-type" in request.target, (200, {}, b"<ListBucketResult><Contents><Ke"))
    assert list(backend.list_records("")) == ["entry"]
    assert relay.faults == []


def test_throttling_by_dynamodb_is_waited_out(s3, dynamodb, moto_relay):
    dynamodb["endpoints"]["dynamodb"] = moto_relay.endpoint
    moto_relay.inject(bool, dynamodb_error("ProvisionedThroughputExceededException", "Slower"), times=3)
    backend = s3(**dynamodb).backend()
    backend.lock(OURS)
    assert backend.holds_lock("ours")


@pytest.mark.parametrize("message", ["Signature expired: 1 is now earlier than 2", "Signature not yet current: 3"])
def test_a_wrong_clock_is_not_taken_for_a_wrong_key(s3, dynamodb, moto_relay, message):
    dynamodb["endpoints"]["dynamodb"] = moto_relay.endpoint
    moto_relay.inject(bool, dynamodb_error("InvalidSignatureException", message), times=9)
    with pytest.raises(BackendError, match="this host's clock is too far"):
        s3(**dynamodb).backend().read_lock()


def dynamodb_error(code, message):
    return 400, {}, json.dumps({"__type": f"com.amazon.coral.service#{code}", "message": message}).encode()


@pytest.mark.parametrize(
    ("settings", "environment", "cause"),
    [
        ({"bucket": "no-such-bucket"}, {}, "the bucket does not exist"),
        ({}, {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "AWS rejected the credentials"),
        ({"access_key": "wrong-key", "secret_key": "wrong-secret"}, {}, "AWS rejected the credentials"),
        ({}, {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "no AWS credentials were found"),
        ({"endpoints": None}, {}, "is unreachable"),
    ],
)
def test_one_clear_message_from_every_call(s3, minio, bucket, settings, environment, cause):
    project = s3(environment=environment, use_lockfile=True)
    project.settings |= settings
    backend = project.backend()
    for call in (
        backend.read_state,
        backend.read_lock,
        lambda: backend.lock(OURS),
        lambda: backend.write_state(b"{}", replacing=None),
        lambda: backend.create_record("a", b"1"),
        lambda: backend.read_record("a"),
        lambda: backend.list_records(""),
    ):
        with pytest.raises(BackendError, match=rf"^Cannot \w+ s3://{project.settings['bucket']}/.*{cause}") as error:
            call()
        assert type(error.value) is BackendError
        assert "\n" not in str(error.value)
        assert "wrong-secret" not in str(error.value)
        assert toolchain.SECRET_KEY not in str(error.value)


def test_a_missing_table_is_named_and_leaves_no_lock(s3, dynamodb):
    project = s3(use_lockfile=True, **dynamodb | {"dynamodb_table": "no-such-table"})
    with pytest.raises(BackendError, match="no-such-table: the table does not exist"):
        project.backend().lock(OURS)
    assert not project.is_locked()


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"novelty": 1}, UnsupportedError, 'sets "novelty"'),
        ({"assume_role": {"novelty": 1}}, UnsupportedError, 'sets "assume_role.novelty"'),
        ({"use_lockfile": "perhaps"}, ConfigurationError, "use_lockfile"),
        ({"key": None}, ConfigurationError, "key"),
        ({"endpoints": {"s3": "http://127.0.0.1:port"}}, ConfigurationError, "not a valid URL"),
        ({"encrypt": True, "sse_customer_key": "short"}, ConfigurationError, "32 bytes"),
        ({"profile": "absent"}, BackendError, r"profile \(absent\) could not be found"),
    ],
)
def test_bad_settings_are_named(s3, settings, error, message):
    with pytest.raises(error, match=message):
        s3(**settings).backend()


def test_other_backends_are_refused_by_name(tmp_path):
    with pytest.raises(UnsupportedError, match='"gcs" backend'):
        open_backend("gcs", {}, "default", working_dir=tmp_path)
