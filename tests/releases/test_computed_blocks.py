"""Computed blocks, which Terraform 1.16 offers to providers that speak protocol 6. No provider here has one."""

import pytest

from airflow_tofu.plan.producer import identify_producer
from airflow_tofu.providers.proposal import propose
from airflow_tofu.providers.rules import departures
from airflow_tofu.providers.schemas import PluginSchemas
from airflow_tofu.providers.wire import MESSAGES
from airflow_tofu.state.addresses import MANAGED, Resource
from airflow_tofu.values.schema import Nesting
from airflow_tofu.values.value import list_of, object_of, unknown


@pytest.mark.parametrize(
    ("version", "protocol", "is_computed"), [("1.16.0", 6, True), ("1.16.0", 5, False), ("1.15.5", 6, False)]
)
def test_provider_may_plan_computed_block_that_is_not_configured(version, protocol, is_computed):
    declared = MESSAGES["Schema"](
        block={"blocks": [{"name": "rule", "nesting": Nesting.LIST, "block": {"computed": True}}]}
    )
    reply = MESSAGES["Schemas"](managed=[{"name": "a_b", "content": declared.SerializeToString()}])
    producer = identify_producer(version, b'# This file is maintained automatically by "terraform init".')
    schema = PluginSchemas(reply, protocol, producer).resource(Resource(MANAGED, "a_b", "c"))
    rule = schema.blocks["rule"]
    prior = object_of({"rule": list_of(rule.schema.type, [rule.schema.empty])})

    config = schema.nullify_empty_computed_blocks(schema.empty)
    assert propose(schema, prior, config).data["rule"].is_null == is_computed
    assert schema.nullify_empty_computed_blocks(prior) == prior
    for planned in (prior, object_of({"rule": unknown(rule.block_type)})):
        assert list(departures(schema, prior, config, planned)) == ([] if is_computed else [("rule",)])
