"""A million logged calls against ten thousand, with the same traffic in the last week."""

import asyncio
from statistics import median

from tests.benchmarks.filler import RECENT_CALLS, fill
from tests.benchmarks.report import duration, versus_base
from tests.benchmarks.rig import WIDE_WINDOW, interleaved, prepared, turn_costs
from tests.scene import ADMIN

SETTINGS = f"{WIDE_WINDOW}\n[canary]\nshare = 0"
VIEWS = {  # each with words that show it worked
    "help": "/errand logs",
    "pending": "waiting",
    "tools": "get_order_status",
    "show 1": "get_order",
    "show a00000001": "get_order",
    "stats": "get_order",
    "stats tool:urge_order": "urge_order",
    "canary": "candidate",
    "audit": "read",
    "logs": "get_order",
    "logs tool:urge_order": "urge_order",
    "logs user:U0FILL7": "get_order",
    "logs approver:U0BOSS": "urge_order",
    "logs channel:C0FILL3": "get_order",
    "logs status:failed": "get_order",
    "logs kind:write": "urge_order",
    "logs since:3d until:1d": "get_order",
    "logs packed": "get_order",
    "logs nowhere": "nowhere",
    "logs status:unknown": "status:unknown",
    "export": ".csv",
    "export ledger": ".csv",
}
HEAVY = {"stats since:all": "get_order", "logs since:all nowhere": "nowhere", "export since:all": ".csv"}


async def million(options):
    few, many = options.size(10_000), options.size(1_000_000)
    async with prepared(options, toml=SETTINGS) as small, prepared(options, toml=SETTINGS) as large:
        bots = [small, large]
        for bot, calls in ((small, few), (large, many)):
            await asyncio.to_thread(fill, bot.folder / "errand.db", calls, options.size(RECENT_CALLS))

        def line(measure, base, figure):
            return versus_base(f"{many:,} calls: {measure}", figure, base, f"at {few:,}", 2)

        async def start(bot, _):
            await bot.kill()
            return (await bot.boot()).seconds

        yield line("start-up", *map(median, await interleaved(bots, 2, start)))
        for text, words in VIEWS.items():
            yield line(f"`/errand {text}`", *await _view_times(bots, text, words))
        yield line("CPU a turn", *await turn_costs(bots, rounds=options.size(5), turns=4))
        idle = median([await large.turn() for _ in range(30)])
        for text, words in HEAVY.items():
            waits = await _turns_during(large, text, words)
            measure = f"{many:,} calls: mention to answer during `/errand {text}`"
            beside = versus_base(measure, median(waits), idle, "when idle", 2)
            beside.errand += f" (worst of {len(waits)}: {duration(max(waits))})"
            yield beside


async def _view_times(bots, text, words):
    async def view(bot, _):
        cost = await bot.cost(bot.command(text))
        assert words in bot.whispers(ADMIN)[0], f"/errand {text} showed: {bot.whispers(ADMIN)[0][:500]}"
        return cost.seconds

    return map(median, await interleaved(bots, 3, view))


async def _turns_during(bot, text, words):
    """Up to thirty turns, all begun before the command has answered. Then a restart cuts it short."""
    answered = bot.slack.private_messages[ADMIN]
    answered.clear()
    await bot.slack.command(ADMIN, text)
    waits = [await bot.turn()]
    while not answered and len(waits) < 30:
        waits.append(await bot.turn())
    assert all(words in shown for shown in bot.whispers(ADMIN)), bot.whispers(ADMIN)
    await bot.kill()
    await bot.boot()
    await bot.turn()
    return waits


ROWS = (million,)
