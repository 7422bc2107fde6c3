"""What searching, running and importing cost: python -m tests.benchmarks.tool_costs"""

import asyncio
import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from tests.tools.calling import context
from tools import tool
from tools.registry import Registry
from tools.runner import Runner
from tools.shop import import_csv

DATA = Path(__file__).parents[3] / "shared" / "data"


def timed(work):
    start = perf_counter()
    result = work()
    return result, perf_counter() - start


def search():
    files = sorted(DATA.glob("tool-choice-*.jsonl.gz"))
    if not files:
        print("search: skipped, since the public tool-choice sets are absent")
        return
    rows = [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    specs = list({spec["name"]: spec for row in rows for spec in row["tools"]}.values())
    registry, loading = timed(
        lambda: Registry(
            tool(
                lambda **arguments: None,
                name=f"{spec['name']}_{index}",
                description=spec["description"],
                parameters=spec.get("parameters") or spec["arguments"],
            )
            for index, spec in enumerate((specs * 2)[:1000])
        )
    )
    _, indexing = timed(lambda: registry.search("first", 20))
    _, asking = timed(lambda: [registry.search(row["question"], 20) for row in rows])
    print(
        f"1,000 tools: load {loading:.3f} s, index {indexing:.3f} s, query {asking / len(rows) * 1e3:.2f} ms"
    )


async def run():
    async def asynchronous(product_id: str, quantity: int):
        return {"stock": 3}

    def blocking(product_id: str, quantity: int):
        return {"stock": 3}

    runner, ctx = Runner(print), context()
    for made in (tool(asynchronous, read_only=True), tool(blocking, read_only=True)):
        start = perf_counter()
        for _ in range(1000):
            await runner.run(made, made.validate({"product_id": "A001", "quantity": 3}), ctx)
        print(f"validate and run, {made.name}: {perf_counter() - start:.2f} ms")


def imports(count):
    with TemporaryDirectory() as folder:
        database, products, orders = (
            Path(folder, name) for name in ("shop.db", "products.csv", "orders.csv")
        )
        lines = (f"P{n},商品 {n},{n % 9000}.{n % 100:02},{n % 500}\n" for n in range(count))
        products.write_text("id,name,price,stock\n" + "".join(lines), encoding="gbk")
        lines = (
            f"N{n},P{n},2,已付款,客户 {n},138{n:08},2026/{n % 12 + 1}/{n % 28 + 1}\n" for n in range(count)
        )
        orders.write_text("订单号,商品编号,数量,状态,客户,电话,日期\n" + "".join(lines), encoding="gbk")
        for file in (products, orders):
            _, seconds = timed(lambda file=file: import_csv(database, [file]))
            print(f"import {count:,} {file.stem}: {seconds:.2f} s")


if __name__ == "__main__":
    search()
    asyncio.run(run())
    imports(10_000)
    imports(100_000)
