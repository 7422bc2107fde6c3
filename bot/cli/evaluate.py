"""errand eval: grade the agent on a file of cases."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import orjson
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bot.cli.log import existing_store
from bot.config import load_config
from bot.review.evaluation.capture import case_from_turn
from bot.review.evaluation.cases import Case, load_cases, select
from bot.review.evaluation.grading import Trial
from bot.review.evaluation.report import Report, draw, headline
from bot.review.evaluation.shop import SHOP_CASES, sample_shop
from bot.review.evaluation.trials import Examiner
from bot.review.rehearsal import rehearse


@click.command("eval")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--only", multiple=True, metavar="PATTERN", help="Only cases of this name or kind. Repeatable.")
@click.option("--trials", default=1, type=click.IntRange(1, 1000), help="How often to run each case.")
@click.option(
    "--threshold",
    default=0.8,
    show_default=True,
    type=click.FloatRange(0, 1),
    help="Exit with 1 if a smaller share of the trials is full.",
)
@click.option("--no-tools", is_flag=True, help="The control: offer the model no tools.")
@click.option("--candidate", is_flag=True, help="Grade the [canary] side.")
@click.option("--model", metavar="NAME", help="Another model at the same endpoint.")
@click.option("--log", type=click.Path(path_type=Path), help="Keep the run's log in this new database.")
@click.option("--json", "as_json", is_flag=True, help="Print the report, with every trial, as JSON.")
@click.option(
    "--from-turn", type=click.IntRange(1, 2**62), metavar="ID", help="Print a logged turn as a case."
)
def evaluate(
    file: Path | None,
    only: tuple[str, ...],
    trials: int,
    threshold: float,
    no_tools: bool,
    candidate: bool,
    model: str | None,
    log: Path | None,
    as_json: bool,
    from_turn: int | None,
) -> None:
    """Run the cases in FILE on your tools or, without one, the shipped cases on a sample shop.

    No write runs. A read runs for real unless the case gives its result.
    """
    if from_turn:
        if file:
            raise click.UsageError(f"--from-turn only prints. To add the case to the file, use >> {file}")
        click.echo(asyncio.run(case_from_turn(existing_store(), from_turn)), nl=False)
        return
    cases = select(load_cases(file or SHOP_CASES), only)

    async def run(folder: Path) -> Report:
        config = load_config() if file else sample_shop(load_config(), folder)
        async with rehearse(config, candidate=candidate, model=model, log=log) as rehearsal:
            examiner = Examiner(rehearsal, tools=not no_tools)
            examiner.check(cases)
            subject = rehearsal.subject + (", no tools" if no_tools else "")
            return Report.of(subject, await _with_progress(examiner, cases * trials), threshold)

    with TemporaryDirectory(prefix="errand-") as folder:
        report = asyncio.run(run(Path(folder)))
    if as_json:
        click.echo(orjson.dumps(report, option=orjson.OPT_INDENT_2))
    else:
        Console(soft_wrap=True).print(*draw(report), sep="\n")
    if not report.passed:
        raise click.exceptions.Exit(1)


async def _with_progress(examiner: Examiner, cases: Sequence[Case]) -> list[Trial]:
    console, trials = Console(stderr=True), []
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        for case in bar.track(cases, description="Cases"):
            trials.append(await examiner.run(case))
            if not console.is_terminal:
                console.print(f"{len(trials)}/{len(cases)}", headline(trials[-1]))
    return trials
