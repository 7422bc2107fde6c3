"""Kill the real `errand run` again and again under mixed traffic, and count what was lost or repeated.

    python -m tests.benchmarks.faults [--kills 500] [--seed N]

Slack and the model misbehave throughout. Every count comes from outside the bot: what Slack shows, what
people clicked, and the ledger of effects that the sample tools keep. The seed fixes the traffic and the
delays, but not the scheduler, so two runs never die at quite the same places.
"""

import argparse
import asyncio
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.playground import LocalSlack, Message, Reply, ScriptedModel, calls, text_of
from tests.properties.onlooker import READING, button_value, field_of, is_waiting, unanswered_part
from tests.scene import ADMIN, ASKER, COLLEAGUE, Scene, is_card

WRITES = ("approved", "denied", "edited", "idempotent")
KINDS = ("plain", "slow", "long", "read", *WRITES)
LONG_PARAGRAPHS = 12
SLACK_FAULT_RATE = 0.05
MODEL_FAULT_RATE = 0.1
MODEL_FAULTS = (
    Reply(status=429, headers={"Retry-After": "0.1"}),
    Reply(status=500),
    Reply("This reply breaks off.", drop_after=2),
)
LONGEST_LIFE_SECONDS = 2.0
MEAN_GAP_SECONDS = 0.15
CLICK_SECONDS = 2
PATIENCE_SECONDS = 120


@dataclass
class Request:
    number: int
    kind: str
    message: Message | None = None
    approved_quantity: int | None = None

    @property
    def item(self):
        return f"item{self.number}x"

    @property
    def marks(self):
        """Words that only this request's answer holds, one in each paragraph."""
        return [f"mark{self.number}x{n}x" for n in range(LONG_PARAGRAPHS if self.kind == "long" else 2)]

    @property
    def answer(self):
        padding = " and so on" * (150 if self.kind == "long" else 3)
        return "\n\n".join(mark + padding for mark in self.marks)

    @property
    def call(self):
        if self.kind == "read":
            return "get_stock", {"product": self.item}
        if self.kind == "idempotent":
            return "send_invoice", {"order": self.item}
        return ("place_order", {"product": self.item, "quantity": 1}) if self.kind in WRITES else None


@dataclass
class Report:
    faults: dict[str, list]
    """The cases of each kind. All must be empty."""
    figures: dict[str, object]

    def __str__(self):
        lines = [f"{name}: {value}" for name, value in self.figures.items()]
        lines += [f"{name}: {len(cases)} {cases[:5] or ''}".strip() for name, cases in self.faults.items()]
        return "\n".join(lines)


class Trial:
    def __init__(self, scene, seed):
        self.scene, self.slack, self.seed = scene, scene.slack, seed
        self.requests: list[Request] = []
        self.threads: defaultdict[tuple, list[Request]] = defaultdict(list)
        self.people: list[asyncio.Task] = []
        self.exits: list[int] = []
        self.busy_kills = 0
        self._model_faults: Counter[int] = Counter()
        self._model_luck = random.Random(f"model {seed}")
        self._one_form = asyncio.Lock()

    async def run(self, kills):
        self.scene.configure()
        self.scene.model.responder = self._respond
        self.slack.patience = self.slack.trigger_lifetime = PATIENCE_SECONDS
        self.slack.fail_randomly(SLACK_FAULT_RATE, seed=self.seed)
        for kind in KINDS:
            await self._send(kind, None)
        async with asyncio.TaskGroup() as group:
            background = [group.create_task(self._traffic()), group.create_task(self._slow_tools())]
            await self._keep_killing(kills)
            for task in background:
                task.cancel()
        await self._finish()

    async def _keep_killing(self, kills):
        """Each successor starts while its predecessor lives, and stands by if it is ready first."""
        luck, delivery = random.Random(f"kills {self.seed}"), self.slack.delivery
        await self.scene.run_process()
        for _ in range(kills):
            doomed, connections = self.scene.process, delivery.connections
            try:
                with (self.scene.folder / "process.log").open("a") as log:
                    self.scene.process = await self.scene.launch("run", stderr=log)
                await asyncio.sleep(luck.uniform(0, LONGEST_LIFE_SECONDS))
                self.busy_kills += any(not person.done() for person in self.people)
            finally:
                with suppress(ProcessLookupError):
                    doomed.kill()
            self.exits.append(await doomed.wait())
            await self.slack.until(lambda before=connections: delivery.connections > before)

    async def _finish(self):
        """The last process gets to finish everything. Whatever is still open then is counted."""
        process = self.scene.process
        await asyncio.wait(self.people, timeout=PATIENCE_SECONDS)
        # A set-aside notice may have sent the wrong person home.
        self.people += [asyncio.create_task(self._see_through(request)) for request in self.requests]
        await asyncio.wait(self.people, timeout=PATIENCE_SECONDS / 4)
        for person in self.people:
            person.result() if person.done() else person.cancel()
        await self.slack.until(lambda: not self.slack.delivery.unacked)
        process.terminate()
        await asyncio.wait_for(process.wait(), PATIENCE_SECONDS)

    # The model and the tools

    def _respond(self, asked):
        news = " ".join(unanswered_part(asked))
        outcomes = [self.requests[int(number)] for number in re.findall(r"item(\d+)x", news)]
        question = re.search(r"request(\d+)$", asked.last)
        request = self.requests[int(question[1])] if question else outcomes[-1]
        # Never so often that the bot rightly gives up.
        if self._model_luck.random() < MODEL_FAULT_RATE and self._model_faults[request.number] < 3:
            self._model_faults[request.number] += 1
            return self._model_luck.choice(MODEL_FAULTS)
        text = "\n\n".join(outcome.answer for outcome in outcomes)
        if question and request.call:
            return calls(request.call, text=text)
        if question:
            text = f"{text}\n\n{request.answer}".strip()
        return Reply(text, chunks=8, chunk_delay=0.17 if request.kind == "slow" else 0.01)

    async def _slow_tools(self):
        """Half of the time a tool hangs after its effect, so that kills land there too."""
        luck, tools = random.Random(f"tools {self.seed}"), ("place_order", "send_invoice", "get_stock")
        while True:
            try:
                for tool in tools:
                    self.scene.hold(tool)
                await asyncio.sleep(luck.uniform(0, 0.6))
            finally:
                for tool in tools:
                    self.scene.release(tool)
            await asyncio.sleep(luck.uniform(0, 0.6))

    # People

    async def _traffic(self):
        luck = random.Random(f"traffic {self.seed}")
        while True:
            await self.slack.until(lambda: self.slack.connected)
            await asyncio.sleep(luck.expovariate(1 / MEAN_GAP_SECONDS))
            earlier = luck.choice(self.requests[-8:]).message
            if luck.random() < 0.1:
                await self.slack.redeliver(earlier)
            await self._send(luck.choice(KINDS), earlier if luck.random() < 0.25 else None)

    async def _send(self, kind, thread):
        request = Request(len(self.requests), kind)
        self.requests.append(request)
        request.message = await self.slack.mention(ASKER, f"request{request.number}", thread=thread)
        self.threads[request.message.root].append(request)
        self.people.append(asyncio.create_task(self._see_through(request)))

    async def _see_through(self, request):
        """A click that a dying process never acked is lost, so people look again and click again."""
        while True:
            if card := next(filter(is_waiting, self._cards(request)), None):
                with suppress(TimeoutError):
                    await self._decide(request, card)
            elif request not in self._unanswered(request.message):
                return
            await asyncio.sleep(0.1)

    def _unanswered(self, message):
        """Those in its thread. A turn that is set aside takes one question with it, and the model's
        word on any cards that were decided meanwhile. Those cards show their outcomes themselves.
        """
        said = " ".join(text_of(reply) for reply in self.slack.replies(message) if not reply.streaming)
        missing = [r for r in self.threads[message.root] if not all(mark in said for mark in r.marks)]
        if set_aside := said.count(READING["set_aside_notice"]):
            missing = [r for r in missing if all(map(is_waiting, self._cards(r)))]
        return missing[set_aside:]

    async def _decide(self, request, card):
        await self.slack.until(lambda: self.slack.connected)
        quantity = int(field_of(card, "quantity") or 1)
        if request.kind == "denied":
            await self._click(COLLEAGUE, card, "Approve")
            await self._click(ASKER, card, "Deny")
        elif request.kind == "edited" and quantity == 1:
            await self._edit(card)
        else:
            request.approved_quantity = quantity
            await asyncio.gather(self._click(ASKER, card, "Approve"), self._click(ASKER, card, "Approve"))

    async def _edit(self, card):
        async with self._one_form:
            await self._click(ASKER, card, "Edit")
            form = self.slack.modals.pop(ASKER, None)
        if form and form.body.get("private_metadata") == button_value(card):
            answer = await asyncio.wait_for(self.slack.submit(ASKER, form, {"quantity": "2"}), CLICK_SECONDS)
            if not answer:  # saved, so this copy is stale
                await self._click(ASKER, card, "Approve")

    async def _click(self, user, card, button):
        with suppress(TimeoutError):
            await asyncio.wait_for(self.slack.click(user, card, button), CLICK_SECONDS)

    def _cards(self, request):
        return [card for card in self.scene.cards(request.message) if request.item in text_of(card)]

    # Counting

    def report(self):
        faults = {**self._effect_faults(), **self._thread_faults()}
        alerts = Counter(text for text in self.scene.direct(ADMIN) if "is unknown" in text)
        faults["duplicate alerts"] = [text for text, times in alerts.items() if times > 1]
        faults["broken rules of Slack or the model"] = self.slack.violations + self.scene.model.violations
        faults["exits of its own accord"] = [code for code in self.exits if code != -9]
        faults["integrity_check complaints"] = [
            row for row in self.scene.rows("PRAGMA integrity_check") if row != ("ok",)
        ]
        said = [text_of(message) for message in self.slack.messages.values()]
        keys = Counter(key for (key,) in self.scene.effects("key"))
        figures = {
            "kills": len(self.exits),
            "kills with requests open": self.busy_kills,
            "messages": len(self.requests),
            "effects": len(keys),
            "idempotent writes retried under the same key": sum(times > 1 for times in keys.values()),
            "outcomes reported as unknown": len(alerts),
            "set aside": sum(READING["set_aside_notice"] in text for text in said),
        }
        return Report(faults, figures)

    def _effect_faults(self):
        ledger = defaultdict(list)
        for effect in self.scene.effects():
            ledger[effect.get("product") or effect["order"]].append(effect)
        unapproved, repeated, untrue = [], [], []
        for request in self.requests:
            effects = ledger[request.item]
            if any(effect.get("quantity", 1) != request.approved_quantity for effect in effects):
                unapproved.append(request.item)
            if len({effect["key"] for effect in effects} if request.kind == "idempotent" else effects) > 1:
                repeated.append(request.item)
            true = ["unknown", "done"] if effects else ["unknown", "denied", "refused"]
            for card in self._cards(request):
                if not card.text.endswith(tuple(READING[f"state_{state}"] for state in true)):
                    untrue.append((request.item, card.text))
        return {
            "unapproved effects": unapproved,
            "repeated effects": repeated,
            "stale or untrue cards": untrue,
        }

    def _thread_faults(self):
        unanswered, answers, cards, previews = [], [], [], []
        for requests in self.threads.values():
            replies = self.slack.replies(requests[0].message)
            said = " ".join(text_of(reply) for reply in replies if not is_card(reply))
            unanswered += [(r.number, r.kind) for r in self._unanswered(requests[0].message)]
            answers += [(r.number, r.kind) for r in requests if any(said.count(m) > 1 for m in r.marks)]
            cards += [r.number for r in requests if len(self._cards(r)) > 1]
            previews += [
                (requests[0].number, text_of(reply)[:30])
                for reply in replies
                if reply.streaming or not text_of(reply).strip() or "This reply" in text_of(reply)
            ]
        return {
            "acked messages unanswered": unanswered,
            "duplicate answers": answers,
            "duplicate cards": cards,
            "leftover previews": previews,
        }


async def run(folder, kills, seed):
    started = time.monotonic()
    async with LocalSlack(rate_limits=False, minute=6) as slack, ScriptedModel(record=False) as model:
        scene = Scene(folder, slack, model)
        trial = Trial(scene, seed)
        try:
            await trial.run(kills)
        finally:
            await scene.stop()
        report = trial.report()
    report.figures["seconds"] = round(time.monotonic() - started)
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="errand-faults-"))
    print(f"The database, the ledger and the process log are kept in {folder}", flush=True)
    report = asyncio.run(run(folder, options.kills, options.seed))
    print(report)
    sys.exit(any(report.faults.values()))


if __name__ == "__main__":
    main()
