"""Trials summed up by kind, as data and for the terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Self, get_args

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from bot.review.evaluation.cases import Kind
from bot.review.evaluation.grading import Trial
from bot.review.rehearsal import one_line

COLOURS = {"full": "green", "partial": "yellow", "failed": "red"}


@dataclass(frozen=True, slots=True)
class Tally:
    trials: int
    full: int
    partial: int
    failed: int
    flagged: int
    """Trials whose answer has an unfounded figure."""
    mean_tokens: int
    median_seconds: float
    slowest_seconds: float

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        grades = Counter(trial.grade for trial in trials)
        return cls(
            trials=len(trials),
            full=grades["full"],
            partial=grades["partial"],
            failed=grades["failed"],
            flagged=sum(bool(trial.unfounded) for trial in trials),
            mean_tokens=round(fmean(trial.tokens for trial in trials)),
            median_seconds=round(median(trial.seconds for trial in trials), 2),
            slowest_seconds=max(trial.seconds for trial in trials),
        )


@dataclass(frozen=True, slots=True)
class Report:
    subject: str
    threshold: float
    passed: bool
    total: Tally
    kinds: dict[str, Tally]
    unsteady: list[str]
    """Cases whose trials got different grades."""
    trials: Sequence[Trial]

    @classmethod
    def of(cls, subject: str, trials: Sequence[Trial], threshold: float) -> Self:
        grades = defaultdict(set)
        for trial in trials:
            grades[trial.case].add(trial.grade)
        by_kind = {kind: [trial for trial in trials if trial.kind == kind] for kind in get_args(Kind)}
        kinds = {kind: Tally.of(some) for kind, some in by_kind.items() if some}
        unsteady = [case for case, seen in grades.items() if len(seen) > 1]
        total = Tally.of(trials)
        return cls(subject, threshold, total.full / total.trials >= threshold, total, kinds, unsteady, trials)


def headline(trial: Trial) -> Text:
    return Text.assemble((f"{trial.grade:8}", COLOURS[trial.grade]), one_line(trial.case))


def draw(report: Report) -> Iterator[RenderableType]:
    for trial in report.trials:
        if trial.faults or trial.unfounded:
            yield headline(trial)
            yield from (Text(f"        {one_line(line)}") for line in _details(trial))
    headings = ("trials", "full", "partial", "failed", "flagged", "tokens", "p50 s", "max s")
    table = Table(Column("kind", no_wrap=True), *(Column(h, justify="right") for h in headings), box=None)
    table.padding = (0, 0, 0, 1)
    for kind, t in (*report.kinds.items(), ("all", report.total)):
        counts = (f"{n:,}" for n in (t.trials, t.full, t.partial, t.failed, t.flagged, t.mean_tokens))
        times = (f"{t.median_seconds:.1f}", f"{t.slowest_seconds:.1f}")
        table.add_row(kind.replace("_", " "), *counts, *times, style="bold" if kind == "all" else None)
    yield from (Text(), table, Text())
    if report.unsteady:
        yield Text(f"Graded differently from trial to trial: {', '.join(map(one_line, report.unsteady))}")
    total, verdict = report.total, "meets" if report.passed else "is below"
    yield Text(
        f"{report.subject}: {total.full} of {total.trials} full ({total.full / total.trials:.0%}), "
        f"which {verdict} the threshold of {report.threshold:.0%}.",
        "green" if report.passed else "red",
    )


def _details(trial: Trial) -> Iterator[str]:
    yield from trial.faults
    if trial.unfounded:
        yield f"figures in no result or message: {', '.join(trial.unfounded)}"
    yield from (f"call: {call}" for call in trial.calls)
    if trial.answer:
        yield f"answer: {trial.answer}"
