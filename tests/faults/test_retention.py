"""Retention removes expired records without making a plan applicable again, and reports what it cannot remove."""

import time

import pytest

from airflow_tofu.backends.open import open_backend
from airflow_tofu.engine.clearance import Decision, Request, Withdrawal, put_on_record, read_clearance
from airflow_tofu.engine.retention import sweep
from tests.support.command import apply, save_plan
from tests.support.relay import Relay, s3_error
from tests.support.workspace import Workspace

REJECTION = Decision(is_approved=False, digest="d", bundle="b", approver="ops", time=0, expires=0)


@pytest.fixture
def backend(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_TOFU_RETENTION_DAYS", "1e-15")
    return open_backend("local", {}, "default", working_dir=tmp_path)


def test_plan_stays_refused_after_its_approval_records_expire(backend):
    records = {"a" * 12: REJECTION, "b" * 12: Request(stack="s"), "c" * 12: Withdrawal(kind="refused", reason="")}
    for plan_id, record in records.items():
        put_on_record(backend, plan_id, record)
        assert sweep(backend, 0, ())[1] == []

    assert len(backend.list_records("")) == 1
    for plan_id in records:
        assert "retention has removed its approval records" in str(read_clearance(backend, plan_id).objection("d"))
    assert read_clearance(backend, "d" * 12).objection("d") is None


def test_corrupt_list_of_expired_approvals_refuses_only_older_plans(backend):
    backend.create_record("expired-approvals/truncated", b'{"version":1,"plan_')
    put_on_record(backend, "a" * 12, REJECTION)
    sweep(backend, 0, ())

    assert read_clearance(backend, "b" * 12, "2020-01-01T00:00:00Z").objection("d")
    later = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 2))
    assert read_clearance(backend, "b" * 12, later).objection("d") is None
    assert read_clearance(backend, "a" * 12, later).objection("d")


def test_corrupt_approval_record_refuses_its_plan(backend):
    backend.create_record(f"{'a' * 12}/clearance/decision", b'{"version":1,"is_appr')
    assert "corrupt approval record. Make a new plan" in str(read_clearance(backend, "a" * 12).objection("d"))


def test_denied_delete_is_reported_and_does_not_stop_other_deletes(tmp_path, minio):
    with Relay(minio) as relay:
        workspace = Workspace(tmp_path, minio, backend={"endpoints": {"s3": relay.endpoint}})
        denied, allowed = (f"terraform.tfstate.airflow-tofu/records/{digit * 12}/review" for digit in "01")
        for key in (denied, allowed):
            workspace.put_object(key, b"{}")
        save_plan(workspace, 'resource "terraform_data" "a" {}')
        workspace.environment["AIRFLOW_TOFU_RETENTION_DAYS"] = "1e-9"
        relay.inject(lambda request: request.path.endswith(denied), s3_error(403, "AccessDenied"))

        assert "Warning: Expired records, which hold resource attributes, were not removed" in apply(workspace)
        assert [key for key in workspace.stored_keys() if key in (denied, allowed)] == [denied]
        assert "Warning" not in apply(workspace)
        assert denied not in workspace.stored_keys()
