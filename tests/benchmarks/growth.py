"""The rows that set Errand beside a smaller or younger Errand."""

import asyncio
import gc
import sys
import time
from statistics import median

from tests.benchmarks.report import Line, megabytes, versus_base
from tests.benchmarks.rig import (
    EXTRA_TOOLS,
    MESSAGES_A_TURN,
    WIDE_WINDOW,
    Thread,
    interleaved,
    running,
    turn_costs,
)


async def cards(options):
    number = options.size(10_000)
    async with running(options, files=[EXTRA_TOOLS]) as bare, running(options, files=[EXTRA_TOOLS]) as laden:
        await laden.open_cards(number)
        base, cost = await turn_costs([bare, laden], rounds=options.size(9), turns=5)
        tasks = [int(await bot.call(("count_tasks", {}))) for bot in (bare, laden)]
        threads = [bot.status("Threads") for bot in (bare, laden)]
    held = [f"{t} tasks, {n} threads" for t, n in zip(tasks, threads, strict=True)]
    flat = tasks[1] + threads[1] <= tasks[0] + threads[0] + 5  # a pool may have grown
    yield Line(f"{number:,} open cards: held", held[1], f"{held[0]} with none", "", "none for a card", flat)
    yield versus_base(f"{number:,} open cards: CPU a turn", cost, base, "with none", 1.1)


async def db_bytes(options):
    last, thread = options.size(1000, least=20), Thread()
    async with running(options) as bot:

        async def stored():
            """In rows and index entries. The file grows by whole pages, each larger than a turn."""
            await bot.rest()
            return bot.rows("SELECT sum(payload) FROM dbstat")[0][0]

        async def bytes_of_a_turn():
            before = await stored()
            await bot.turn(thread)
            return await stored() - before

        for _ in range(9):
            await bot.turn(thread)
        early = await bytes_of_a_turn()
        for _ in range(11, last):  # these call no tools, to save time
            await bot.exchange("Thank you.", "You are welcome.", until="welcome", thread=thread.root)
            thread.history += 2
        late = await bytes_of_a_turn()
    yield versus_base(f"database bytes at turn {last:,}", late, early, "at turn 10", 1.2, "{:,} B".format)


async def many_tools(options):
    number = options.size(1000, least=40)
    async with running(options) as few, running(options, tool_count=number) as many:
        base, cost = await turn_costs([few, many], rounds=options.size(7), turns=4)
    yield versus_base(f"{number:,} tools: CPU a turn", cost, base, "with 20", 1.5)


async def detours(options):
    """The 200-message turn off the comparison's path: on the other transport, and read from the disk."""
    rounds, turns = options.size(5), 5
    async with (
        running(options) as usual,
        running(options, toml=f'{WIDE_WINDOW}\napi = "responses"') as responses,
        running(options) as forgetful,
    ):
        bots = [usual, responses, forgetful]
        grown = await asyncio.gather(*(bot.threads((rounds + 1) * turns, 200) for bot in bots))
        threads = dict(zip(bots, grown, strict=True))
        forgetful.rows("PRAGMA user_version = 1")  # after another process's write, no kept window is trusted

        def measure(bot, number):
            return bot.turn_cpu(threads[bot][number * turns : (number + 1) * turns])

        base, *costs = map(median, await interleaved(bots, rounds, measure))
    for how, cost in zip(("on the Responses API", "none of them in memory"), costs, strict=True):
        yield versus_base(f"CPU a turn, 200 messages, {how}", cost, base, "as compared", 1.5)


async def soak(options):
    turns, memory = 8, []  # in each thread
    threads = options.size(50_000 // turns // 10)  # in each tenth of the run
    async with running(options) as bot:
        for _ in range(10):
            await bot.threads(threads, turns * MESSAGES_A_TURN, width=25)
            memory.append(bot.status("VmRSS"))
            bot.slack.forget()
            gc.freeze()  # the harness's heap grows, and collecting it would slow the run
    tenth = threads * turns
    measure = f"{tenth * 10:,} turns: memory"
    yield versus_base(measure, memory[-1], memory[0], f"after {tenth:,}", 1.1, megabytes)


async def cli(options):
    async def import_openai():
        started = time.perf_counter()
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", "import openai")
        assert await process.wait() == 0
        return time.perf_counter() - started

    async with running(options) as bot:
        await bot.threads(10, 15)
        commands = {"--help": "Usage", "logs": "get_order_status"}
        rounds = [
            [await import_openai(), *[(await bot.cli_cost(c, prints=commands[c])).seconds for c in commands]]
            for _ in range(1 + options.size(5))
        ]
    base, *times = map(median, zip(*rounds[1:], strict=True))
    for command, seconds in zip(commands, times, strict=True):
        yield versus_base(f"`errand {command}`", seconds, base, "for `import openai`", 0.5)


ROWS = (cards, db_bytes, many_tools, detours, soak, cli)
