import json
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import jmespath
import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from tests.tools.calling import call
from tools import Context, Stated, tool
from tools.definition import BadArguments
from tools.options import LoadError, ToolOptions
from tools.schema import WIRE_NAME


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Item(BaseModel):
    sku: Annotated[str, Stated, Field(pattern=r"^[A-Z]\d{3}$", examples=["A001"])]
    title: str = "untitled"
    count: Annotated[int, Field(ge=1, le=99)] = 1


@tool(examples=["Send two keyboards", "发货"])
def ship(
    items: list[Item],
    day: date,
    ctx: Context,
    speed: Speed = Speed.SLOW,
    tip: Annotated[Decimal, Field(ge=0)] | None = None,
    单号: Annotated[str | None, Stated] = None,
):
    """Ship some
    goods.

    Not for returns.

    Args:
        day: When it
            leaves.
    """
    return [type(value).__name__ for value in (items[0], day, speed, tip)] + [str(tip), ctx.asker]


GOOD = {"items": [{"sku": "A001"}], "day": "2027-01-05"}


def test_a_function_and_its_docstring_become_a_compact_schema():
    Draft202012Validator.check_schema(ship.parameters)
    assert ship.description == "Ship some goods.\n\nNot for returns."
    assert ship.parameters["required"] == ["items", "day"]
    assert ship.parameters["properties"] == {
        "items": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["sku"],
                "properties": {
                    "sku": {"type": "string", "pattern": r"^[A-Z]\d{3}$", "examples": ["A001"]},
                    "title": {"type": "string", "default": "untitled"},
                    "count": {"type": "integer", "minimum": 1, "maximum": 99, "default": 1},
                },
            },
        },
        "day": {"type": "string", "format": "date", "description": "When it leaves."},
        "speed": {"type": "string", "enum": ["slow", "fast"], "default": "slow"},
        "tip": {"type": "number", "minimum": 0},
        "单号": {"type": "string"},
    }
    assert "Send two keyboards | 发货" in json.loads(ship.definition)["description"]


def test_validation_fills_in_defaults_and_can_be_repeated():
    once = ship.validate({**GOOD, "tip": 19.99, "speed": None})
    items = [{"sku": "A001", "title": "untitled", "count": 1}]
    assert once == {"items": items, "day": "2027-01-05", "speed": "slow", "tip": "19.99", "单号": None}
    assert ship.validate(once) == once


async def test_the_function_gets_typed_values_and_its_context():
    outcome = await call(ship, **GOOD, tip=0.1)
    assert outcome.value == ["Item", "date", "Speed", "Decimal", "0.1", "U0ASKER"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"ctx": {"asker": "U0BOSS"}},
        {"p_day": "2027-01-05"},
        {"day": "next week"},
        {"day": 86400},
        {"day": None},
        {"speed": "warp"},
        {"tip": "NaN"},
        {"items": [{"sku": "A001\n"}]},
        {"items": [{"sku": "A001", "price": 0}]},
        {"items": [{"sku": "A001", "count": True}]},
        {"items": [{"sku": "A001", "count": 1.5}]},
    ],
)
def test_a_wrong_argument_is_refused_by_name(wrong):
    with pytest.raises(BadArguments) as caught:
        ship.validate(GOOD | wrong)
    assert caught.value.problems.keys() == wrong.keys()


def test_stated_marks_become_paths_to_the_values():
    arguments = ship.validate({**GOOD, "单号": "SO1"})
    assert [jmespath.search(path, arguments) for path in ship.stated] == [["A001"], "SO1"]


def test_a_bare_tool_with_a_chinese_name_asks_first_and_keeps_its_title():
    @tool
    def 催单(json: str, model_config: Literal["a"] = "a"): ...

    assert WIRE_NAME.fullmatch(催单.name)
    assert (催单.title, 催单.read_only) == ("催单", False)
    assert 催单.validate({"json": "x"}) == {"json": "x", "model_config": "a"}


async def test_a_given_schema_is_used_unchanged():
    schema = {"type": "object", "title": "Kept", "properties": {"from": {"type": "integer"}}}

    @tool(name="count_on", description="Counts.", parameters=schema)
    async def anything(ctx: Context, **arguments):
        return arguments["from"] + 1

    assert json.loads(anything.definition) == {
        "name": "count_on",
        "description": "Counts.",
        "parameters": schema,
    }
    assert (await call(anything, **{"from": 1})).value == 2


class Folder(BaseModel):
    name: Annotated[str, Stated]
    children: list["Folder"] = []


def test_a_model_that_contains_itself_keeps_a_working_reference():
    @tool
    def make(root: Folder): ...

    validator = Draft202012Validator(make.parameters)
    assert validator.is_valid({"root": {"name": "a", "children": [{"name": "b"}]}})
    assert not validator.is_valid({"root": {"name": "a", "children": [{"name": 1}]}})
    assert "x-stated" not in make.definition


def untyped(city): ...
def starred(*cities: str): ...
def opaque(thing: Exception): ...
def fine(city: str): ...


@pytest.mark.parametrize(
    ("function", "options", "hint"),
    [
        (untyped, {}, "city: str"),
        (starred, {}, "name each parameter"),
        (opaque, {}, "no JSON form"),
        (fine, {"readonly": True}, "readonly"),
        (fine, {"mask": "phone"}, "mask"),
        (fine, {"timeout": 0}, "timeout"),
    ],
)
def test_a_developers_mistake_names_the_function_and_the_fix(function, options, hint):
    with pytest.raises(LoadError, match=f"{function.__name__}.*{hint}"):
        tool(**options)(function)


def test_an_operators_mask_adds_to_the_tools_own():
    assert ToolOptions(mask=["email"]).apply(tool(fine, mask=["phone"])).mask == ("phone", "email")
