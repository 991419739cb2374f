"""Format 2 of the journal, here with a move and a truncated record, and the list of expired approvals."""

import json
from pathlib import Path

from airflow_tofu.backends.open import open_backend
from airflow_tofu.encryption.settings import Encryption
from airflow_tofu.engine.clearance import read_clearance
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.site import Site
from airflow_tofu.plan.model import BackendSettings
from airflow_tofu.state.file import decode_state, encode_state

SAMPLES = Path(__file__).parent / "samples" / "2"


def test_journal_replays_to_the_state_that_was_written_from_it(tmp_path):
    site = Site(BackendSettings("local", {}, "default"), tmp_path, Encryption(), plan_id="sample")
    for number, line in enumerate((SAMPLES / "journal.jsonl").read_bytes().splitlines(), 1):
        site.backend.create_record(f"sample/journal/{number:08}", line)
    journal = Journal(site, "sample", "")
    journal.load()

    state = journal.history.applied_to(decode_state((SAMPLES / "state-before.json").read_bytes()))

    assert json.loads(encode_state(state)) == json.loads((SAMPLES / "state.json").read_bytes())
    assert [address.instance.resource.name for address in state.objects] == ["new", "a", "b"]
    assert [(intent.address, intent.cause) for intent in journal.history.doubts()] == [
        ("restapi_object.c", "lost record")
    ]
    assert (journal.history.is_damaged, journal.history.is_committed) == (True, True)


def test_expired_approval_withdraws_its_plan(tmp_path):
    backend = open_backend("local", {}, "default", working_dir=tmp_path)
    backend.create_record("expired-approvals/sample", (SAMPLES / "expired-approvals.json").read_bytes())
    assert read_clearance(backend, "358d9aee2322").standing == "expired"
