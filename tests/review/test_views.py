import random
import sqlite3
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.review import canary, logs, stats, timeline
from bot.review.filters import parse
from bot.review.view import Mistake, Page, Viewer
from storage import Store
from storage.log_totals import Tally
from tests.benchmarks.filler import fill

NEW_YORK = ZoneInfo("America/New_York")
VIEWER = Viewer("en", NEW_YORK, datetime(2027, 3, 15, 1, tzinfo=NEW_YORK).timestamp())


@pytest.mark.parametrize(
    ("terms", "since", "until"),
    [
        ("since:yesterday until:昨天", "2027-03-14 00:00", "2027-03-15 00:00"),  # a day of 23 hours
        ("since:2027-03-01 until:2027-03-02", "2027-03-01 00:00", "2027-03-03 00:00"),
        ("since:90m", "2027-03-14 23:30", "2027-03-15 01:00"),
        ("until:2027-02-08T09:30", "2027-02-01 09:30", "2027-02-08 09:30"),
        ("since:2027-03-01T12:00Z", "2027-03-01 07:00", "2027-03-15 01:00"),
    ],
)
def test_dates_are_in_the_viewers_time_zone(terms, since, until):
    window = parse(terms.split(), VIEWER).filter
    assert (VIEWER.moment(window.since), VIEWER.moment(window.until)) == (since, until)


@pytest.mark.parametrize(
    "terms", ["since:2027-02-30", "until:9999-12-31", "since:1d until:2d", "tool:", "kind:x", "a " * 41]
)
def test_what_cannot_be_used_is_a_mistake(terms):
    with pytest.raises(Mistake):
        parse(terms.split(), VIEWER)


def test_text_with_a_colon_is_still_text():
    search = parse(["https://example.test/a", "12:30", '"tool:x"'], VIEWER)
    assert search.filter.words == ["https://example.test/a", "12:30", "tool:x"]


def threads(chance, count, error_rate):
    """Errors come in runs, as they do when one thread goes wrong."""
    return [Tally(calls=8, errors=8 * (chance.random() < error_rate)) for _ in range(count)]


def verdict(stable, candidate):
    measure, _ = canary.MEASURES["errors"]
    return canary.verdict(canary.estimate(stable, measure), canary.estimate(candidate, measure))


def test_the_canary_waits_for_samples_sees_a_real_difference_and_seldom_a_false_one():
    chance = random.Random(7)
    assert verdict(threads(chance, 500, 0.05), threads(chance, 29, 1)) == "too_early"
    assert verdict(threads(chance, 900, 0.05), threads(chance, 100, 0.3)) == "higher"
    assert verdict(threads(chance, 900, 0.3), threads(chance, 100, 0.05)) == "lower"
    alike = [verdict(threads(chance, 300, 0.05), threads(chance, 35, 0.05)) for _ in range(300)]
    assert alike.count("unclear") >= 294


class CountingStore(Store):
    """Counts the instructions that SQLite runs, which, unlike time, are the same on any machine."""

    work = 0

    def _read(self, run):
        def counted(db: sqlite3.Connection):
            db.set_progress_handler(lambda: setattr(self, "work", self.work + 1), 100)
            return run(db)

        return super()._read(counted)


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("log") / "errand.db" for _ in range(2)]
    for path, calls in zip(paths, (1000, 10_000), strict=True):
        fill(path, calls, recent=500)
    return paths


@pytest.mark.parametrize(
    "terms", ["", "tool:none", "user:nobody", "approver:boss", "channel:C0NONE", "status:unknown", "没有"]
)
async def test_a_view_costs_the_same_whatever_lies_outside_its_window(sizes, terms):
    viewer, work = Viewer("en", NEW_YORK, time.time()), []
    search = parse(terms.split(), viewer)
    for store in map(CountingStore, sizes):
        for view in (logs.logs, logs.audit, stats.stats):
            await view(store, search, viewer, Page(10))
        await canary.comparison(store, "candidate", search, viewer)
        await timeline.show(store, "a00000100", viewer, Page(10))
        work.append(store.work)
    assert work[1] < work[0] * 1.2


async def test_stats_add_up(sizes):
    viewer = Viewer("en", NEW_YORK, time.time())
    data = (await stats.stats(Store(sizes[0]), parse(["since:all"], viewer), viewer, Page(10))).data
    times = sorted(20 + turn % 200 for turn in range(1, 501))
    assert data["tools"][0] == {
        "tool": "get_order", "calls": 500, "errors": 20, "denials": 0, "p50": times[249], "p95": times[474],
    }  # fmt: skip
    total = data["total"]
    assert (total["turns"], total["input_tokens"], total["good"] + total["bad"]) == (500, 1_500_000, 71)
    assert sum(day["calls"] for day in data["days"].values()) == 1000
