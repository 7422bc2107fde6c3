"""The rows that set Errand beside its peers."""

import asyncio
from statistics import median

from tests.benchmarks.report import Line, duration, megabytes, percentile, versus_peers
from tests.benchmarks.rig import contenders, interleaved, running, turn_costs
from tests.scene import ASKER


async def _cpu(options, measure, times, *, rounds, **turn):
    async with contenders(options) as bots:
        costs = await turn_costs(bots, rounds=options.size(rounds), **turn)
    return versus_peers(measure, dict(zip(options.contenders, costs, strict=True)), times)


async def cpu40(options):
    yield await _cpu(options, "CPU a turn, 40 messages of history", 3, rounds=7, turns=10)


async def cpu200(options):
    # Long threads are slow to grow, so each serves five rounds.
    yield await _cpu(options, "CPU a turn, 200 messages", 5, rounds=5, turns=5, history=200, passes=5)


async def paced(options):
    measure = "CPU a turn, 40 messages, 1 ms between chunks"
    yield await _cpu(options, measure, 2, rounds=5, turns=6, chunk_delay=0.001)


async def latency(options):
    rounds, width = options.size(3), options.size(50, least=5)
    async with contenders(options) as bots:
        grown = await asyncio.gather(*(bot.threads(rounds * width, 40) for bot in bots))
        threads = dict(zip(bots, grown, strict=True))

        async def burst(bot, number):
            await asyncio.gather(*(other.rest() for other in bots))
            chosen = [threads[bot].pop() if number else None for _ in range(width)]
            return await asyncio.gather(*map(bot.turn, chosen))

        bursts = dict(zip(options.contenders, await interleaved(bots, rounds, burst), strict=True))
    for label, share in (("p50", 0.5), ("p99", 0.99)):
        figures = {name: median(percentile(waits, share) for waits in bursts[name]) for name in bursts}
        yield versus_peers(f"mention to answer, {width} threads at once, 40 messages: {label}", figures, 3)


async def crowd(options):
    width, answered, acks, peaks = options.size(1000), {}, {}, {}
    for name in options.contenders:
        async with running(options, name) as bot:
            await bot.turn()
            await bot.rest()
            bot.slack.forget()
            turns = asyncio.gather(*(bot.turn(delay=2) for _ in range(width)), return_exceptions=True)
            answered[name] = [wait for wait in await turns if isinstance(wait, float)]
            await bot.rest()
            mentions = [sent for sent in bot.slack.envelopes if sent.payload["event"].get("user") == ASKER]
            acks[name] = percentile([envelope.latency for envelope in mentions], 0.99)
            peaks[name] = bot.status("VmHWM")

    def cells(figures, show):
        return show(figures["errand"]), ", ".join(f"{n} {show(figures[n])}" for n in options.contenders[1:])

    measure = f"{width:,} threads at once, model taking 2 s"
    shown = cells(answered, lambda waits: f"{len(waits):,} in {duration(max(waits, default=0))}")
    yield Line(f"{measure}: answered", *shown, target="all", met=len(answered["errand"]) == width)
    yield Line(f"{measure}: ack p99", *cells(acks, duration), target="under 300 ms", met=acks["errand"] < 0.3)
    yield versus_peers(f"{measure}: peak memory", peaks, 2, megabytes)


ROWS = (cpu40, cpu200, paced, latency, crowd)
