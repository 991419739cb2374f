"""Rules whose first release was read from the producers' tags."""

import pytest

from airflow_tofu.plan.producer import identify_producer

TERRAFORM_LOCK_FILE = b'# This file is maintained automatically by "terraform init".'


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.9.3", True), ("1.9.4", False), ("1.10.0-rc1", True), ("1.10.5", True), ("1.10.6", False), ("1.11.0", False)],
)
def test_validation_during_destroy_follows_patch_release(version, expected):
    assert identify_producer(version, b"").validates_unread_variables_when_destroying is expected


@pytest.mark.parametrize(
    ("version", "lock_file", "expected"),
    [
        ("1.13.0", b"", False),
        ("1.14.0", b"", True),
        ("1.17.3", TERRAFORM_LOCK_FILE, False),
        ("1.18.0", TERRAFORM_LOCK_FILE, True),
    ],
)
def test_newest_known_release(version, lock_file, expected):
    assert identify_producer(version, lock_file).is_newer_than_known is expected
