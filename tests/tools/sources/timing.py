"""Times document search and OpenAPI loading at two sizes: python -m tests.tools.sources.timing"""

import asyncio
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import yaml

from tools.sources import Sources
from tools.sources.settings import SourceSettings


async def timed(awaitable):
    start = time.process_time()
    result = await awaitable
    return result, (time.process_time() - start) * 1000


def write_documents(folder, files, sections):
    chance = random.Random(0)
    words = [f"word{n}" for n in range(5000)] + [chr(0x4E00 + n) + chr(0x5E00 + n) for n in range(3000)]
    for n in range(files):
        bodies = (" ".join(chance.choices(words, k=100)) for _ in range(sections))
        (folder / f"{n}.md").write_text("".join(f"## Part\n\nThe refund {body}\n\n" for body in bodies))
    return {"documents": {"folder": folder}}


def write_spec(file, operations):
    fields = {f"field{n}": {"type": "string", "description": "One of the fields."} for n in range(20)}
    spec = {"openapi": "3.0.3", "paths": {}, "components": {"schemas": {}}}
    for n in range(operations):
        body = {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/S{n}"}}}}
        spec["paths"][f"/things{n}"] = {"post": {"operationId": f"make{n}", "requestBody": body}}
        spec["components"]["schemas"][f"S{n}"] = {"properties": fields}
    text = json.dumps(spec)
    file.write_text(text if file.suffix == ".json" else yaml.dump(json.loads(text), Dumper=yaml.CDumper))
    chosen = [f"make{n}" for n in range(0, operations, 10)]
    return {"api": {"big": {"url": "http://127.0.0.1", "openapi": file, "operations": chosen}}}


async def measure(label, write):
    with tempfile.TemporaryDirectory() as folder:
        settings = SourceSettings.model_validate(write(Path(folder)))
        sources = Sources(lambda: None)
        tools, loading = await timed(sources.load(settings))
        _, reloading = await timed(sources.load(settings))
        line = f"{label}: load {loading:.0f}, reload {reloading:.0f}"
        if settings.documents:
            runs = [await timed(tools[-1].invoke({"query": "refund word7 一帀"}, None)) for _ in range(9)]
            line += f", search {statistics.median(took for _, took in runs):.1f}"
        print(line, "(CPU ms)")
        await sources.close()


async def main():
    await measure("warm-up", lambda folder: write_documents(folder, 1, 1) | write_spec(folder / "s.yaml", 1))
    for size in (300, 3000):
        await measure(f"{size} documents", lambda folder, n=size: write_documents(folder, n, 5))
        await measure(f"one file of {size} sections", lambda folder, n=size: write_documents(folder, 1, n))
        for name in ("spec.json", "spec.yaml"):
            await measure(
                f"{name}, {size} operations", lambda folder, n=size, f=name: write_spec(folder / f, n)
            )


if __name__ == "__main__":
    asyncio.run(main())
