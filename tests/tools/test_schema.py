import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools.definition import BadArguments
from tools.json_schema import schema_validator
from tools.schema import WIRE_NAME, wire_name

BOOKING = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 50},
        "day": {"type": "string", "format": "date"},
        "at": {"type": "string", "format": "date-time"},
        "guests": {"type": "array", "items": {"type": "object", "required": ["name"]}},
        "note": {"type": ["string", "null"]},
    },
    "required": ["city"],
}


def problems(schema, arguments):
    with pytest.raises(BadArguments) as caught:
        schema_validator(schema)(arguments)
    return caught.value.problems


@settings(derandomize=True, database=None, deadline=None)
@given(st.text())
def test_any_name_gets_a_valid_wire_name_that_then_stays(name):
    assert WIRE_NAME.fullmatch(wire_name(name))
    assert wire_name(wire_name(name)) == wire_name(name)


def test_names_that_look_alike_stay_apart():
    names = ["a.b", "a_b", "a-b", "催单", "下单", "x" * 70, "x" * 71]
    assert len(set(map(wire_name, names))) == len(names)


def test_every_problem_is_filed_under_its_parameter():
    found = problems(BOOKING, {"citi": "Paris", "day": "tomorrow", "at": "2027-01-05", "guests": [{}]})
    assert "did you mean city" in found["citi"]
    assert "ask the user" in found["city"]
    assert "YYYY-MM-DD" in found["day"]
    assert "date-time" in found["at"]
    assert found["guests"].startswith("[0].name: required")


def test_null_means_left_out_unless_the_schema_takes_it():
    validate = schema_validator(BOOKING)
    assert validate({"city": "Paris", "day": None, "note": None}) == {"city": "Paris", "note": None}
    assert "required" in problems(BOOKING, {"city": None})["city"]


@pytest.mark.parametrize("schema", [{"type": "object"}, BOOKING | {"additionalProperties": True}])
def test_an_open_schema_takes_undeclared_arguments(schema):
    assert schema_validator(schema)({"city": "Paris", "x": 1}) == {"city": "Paris", "x": 1}


def test_a_huge_value_is_not_echoed_back():
    assert len(problems(BOOKING, {"city": "x" * 20_000})["city"]) < 500


@pytest.mark.parametrize("arguments", [[], {"city": "\ud800"}, {"city": 10**30}])
def test_what_could_not_be_stored_is_refused(arguments):
    assert "JSON" in problems({}, arguments)[""]


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        schema = {"properties": {"a": {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/a.json"}}}
        assert "broken" in problems(schema, {"a": 1})[""]
        with pytest.raises(BlockingIOError):
            server.accept()


def test_every_amount_in_whole_cents_is_a_multiple_of_a_cent():
    validate = schema_validator({"properties": {"amount": {"type": "number", "multipleOf": 0.01}}})
    for cents in range(1900, 2000):
        assert validate({"amount": cents / 100}) == {"amount": cents / 100}
    with pytest.raises(BadArguments, match="not a multiple"):
        validate({"amount": 19.995})
