"""We have the functions that the real binaries have, and the cases leave none out."""

import json
import subprocess

import pytest

from airflow_tofu.hcl.functions.library import all_names, is_missing
from airflow_tofu.hcl.functions.tfvars import BUILTIN_PROVIDER_NAMES
from tests.functions.cases import CASES
from tests.functions.fixtures import BINARIES, dialect_of
from tests.functions.variations import functions_in
from tests.support import toolchain
from tests.support.judge import ask_tofu

# The binaries keep these only to say that they are gone, and do not list them.
REMOVED = {"list", "map", "core::list", "core::map"}


@pytest.mark.parametrize("binary", BINARIES)
def test_our_list_is_that_of_the_binary(binary, tmp_path):
    command = [toolchain.binary(binary), "metadata", "functions", "-json"]
    listed = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    ours = {name for name in all_names() - REMOVED if not is_missing(name, dialect_of(binary))}
    assert ours == listed["function_signatures"].keys()


def test_every_function_has_a_case_that_gives_a_value(folder):
    # OpenTofu has all but one.
    converting = [case for case in CASES if "convert" in functions_in(case)]
    answers = [*ask_tofu(CASES, folder), *ask_tofu(converting, folder, "terraform-1.15")]
    # Such a case would be compared with nothing.
    assert [answer.message for answer in answers if answer.kind == "crash"] == []
    working = [case for case, answer in zip(CASES + converting, answers, strict=True) if answer.kind == "value"]
    # No binary has the `assume*` functions, which tests/releases covers.
    wanted = {name for name in all_names() - REMOVED if not name.startswith(("core::", "assume"))}
    wanted |= {f"provider::terraform::{name}" for name in BUILTIN_PROVIDER_NAMES}
    assert wanted - {name for case in working for name in functions_in(case)} == set()
