import asyncio
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from tests.tools.calling import call, context
from tools import ToolError, Unconfirmed, tool
from tools.results import MAX_RESULT_BYTES
from tools.runner import FAILURES_BEFORE_REST, REST_SECONDS, Runner


def returning(result, **options):
    return tool(lambda: result, name="give", **options)


class Warehouse:
    """A backend, a runner and a clock, all in the test's hands."""

    def __init__(self, **options):
        self.now, self.stock, self.reads, self.error, self.rested = 0, 10, 0, None, []
        self.runner = Runner(self.rested.append, clock=lambda: self.now)
        self.read = tool(self.count, read_only=True, **options)

    async def count(self):
        self.reads += 1
        if self.error:
            raise self.error
        return {"stock": self.stock}

    async def ask(self, asker="U0ASKER", **how):
        return await self.runner.run(self.read, {}, context(asker), **how)

    async def order(self):
        self.stock -= 1
        await self.runner.run(returning("ordered"), {}, context())


@pytest.mark.parametrize(
    ("error", "as_read", "as_write", "kind"),
    [
        (ToolError("No such order.", "not_found"), "failed", "failed", "not_found"),
        (Unconfirmed("The server answered 502."), "failed", "unknown", "unavailable"),
        (KeyError("hunter2"), "failed", "unknown", "internal"),
        (TimeoutError("hunter2"), "failed", "unknown", "internal"),
        (SystemExit("hunter2"), "failed", "unknown", "internal"),
        (StopIteration("hunter2"), "failed", "unknown", "internal"),
        (asyncio.CancelledError("hunter2"), "failed", "unknown", "internal"),
    ],
)
async def test_a_write_has_failed_only_if_it_says_so(error, as_read, as_write, kind):
    def explode():
        raise error

    for read_only, state in ((True, as_read), (False, as_write)):
        outcome = await call(tool(explode, read_only=read_only))
        assert (outcome.state, outcome.kind) == (state, kind)
        assert "hunter2" not in outcome.text
        assert isinstance(error, ToolError | Unconfirmed) == (str(error) in outcome.text)


async def test_the_traceback_goes_to_the_log(caplog):
    await call(tool(lambda: 1 / 0, name="divide"))
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(("read_only", "state"), [(True, "failed"), (False, "unknown")])
async def test_a_tool_that_ignores_cancellation_still_times_out(read_only, state):
    release = asyncio.Event()

    @tool(read_only=read_only, timeout=0.01)
    async def stubborn():
        try:
            await release.wait()
        except asyncio.CancelledError:
            await release.wait()

    outcome = await call(stubborn)
    release.set()
    assert (outcome.state, outcome.kind) == (state, "unavailable")


async def test_a_stuck_thread_keeps_its_slot_and_the_next_write_provably_never_starts():
    release, started, runner = threading.Event(), [], Runner(print)

    @tool(concurrency=1, timeout=0.05)
    def pay(number: int):
        started.append(number)
        release.wait()

    assert (await runner.run(pay, {"number": 1}, context())).state == "unknown"
    assert (await runner.run(pay, {"number": 2}, context())).state == "failed"
    release.set()
    assert (await runner.run(replace(pay, timeout=30), {"number": 3}, context())).state == "done"
    assert started == [1, 3]


async def test_many_blocking_tools_run_at_once():
    everyone = threading.Barrier(64)
    meet = tool(lambda: everyone.wait(20), name="meet", read_only=True)
    outcomes = await asyncio.gather(*(call(meet) for _ in range(64)))
    assert {outcome.value for outcome in outcomes} == set(range(64))


def test_a_stuck_tool_does_not_hold_up_exit():
    script = """
import asyncio, threading
from tools.threads import in_thread
async def main():
    await asyncio.wait([asyncio.create_task(in_thread(threading.Event().wait))], timeout=0.01)
asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ("库存 3", "库存 3"),
        ({1: Decimal("0.10"), "day": date(2027, 1, 5)}, '{"1":"0.10","day":"2027-01-05"}'),
        ("a\ud800", "a?"),
        ({"name": "a\ud800", "id": 10**25}, '{"name":"a?","id":"10000000000000000000000000"}'),
        pytest.param("x" * 2**20, "x" * 2**20, id="a megabyte"),
    ],
)
async def test_results_become_text_that_can_be_stored(result, text):
    assert (await call(returning(result))).text == text


@pytest.mark.parametrize("result", [object(), "x" * (MAX_RESULT_BYTES + 1)], ids=["opaque", "oversized"])
async def test_a_write_whose_result_is_unusable_is_still_done(result):
    assert (await call(returning(result))).state == "done"
    assert (await call(returning(result, read_only=True))).state == "failed"


@pytest.mark.parametrize(
    "result",
    [
        {"buyers": [{"Phone": "13800", "city": "Paris"}]},
        '{"buyer": {"phone": 13800, "city": "Paris"}}',
        '{"phone": "13800"}\n{"phone": {\n"home": "13800"}, "city": "Paris"}',
        r'Found {"\u7535\u8bdd": "13800", "city": "Paris"}',
        'Paris said {"phone": ["13801",\n"13800…',
        {"note": "客户电话：+86 13800\nCity: Paris"},
        "{'city': 'Paris', 'phone': '13800'}",
        "<phone>13800</phone>\n<city>Paris</city>",
    ],
)
async def test_masked_fields_are_hidden_at_any_depth_and_in_text(result):
    outcome = await call(returning(result, mask=["phone", "电话"]))
    assert "***" in outcome.text
    assert "Paris" in outcome.text
    assert "13800" not in repr(outcome)


@pytest.mark.parametrize("error", [ToolError, Unconfirmed])
async def test_masked_fields_are_hidden_in_an_error(error):
    @tool(mask=["phone"])
    def refund():
        raise error('Refused: {"phone": "13800", "why": "closed"}')

    assert (await call(refund)).text.startswith('Refused: {"phone": "***", "why": "closed"}')


async def test_a_cached_read_is_one_persons_until_it_expires():
    warehouse = Warehouse(cache_seconds=60)
    (await warehouse.ask()).value["stock"] = "scribbled on"
    assert (await warehouse.ask()).value == {"stock": 10}
    assert warehouse.reads == 1
    await warehouse.ask("U0OTHER")
    await warehouse.ask(fresh=True)
    warehouse.now = 61
    await warehouse.ask()
    warehouse.read = replace(warehouse.read)
    await warehouse.ask()
    assert warehouse.reads == 5


async def test_a_shared_cache_serves_everyone_until_someone_writes():
    warehouse = Warehouse(cache_seconds=60, shared_cache=True)
    await warehouse.ask()
    await warehouse.ask("U0OTHER")
    assert warehouse.reads == 1
    await warehouse.order()
    assert (await warehouse.ask()).value == {"stock": 9}


async def test_a_read_that_overlaps_a_write_is_not_cached():
    warehouse = Warehouse()

    @tool(read_only=True, cache_seconds=60)
    async def overtaken():
        seen = warehouse.stock
        await warehouse.order()
        return seen

    warehouse.read = overtaken
    assert [(await warehouse.ask()).value for _ in range(2)] == [10, 9]


async def test_a_failing_tool_is_rested_once_and_then_tried_again():
    warehouse = Warehouse()
    warehouse.error = ConnectionError()
    for _ in range(FAILURES_BEFORE_REST + 3):
        outcome = await warehouse.ask()
    assert "rested" in outcome.text
    assert (warehouse.reads, warehouse.rested) == (FAILURES_BEFORE_REST, [warehouse.read])
    warehouse.now, warehouse.error = REST_SECONDS, None
    assert (await warehouse.ask()).state == "done"


async def test_a_users_mistakes_never_rest_a_tool():
    warehouse = Warehouse()
    warehouse.error = ToolError("No such product.", "not_found")
    for _ in range(FAILURES_BEFORE_REST * 2):
        assert (await warehouse.ask()).kind == "not_found"


async def test_the_last_good_result_is_served_with_its_age():
    warehouse = Warehouse(serve_stale=True)
    await warehouse.ask()
    warehouse.now, warehouse.error = 600, ConnectionError()
    stale = await warehouse.ask()
    assert "10 minutes old" in stale.text
    assert stale.value == {"stock": 10}
    assert (await warehouse.ask(fresh=True)).state == "failed"
    assert (await warehouse.ask("U0OTHER")).state == "failed"
