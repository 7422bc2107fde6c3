"""Sums over the log, for statistics and the canary."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import orjson

from storage.database import Database, query
from storage.log_filter import Filter, Selection
from storage.rows import Reader

QUARTER_HOUR = 900  # every time zone's midnight falls on one
_IS_ERROR = "state IN ('failed', 'unknown', 'refused')"


class Tally(NamedTuple):
    """What some turns add up to."""

    turns: int = 0
    failed_turns: int = 0
    steps: int = 0
    calls: int = 0
    errors: int = 0
    cards: int = 0
    denials: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    good: int = 0
    bad: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(slots=True)
class ToolTally:
    tool: str
    calls: int
    errors: int
    denials: int
    p50: float | None
    p95: float | None
    """Milliseconds, of the calls that ran."""


def _tallies(db: Reader, picked: Selection, key: str) -> list[tuple[str, int, Tally]]:
    """By variant and `key`. As one JSON value, because sqlite3 gives up the GIL for every row."""
    (rows,) = db.execute(
        f"""WITH picked AS MATERIALIZED (SELECT t.id, t.variant, t.state AS ended, t.steps, {key} AS key
                                         {picked.turns}),
            own AS (SELECT variant, key, count(*) AS turns, sum(ended IN ('failed', 'set_aside')) AS failed,
                        sum(steps) AS steps FROM picked GROUP BY 1, 2),
            called AS (SELECT variant, key, count(*) AS calls, sum({_IS_ERROR}) AS errors,
                           sum(revision > 0) AS cards, sum(state = 'denied') AS denials
                       FROM picked p CROSS JOIN calls ON turn_id = p.id GROUP BY 1, 2),
            asked AS (SELECT variant, key, sum(input_tokens) AS input, sum(cached_tokens) AS cached,
                          sum(output_tokens) AS output, sum(cost) AS cost
                      FROM picked p CROSS JOIN requests ON turn_id = p.id GROUP BY 1, 2),
            rated AS (SELECT variant, key, sum(good) AS good, sum(NOT good) AS bad
                      FROM picked p CROSS JOIN feedback ON turn_id = p.id GROUP BY 1, 2)
            SELECT json_group_array(json_array(variant, key, turns, failed, steps, calls, errors, cards,
                                               denials, input, cached, output, cost, good, bad))
            FROM own LEFT JOIN called USING (variant, key) LEFT JOIN asked USING (variant, key)
                LEFT JOIN rated USING (variant, key)""",
        picked.values,
    ).fetchone()
    return [(variant, key, Tally(*(n or 0 for n in sums))) for variant, key, *sums in orjson.loads(rows)]


def _percentile(ordered: list[float], share: float) -> float | None:
    return ordered[ceil(len(ordered) * share) - 1] if ordered else None


class Totals(Database):
    @query
    def totals(self, db: Reader, filter: Filter) -> tuple[list[ToolTally], list[tuple[float, Tally]]]:
        """The matching calls by tool, the busiest first; and their turns by the quarter hour."""
        picked, tools = Selection(filter), []
        for tool, calls, errors, denials, times in db.execute(
            f"""SELECT c.tool, count(*), sum(c.{_IS_ERROR}), sum(c.state = 'denied'),
                    json_group_array(c.milliseconds) FILTER (WHERE c.milliseconds IS NOT NULL)
                {picked.calls} GROUP BY c.tool ORDER BY 2 DESC, 1""",
            picked.values,
        ):
            ran = sorted(orjson.loads(times))
            tools.append(
                ToolTally(tool, calls, errors, denials, _percentile(ran, 0.5), _percentile(ran, 0.95))
            )
        quarters = _tallies(db, picked, f"CAST(t.started_at / {QUARTER_HOUR} AS INTEGER)")
        return tools, [(quarter * QUARTER_HOUR, tally) for _, quarter, tally in quarters]

    @query
    def thread_totals(self, db: Reader, filter: Filter) -> list[tuple[str, int, Tally]]:
        """For each variant that ran in a thread: the variant, the thread's id and its turns' sums."""
        return _tallies(db, Selection(filter), "t.thread_id")
