"""Every other feature through its own interface, at a usual size and at ten times that."""

import asyncio
import json
import random
from functools import wraps

import yaml

from bot.playground import Reply, buttons_of, calls, text_of
from tests.benchmarks.filler import fill
from tests.benchmarks.report import Line, duration
from tests.benchmarks.rig import EXTRA_TOOLS, Cost, prepared
from tests.scene import ASKER

ROWS = []
ROOM_FOR_NOISE = 1.2


def feature(usual, large, unit):
    """Makes a row of `measure(bot, size)`, which gets a bot that has yet to boot and yields named costs."""

    def register(measure):
        @wraps(measure)
        async def row(options):
            sizes, costs = [options.size(size) for size in (usual, large)], []
            for size in sizes:
                async with prepared(options, files=[EXTRA_TOOLS]) as bot:
                    costs.append({name: cost async for name, cost in measure(bot, size)})
            within = sizes[1] / sizes[0] * ROOM_FOR_NOISE
            for name, small in costs[0].items():
                big = costs[1][name]
                ratio, against = big.cpu / small.cpu, f"{_shown(small)} at {sizes[0]:,}"
                cells = _shown(big), against, f"{ratio:.1f}x CPU", f"within {within:.0f}x", ratio <= within
                yield Line(f"{name}, {sizes[1]:,} {unit}", *cells)

        ROWS.append(row)
        return row

    return register


def _shown(cost):
    return f"{duration(cost.seconds)} (CPU {duration(cost.cpu)})"


async def repeated(bot, action, times=3):
    """The median cost of `action()`, after one run to warm up."""
    return Cost.median([await bot.cost(action()) for _ in range(1 + times)][1:])


@feature(8, 80, "fields")
async def card(bot, size):
    values = {f"field{n}": f"value {n}" for n in range(size)}
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in values}}
    source = f"from tools import tool\n@tool(description='File it.', parameters={schema})\n"
    (bot.folder / "form.py").write_text(source + "async def file_form(**arguments): return 'filed'\n")
    bot.set_up(files=["form.py"])
    await bot.boot()
    slack = bot.slack

    async def open_form(shown):
        await slack.click(ASKER, shown, "Edit")
        await slack.until(lambda: slack.modals)

    async def save(shown):
        await slack.submit(ASKER, slack.modals[ASKER], {"field0": "changed"})
        await slack.until(lambda: "changed" in bot.reads(shown))

    async def approve(shown):
        bot.model.script("It is filed.")
        await slack.click(ASKER, slack.current(shown), "Approve")
        await slack.until(lambda: "It is filed." in bot.said(shown)[-1])
        await slack.until(lambda: "Approve" not in buttons_of(slack.current(shown)))

    rounds = []
    for _ in range(4):
        shown = bot.card(await bot.exchange("File it.", calls(("file_form", values)), until="Approve"))
        rounds.append([await bot.cost(step(shown)) for step in (open_form, save, approve)])
    names = "opening the edit form", "saving the edit form", "a click on Approve, to the answer"
    for name, costs in zip(names, zip(*rounds[1:], strict=True), strict=True):
        yield name, Cost.median(costs)


@feature(100, 1000, "cards waiting")
async def home(bot, size):
    await bot.boot()
    await bot.open_cards(size)

    async def open_home():
        bot.slack.homes.clear()
        await bot.slack.open_home(ASKER)
        await bot.slack.until(lambda: bot.slack.homes)
        assert f"({size})" in text_of(bot.slack.homes[ASKER])

    yield "App Home", await repeated(bot, open_home)
    yield "`/errand pending`", await repeated(bot, lambda: bot.command("pending"))


@feature(32_000, 320_000, "tokens of window")
async def fold(bot, size):
    bot.set_up(f"[model]\ncontext_tokens = {max(size, 16_000)}")
    bot.model.responder = lambda request: "Noted." if request.tools else "They sent many notes."
    await bot.boot()
    root = await bot.exchange("Take notes.", until="Noted.")
    while not bot.rows("SELECT 1 FROM summaries"):
        cost = await bot.cost(bot.exchange("The parcel left. " * 700, until="Noted.", thread=root))
    yield "a turn that ends in a fold", cost


@feature(10, 100, "calls")
async def step(bot, size):
    await bot.boot()
    awaited = [("get_order_status", {"reference": str(n)}) for n in range(size)]
    yield "a step of async tools", await repeated(bot, lambda: bot.call(*awaited))
    blocking = [("get_report", {"characters": 100 + n}) for n in range(size)]
    yield "a step of blocking tools", await repeated(bot, lambda: bot.call(*blocking))


@feature(1_000_000, 8_000_000, "bytes")  # ten times would be past the limit
async def result(bot, size):
    async def read():
        assert f"of {size} characters" in await bot.call(("get_report", {"characters": size}))

    await bot.boot()
    yield "a tool result", await repeated(bot, read)


@feature(100_000, 1_000_000, "bytes")
async def answer(bot, size):
    part = "## Parcel\n\nIt **left** on `Monday`, as [the page](http://127.0.0.1/a) says.\n\n- one\n- two\n\n"
    part += "The courier will ring before noon, and leaves it next door if nobody is in. " * 5 + "\n\n"
    reply = Reply(part * (size // len(part)) + "That is all.", chunks=size // 50)
    await bot.boot()
    yield "an answer", await repeated(bot, lambda: bot.exchange("Tell all.", reply, until="That is all."), 1)


@feature(300, 3000, "documents")
async def documents(bot, size):
    chance, folder = random.Random(0), bot.folder / "documents"
    words = [f"word{n}" for n in range(5000)] + [chr(0x4E00 + n) + chr(0x5E00 + n) for n in range(3000)]
    folder.mkdir()
    for n in range(size):
        bodies = (" ".join(chance.choices(words, k=100)) for _ in range(5))
        (folder / f"{n}.md").write_text("".join(f"## Part\n\nThe refund {body}\n\n" for body in bodies))
    bot.set_up('[documents]\nfolder = "documents"')

    async def search():
        assert "The refund" in await bot.call(("search_knowledge", {"query": "refund word7 一帀"}))

    yield "start-up", await bot.boot()
    yield "a turn that searches", await repeated(bot, search)


@feature(300, 3000, "operations")
async def openapi(bot, size):
    fields = {f"field{n}": {"type": "string", "description": "One of the fields."} for n in range(20)}
    spec = {"openapi": "3.0.3", "paths": {}, "components": {"schemas": {}}}
    for n in range(size):
        body = {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/S{n}"}}}}
        spec["paths"][f"/things{n}"] = {"post": {"operationId": f"make{n}", "requestBody": body}}
        spec["components"]["schemas"][f"S{n}"] = {"properties": fields}
    text, chosen = json.dumps(spec), [f"make{n}" for n in range(0, size, 10)]
    for name, written in (("JSON", text), ("YAML", yaml.dump(json.loads(text), Dumper=yaml.CDumper))):
        (bot.folder / f"spec.{name.lower()}").write_text(written)
        bot.set_up(
            f'[api.big]\nurl = "{bot.slack.url}"\nopenapi = "spec.{name.lower()}"\noperations = {chosen}'
        )
        yield (
            f"`errand tools list`, OpenAPI in {name}",
            await bot.cli_cost("tools", "list", prints=chosen[-1]),
        )


@feature(10_000, 100_000, "rows")
async def csv_import(bot, size):
    products = (f"P{n},商品 {n},{n % 9000}.{n % 100:02},{n % 500}\n" for n in range(size))
    orders = (f"N{n},P{n},2,已付款,客户 {n},138{n:08},2026/{n % 12 + 1}/{n % 28 + 1}\n" for n in range(size))
    for name, header, lines in (
        ("products", "id,name,price,stock\n", products),
        ("orders", "订单号,商品编号,数量,状态,客户,电话,日期\n", orders),
    ):
        (bot.folder / f"{name}.csv").write_text(header + "".join(lines), encoding="utf-8")
        cost = await bot.cli_cost("shop", "import", f"{name}.csv", prints=f"{size} added")
        yield f"`errand shop import`, {name}", cost


@feature(50, 500, "turns")
async def replay(bot, size):
    await bot.boot()
    await bot.threads(size, 5)
    await bot.rest()
    bot.model.responder = lambda request: "It has shipped."
    yield "`errand replay`", await bot.cli_cost("replay", "--limit", str(size), prints=f"{size} of {size}")


@feature(10_000, 100_000, "calls")
async def export(bot, size):
    await asyncio.to_thread(fill, bot.folder / "errand.db", size, size // 2)
    for name, flags in (("log.csv", ()), ("log.jsonl", ()), ("ledger.csv", ("--ledger",))):
        cost = await bot.cli_cost("export", "since:all", *flags, "--output", name, prints="Rows: ")
        yield f"`errand export` to {name}", cost
