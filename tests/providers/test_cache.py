"""A corrupt or unwritable provider cache costs only time."""

import pytest

from airflow_tofu.providers import cache
from tests.support.command import apply, save_plan


@pytest.fixture
def entry_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.remember("key", b"content")
    (file,) = cache.folder().iterdir()
    return file


@pytest.mark.parametrize(
    "corrupt",
    [lambda entry: b"", lambda entry: entry[:-1], lambda entry: entry.upper(), lambda entry: bytes(len(entry))],
    ids=["empty", "truncated", "edited", "zeroed"],
)
def test_corrupt_entry_is_a_miss_and_is_replaced(entry_file, corrupt):
    entry_file.write_bytes(corrupt(entry_file.read_bytes()))
    assert cache.recall("key") is None
    cache.remember("key", b"content")
    assert cache.recall("key") == b"content"


def test_entry_of_another_key_is_a_miss(entry_file):
    cache.remember("other", b"other content")
    (other_file,) = set(cache.folder().iterdir()) - {entry_file}
    other_file.replace(entry_file)
    assert cache.recall("key") is None


def test_unwritable_cache_is_a_miss(entry_file, monkeypatch):
    entry_file.unlink()
    entry_file.mkdir()
    cache.remember("key", b"content")
    assert cache.recall("key") is None
    assert list(cache.folder().iterdir()) == [entry_file]

    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    cache.remember("key", b"content")
    assert cache.recall("key") is None


def test_apply_repairs_truncated_schemas_and_checksums(workspace, tmp_path):
    workspace.environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    save_plan(workspace, 'resource "random_pet" "a" {}')
    apply(workspace)
    entries = {file: file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file()}
    assert len(entries) == 2
    for file, content in entries.items():
        file.write_bytes(content[: len(content) // 2])

    workspace.plan("-replace=random_pet.a")
    apply(workspace)
    assert {file: len(file.read_bytes()) for file in entries} == {
        file: len(content) for file, content in entries.items()
    }
