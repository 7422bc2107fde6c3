import resource
import sys
import time
import traceback
from pathlib import Path

import click
import uvloop

from tests.benchmarks import comparisons, features, growth, limits, long_log
from tests.benchmarks.report import HEADER, Line, setting
from tests.benchmarks.rig import CONTENDERS, PEERS_BIN, Options

PARTS = (comparisons, growth, long_log, features, limits)
ROWS = {row.__name__: row for module in PARTS for row in module.ROWS}


@click.command(epilog=f"The rows: {', '.join(ROWS)}.")
@click.argument("rows", nargs=-1, type=click.Choice(ROWS), metavar="[ROW]...")
@click.option("--only", multiple=True, type=click.Choice(CONTENDERS), help="Run no other peers than these.")
@click.option("--scale", default=1.0, help="Multiply the sizes and rounds by this.")
@click.option("--profile", type=Path, help="A folder for py-spy's stacks of each Errand process.")
def main(rows, only, scale, profile):
    """Measure the real `errand run`, on Linux, and print a table in Markdown.

    A missed target is a result. The exit code is 1 only if a row could not be measured.
    """
    chosen = tuple(name for name in CONTENDERS if name == "errand" or name in (only or CONTENDERS))
    if (len(chosen) > 1 or profile) and not PEERS_BIN.exists():
        raise click.UsageError(
            "The peers and py-spy are not installed. Run `make bench`, or pass --only errand."
        )
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    options = Options(chosen, scale, profile)
    print(f"{setting(options)}\n\n{HEADER}", flush=True)
    measured = [uvloop.run(measure(name, options)) for name in rows or ROWS]
    sys.exit(0 if all(measured) else 1)


async def measure(name, options):
    started = time.perf_counter()
    try:
        async for line in ROWS[name](options):
            print(line, flush=True)
    except Exception:
        traceback.print_exc()
        print(Line(name, "could not be measured", met=False), flush=True)
        return False
    print(f"  {name} took {time.perf_counter() - started:.0f} s", file=sys.stderr)
    return True


main()
