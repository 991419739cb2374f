"""Renaming a Python class or field must not change what is stored. A renamed field with a default raises no error."""

import json
import pkgutil
import zipfile
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

pytestmark = pytest.mark.usefixtures("airflow_home")

DIRECTORY = Path(__file__).parent
FORMATS = {
    "approval decision": ("engine.clearance:Decision", "*/records/*/clearance/decision"),
    "approval request": ("engine.clearance:Request", "*/records/*/clearance/request"),
    "approval terms": ("engine.clearance:Terms", "*/records/*/clearance/terms"),
    "approval withdrawal": ("engine.clearance:Withdrawal", "*/records/*/clearance/withdrawal"),
    "audit record": ("planning.audit_storage:AuditRecord", "*/records/audit/*.json"),
    "bundle": ("bundle.format:Header", "*/bundle.zip"),
    "change XCom": ("engine.reports:ChangeResult", None),
    "dag_run.conf": ("planning.order:Order", None),
    "journal": ("engine.entries:Record", "*/journal.jsonl"),
    "lease": ("engine.lease:LeaseRecord", "*/lease.json"),
    "manifest": ("graph.manifest:Manifest", "*/manifest.json"),
    "plan page XCom": ("operators.links:Notice", None),
    "plan page reference": ("operators.links:Offer", None),
    "plan task XCom": ("operators.stack.base:Findings", None),
    "published plans": ("stacks.ledger:Ledger", "*/ledger.json"),
    "review": ("review.model:Review", "*/review.json"),
    "runner request": ("runner.protocol:Request", None),
    "runner reply": ("runner.protocol:Reply", None),
    "ticket": ("runner.protocol:Ticket", "*/ticket.json"),
}


def import_type(name):
    """Some modules import Airflow, which must wait for `airflow_home`."""
    return pkgutil.resolve_name(f"airflow_tofu.{name}")


def iter_stored_names(info, path=""):
    """Yield the path of every field, tag and literal that a value of this type can store."""
    match info:
        case inspect.StructType():
            path += f"<{info.tag}>" if info.tag else ""
            yield path
            for index, field in enumerate(info.fields):
                name = f"{index}:{field.name}" if info.array_like else field.encode_name
                yield from iter_stored_names(field.type, f"{path}.{name}")
        case inspect.UnionType():
            for member in info.types:
                yield from iter_stored_names(member, path)
        case inspect.CollectionType():
            yield from iter_stored_names(info.item_type, path)
        case inspect.DictType():
            yield from iter_stored_names(info.value_type, path)
        case inspect.LiteralType():
            yield from (f"{path}={value}" for value in info.values)
        case _:
            yield path


def read_documents(file):
    if file.suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            return [archive.read("bundle.json")]
    if file.suffix == ".jsonl":
        return [line for line in file.read_bytes().splitlines() if line.endswith(b"]}")]  # One is truncated on purpose.
    return [file.read_bytes()]


def drop_new_fields(encoded, original):
    """Return `encoded` without the fields that were added after `original` was written."""
    if isinstance(encoded, dict) and isinstance(original, dict):
        return {name: drop_new_fields(encoded[name], original[name]) for name in original if name in encoded}
    if isinstance(encoded, list) and isinstance(original, list):
        return [drop_new_fields(*pair) for pair in zip(encoded, original, strict=True)]
    return encoded


@pytest.mark.parametrize("name", FORMATS)
def test_format_keeps_every_released_name(name):
    released = json.loads((DIRECTORY / "stored_names.json").read_bytes())[name]
    assert set(released) - set(iter_stored_names(inspect.type_info(import_type(FORMATS[name][0])))) == set()


@pytest.mark.parametrize(("type_name", "pattern"), [item for item in FORMATS.values() if item[1]])
def test_samples_survive_decoding_and_encoding(type_name, pattern):
    kind = import_type(type_name)
    documents = [document for file in (DIRECTORY / "samples").glob(pattern) for document in read_documents(file)]
    assert documents
    for document in documents:
        original, encoded = json.loads(document), msgspec.json.encode(msgspec.json.decode(document, type=kind))
        assert drop_new_fields(json.loads(encoded), original) == original


def test_extra_links_keep_their_xcom_keys():
    links = map(import_type, ["operators.links:PlanPageLink", "operators.stack.applying:PlanRunLink"])
    assert [link().xcom_key for link in links] == ["_link_PlanPageLink", "_link_PlanRunLink"]
