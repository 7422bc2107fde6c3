"""Going past each stated limit, under a memory cap: a quick, clear refusal, and the bot lives on."""

import asyncio
import os
import time

from aiohttp import web

from bot.agent.proposals import MAX_ARGUMENT_CHARACTERS, MAX_ARGUMENT_DEPTH, MAX_CALLS_IN_STEP
from bot.agent.workers import MAX_THREADS_AT_WORK
from bot.models.reading import MAX_BYTES as MAX_MODEL_BYTES
from bot.playground import File, Reply
from bot.playground.loopback import serve
from bot.slack.desk.command import MAX_CHARACTERS as MAX_COMMAND
from bot.slack.hearing import MAX_FILES, MAX_IMAGE_BYTES, MAX_TEXT_BYTES
from storage.inbox import MAX_WAITING_IN_THREAD
from tests.benchmarks.report import Line, duration, megabytes
from tests.benchmarks.rig import EXTRA_TOOLS, few_at_once, prepared
from tests.scene import ASKER
from tools.results import MAX_RESULT_BYTES
from tools.shop.sheet import MAX_FILE_BYTES as MAX_CSV_BYTES
from tools.sources.spec import MAX_SPEC_BYTES

MEMORY_CAP = 2**30
QUICK_SECONDS = 2
TOO_BUSY = "Too many messages are waiting"
SETTINGS = """
[model]
images = true
[api.flood]
url = "{url}"
[api.flood.tools.get_flood]
request = "GET /"
description = "Never ends."
"""


async def limits(options):
    app = web.Application()
    app.add_routes([web.get("/", _endless)])
    async with (
        serve(app) as url,
        prepared(options, toml=SETTINGS.format(url=url), files=[EXTRA_TOOLS]) as bot,
    ):
        bot.memory_cap = MEMORY_CAP
        await bot.boot()
        await bot.turn()
        for attempts in (_sizes, _queues, _files_on_disk):
            async for what, words, attempt in attempts(bot):
                started = time.perf_counter()
                said = await attempt
                seconds = time.perf_counter() - started
                assert words in said, f"{what} got no refusal with {words!r}, but: {said[:500]}"
                target = f"refused in {QUICK_SECONDS} s"
                yield Line(what, duration(seconds), f"“{words}”", "", target, seconds < QUICK_SECONDS)
            await bot.turn()
        peak, cap = megabytes(bot.status("VmHWM")), f"a cap of {megabytes(MEMORY_CAP / 2**20)}"
        yield Line(
            "peak memory through all of these", peak, cap, "", "lives on", bot.process.returncode is None
        )


async def _endless(request):
    response = web.StreamResponse()
    await response.prepare(request)
    try:
        while True:
            await response.write(b"x" * 2**16)
    except ConnectionError:
        return response


async def _sizes(bot):
    async def said(text, reply="Noted.", until="Noted.", **options):
        asked = await bot.exchange(text, reply, until=until, **options)
        await bot.rest()
        return "\n".join(bot.said(asked))

    def look_up(arguments):
        return bot.call(("get_order_status", arguments))

    def nested(depth):
        return '{"reference":' + "[" * depth + "]" * depth + "}"

    yield "a message past the window", "more than the model can take in", said("货" * 39_000)
    for what, words, files in (
        ("a text file past 1 MB", "over the limit", [File("a.txt", b"x" * (MAX_TEXT_BYTES + 1))]),
        ("an image past 5 MB", "over the limit", [File("a.png", b"x" * (MAX_IMAGE_BYTES + 1))]),
        ("too many files", "files at a time", [File(f"{n}.txt", b"x") for n in range(MAX_FILES + 1)]),
    ):
        yield what, words, said("Read this.", files=files)
    report = bot.call(("get_report", {"characters": MAX_RESULT_BYTES + 1}))
    yield f"a result past {MAX_RESULT_BYTES >> 20} MB", "over the limit", report
    yield "an API's reply without end", "a reply of more than", bot.call(("get_flood", {}))
    long = look_up({"reference": "x" * MAX_ARGUMENT_CHARACTERS})
    yield f"arguments past {MAX_ARGUMENT_CHARACTERS:,} characters", "arguments are longer than", long
    yield f"arguments past {MAX_ARGUMENT_DEPTH} deep", "nested more than", look_up(nested(MAX_ARGUMENT_DEPTH))
    yield "arguments 40,000 deep", "not usable JSON", look_up(nested(40_000))
    yield (
        "tools that call each other without end",
        "call each other only",
        bot.call(("descend", {"depth": 0})),
    )
    many = [("get_order_status", {"reference": str(n)}) for n in range(MAX_CALLS_IN_STEP * 10)]
    yield f"a step past {MAX_CALLS_IN_STEP} calls", "calls run in one step", bot.call(*many)
    huge = said("Tell all.", Reply("x" * (MAX_MODEL_BYTES + 1), chunks=1000), until="cut off")
    yield f"a model's reply past {MAX_MODEL_BYTES >> 20} MB", "reply was cut off", huge
    yield (
        f"a command past {MAX_COMMAND} characters",
        f"{MAX_COMMAND} characters",
        bot.command("logs " + "x" * 3000),
    )


async def _queues(bot):
    """The model holds every answer back, so that work piles up. All that was taken is answered afterwards."""
    slack, usual, gate, held = bot.slack, bot.model.responder, asyncio.Event(), []

    def hold(request):
        held.append(request.last)
        return Reply("At last.", gate=gate)

    async def one_more(thread=None):
        return bot.said(await bot.exchange("One more.", until=TOO_BUSY, thread=thread))[-1]

    bot.model.responder = hold
    first = await slack.mention(ASKER, "Wait.")
    await slack.until(lambda: held)
    for _ in range(MAX_WAITING_IN_THREAD):
        await slack.mention(ASKER, "Wait.", thread=first)
    await bot.rest()
    yield f"past {MAX_WAITING_IN_THREAD} messages waiting in a thread", TOO_BUSY, one_more(first)

    async def occupy(_):
        asked = await slack.mention(ASKER, "Wait.")
        await slack.until(lambda: slack.acked(asked))
        return asked

    others = await few_at_once(occupy, range(MAX_THREADS_AT_WORK - 1), width=50)
    await bot.rest()
    yield f"past {MAX_THREADS_AT_WORK:,} threads at work", TOO_BUSY, one_more()
    answers = [asyncio.create_task(slack.answer(asked, "At last.")) for asked in (first, *others)]
    await asyncio.sleep(0)  # so that each is watching
    gate.set()
    await asyncio.gather(*answers)
    await bot.rest()
    bot.model.responder = usual


async def _files_on_disk(bot):
    async def printed(*arguments):
        return (await bot.cli(*arguments))[1]

    for name, limit in (("huge.csv", MAX_CSV_BYTES), ("huge.json", MAX_SPEC_BYTES)):
        (bot.folder / name).touch()
        os.truncate(bot.folder / name, limit * 20)
    yield f"a CSV file past {MAX_CSV_BYTES >> 20} MB", "over the limit", printed("shop", "import", "huge.csv")
    bot.set_up(f'[api.big]\nurl = "{bot.slack.url}"\nopenapi = "huge.json"\noperations = ["any"]')
    yield f"an OpenAPI spec past {MAX_SPEC_BYTES >> 20} MB", "keep only the paths", printed("tools", "list")


ROWS = (limits,)
