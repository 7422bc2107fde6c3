"""One contender as a real process, between a Slack and a model of its own, measured from outside."""

import asyncio
import ctypes
import gc
import re
import resource
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import chain, count, cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bot.playground import BOT, LocalSlack, Reply, ScriptedModel, calls, text_of
from bot.playground.model.requests import content_text
from tests.benchmarks import toolset
from tests.scene import ADMIN, ASKER, ROOT, Scene

PEERS_BIN = ROOT / ".venv-bench" / "bin"
PEERS = {"agno": "on_agno", "openai-agents": "on_openai_agents", "floor": "floor"}
CONTENDERS = ("errand", *PEERS)
NO_TELEMETRY = {"AGNO_TELEMETRY": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true"}
WIDE_WINDOW = "[model]\ncontext_tokens = 1_000_000"
EXTRA_TOOLS = Path(__file__).with_name("extra_tools.py")
MESSAGES_A_TURN = 5  # the question, the calls, two results and the answer
CHUNKS = 60
PATIENCE = 120


@dataclass(frozen=True)
class Options:
    contenders: tuple[str, ...] = CONTENDERS
    scale: float = 1
    profile: Path | None = None

    def size(self, full, least=1):
        return max(round(full * self.scale), least)


@dataclass
class Thread:
    root: object = None
    history: int | None = 0  # the messages that the model must be sent; None where folds make it vary


class Cost(NamedTuple):
    seconds: float
    cpu: float

    @classmethod
    def median(cls, costs):
        return cls(*map(median, zip(*costs, strict=True)))


class WatchedSlack(LocalSlack):
    """Wakes only the one who waits for a post, so that a thousand can wait cheaply."""

    def __init__(self):
        super().__init__(rate_limits=False)
        # No event is sent twice: a peer that acks late would answer twice, and look heavier than it is.
        self.patience = self.delivery.redeliver_after = PATIENCE
        self._awaited = {}

    async def answer(self, asked, words):
        """When a finished post with these words reached the thread."""
        arrival = asyncio.get_running_loop().create_future()
        self._awaited[asked.root] = words, arrival
        try:
            return await asyncio.wait_for(arrival, self.patience)
        except TimeoutError:
            said = [text_of(reply)[:200] for reply in self.replies(asked)[-2:]]
            raise TimeoutError(f"Nobody said {words[:60]!r}. The thread ends with {said}.") from None
        finally:
            del self._awaited[asked.root]

    def store(self, message, **options):
        now = time.perf_counter()
        words, arrival = self._awaited.get(message.root, ("", None))
        finished = message.user == BOT and not message.streaming
        if arrival and not arrival.done() and finished and words in text_of(message):
            arrival.set_result(now)
        return super().store(message, **options)

    def forget(self):
        """Drop what is kept for tests to look at, which a long run could not hold."""
        for record in (self.calls, self.envelopes, self._events, self._status_history):
            record.clear()


class Bot(Scene):
    def __init__(self, name, folder, slack, model, options):
        super().__init__(folder, slack, model)
        self.name, self.options = name, options
        self.offered = range(20, 21)  # how many tools a request may hold
        self.memory_cap = None
        self._numbers, self._plans, self._spies = count(100_000), {}, []
        model.responder = self._respond

    # The process

    def set_up(self, toml=WIDE_WINDOW, *, tool_count=20, files=()):
        offer = f"globals().update((f.__name__, tool(f, read_only=True)) for f in functions({tool_count}))"
        source = f"{Path(toolset.__file__).read_text()}\nfrom tools import tool\n{offer}\n"
        (self.folder / "toolset.py").write_text(source)
        self.configure(toml, tools=f"files = {['toolset.py', *map(str, files)]}")
        if tool_count != 20 or files:
            self.offered = range(2, 25)

    async def launch(self, *arguments, stderr):
        if self.name == "errand":
            process = await super().launch(*arguments, stderr=stderr)
            if self.memory_cap:
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (self.memory_cap, self.memory_cap))
            return process
        environ = self.environ | NO_TELEMETRY | {"PYTHONPATH": str(ROOT), "HOME": str(self.folder)}
        command = PEERS_BIN / "python", "-m", f"tests.benchmarks.peers.{PEERS[self.name]}"
        return await asyncio.create_subprocess_exec(
            *command, cwd=self.folder, env=environ, stdout=stderr, stderr=stderr
        )

    async def boot(self):
        """What it costs to get connected to Slack."""
        started = time.perf_counter()
        await self.run_process()
        seconds = time.perf_counter() - started
        assert self.process.returncode is None, f"{self.name} did not start"
        self._clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(self._clock))
        cost = Cost(seconds, self.cpu())
        if self.name == "errand":
            print(f"  errand is process {self.process.pid}, in {self.folder}", file=sys.stderr)
            if self.options.profile:
                await self._spy()
        return cost

    async def _spy(self):
        self.options.profile.mkdir(parents=True, exist_ok=True)
        output = self.options.profile / f"{self.process.pid}.txt"
        flags = f"record --pid {self.process.pid} --format raw --rate 250 --nonblocking --gil --threads"
        command = PEERS_BIN / "py-spy", *flags.split(), "--output", output
        self._spies.append(await asyncio.create_subprocess_exec(*command, stdout=sys.stderr))

    async def stop(self):
        await self.kill()
        for spy in self._spies:
            await spy.wait()

    def cpu(self):
        """Seconds of user and system time, over all threads, to the nanosecond."""
        return time.clock_gettime(self._clock.value)

    def status(self, field):
        """A figure from /proc: Threads, or a size such as VmRSS or VmHWM in MB."""
        text = Path(f"/proc/{self.process.pid}/status").read_text()
        number, unit = re.search(rf"{field}:\s+(\d+)( kB)?", text).groups()
        return int(number) / 1024 if unit else int(number)

    async def rest(self):
        """Until all is acked and the process has gone quiet, so that work after an answer counts too."""
        await self.slack.until(lambda: not self.slack.delivery.unacked)
        before = None
        while before is None or self.cpu() - before > 0.0002 or self._is_busy():
            before = self.cpu()
            await asyncio.sleep(0.02)

    def _is_busy(self):
        """On a loaded machine a thread may want the CPU or the disk, and have had neither."""
        try:
            stats = [path.read_text() for path in Path(f"/proc/{self.process.pid}/task").glob("*/stat")]
        except OSError:  # a thread has just ended
            return True
        return any(stat.rpartition(") ")[2][0] in "RD" for stat in stats)

    async def cost(self, action):
        """The time until the awaitable is done, and the CPU until the bot is."""
        await self.rest()
        started, before = time.perf_counter(), self.cpu()
        await action
        seconds = time.perf_counter() - started
        await self.rest()
        return Cost(seconds, self.cpu() - before)

    async def cli_cost(self, *arguments, prints=""):
        started, before = time.perf_counter(), _children_cpu()
        code, output = await self.cli(*arguments)
        assert code == 0 and prints in output, output[-1000:]
        return Cost(time.perf_counter() - started, _children_cpu() - before)

    # What people do

    async def exchange(self, text, *script, until, **where):
        """Mention the bot, with the model's next replies, and wait for a post that holds `until`."""
        self.model.script(*script)
        asked = await self.slack.mention(ASKER, text, **where)
        await self.slack.answer(asked, until)
        return asked

    async def call(self, *wanted):
        """A turn in which the model makes these calls. Returns what it was told of the last."""
        told = []
        await self.exchange("Go.", calls(*wanted), lambda r: told.append(r.last) or "Noted.", until="Noted.")
        return told[0]

    async def open_cards(self, number):
        """Ten to a thread, each thread paused at its cards. Needs the extra tools."""

        async def ask(first):
            products = range(first, min(first + 10, number))
            order = calls(*[("place_order", {"product": f"P{product}"}) for product in products])
            await self.exchange("Order these.", order, until="Approve")

        await few_at_once(ask, range(0, number, 10))
        await self.rest()
        assert self.rows("SELECT count(*) FROM calls WHERE state = 'waiting'") == [(number,)]

    async def command(self, text):
        """What `/errand text` shows an admin."""
        shown = self.slack.private_messages[ADMIN]
        shown.clear()
        await self.slack.command(ADMIN, text)
        await self.slack.until(lambda: shown)
        return self.whispers(ADMIN)[0]

    # The turn

    async def turn(self, thread=None, *, chunks=CHUNKS, chunk_delay=0, delay=0):
        """A mention, two parallel calls and an answer. Returns the seconds from mention to answer."""
        thread, number = thread or Thread(), next(self._numbers)
        answer = f"Order {number} has shipped" + " and its parcel is on the way" * 8
        reply = Reply(answer, chunks=chunks, chunk_delay=chunk_delay, delay=delay / 2)
        self._plans[number] = thread.history, reply
        started = time.perf_counter()
        asked = await self.slack.mention(
            ASKER, f"Where is order {number}, and its parcel?", thread=thread.root
        )
        answered = await self.slack.answer(asked, answer)
        del self._plans[number]
        assert not self.model.violations, self.model.violations[:3]
        thread.root = thread.root or asked
        if thread.history is not None:
            thread.history += MESSAGES_A_TURN
        return answered - started

    def _respond(self, request):
        if not request.tools:
            return "They asked where several orders were, and all had shipped."
        said = [message for message in request.messages if message["role"] not in ("system", "developer")]
        since = 4 if said[-1]["role"] == "tool" else 1
        number = re.search(r"Where is order (\d+)", content_text(said[-since]))[1]
        history, reply = self._plans[int(number)]
        checks = {
            f"{len(said) - since} messages of history, not {history}": history in (None, len(said) - since),
            f"{len(request.tools)} tools": len(request.tools) in self.offered,
            "no stream": request.body.get("stream"),
            f"a wrong result: {request.last[:200]}": since == 1
            or all(number in content_text(m) and "shipped" in content_text(m) for m in said[-2:]),
        }
        self.model.violations += [f"{self.name} sent {fault}" for fault, holds in checks.items() if not holds]
        if since > 1:
            return reply
        wanted = [(f"get_{thing}_status", {"reference": number}) for thing in ("order", "parcel")]
        return calls(*wanted, delay=reply.delay)

    async def threads(self, number, history, width=10):
        """Threads that have reached this many messages through real turns."""
        # The same text in one chunk spares the peers' time. Errand's turns stay whole, for its profile.
        chunks = CHUNKS if self.name == "errand" else 1

        async def grow(_):
            thread = Thread()
            while thread.history < history:
                await self.turn(thread, chunks=chunks)
            return thread

        return await few_at_once(grow, range(number), width)

    async def turn_cpu(self, threads, **pace):
        """The mean CPU seconds of one more turn in each thread, taken one after another."""
        turns = few_at_once(lambda thread: self.turn(thread, **pace), threads, width=1)
        return (await self.cost(turns)).cpu / len(threads)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@asynccontextmanager
async def prepared(options, name="errand", **settings):
    """A bot that has yet to boot."""
    with TemporaryDirectory(prefix="errand-bench-") as folder:
        async with WatchedSlack() as slack, ScriptedModel(record=False) as model:
            bot = Bot(name, Path(folder), slack, model, options)
            bot.set_up(**settings)
            try:
                yield bot
                assert not (broken := slack.violations + model.violations), broken[:3]
            except Exception as error:
                if (log := bot.folder / "process.log").exists():
                    error.add_note(f"The log of {name} ends:\n{log.read_text()[-1500:]}")
                raise
            finally:
                await bot.stop()


@asynccontextmanager
async def running(options, name="errand", **settings):
    async with prepared(options, name, **settings) as bot:
        await bot.boot()
        yield bot


@asynccontextmanager
async def contenders(options):
    async with AsyncExitStack() as stack:
        bots = [await stack.enter_async_context(prepared(options, name)) for name in options.contenders]
        await asyncio.gather(*(bot.boot() for bot in bots))
        yield bots


async def few_at_once(work, items, width=10):
    places = asyncio.Semaphore(width)

    async def one(item):
        async with places:
            return await work(item)

    return await asyncio.gather(*map(one, items))


async def interleaved(bots, rounds, measure):
    """For each bot, `await measure(bot, round)` of every round but round 0, which warms up."""
    samples = {bot: [] for bot in bots}
    gc.freeze()  # or the harness's own collections would show as latency
    for number in range(rounds + 1):
        for bot in bots[::-1] if number % 2 else bots:
            samples[bot].append(await measure(bot, number))
    gc.unfreeze()
    return [samples[bot][1:] for bot in bots]


async def turn_costs(bots, *, rounds, turns, history=40, passes=1, **pace):
    """Each bot's median CPU seconds for a turn. A thread is measured `passes` times, centred on `history`."""
    first = history - passes // 2 * MESSAGES_A_TURN
    grown = await asyncio.gather(*(bot.threads(1 + rounds * turns, first) for bot in bots))
    queues = {bot: chain(threads[:1], cycle(threads[1:])) for bot, threads in zip(bots, grown, strict=True)}

    def measure(bot, number):
        return bot.turn_cpu(list(islice(queues[bot], turns if number else 1)), **pace)

    return [median(samples) for samples in await interleaved(bots, rounds * passes, measure)]
