"""The examples' tools, called directly. Their SQL runs on every kind of database."""

import pytest

from bot.config import load_config
from tests.tools.sources.backends import EXAMPLES
from tests.tools.sources.conftest import Loaded
from tools.definition import ToolError
from tools.lint import lint
from tools.toolbox import Toolbox


@pytest.fixture
async def tools_of(example):
    toolbox = Toolbox(lambda: None)

    async def tools_of(*which):
        folder, variables = example(*which)
        model = {"OPENAI_MODEL": "m", "OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "http://127.0.0.1:1"}
        return Loaded(await toolbox.load(load_config(folder, variables | model)))

    yield tools_of
    await toolbox.close()


@pytest.mark.parametrize("name", sorted({folder.name for folder in EXAMPLES.iterdir()} - {"git"}))
async def test_the_tools_that_an_example_describes_pass_lint(tools_of, name):
    tools = await tools_of(name)
    assert tools
    assert lint(tools) == []


async def test_the_last_seat_is_booked_once(tools_of, database):
    tools = await tools_of("trips", database)
    route = {"origin": "Beijing", "destination": "Shanghai", "day": "2027-03-01"}
    assert [row["price"] for row in (await tools("find_journeys", **route))["rows"]] == [662, 1240]
    assert [row["name"] for row in (await tools("find_hotels", city="Shanghai"))["rows"]] == ["Riverside Inn"]
    await tools("book_journey", journey_id="G1-0301", traveller="李娜")
    with pytest.raises(ToolError, match="rolled back"):
        await tools("book_journey", journey_id="G1-0301", traveller="Bo")
    assert database.run("SELECT * FROM bookings") == [("call7", "G1-0301", "李娜", "U0ASKER", "U0BOSS,U0CFO")]
    assert await tools("find_journeys", **route, kinds=["train"]) == {"rows": []}


async def test_sales_are_summed_by_region(tools_of, database):
    tools = await tools_of("sales", database)
    assert (await tools("sales_by_region", first_day="2026-12-01", last_day="2026-12-31"))["rows"] == [
        {"region": "East", "orders": 2, "revenue": 1500.5},
        {"region": "North", "orders": 1, "revenue": 800},
    ]


async def test_what_is_on_order_is_no_longer_short(tools_of, database):
    tools = await tools_of("restock", database)
    await tools("order_units", warehouse="east", product_id="A001", units=7)
    assert await tools("list_shortages", warehouse="east") == {
        "rows": [{"product_id": "B001", "missing": 15}]
    }


async def test_a_refund_shows_on_the_order(tools_of):
    tools = await tools_of("refunds")
    assert await tools("refund_order", order_id="SO-1001", amount=400, reason="Late") == {"refund_id": "RF-1"}
    assert (await tools("get_order", order_id="SO-1001"))["refunded"] == 400


async def test_a_meeting_is_organised_by_whoever_asked(tools_of):
    tools = await tools_of("calendar")
    await tools("schedule_meeting", title="Review", start="2027-03-01T10:00:00+08:00", minutes=30)
    [event] = await tools("listEvents", day="2027-03-01")
    assert (event["summary"], event["organizer"]) == ("Review", "U0ASKER")
