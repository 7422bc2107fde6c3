"""Calls by tool, what the turns cost, and the trend by day."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import date, timedelta

from bot.review.filters import Search
from bot.review.view import Page, View, Viewer, duration, joined
from storage import Store
from storage.log_totals import Tally

BARS = "▁▂▃▄▅▆▇█"
TREND_DAYS = 31


async def stats(store: Store, search: Search, viewer: Viewer, page: Page) -> View:
    tools, quarters = await store.totals(search.filter)
    by_day: dict[date, list[Tally]] = defaultdict(list)
    for start, tally in quarters:
        by_day[viewer.local(start).date()].append(tally)
    days = {day: _added(by_day[day]) for day in sorted(by_day)}
    total = _added(days.values())
    shown, more = page.of(tools)
    notes = [*_totals(total, viewer), *_trend(days, search, viewer)] if days else [viewer.say("no_entries")]
    return View(
        viewer.say("stats_title"),
        viewer.headings("stats_columns"),
        [
            [t.tool, f"{t.calls:,}", f"{t.errors:,}", f"{t.denials:,}", duration(t.p50), duration(t.p95)]
            for t in shown
        ],
        [search.summary, *notes],
        page=page.number or 0,
        more=more,
        data={
            "tools": [asdict(tool) for tool in tools],
            "total": total._asdict(),
            "days": {day.isoformat(): tally._asdict() for day, tally in days.items()},
        },
    )


def _added(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


def _totals(total: Tally, viewer: Viewer) -> list[str]:
    return [
        joined(
            viewer.say("turn_count", turns=total.turns, failed=total.failed_turns),
            f"👍 {total.good:,} 👎 {total.bad:,}",
        ),
        joined(
            viewer.say(
                "tokens", input=total.input_tokens, cached=total.cached_tokens, output=total.output_tokens
            ),
            viewer.say("cache_hits", share=total.cached_tokens / max(total.input_tokens, 1)),
            viewer.say("cost", cost=total.cost) if total.cost else viewer.say("no_cost"),
        ),
    ]


def _trend(days: dict[date, Tally], search: Search, viewer: Viewer) -> list[str]:
    last = viewer.local(min(search.filter.until - 0.001, viewer.now)).date()
    first = max(min(days), last - timedelta(TREND_DAYS - 1))
    tallies = [days.get(first + timedelta(n), Tally()) for n in range((last - first).days + 1)]
    series = {name: [getattr(tally, name) for tally in tallies] for name in ("calls", "errors", "tokens")}
    lines = (viewer.say(f"trend_{name}", bars=_bars(n), most=max(n, default=0)) for name, n in series.items())
    return [viewer.say("trend", first=first, last=last), *lines]


def _bars(counts: Sequence[int]) -> str:
    most = max([*counts, 1])
    return "".join(BARS[-(-count * (len(BARS) - 1) // most)] for count in counts)
