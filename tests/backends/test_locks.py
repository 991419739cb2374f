"""We and tofu exclude each other, under every kind of lock."""

import pytest

from airflow_tofu.backends.base import LockedError, LockInfo
from tests.backends.project import rewrite

OURS = LockInfo(
    id="0a1b2c3d-0000-4000-8000-000000000001",
    operation="OperationTypeApply",
    info='run <a&b> "é" \u2028 \t',
    who="someone@somewhere",
    created="2026-03-04T07:08:09.120000+02:00",
)


@pytest.mark.parametrize("kind", ["local", "lockfile", "dynamodb", "both"])
def test_we_and_tofu_block_each_other(of_kind, kind):
    project = of_kind(kind).apply()
    backend = project.backend()
    assert backend.read_lock() is None

    with project.locked_by_tofu():
        with pytest.raises(LockedError, match="OperationTypeApply") as refused:
            backend.lock(OURS)
        backend.unlock(OURS.id)
        assert backend.read_lock() == refused.value.holder
        assert refused.value.holder.id in str(refused.value)

    backend.lock(OURS)
    backend.lock(OURS)
    rewrite(backend, "ours")
    message = project.refusal("plan")
    assert OURS.id in message
    assert OURS.who in message
    with pytest.raises(LockedError):
        project.backend().lock(LockInfo(id="another"))

    backend.unlock(OURS.id)
    assert backend.read_lock() is None
    assert project.planned_changes() == [("output.pending", "create"), ("output.word", "update")]


@pytest.mark.parametrize(
    ("kind", "binary"), [("lockfile", "tofu"), ("dynamodb", "tofu"), ("both", "tofu"), ("both", "terraform-1.15")]
)
def test_force_unlock_releases_our_lock(s3, dynamodb, kind, binary):
    project = s3(binary, use_lockfile=kind != "dynamodb", **({} if kind == "lockfile" else dynamodb))
    project.init()
    backend = project.backend()
    backend.lock(OURS)
    project.tofu("force-unlock", "-force", OURS.id)
    assert backend.read_lock() is None


def test_the_lock_file_is_given_back_when_the_table_is_locked(s3, dynamodb):
    s3(**dynamodb).backend().lock(LockInfo(id="theirs"))
    project = s3(use_lockfile=True, **dynamodb)
    with pytest.raises(LockedError, match="tofu force-unlock theirs"):
        project.backend().lock(OURS)
    assert not project.is_locked()
    assert project.backend().read_lock().id == "theirs"


def test_an_unreadable_lock_file_still_locks(s3, minio, bucket):
    minio.client("s3").put_object(Bucket=bucket, Key="terraform.tfstate.tflock", Body=b"\xff")
    with pytest.raises(LockedError, match=r"someone unknown.*delete the lock by hand"):
        s3(use_lockfile=True).backend().lock(OURS)


def test_without_lock_settings_nothing_is_locked(s3):
    project = s3()
    project.backend().lock(OURS)
    assert project.backend().read_lock() is None
    assert not project.is_locked()
