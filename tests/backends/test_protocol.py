"""What every backend promises the engine, with and without encryption in front of it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_tofu.backends.base import ConflictError, MissingRecordError
from airflow_tofu.exceptions import BackendError
from tests.encryption.samples import passphrase


@pytest.fixture(params=["local", "lockfile", "dynamodb", "local encrypted", "lockfile encrypted"])
def backend(request, of_kind):
    kind, _, encrypted = request.param.partition(" ")
    project = of_kind(kind)
    return project.backend(cipher=project.encrypt(passphrase()).encryption().state if encrypted else None)


def test_state_is_written_only_over_the_expected_version(backend):
    assert backend.read_state() is None
    with pytest.raises(ConflictError):
        backend.write_state(b'{"serial": 0}', replacing='"0123"')
    first = backend.write_state(b'{"serial": 1}', replacing=None)
    assert backend.write_state(b'{"serial": 1}', replacing=None) == first
    second = backend.write_state(b'{"serial": 2}', replacing=first)
    assert backend.write_state(b'{"serial": 2}', replacing=first) == second
    for stale in (None, first):
        with pytest.raises(ConflictError, match="Someone else changed the state"):
            backend.write_state(b'{"serial": 3}', replacing=stale)
    stored = backend.read_state()
    assert (stored.content, stored.version) == (b'{"serial": 2}', second)


def test_records_are_written_once(backend):
    records = {"p/journal/2": b"\0\xff", "p/journal/10": b"", "p/journal.x": b"[]", "q/ä b+c%20&": b"{}"}
    assert list(backend.list_records("")) == []
    for name, content in [*records.items(), *records.items()]:
        backend.create_record(name, content)
    with pytest.raises(ConflictError, match="p/journal/2"):
        backend.create_record("p/journal/2", b"other")

    assert {name: backend.read_record(name) for name in records} == records
    assert list(backend.list_records("")) == sorted(records)
    assert list(backend.list_records("p/journal/")) == ["p/journal/10", "p/journal/2"]
    assert list(backend.list_records("p/journal/1")) == ["p/journal/10"]
    assert list(backend.list_records("none/")) == []

    backend.delete_record("p/journal/2")
    backend.delete_record("p/journal/2")
    with pytest.raises(MissingRecordError):
        backend.read_record("p/journal/2")


def test_one_of_many_racing_writers_wins(backend):
    def winners(write):
        def attempt(content):
            try:
                write(content)
            except ConflictError:
                return None
            return content

        with ThreadPoolExecutor(8) as pool:
            return list(filter(None, pool.map(attempt, [b'{"writer": %d}' % number for number in range(8)])))

    assert winners(lambda content: backend.create_record("seal", content)) == [backend.read_record("seal")]
    version = backend.write_state(b"{}", replacing=None)
    assert winners(lambda content: backend.write_state(content, replacing=version)) == [backend.read_state().content]


@pytest.mark.parametrize("kind", ["local", "lockfile"])
def test_a_record_name_cannot_leave_our_folder(of_kind, kind):
    backend = of_kind(kind).backend()
    for name in ("../../terraform.tfstate", "/absolute", "a//b", ""):
        with pytest.raises(BackendError, match="cannot be the name of a record"):
            backend.create_record(name, b"x")
