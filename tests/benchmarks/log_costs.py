"""Time each view and filter at two sizes of log: `python -m tests.benchmarks.log_costs`."""

import asyncio
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from bot.review import canary, export, logs, stats, timeline
from bot.review.filters import parse
from bot.review.view import Page, Viewer
from storage import Store
from tests.benchmarks.filler import fill

SIZES = (10_000, 1_000_000)
ROUNDS = 21
FILTERS = (
    "", "tool:urge_order", "tool:none", "user:U0FILL7", "user:nobody", "approver:U0BOSS", "channel:C0FILL2",
    "status:failed", "status:unknown", "kind:request", "since:3d until:2d", "发货", "没有", "kind:write 发货",
)  # fmt: skip


def views(viewer):
    def searching(view, terms):
        return partial(view, search=parse(terms.split(), viewer), viewer=viewer, page=Page(10))

    async def exported(store, ledger):
        with open(os.devnull, "w", encoding="utf-8", newline="") as out:
            await export.export(store, parse([], viewer), viewer, out, ledger=ledger, format="csv")

    return {
        **{f"logs {terms}": searching(logs.logs, terms) for terms in FILTERS},
        **{f"stats {terms}": searching(stats.stats, terms) for terms in ("", "tool:urge_order", "发货")},
        "audit": searching(logs.audit, ""),
        "show": lambda store: timeline.show(store, "b00004996", viewer, Page(20)),
        "pending": lambda store: store.open_cards(None, 10),
        "canary": lambda store: canary.comparison(store, "candidate", parse([], viewer), viewer),
        "export": partial(exported, ledger=False),
        "export ledger": partial(exported, ledger=True),
    }


async def compare(paths):
    stores = [Store(path) for path in paths]
    print("| view |", " | ".join(f"{size:,} calls, ms" for size in SIZES), "| ratio |\n|---|--:|--:|--:|")
    for name, view in views(Viewer("en", None, time.time())).items():
        times = [[] for _ in stores]
        for _ in range(ROUNDS):
            for store, taken in zip(stores, times, strict=True):
                started = time.perf_counter()
                await view(store)
                taken.append((time.perf_counter() - started) * 1000)
        small, large = map(statistics.median, times)
        print(f"| `{name.strip()}` | {small:.1f} | {large:.1f} | {large / small:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{size}.db") for size in SIZES]
        for path, size in zip(paths, SIZES, strict=True):
            fill(path, size)
        asyncio.run(compare(paths))
