"""AIRFLOW_TOFU_SOAK sets the number of seeds."""

import os

import pytest

from tests.support.differential.edits import generate_case

SEEDS = range(int(os.environ.get("AIRFLOW_TOFU_SOAK", "1")))
BINARIES = ("tofu", "terraform-1.15", "tofu", "tofu-1.9", "tofu", "terraform-1.9")


@pytest.mark.parametrize("seed", SEEDS)
def test_we_follow_tofu_through_random_edits(compare, tmp_path, seed):
    compare(generate_case(seed, tmp_path / "case"), binary=BINARIES[seed % len(BINARIES)])
