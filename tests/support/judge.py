"""Asks the real `tofu` what expressions come to, thousands in one run, and compares its answers with ours.

    assert disagreements(['upper("a")', "[][0]"]) == []

Each answer is read from the state of a `terraform_data`, which holds the value, its exact type and the paths of its
sensitive parts. Any two errors agree, whatever they say.
"""

import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.evaluate import evaluate
from airflow_tofu.hcl.functions.library import Library
from airflow_tofu.hcl.parser import parse_file
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.json_codec import encode_json, type_to_json
from airflow_tofu.values.paths import is_wholly_known, marked_paths
from airflow_tofu.values.value import SENSITIVE, string, tuple_of
from tests.support import toolchain

_ANSWERS_IN_A_RESOURCE = 50
# Some fractions change their text on the way through a plan, and tofu then rejects its own result.
_SIGNS_OF_A_CRASH = ("panic", "unknown", "inconsistent final plan")
_CASE_NUMBER = re.compile(r"case_(\d+)")
_REJECTED_ANSWER = re.compile(r'invalid new value for \.triggers_replace\["(\d+)"\]')


@dataclass(frozen=True)
class Answer:
    kind: str
    """`value`, `error`, `infinite` for a value that state cannot hold, `unknown`, or `crash` where tofu gave up."""
    json: str = ""
    type: object = None
    sensitive: frozenset = frozenset()
    message: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)
    """Where the first mistake is, if it is one that `try` cannot catch."""


@dataclass(frozen=True)
class Case:
    """An expression and the files that it needs. `CASE`, in any name or text, becomes a name of this case alone."""

    expression: str
    files: dict = field(default_factory=dict)


class FunctionScope:
    """Has the built-in functions, and no references but `path.module`."""

    def __init__(self, directory=Path()):
        self._library = Library(
            working_dir=directory, plan_timestamp="", pure_only=False, ask_binary=_refuse, call_provider=_refuse
        )

    def resolve(self, root, steps):
        if (root, *steps[:1]) == ("path", "module"):
            return string("."), 1
        raise ConfigurationError(f"nothing is named {root}")

    def call(self, name, arguments):
        return self._library.call(name, arguments)


def _refuse(*arguments):
    raise AssertionError("this scope has neither a binary nor providers to ask")


def disagreements(expressions, scope=None, directory=None):
    """A description of each expression on which we differ from `tofu`, which sees a copy of the directory."""
    scope = scope or FunctionScope(directory or Path())
    return differences(expressions, ask_tofu(expressions, directory), lambda text: value_of(text, scope))


def differences(cases, answers, compute):
    """Compares `tofu`'s answers with what `compute` returns or raises for each case."""
    found = []
    for case, theirs in zip(cases, answers, strict=True):
        try:
            ours = answer_for(compute(case))
        except ConfigurationError as error:
            ours = Answer("error", message=str(error))
        if ours != theirs and theirs.kind != "crash":
            found.append(f"{case}\n  tofu: {theirs}\n  ours: {ours}")
    return found


def value_of(expression, scope):
    attributes, _ = parse_file(f"value = [{expression}\n]".encode(), "case.tf").content({})
    return evaluate(attributes["value"].expression, scope).data[0]


def answer_for(value):
    if not is_wholly_known(value):
        return Answer("unknown")
    try:
        text = encode_json(tuple_of([value]), tuple_of([value]).type).decode()
    except InvalidValueError:
        return Answer("infinite")
    paths = [tuple(step if isinstance(step, str) else step.key for step in p) for p in marked_paths(value, SENSITIVE)]
    return Answer("value", string(text[1:-1]).data, type_to_json(value.type), frozenset(paths))


def ask_tofu(cases, directory=None, binary="tofu"):
    """An `Answer` for each expression or `Case`, from one of the toolchain's programs."""
    numbered = {n: case if isinstance(case, Case) else Case(case) for n, case in enumerate(cases)}
    answers = _ask(numbered, directory, binary)
    return [answers[n] for n in numbered]


def _ask(cases, directory, binary):
    if not cases:
        return {}
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        if directory:
            shutil.copytree(directory, root, dirs_exist_ok=True, symlinks=True)
        _write(root, cases)
        has_modules = any("/" in name for case in cases.values() for name in case.files)
        run = _run(binary, root, "init") if has_modules else None
        if run is None or run.returncode == 0:
            run = _run(binary, root, "apply", "-auto-approve")
        if run.returncode == 0:
            return _read_state(root / "terraform.tfstate")

    # `try` cannot catch bad syntax or a bad variable. Take out the cases that are blamed, or else look in each half.
    answers = _blamed(run.stdout)
    if answers:
        return answers | _ask({n: case for n, case in cases.items() if n not in answers}, directory, binary)
    if len(cases) == 1:
        output = run.stdout + run.stderr
        assert any(sign in output for sign in _SIGNS_OF_A_CRASH), output
        return dict.fromkeys(cases, Answer("crash", message=output))
    items, middle = list(cases.items()), len(cases) // 2
    return _ask(dict(items[:middle]), directory, binary) | _ask(dict(items[middle:]), directory, binary)


def _write(root, cases):
    for n, case in cases.items():
        answer = f"locals {{\n  CASE_answer = try([{case.expression}\n], [])\n}}\n"
        for name, content in {**case.files, "CASE_answer.tf": answer}.items():
            path = root / name.replace("CASE", f"case_{n}")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content.replace("CASE", f"case_{n}").encode(errors="surrogateescape"))
    # The text of jsonencode keeps what a trip through the plan would lose, such as the sign of a zero.
    lines = [f'{n} = try([local.case_{n}_answer, jsonencode(local.case_{n}_answer)], "infinite")' for n in cases]
    with (root / "answers.tf").open("w") as file:
        for start in range(0, len(lines), _ANSWERS_IN_A_RESOURCE):
            answers = "\n".join(lines[start : start + _ANSWERS_IN_A_RESOURCE])
            file.write(f'resource "terraform_data" "from_{start}" {{\n  triggers_replace = {{\n{answers}\n}}\n}}\n')


def _run(binary, root, *arguments):
    command = [toolchain.binary(binary), *arguments, "-json"]
    return subprocess.run(command, cwd=root, env=toolchain.environment(), capture_output=True, encoding="utf-8")


def _blamed(output):
    answers = {}
    for event in output.split("\n"):
        problem = json.loads(event).get("diagnostic", {}) if event.startswith("{") else {}
        if rejected := _REJECTED_ANSWER.search(problem.get("detail", "")):
            answers[int(rejected[1])] = Answer("crash", message=problem["detail"])
        number = _CASE_NUMBER.search(problem.get("range", {}).get("filename", ""))
        if number and problem["severity"] == "error":
            kind = "crash" if "panic" in problem["detail"] else "error"
            message, line = f"{problem['summary']}: {problem['detail'][:200]}", problem["range"]["start"]["line"]
            if kind == "crash" or int(number[1]) not in answers:
                answers[int(number[1])] = Answer(kind, message=message, line=line)
    return answers


def _read_state(path):
    answers = {}
    for resource in json.loads(path.read_bytes(), parse_int=str)["resources"]:
        if not resource["name"].startswith("from_"):
            continue
        (instance,) = resource["instances"]
        stored = instance["attributes"]["triggers_replace"]
        sensitive = {}
        for steps in instance["sensitive_attributes"]:
            _, n, *inner = map(_step, steps)
            if inner[:2] == [0, 0]:
                sensitive.setdefault(n, set()).add(tuple(inner[2:]))
        for n, value in stored["value"].items():
            if value == "infinite" or not value[0]:
                answers[int(n)] = Answer("infinite" if value == "infinite" else "error")
            else:
                type_ = stored["type"][1][n][1][0][1][0]
                answers[int(n)] = Answer("value", value[1][1:-1], type_, frozenset(sensitive.get(n, ())))
    return answers


def _step(step):
    key = step["value"]
    if step["type"] == "get_attr":
        return key
    return int(key["value"]) if key["type"] == "number" else key["value"]
