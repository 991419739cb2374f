"""What is asked of a provider's plans. Real providers keep these rules, so the breaches are written out here."""

import json

import pytest

from airflow_tofu.providers.base import Planned
from airflow_tofu.providers.proposal import propose
from airflow_tofu.providers.rules import departures, forces_replacement
from airflow_tofu.values.json_codec import decode_json
from airflow_tofu.values.paths import Index, children, format_path
from airflow_tofu.values.promises import broken_promises
from airflow_tofu.values.schema import Attribute, Nested, Nesting, Schema
from airflow_tofu.values.structures import with_elements
from airflow_tofu.values.types import NUMBER, STRING, ListType, MapType, SetType
from airflow_tofu.values.value import Unknown, Value, list_of, null, number, string, unknown

RULE = Schema({"port": Attribute(NUMBER, optional=True), "id": Attribute(STRING, computed=True)})
SCHEMA = Schema(
    {
        "name": Attribute(STRING, optional=True),
        "zone": Attribute(STRING, optional=True, computed=True),
        "password": Attribute(STRING, optional=True, write_only=True),
        "tags": Attribute(MapType(STRING), optional=True),
        "peers": Attribute(SetType(STRING), optional=True),
        "main": Attribute(RULE.type, optional=True, computed=True, nested=Nested(Nesting.SINGLE, RULE)),
    },
    {"ordered": Nested(Nesting.LIST, RULE), "unordered": Nested(Nesting.SET, RULE)},
)


def thing(**attributes):
    """The string "?" stands for an unknown."""

    def with_unknowns(value):
        items = [with_unknowns(item) for _, item in children(value)]
        return with_elements(value, items) if items else unknown(STRING) if value.data == "?" else value

    return with_unknowns(decode_json(json.dumps({"ordered": [], "unordered": []} | attributes).encode(), SCHEMA.type))


def test_a_proposal_keeps_what_the_provider_computed_for_the_same_element():
    rules = [{"port": 1, "id": "one"}, {"port": 2, "id": "two"}]
    prior = thing(name="old", zone="z", main=rules[0], ordered=rules, unordered=rules)
    wanted = [{"port": 2}, {"port": 3}]

    assert propose(SCHEMA, prior, thing(ordered=wanted, unordered=wanted)) == thing(
        zone="z", ordered=[{"port": 2, "id": "one"}, {"port": 3, "id": "two"}], unordered=[rules[1], {"port": 3}]
    )
    assert propose(SCHEMA, thing(main={"id": "own"}), thing()) == thing(main={"id": "own"})


@pytest.mark.parametrize(
    ("config", "planned", "paths"),
    [
        (thing(name="new", password="p"), thing(name="new", zone="?"), []),
        (thing(name="new"), thing(name="old"), []),
        (thing(name="new", zone="a"), thing(name="NEW", zone="?"), ["name", "zone"]),
        (thing(), thing(name="old"), ["name"]),
        (thing(password="p"), thing(password="p"), ["password"]),
        (thing(main={"port": 1}), thing(main={"port": 2, "id": "?"}), ["main.port"]),
        (thing(ordered=[{"port": 1}]), thing(), ["ordered"]),
        (thing(ordered=[{"port": 1}]), thing(ordered=[{"port": 2}]), ["ordered[0].port"]),
    ],
)
def test_a_plan_may_not_depart_from_the_configuration(config, planned, paths):
    assert list(map(format_path, departures(SCHEMA, thing(name="old"), config, planned))) == paths


@pytest.mark.parametrize(
    ("planned", "actual", "paths"),
    [
        (thing(zone="?", tags={"a": "?"}), thing(tags={"a": "b"}), []),
        (thing(name="a"), thing(name="?"), ["name"]),
        (thing(), thing(tags={}), ["tags"]),
        (thing(tags={"a": "?"}), thing(tags={"a": "b", "c": "d"}), ["tags"]),
        (thing(peers=["a", "?"]), thing(peers=["a"]), []),
        (thing(peers=["a", "?"]), thing(peers=["b", "c"]), ["peers"]),
        (thing(peers=["?"]), thing(peers=["a", "b"]), ["peers"]),
        (thing(unordered=[{"port": 1, "id": "?"}]), thing(unordered=[{"port": 1, "id": "x"}]), []),
        (thing(unordered=[{"port": 1, "id": "?"}]), thing(unordered=[{"port": 2, "id": "x"}]), ["unordered"]),
        (thing(ordered=[{"port": 1}]), thing(ordered=[{"port": 2}]), ["ordered[0].port"]),
    ],
)
def test_a_final_value_keeps_the_promise_of_the_saved_one(planned, actual, paths):
    assert list(map(format_path, broken_promises(planned, actual, SCHEMA))) == paths


@pytest.mark.parametrize(
    ("promise", "kept", "broken"),
    [
        (Unknown(not_null=True), string(""), null(STRING)),
        (Unknown(prefix="arn:"), string("arn:x"), string("urn:x")),
        (Unknown(lower=(1, True)), number(1), number(0)),
        (Unknown(upper=(5, False)), number(4), number(5)),
        (Unknown(max_length=0), Value(ListType(STRING), ()), list_of(STRING, [string("a")])),
    ],
)
def test_an_unknown_is_held_to_its_bounds(promise, kept, broken):
    assert list(broken_promises(Value(kept.type, promise), kept)) == []
    assert list(broken_promises(Value(kept.type, promise), broken)) == [()]


def test_only_a_path_that_changes_forces_a_replacement():
    listed = [("name",), ("zone",), ("password",), ("tags", Index("gone"))]
    planned = Planned(thing(name="same", zone="?", tags={}), replace=listed)

    assert forces_replacement(SCHEMA, thing(name="same", tags={"gone": "x"}), planned) == listed[1:]
    assert forces_replacement(SCHEMA, null(), planned) == []
