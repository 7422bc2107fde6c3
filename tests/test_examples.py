"""Each folder of docs/examples, from a mention in Slack to its effect in a real backend."""

# ruff: noqa: F401, F811 (the backends are fixtures)

import pytest

from bot.playground import calls
from tests.scene import ASKER, BOSS, COLLEAGUE
from tests.tools.sources.backends import (
    calendar_api,
    example,
    open_meteo,
    orders_api,
    repository,
    serve,
    sqlite,
)


@pytest.fixture
def start(example, scene):
    async def start(name):
        scene.folder, variables = example(name)
        scene.environ |= variables
        with (scene.folder / "errand.toml").open("a") as toml:
            toml.write("[http]\nport = 0\n")
        return await scene.start()

    return start


def refund(amount):
    return calls(("refund_order", {"order_id": "SO-1001", "amount": amount, "reason": "Arrived broken"}))


async def test_a_manager_approves_a_refund(start, orders_api):
    bot = await start("refunds")
    asked = await bot.ask("Refund 400 on SO-1001, it arrived broken", refund(400))
    card = bot.card(asked)
    assert "Li Na" in bot.reads(card)
    assert "13800138000" not in bot.reads(card)
    await bot.click(ASKER, card, "Approve")
    assert orders_api.records == []
    await bot.click(BOSS, card, "Approve", "Refunded.")
    assert orders_api.records == [
        {"refundAmt": 400, "remark": "Arrived broken", "applicant": ASKER, "reviewer": BOSS}
    ]
    assert "RF-1" in bot.prompt
    assert bot.said(asked)[-1] == "Refunded."


async def test_a_large_refund_takes_two_people(start, orders_api):
    bot = await start("refunds")
    asked = await bot.ask("Refund 2000 on SO-1001, it arrived broken", refund(2000))
    await bot.click(BOSS, bot.card(asked), "Approve")
    assert orders_api.records == []
    await bot.click(COLLEAGUE, bot.card(asked), "Approve", "Refunded.")
    [record] = orders_api.records
    assert set(record["reviewer"].split(",")) == {BOSS, COLLEAGUE}


async def test_a_trip_is_planned_at_once_and_booked_on_approval(start, sqlite):
    bot = await start("trips")
    asked = await bot.ask(
        "Get Li Na from Beijing to Shanghai on 1 March, by the cheapest way",
        calls(
            ("find_journeys", {"origin": "Beijing", "destination": "Shanghai", "day": "2027-03-01"}),
            ("find_hotels", {"city": "Shanghai"}),
            ("get_weather", {"city": "Shanghai", "date": "2027-03-01"}),
        ),
        calls(("book_journey", {"journey_id": "G1-0301", "traveller": "Li Na"})),
    )
    assert all(found in bot.prompt for found in ("MU5100-0301", "Riverside Inn", "Open-Meteo.com"))
    [card] = bot.cards(asked)
    assert "662" in bot.reads(card)
    assert sqlite.run("SELECT * FROM bookings") == []
    await bot.click(BOSS, card, "Approve", "Booked.")
    assert sqlite.run("SELECT traveller, asked_by, approved_by FROM bookings") == [("Li Na", ASKER, BOSS)]


async def test_only_finance_sees_the_sales(start):
    bot = await start("sales")
    december = calls(("sales_by_region", {"first_day": "2026-12-01", "last_day": "2026-12-31"}))
    await bot.ask("How did December go?", december, "I can't tell you.")
    assert "1500.5" not in bot.prompt
    asked = await bot.ask("How did December go?", december, "East led.", user=COLLEAGUE)
    assert "1500.5" in bot.prompt
    assert bot.said(asked) == ["East led."]


async def test_whoever_asks_for_a_meeting_approves_and_organises_it(start, calendar_api):
    bot = await start("calendar")
    meeting = {"title": "Review", "start": "2027-03-01T10:00:00+08:00", "minutes": 30}
    asked = await bot.ask(
        "Set up a review on 1 March at 10, if we're free",
        calls(("listEvents", {"day": "2027-03-01"})),
        calls(("schedule_meeting", meeting)),
    )
    assert calendar_api.records == []
    await bot.click(ASKER, bot.card(asked), "Approve", "Scheduled.")
    assert [(event["summary"], event["organizer"]) for event in calendar_api.records] == [("Review", ASKER)]


async def test_a_commit_needs_approval(start, repository):
    bot = await start("git")
    here = {"repo_path": str(repository.path)}
    asked = await bot.ask(
        "Commit the notes",
        calls(("git_status", here), ("get_current_time", {"timezone": "Asia/Shanghai"})),
        calls(("git_commit", here | {"message": "Add notes"})),
    )
    assert "notes.md" in bot.prompt
    assert "day_of_week" in bot.prompt
    [card] = bot.cards(asked)
    assert repository.git("log", "-1", "--format=%s") == "Start"
    await bot.click(BOSS, card, "Approve", "Committed.")
    assert repository.git("log", "-1", "--format=%s") == "Add notes"


async def test_one_approval_reorders_all_that_is_short(start, sqlite):
    bot = await start("restock")
    asked = await bot.ask("Restock the east warehouse", calls(("restock", {"warehouse": "east"})))
    assert "B001" in bot.reads(bot.card(asked))
    assert sqlite.run("SELECT * FROM purchases") == []
    await bot.click(BOSS, bot.card(asked), "Approve", "Ordered.")
    purchases = sqlite.run("SELECT product_id, units, approved_by FROM purchases ORDER BY 1")
    assert purchases == [("A001", 7, BOSS), ("B001", 15, BOSS)]
    assert len(bot.cards(asked)) == 1
