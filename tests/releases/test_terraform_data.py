"""Updates of `terraform_data` under the rules of Terraform 1.16."""

import pytest

from airflow_tofu.providers.proposal import propose
from airflow_tofu.providers.rules import forces_replacement
from airflow_tofu.providers.terraform_data import SCHEMA, SCHEMA_WITH_STORE, apply_change, plan_change
from airflow_tofu.values.json_codec import to_python
from airflow_tofu.values.value import boolean, null, object_of, string


def build_config(**arguments):
    values = {name: boolean(item) if isinstance(item, bool) else string(item) for name, item in arguments.items()}
    store = object_of(SCHEMA_WITH_STORE.blocks["store"].schema.empty.data | values)
    return object_of(SCHEMA_WITH_STORE.empty.data | {"store": store})


@pytest.mark.parametrize(
    ("old", "new", "expected_outputs", "is_replaced"),
    [
        ({"input": "a"}, {"input": "b"}, ("b", None), False),
        ({"input": "a"}, {}, (None, None), False),
        ({}, {"input": "a"}, ("a", None), False),
        ({"input": "a", "version": "1"}, {"input": "b", "version": "1"}, ("a", None), False),
        ({"input": "a", "version": "1"}, {"input": "b", "version": "2"}, ("b", None), False),
        ({"input": "a", "version": "1"}, {"input": "b", "version": "1", "sensitive": True}, (None, "a"), False),
        ({"input": "a", "sensitive": True}, {"input": "a"}, ("a", None), False),
        ({"input": "a"}, {"input": "a", "replace": True}, ("a", None), False),
        ({"input": "a"}, {"input": "b", "replace": True}, ("b", None), True),
    ],
)
def test_store_update(old, new, expected_outputs, is_replaced):
    old_config, new_config = build_config(**old), build_config(**new)
    prior = apply_change(plan_change(null(), old_config).value, old_config)
    planned = plan_change(prior, propose(SCHEMA_WITH_STORE, prior, new_config))
    result = to_python(apply_change(planned.value, new_config))

    assert (result["store"]["output"], result["store"]["sensitive_output"]) == expected_outputs
    assert result["store"]["input"] is None
    assert bool(forces_replacement(SCHEMA_WITH_STORE, prior, planned)) == is_replaced
    assert (result["id"] != prior.data["id"].data) == is_replaced


@pytest.mark.parametrize(("schema", "is_known"), [(SCHEMA, False), (SCHEMA_WITH_STORE, True)])
def test_output_of_removed_input_is_known_only_since_1_16(schema, is_known):
    prior = object_of(schema.empty.data | {"id": string("1"), "input": string("a"), "output": string("a")})
    assert plan_change(prior, propose(schema, prior, schema.empty)).value.data["output"].is_known == is_known
