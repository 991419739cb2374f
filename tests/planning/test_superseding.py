from airflow_tofu.engine.clearance import Request, read_clearance
from airflow_tofu.planning.order import Order
from airflow_tofu.planning.standing import standing_of
from tests.faults.rig import LEASE_KEY
from tests.faults.test_fencing import lock_of
from tests.faults.test_recovery_advice import (
    LINEAR_CHAIN,
    assert_tofu_creates_no_duplicate,
    find_record,
    resolve_as_advised,
)
from tests.planning.test_planner import apply_published, publish
from tests.support.command import command, kill_during, save_plan

SOURCE = 'variable "size" {}\nresource "terraform_data" "a" { input = var.size }'


def test_unreadable_records_of_old_plans_do_not_block_a_new_plan(workspace, minio, planning):
    workspace.write({"main.tf": SOURCE})
    with planning(variables={"size": 1}) as planner:
        applied = planner.propose(Order(), ())
        planner.keep_review(applied)
        assert apply_published(planner, publish(planner, applied)).failures == []
        assert standing_of(planner.site, applied.review.plan_id).is_applied
    with planning(variables={"size": 2}) as planner:
        unapproved = planner.propose(Order(), ())
        planner.keep_review(unapproved)
        publish(planner, unapproved, Request(stack="test"))
        planner.site.backend.create_record("run-0/pin", b"digest")
    applied_id, unapproved_id = applied.review.plan_id, unapproved.review.plan_id

    def overwrite_records(content):
        for key in workspace.stored_keys():
            if "/records/" in key and "/journal/" not in key and not key.endswith("/withdrawal"):
                minio.client("s3").put_object(Bucket=workspace.bucket, Key=key, Body=content)

    overwrite_records(b'{"version":1,"pla')
    with planning(variables={"size": 3}) as planner:
        backend = planner.site.backend
        for content in (b'{"version":99}', b'{"encryption_version":"v0"}', b""):
            assert standing_of(planner.site, applied_id)[:2] == (None, True)
            assert standing_of(planner.site, unapproved_id)[:2] == (False, False)
            overwrite_records(content)
        proposal = planner.propose(Order(), supersedes=[applied_id, unapproved_id])
        assert apply_published(planner, publish(planner, proposal)).applied == {"update": 1}

        for kind in ("terms", "request"):
            backend.delete_record(f"{unapproved_id}/clearance/{kind}")
        assert read_clearance(backend, unapproved_id).standing == "superseded"


def test_planner_salvages_a_damaged_journal_without_the_lease(workspace, effects, planning):
    save_plan(workspace, LINEAR_CHAIN)
    kill_during(workspace, effects, "create c")
    workspace.put_object(find_record(workspace, "intent", "c"), b"")
    workspace.delete_object(LEASE_KEY)
    workspace.tofu("force-unlock", "-force", lock_of(workspace)["ID"])
    events = []

    with planning(tell=events.append) as planner:
        proposal = planner.propose(Order(), ())
        assert [change.address for change in proposal.review.changes] == ["restapi_object.c"]
        (failure,) = apply_published(planner, publish(planner, proposal)).failures

    assert "later plans cannot create any" in failure.message
    assert any("later plans cannot create any" in event.text for event in events)
    assert resolve_as_advised(workspace, effects, command(workspace, "recover")) == ["restapi_object.c"]
    assert_tofu_creates_no_duplicate(workspace, effects)
