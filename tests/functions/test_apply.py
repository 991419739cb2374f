"""The tables of cases through `airflow-tofu apply`, with arguments that are unknown until then."""

import pytest

from tests.functions.cases import CASES
from tests.functions.fixtures import write_files
from tests.functions.variations import as_accepted_by, with_all_arguments
from tests.support import toolchain
from tests.support.differential import load_case, run_case
from tests.support.judge import ask_tofu

SEED = """
resource "terraform_data" "seed" {}

locals {
  zero = length(terraform_data.seed.id) * 0
}
"""
UNTYPED = "[{}][local.zero]"
TYPED = "tolist([{}])[local.zero]"


def resource(name, expressions):
    pairs = "".join(f"    {n} = {expression}\n" for n, expression in enumerate(expressions))
    return f'resource "terraform_data" "{name}" {{\n  triggers_replace = {{\n{pairs}  }}\n}}\n'


def having(kind, expressions, folder, binary):
    known = [expression.replace("local.zero", "0") for expression in expressions]
    answers = ask_tofu(known, folder, binary)
    # An answer with a line is a mistake that `can` does not catch.
    return [text for text, answer in zip(expressions, answers, strict=True) if answer.kind == kind and not answer.line]


@pytest.mark.parametrize("binary", ["tofu", pytest.param("terraform-1.15", marks=pytest.mark.slow)])
def test_we_compute_what_the_binary_would(binary, tmp_path, minio):
    stage = write_files(tmp_path / "functions" / "1")
    known, untyped, typed = (
        [as_accepted_by(binary, with_all_arguments(case, form)) for case in CASES] for form in ("{}", UNTYPED, TYPED)
    )
    # The binaries plan the attributes of a null object into its merge, and then reject their own result.
    typed = [case for case in typed if not case.startswith("merge(tolist([true ? null")]
    resources = [
        # The check before the first change holds our results for these to those in the plan.
        resource("known", having("value", known, stage, binary)),
        resource("untyped", having("value", untyped, stage, binary)),
        resource("typed", having("value", typed, stage, binary)),
        resource("failing", [f"can({case})" for case in having("error", untyped, stage, binary)]),
    ]
    (stage / "main.tf").write_text("\n".join([SEED, *resources]), encoding="utf-8")
    (stage / "stage.toml").write_text(f'environment = {{ AIRFLOW_TOFU_BINARY = "{toolchain.binary(binary)}" }}\n')
    run_case(load_case(stage.parent), tmp_path, minio, binary=binary)
