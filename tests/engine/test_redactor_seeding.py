"""What the redactor learns from a state file."""

import json

from airflow_tofu.engine.redaction import Redactor
from airflow_tofu.plan.model import BackendSettings
from airflow_tofu.state.file import decode_state
from airflow_tofu.values.schema import Attribute, Nested, Nesting, Schema
from airflow_tofu.values.secrets import HIDDEN
from airflow_tofu.values.types import DYNAMIC, STRING

SCHEMA = Schema(
    {"id": Attribute(STRING), "input": Attribute(DYNAMIC), "api_token": Attribute(STRING, sensitive=True)},
    {"user": Nested(Nesting.SET, Schema({"name": Attribute(STRING), "code": Attribute(STRING, sensitive=True)}))},
)


def create_redactor(instances, schemas, outputs=None):
    resource = {"mode": "managed", "type": "a_b", "name": "c", "provider": 'provider["example.test/a/a"]'}
    resource["instances"] = [{"schema_version": 0, **instance} for instance in instances]
    redactor = Redactor(BackendSettings("s3", {"secret_key": "Backend-7"}, "default"), None, schemas)
    content = json.dumps({"version": 4, "resources": [resource], "outputs": outputs or {}})
    redactor.register_state(decode_state(content.encode()))
    return redactor


def test_seeding_covers_deposed_objects_schema_marks_and_dynamic_attributes():
    dynamic = {"value": {"a": "Dynamic-7", "b": "visible-1"}, "type": ["object", {"a": "string", "b": "string"}]}
    path = [{"type": "get_attr", "value": "input"}, {"type": "get_attr", "value": "a"}]
    instances = [
        {"attributes": {"id": "visible-2", "input": dynamic}, "sensitive_attributes": [path]},
        {"deposed": "00000001", "attributes": {"user": [{"name": "visible-3", "code": "Deposed-7"}]}},
        {"index_key": 1, "attributes_flat": {"api_token": "Flat-7"}},
    ]
    connection = {"value": {"host": "visible-4", "password": "Output-7"}, "type": ["map", "string"], "sensitive": True}
    redactor = create_redactor(instances, lambda _source, _resource: SCHEMA, {"connection": connection})
    for secret in ("Backend-7", "Dynamic-7", "Deposed-7", "Flat-7", "Output-7"):
        assert redactor.redact(secret) == HIDDEN
    assert redactor.redact("visible-1 visible-2 visible-3 visible-4").count("visible") == 4


def test_without_schemas_or_marks_attribute_names_identify_credentials():
    redactor = create_redactor([{"attributes": {"id": "visible-1", "api_token": "Unmarked-7"}}], None)
    assert redactor.redact("visible-1 Unmarked-7") == f"visible-1 {HIDDEN}"
