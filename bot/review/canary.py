"""The candidate beside the stable side.

Threads are what is dealt at random, and the turns of one resemble each other. So each measure is a ratio
of sums over threads, with its variance by the delta method: one long, bad thread counts as one sample.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt

from bot.review.filters import Search
from bot.review.view import View, Viewer
from storage import Store
from storage.log_totals import Tally

MIN_THREADS = 30
CLEAR = 2.64  # standard errors: for six measures together, one false alarm in twenty

Measure = Callable[[Tally], tuple[float, float]]
MEASURES: dict[str, tuple[Measure, str]] = {
    "failed_turns": (lambda t: (t.failed_turns, t.turns), ".1%"),
    "errors": (lambda t: (t.errors, t.calls), ".1%"),
    "denials": (lambda t: (t.denials, t.cards), ".1%"),
    "steps": (lambda t: (t.steps, t.turns), ".2f"),
    "tokens": (lambda t: (t.tokens, t.turns), ",.0f"),
    "bad": (lambda t: (t.bad, t.good + t.bad), ".1%"),
}
"""Each one's numerator and denominator in a thread, and its format."""


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    variance: float
    size: float
    threads: int


async def comparison(store: Store, name: str, search: Search, viewer: Viewer) -> View:
    totals = await store.thread_totals(search.filter)
    # Threads older than the candidate are all stable, and longer, which would tilt the comparison.
    first = min((thread for variant, thread, _ in totals if variant == name), default=0)
    stable = [tally for variant, thread, tally in totals if not variant and thread >= first]
    candidate = [tally for variant, _, tally in totals if variant == name]
    rows = []
    for key, (measure, format) in MEASURES.items():
        sides = estimate(stable, measure), estimate(candidate, measure)
        cells = (f"{side.value:{format}} (n={side.size:,.0f})" if side.size else "—" for side in sides)
        rows.append([viewer.say(f"measure_{key}"), *cells, viewer.say(verdict(*sides))])
    notes = [search.summary, viewer.say("canary_threads", stable=len(stable), candidate=len(candidate))]
    if min(len(stable), len(candidate)) < MIN_THREADS:
        notes.append(viewer.say("canary_early", least=MIN_THREADS))
    return View(viewer.say("canary_title", name=name), viewer.headings("canary_columns"), rows, notes)


def estimate(threads: Sequence[Tally], measure: Measure) -> Estimate:
    pairs = [pair for pair in map(measure, threads) if pair[1]]
    size, count = sum(whole for _, whole in pairs), len(pairs)
    if not count:
        return Estimate(0, 0, 0, 0)
    ratio = sum(part for part, _ in pairs) / size
    spread = sum((part - ratio * whole) ** 2 for part, whole in pairs) * count / max(count - 1, 1)
    return Estimate(ratio, spread / size**2, size, count)


def verdict(stable: Estimate, candidate: Estimate) -> str:
    if min(stable.threads, candidate.threads) < MIN_THREADS:
        return "too_early"
    # A small side that has yet to see a rare event shows no variance, so it is given at least the other's.
    per_thread = max(side.variance * side.threads for side in (stable, candidate))
    error = sqrt(per_thread / stable.threads + per_thread / candidate.threads)
    difference = candidate.value - stable.value
    return "unclear" if abs(difference) <= CLEAR * error else "higher" if difference > 0 else "lower"
