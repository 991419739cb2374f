"""Seeded random input. AIRFLOW_TOFU_SOAK sets the number of seeds."""

import random
from dataclasses import replace

import pytest

from airflow_tofu.values.json_codec import type_from_json, type_to_json
from airflow_tofu.values.types import without_optional
from tests.hcl.random_expressions import ROUNDS, Generator
from tests.hcl.unknowns import HIDING, broken_promises
from tests.hcl.variables import as_module_call, converted
from tests.hcl.verdicts import as_template_file, rendered
from tests.support.judge import Case, ask_tofu, differences, disagreements

pytestmark = pytest.mark.parametrize("seed", range(ROUNDS))


_UNKNOWN_ZERO = "length(timestamp()) * 0"
TOFU_UNKNOWNS = [f"tolist([{{0}}])[{_UNKNOWN_ZERO}]", f"[{{0}}][{_UNKNOWN_ZERO}]", f"tolist([{{0}}])[{_UNKNOWN_ZERO}]"]


def hider(seed, forms):
    chance = random.Random(f"unknowns {seed}")
    return lambda leaf: chance.choice([*forms, *["{}"] * 5]).format(leaf)


def without_optional_marks(answer):
    """OpenTofu leaves them in the type of a null that it adds while it turns a map into an object."""
    return replace(answer, type=answer.type and type_to_json(without_optional(type_from_json(answer.type))))


def test_expressions(seed):
    found = disagreements(Generator(seed).expressions(1000))
    assert not found, "\n".join(found)


def test_heredocs(seed):
    generator = Generator(seed)
    found = disagreements([generator.heredoc() for _ in range(300)])
    assert not found, "\n".join(found)


def test_template_files(seed):
    generator = Generator(seed)
    texts = [generator.template() + separator + generator.template() for separator in ["", "\r"] * 75]
    found = differences(texts, ask_tofu([as_template_file(text) for text in texts]), rendered)
    assert not found, "\n".join(found)


def test_type_constraints(seed):
    generator = Generator(seed)
    cases = [generator.typed_value(depth) for depth in (1, 2, 3) for _ in range(25)]
    answers = ask_tofu([as_module_call(case) for case in cases])
    found = differences(cases, map(without_optional_marks, answers), converted)
    assert not found, "\n".join(found)


def test_expressions_with_unknowns(seed):
    ours, theirs = (Generator(seed, hider(seed, forms)).expressions(3000) for forms in (HIDING, TOFU_UNKNOWNS))

    def defeats_tofu(case):
        resource = f'resource "terraform_data" "CASE" {{\n  triggers_replace = {theirs[ours.index(case)]}\n}}\n'
        (answer,) = ask_tofu([Case("1", {"CASE.tf": resource})])
        return answer.kind != "value"

    # As in OpenTofu, try() and can() may trust a result that an unknown later turns into a mistake.
    cases = [case for case in ours if "try(" not in case and "can(" not in case]
    found = broken_promises(cases, is_excused=defeats_tofu)
    assert not found, "\n".join(found)


def test_type_constraints_with_unknowns(seed):
    # As in OpenTofu, an unknown keeps its type, though as a null it would give way to a default of another type.
    hide = hider(seed, HIDING)
    generator = Generator(seed, lambda leaf: leaf if "null" in leaf else hide(leaf))
    found = broken_promises([generator.typed_value(depth) for depth in (1, 2, 3) for _ in range(300)], converted)
    assert not found, "\n".join(found)
