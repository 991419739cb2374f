"""A request or reply that is corrupt, undecryptable or newer fails its request, and the next request succeeds."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from airflow_tofu.backends.open import open_backend
from airflow_tofu.engine.lease import Holder
from airflow_tofu.exceptions import BackendError
from airflow_tofu.formats import CorruptRecordError
from airflow_tofu.runner import following, mail, protocol
from airflow_tofu.runner.client import RunnerClient, RunnerError
from tests.support.airflow import wait_until

ENCRYPTED = b'{"meta":{},"encrypted_data":"AAAA","encryption_version":"v0"}'
HOLDER = Holder(id="leader", plan_id="plan", run="run", who="test", pid=1, process="", seconds=0.01)
REQUEST = protocol.Execute(("step",))
REPLY = protocol.Executed(protocol.Report([], []))


def encode_record(sender, message, topic=1):
    return json.dumps([{"sender": sender, "topic": topic, "message": message}]).encode()


@pytest.fixture
def target(tmp_path, monkeypatch):
    for module, name in [(following, "_POLL_SECONDS"), (following, "_LEASE_POLL_SECONDS"), (mail, "_RETRY_SECONDS")]:
        monkeypatch.setattr(module, name, 0.001)
    backend = open_backend("local", {}, "default", working_dir=tmp_path)
    return SimpleNamespace(backend=backend, plan_id="plan", obstacle=None)


def create_follower(target, poll_lease=lambda backend: HOLDER):
    return following.Follower(target, SimpleNamespace(look=poll_lease), lambda event: None)


async def send_request(follower):
    return await asyncio.wait_for(follower.ask(HOLDER, REQUEST), 60)


async def receive_request(leader):
    while not (letters := await leader.collect()):
        await asyncio.sleep(0.001)
    return letters[0]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b'[{"sender":"lea', "truncated"),
        (b"", "truncated"),
        (b"[]", "length >= 1"),
        (b'[{"sender":"\xff"}]', "cannot be read"),
        (ENCRYPTED, "it is encrypted"),
        (encode_record("leader", {"type": "Executed"}), "missing required field `report`"),
        (encode_record("leader", {"type": "Other", "version": 2}), "format 2. Upgrade"),
    ],
)
def test_unreadable_reply_fails_only_its_request(target, content, expected_message):
    async def run_requests():
        follower, leader = create_follower(target), mail.Mailbox(target, HOLDER.id)
        first = asyncio.create_task(send_request(follower))
        inbox = f"plan/mail/{(await receive_request(leader)).sender}"
        target.backend.create_record(f"{inbox}/leader-00000000", content)
        failure = await first

        second = asyncio.create_task(send_request(follower))
        request = await receive_request(leader)
        for name in ("unrelated", "previous-leader-00000001"):
            target.backend.create_record(f"{inbox}/{name}", b"junk")
        leader.post(request.sender, request.topic, REPLY)
        return failure, await second

    failure, reply = asyncio.run(run_requests())
    assert expected_message in failure.message
    assert (failure.retryable, reply) == (True, REPLY)


@pytest.mark.parametrize("operation", ["create_record", "list_records", "read_record"])
def test_persistent_backend_error_fails_the_request(target, monkeypatch, operation):
    def deny(*_):
        raise BackendError("Access is denied.")

    async def run_request():
        attempt = asyncio.create_task(send_request(create_follower(target)))
        if operation == "read_record":
            leader = mail.Mailbox(target, HOLDER.id)
            request = await receive_request(leader)
            leader.post(request.sender, request.topic, REPLY)
        monkeypatch.setattr(target.backend, operation, deny)
        return await attempt

    failure = asyncio.run(run_request())
    assert ("Access is denied." in failure.message, failure.retryable) == (True, True)


def test_error_in_the_listener_is_raised_by_the_request(target):
    def poll_corrupt_lease(backend):
        raise CorruptRecordError("The lease cannot be read.")

    with pytest.raises(CorruptRecordError):
        asyncio.run(send_request(create_follower(target, poll_corrupt_lease)))


def test_client_reports_a_reply_from_a_newer_runner(temporary, background):
    client = RunnerClient(key="run", launch=None, credentials=None, on_event=print)
    claim = client.folder.claim()
    with client.folder.listen() as listener:
        attempt = background.submit(client.commit)
        with listener.accept()[0] as connection:
            connection.sendall(b'{"type":"Accepted","version":2}\n')
            with pytest.raises(RunnerError, match=r"format 2\. Upgrade") as failure:
                attempt.result()
    client.folder.remove(claim)
    assert failure.value.retryable


def test_runner_rejects_unreadable_requests_and_serves_the_next(stack, effects, minio):
    client, workspace = stack.client(), stack.workspace
    client.lock()
    for line, expected_message in [(b"{]\n", "cannot be read"), (b'{"type":"Commit","version":2}\n', "format 2.")]:
        with client.folder.connect() as connection, connection.makefile("rb") as replies:
            connection.sendall(line)
            assert expected_message in protocol.decode_reply(replies.readline()).message

    prefix = f"{workspace.state_key}.airflow-tofu"
    holder = json.loads(workspace.stored(f"{prefix}/runner/lease"))["holder"]
    mail_prefix = f"{prefix}/records/{holder['plan_id']}/mail"
    records = {
        "corrupt": b'[{"sender":',
        "encrypted": ENCRYPTED,
        "newer": encode_record("newer", {"type": "Commit", "version": 2}, topic=7),
        # The first release writes no version.
        "released": encode_record("released", {"type": "Execute", "steps": stack.steps["a"]}, topic=8),
    }
    for sender, content in records.items():
        key = f"{mail_prefix}/{holder['id']}/{sender}-00000001"
        minio.client("s3").put_object(Bucket=workspace.bucket, Key=key, Body=content)

    def read_outcome(sender):
        keys = [key for key in workspace.stored_keys() if key.startswith(f"{mail_prefix}/{sender}/")]
        letters = [letter for key in keys for letter in json.loads(workspace.stored(key))]
        outcomes = [(letter["topic"], letter["message"]["type"]) for letter in letters]
        return [outcome for outcome in outcomes if outcome[1] != "Progress"]

    assert {sender: wait_until(lambda sender=sender: read_outcome(sender), "a reply") for sender in records} == {
        "corrupt": [(mail.ALL_TOPICS, "Failed")],
        "encrypted": [(mail.ALL_TOPICS, "Failed")],
        "newer": [(7, "Failed")],
        "released": [(8, "Executed")],
    }
    assert stack.apply("a").outcome == "already applied"
    assert effects.writes() == ["create a"]
