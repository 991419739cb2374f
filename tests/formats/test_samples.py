import json
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from airflow_tofu.backends.open import open_backend
from airflow_tofu.bundle.format import Bundle, BundleError
from airflow_tofu.config.loading import load_plan
from airflow_tofu.engine.clearance import read_clearance
from airflow_tofu.engine.entries import Entry, decode_record
from airflow_tofu.engine.history import History, Next
from airflow_tofu.engine.lease import decode_lease
from airflow_tofu.exceptions import TofuError
from airflow_tofu.formats import UnreadableError
from airflow_tofu.graph.builder import build_graph
from airflow_tofu.graph.manifest import decode_manifest
from airflow_tofu.planning.audit import read_audit
from airflow_tofu.review.model import Review
from airflow_tofu.review.text import diff_text
from airflow_tofu.runner.protocol import Ticket
from airflow_tofu.state.file import State, encode_state

SAMPLES = Path(__file__).parent / "samples" / "1"


def records():
    return [decode_record(line, "sample") for line in (SAMPLES / "journal.jsonl").read_bytes().splitlines()]


def test_a_journal_adds_up_to_the_state_that_was_written_from_it():
    history = History()
    for record in records():
        for entry in record.entries:
            history.record(entry, record.writer)

    state, expected = (
        json.loads(encode_state(history.applied_to(State()))),
        json.loads((SAMPLES / "state.json").read_bytes()),
    )
    assert (state["lineage"], state["resources"]) == (expected["lineage"], expected["resources"])
    assert [intent.address for intent in history.doubts()] == ["restapi_object.c"]
    assert history.next_for("create restapi_object.b") is Next.SKIP
    assert {type(entry) for record in records() for entry in record.entries} == set(get_args(Entry))


def test_a_lease():
    lease = decode_lease((SAMPLES / "lease.json").read_bytes(), "sample")
    assert lease.unsettled == (lease.holder.plan_id,)
    assert (lease.holder.seconds, lease.holder.is_known_dead) == (30, False)


def test_a_clearance_and_an_audit_record(tmp_path):
    backend = open_backend("local", {}, "default", working_dir=tmp_path)
    for file in (SAMPLES / "records").glob("*/**/*"):
        if file.is_file():
            backend.create_record(str(file.relative_to(SAMPLES / "records")), file.read_bytes())
    (audit,) = read_audit(backend, last=10)
    clearance = read_clearance(backend, audit.plan_id)
    assert (audit.outcome, clearance.standing, clearance.request.stack) == ("applied", "superseded", audit.stack)
    assert (clearance.decision.approver, len(clearance.terms.memos)) == (audit.approver, 1)


def test_a_review():
    review = msgspec.json.decode((SAMPLES / "review.json").read_bytes(), type=Review)
    assert "~ length = 1 -> 2  # forces replacement" in diff_text(review.changes[0])
    assert review.drift[0].matters


def test_a_bundle_gives_the_steps_that_the_manifest_and_the_journal_name(tmp_path):
    bundle, manifest = (
        Bundle((SAMPLES / "bundle.zip").read_bytes()),
        decode_manifest((SAMPLES / "manifest.json").read_bytes()),
    )
    ticket = msgspec.json.decode((SAMPLES / "ticket.json").read_bytes(), type=Ticket)
    working_dir = bundle.unpack(tmp_path)
    (tmp_path / "plan").write_bytes(bundle.plan)
    steps = {step.id for step in build_graph(load_plan(tmp_path / "plan", working_dir))}

    assert ticket.digest == bundle.header.digest == manifest.digest
    assert (working_dir / "note.txt").read_text() == "travels"
    assert len([task for task in manifest.tasks if task.kind == "change"]) == 4
    assert {step for task in manifest.tasks for step in task.steps} <= steps
    assert {entry.step for record in records() for entry in record.entries if hasattr(entry, "step")} <= steps


@pytest.mark.parametrize(
    ("sample", "decode", "error"),
    [
        ("journal.jsonl", lambda content: decode_record(content.splitlines()[0], "sample"), UnreadableError),
        ("lease.json", lambda content: decode_lease(content, "sample"), TofuError),
        ("manifest.json", decode_manifest, UnreadableError),
    ],
)
def test_a_later_format_asks_for_an_upgrade(sample, decode, error):
    with pytest.raises(error, match=r"format 99\. Upgrade"):
        decode((SAMPLES / sample).read_bytes().replace(b'{"version":1', b'{"version":99'))


def test_a_bundle_that_is_cut_short():
    with pytest.raises(BundleError, match="damaged"):
        Bundle((SAMPLES / "bundle.zip").read_bytes()[:-40])
