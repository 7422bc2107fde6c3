"""The lines of the table, and what they were measured on."""

import math
import os
import platform
import re
import sqlite3
from dataclasses import astuple, dataclass
from importlib.metadata import distributions, version
from pathlib import Path

from tests.benchmarks.rig import PEERS_BIN

HEADER = "| measure | Errand | against | ratio | target | result |\n|---|---|---|---|---|---|"


@dataclass
class Line:
    measure: str
    errand: str
    against: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None  # None where there is no target, or nothing to compare with

    def __str__(self):
        *cells, met = astuple(self)
        return "| " + " | ".join([*cells, {True: "met", False: "**missed**", None: ""}[met]]) + " |"


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def megabytes(size):
    return f"{size:.0f} MB"


def percentile(samples, share):
    return sorted(samples)[math.ceil(len(samples) * share) - 1]


def versus_peers(measure, figures, times, show=duration):
    """Errand's figure has to be `times` below the best peer's. The floor is shown, and is no peer."""
    others = {name: figure for name, figure in figures.items() if name != "errand"}
    against = ", ".join(f"{name} {show(figure)}" for name, figure in others.items())
    line = Line(measure, show(figures["errand"]), against, target=f"{times}x less")
    if peers := [figure for name, figure in others.items() if name != "floor"]:
        ratio = min(peers) / figures["errand"]
        line.ratio, line.met = f"{ratio:.2f}x less", ratio >= times
    return line


def versus_base(measure, figure, base, base_is, within, show=duration):
    ratio = figure / base
    return Line(
        measure,
        show(figure),
        f"{show(base)} {base_is}",
        f"{ratio:.2f}x",
        f"within {within}x",
        ratio <= within,
    )


def setting(options):
    ours = [f"{name} {version(name)}" for name in ("errand-bot", "openai", "slack-bolt", "aiohttp")]
    installed = distributions(path=[*map(str, PEERS_BIN.parent.glob("lib/*/site-packages"))])
    peers = sorted(f"{peer.name} {peer.version}" for peer in installed if peer.name in options.contenders)
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {', '.join(ours + peers)}.\n"
        f"{platform.system()} on {os.cpu_count()} cores of {processor}, "
        f"{memory:.0f} GB; load average {os.getloadavg()[0]:.1f} at the start."
    )
