import msgspec
import pytest

from airflow_tofu.formats import CorruptRecordError, NewerFormatError, decode_versioned


class RecordV1(msgspec.Struct):
    name: str


class Record(msgspec.Struct):
    names: list[str]
    count: int = 0


def migrate_v1(content):
    return Record([msgspec.json.decode(content, type=RecordV1).name])


def decode_record(content):
    return decode_versioned(content, Record, 3, "The record", migrations={1: migrate_v1})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"version":1,"name":"a"}', Record(["a"])),
        (b'{"version":2,"names":["a"]}', Record(["a"])),
        ('{"version":3,"names":["a"],"count":2}', Record(["a"], 2)),
    ],
)
def test_every_version_up_to_the_current_one_is_decoded(content, expected):
    assert decode_record(content) == expected


def test_newer_version_is_not_reported_as_corrupt_whatever_its_schema():
    with pytest.raises(NewerFormatError, match=r"The record has format 4\. Upgrade"):
        decode_record(b'{"names":7,"version":4}')


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff",
        b"[]",
        b'{"version":3,"names":["a',
        b'{"names":[]}',
        b'{"version":0,"names":[]}',
        b'{"version":1,"names":[]}',
        b'{"version":3,"names":7}',
        b'{"version":3,"other":' + b"[" * 5000 + b"]" * 5000 + b"}",
    ],
    ids=lambda content: repr(content[:30]),
)
def test_invalid_content_is_reported_as_corrupt(content):
    with pytest.raises(CorruptRecordError, match="The record cannot be read"):
        decode_record(content)
