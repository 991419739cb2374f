"""Holds tables of cases to the real `tofu`. A table says which side it is on, so a typo cannot pass as agreement."""

from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.parser import parse_template
from tests.support.judge import Case, FunctionScope, ask_tofu, differences, value_of


def lines(table):
    return [line.strip() for line in table.strip().split("\n") if line.strip()]


def rendered(text):
    return evaluate(parse_template(text, "a.tftpl"), FunctionScope())


def as_template_file(text):
    return Case('templatefile("CASE.tftpl", {})', {"CASE.tftpl": text})


def assert_same_values(cases, compute=None, as_case=None):
    _assert_verdict("value", cases, compute, as_case)


def assert_both_refuse(cases, compute=None, as_case=None):
    _assert_verdict("error", cases, compute, as_case)


def _assert_verdict(kind, cases, compute, as_case):
    scope = FunctionScope()
    answers = ask_tofu([as_case(case) for case in cases] if as_case else cases)
    found = [f"{case!r}\n  tofu: {theirs}" for case, theirs in zip(cases, answers, strict=True) if theirs.kind != kind]
    found += differences(cases, answers, compute or (lambda text: value_of(text, scope)))
    assert not found, "\n".join(found)
