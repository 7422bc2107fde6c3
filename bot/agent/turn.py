"""One turn: hear what was said, then ask the model and run its calls until there is an answer or a card."""

from collections import Counter
from typing import Literal

from bot.agent import telling
from bot.agent.budget import budget_refusal
from bot.agent.definitions import Offered
from bot.agent.folding import Folder
from bot.agent.offer import Offer
from bot.agent.proposals import Proposer
from bot.agent.requests import Subject, ask
from bot.agent.services import Services
from bot.agent.steps import Steps
from bot.agent.stop import Stop, Stopped
from bot.agent.window import ONE_MESSAGE, Window, usable_tokens
from bot.agent.workspace import Heard, Person, Progress, Unreadable
from bot.models import estimate_tokens
from bot.models.shapes import ModelError, Prompt, Reply
from bot.words import say
from storage.records import QUIET, Call, Journal, Message, Outgoing, Turn, TurnState, Work

TOOLS_SHARE = 0.55  # of the window, at most
OVERFLOW_RETRIES = 3
AFTER_OVERFLOW = 0.65  # of the size that was refused
MIN_ROOM = 300


class TurnLoop:
    asker: Person
    offer: Offer

    def __init__(self, services: Services, work: Work, turn: Turn, window: Window, stop: Stop) -> None:
        self._services, self._store, self._work = services, services.store, work
        self.thread, self.turn, self.window, self.stop = work.thread, turn, window, stop
        self.setup = services.setup_for(work.thread)
        self.folder = Folder(services, self.setup, turn, work.thread.token_scale)
        self._journal, self._retracted = Journal(), False
        self._system = self.setup.system_prompt(work.thread.channel)
        self._usable = int(usable_tokens(self.setup.config.model) / work.thread.token_scale)
        self._people = window.speakers | {turn.asker}
        self._cards_open = any(call.state == "waiting" for call in work.calls)
        turn.variant = self.setup.variant

    async def run(self) -> TurnState:
        refusal = await self._meet_asker()
        progress = self._services.workspace.progress(self.thread, self.turn, self._language, self._people)
        replied = False
        try:
            state = await self._converse(progress, refusal)
            replied = bool(self._journal.posts)
            await progress.end_text()
            await self._store.end_turn(self.thread, self.turn, self._journal, state)
            return state
        finally:
            progress.close(replied=replied)

    async def _converse(self, progress: Progress, refusal: str | None) -> TurnState:
        steps = Steps(self._services, self.setup, self.thread, progress, self.stop)
        proposer = Proposer(self.setup, self.turn, self.offer.permitted, self._was_stated)
        step, after_crash = await self._catch_up(), True
        if self._retracted:
            return "stopped"
        while True:
            if step:
                step = await steps.advance(step, after_crash=after_crash)
                if not all(call.settled for call in step):
                    return "paused"
                await self._tell_results(step)
                if any(call.state == "expired" for call in step):
                    return "done"
            if refusal is not None or (refusal := await self._over_budget()):
                return await self._give_up(progress, "failed", refusal)
            if self.turn.steps >= self.setup.config.agent.max_steps:
                return await self._give_up(progress, "failed", self._say("step_limit", steps=self.turn.steps))
            try:
                reply = await self._ask(progress)
            except Stopped:
                return await self._give_up(progress, "stopped", self._say("stopped_turn"))
            except ModelError as error:
                return await self._give_up(progress, "failed", self._say(f"model_{error.trouble}"))
            previewed = await progress.end_text()
            if not reply.calls:
                self.turn.steps += 1
                self._add(Message("assistant", reply.text, extras=reply.extras))
                cut = f"\n\n{self._say('answer_cut')}" if reply.truncated else ""
                self._post("answer", reply.text + cut)
                return "done"
            step, after_crash = await self._record_step(proposer, reply, previewed), False

    # Before the loop

    async def _meet_asker(self) -> str | None:
        """Learn who asks and what they may use. Returns a refusal if they get no model at all."""
        services, permitted, key = self._services, frozenset[str](), None
        self.asker = Person(self.turn.asker, self.turn.asker)
        try:
            self.asker = await services.workspace.person(self.turn.asker)
            permitted = await services.permitted(self.setup, self.asker, self.thread.channel)
            if self.asker.kind != "member" and not permitted:
                key = "members_only"
        except Unreadable:
            key = "unreadable"
        self._language = services.language(self.asker)
        self.offer = Offer(self.setup, permitted)
        return key and ("" if self.asker.kind == "bot" else self._say(key))  # a word to a bot could loop

    async def _catch_up(self) -> list[Call]:
        """Bring the history up to date. Returns this turn's own open step, if it is resuming one."""
        work, window = self._work, self.window
        first, images = not window.last_seq, self.setup.config.model.images
        heard = await self._services.workspace.hear(self.thread, work.incoming, first=first, images=images)
        asked = (m.text for m in reversed(window.rows) if m.turn_id == self.turn.id and m.role == "user")
        self.offer.question = telling.heard_text(heard[-1]) if heard else next(asked, "")
        self._choose_tools()

        step = [call for call in work.calls if call.told is None]
        if step and step[0].turn_id == self.turn.id:
            return step
        await self._tell_results(step)
        for call in work.calls:
            late = call.settled and call.told not in (None, call.state)
            if late and (call.state in QUIET or call.asker == self.turn.asker):
                self._add(Message("user", telling.notice_text(call, await self._outcome(call, 1))))
                self._journal.told[call.id] = call.state
        known = {item.ts for item in heard if item.ts in window.heard}
        for item in heard:
            if item.change or item.ts not in known:
                self._hear(item, item.ts)
            elif item.asks:  # an edit added the mention: the question belongs at the end
                self._hear(item, None)
        self._retracted = bool(heard) and heard[-1].change == "deleted"  # while it waited its turn
        self._journal.heard = bool(work.incoming)
        return []

    def _hear(self, heard: Heard, ts: str | None) -> None:
        text = self._services.secrets.hide(telling.heard_text(heard))
        added = self._add(Message("user", text, images=heard.images or None, speaker=heard.speaker.id, ts=ts))
        self.offer.question = added.text
        self._people.add(heard.speaker.id)
        self.thread.crowded |= heard.speaker.id != self.thread.owner
        if heard.speaker.id == self.turn.asker and not heard.change:
            if heard.unread:
                self._post(
                    "notice", "\n".join(self._say(why, name=name) for name, why in heard.unread), own_row=True
                )
            if added.uncut_text:
                self._post("notice", self._say("message_cut", shown=len(added.text)), own_row=True)

    # One step

    async def _ask(self, progress: Progress) -> Reply:
        for _ in range(OVERFLOW_RETRIES):
            try:
                return await self._request(progress)
            except ModelError as error:
                if error.trouble != "overflow" or self.window.room < MIN_ROOM:
                    raise
                self._usable = int((self._usable - self.window.room + self.window.tokens) * AFTER_OVERFLOW)
        return await self._request(progress)

    async def _request(self, progress: Progress) -> Reply:
        window, force = self.window, self._forced_tool()
        tools = self._choose_tools()
        if window.room < MIN_ROOM:
            raise ModelError("overflow", "The system prompt leaves no room in model.context_tokens.")
        if window.tokens > window.room:
            await self._save()
            await self.folder.fold(window, self.offer.question)
        prompt = Prompt(
            self._system, window.messages, tools.definitions, force if force in tools.names else None
        )
        size = self._usable - window.room + window.tokens
        subject = Subject(
            self.turn.id, "step", size, window.summary.id if window.summary else None, window.last_seq
        )
        requests = self._journal.requests
        async with self.stop.allowed():
            reply = await ask(
                self._services, self.setup.config.model, prompt, subject, requests, progress.write
            )
        self.thread.token_scale = min(max(requests[-1].input_tokens / size, 1), 3)
        return telling.without_header(reply)

    def _choose_tools(self) -> Offered:
        needed = {"withdraw_request": self._cards_open, "read_result": self.window.has_cut_result}
        helpers = [name for name in needed if needed[name]]
        tools = self.offer.tools(self.window.rows, int(self._usable * TOOLS_SHARE), helpers)
        self.window.room = self._usable - estimate_tokens(self._system) - tools.tokens
        return tools

    def _forced_tool(self) -> str | None:
        channel = self.setup.config.channels.get(self.thread.channel)
        if channel and channel.first_tool and not self.turn.steps and self.turn.cause == "message":
            self.offer.wanted.append(channel.first_tool)
            return channel.first_tool
        return None

    async def _record_step(self, proposer: Proposer, reply: Reply, previewed: bool) -> list[Call]:
        proposals, calls = await proposer.propose(reply.calls, self.window.rows, self.window.last_seq + 1)
        self._add(Message("assistant", reply.text, proposals, extras=reply.extras))
        if previewed or (reply.text.strip() and any(call.state == "proposed" for call in calls)):
            self._post("remark", reply.text)
        self._journal.calls += calls
        self.turn.steps += 1
        await self._save()
        return calls

    async def _was_stated(self, value: str) -> bool:
        if self._journal.messages:
            await self._save()
        return await self._store.was_stated(self.thread.id, value)

    async def _tell_results(self, step: list[Call]) -> None:
        """A step's results enter the history together, so that each call has exactly one."""
        for call in step:
            self._add(Message("tool", await self._outcome(call, len(step)), call_id=call.id))
            self._journal.told[call.id] = call.state if call.settled else "open"

    async def _outcome(self, call: Call, among: int) -> str:
        result, tokens = call.result, self.result_tokens(among)
        if estimate_tokens(result) > tokens:
            distilled = self.setup.config.agent.distil and await self.folder.distil(call, tokens)
            result = distilled or telling.cut_result(call, tokens)
        return telling.outcome_text(call, result)

    def result_tokens(self, among: int) -> int:
        return max(
            min(self.setup.config.agent.result_tokens, self.window.share(ONE_MESSAGE) // among - 60), 40
        )

    # Ending without an answer

    async def _over_budget(self) -> str | None:
        return await budget_refusal(self._store, self.setup.config.budget, self.asker, self._language)

    async def _give_up(self, progress: Progress, state: TurnState, why: str) -> TurnState:
        """Say why, and what was and was not done."""
        calls = await self._store.calls_of_turn(self.turn.id) if self.turn.steps else []
        tally = Counter((call.title, call.state) for call in calls if not call.parent_id)
        lines = [
            f"• {title} ×{count}: {self._say(f'state_{state}')}" for (title, state), count in tally.items()
        ]
        if why:
            text = "\n".join([why, *lines])
            self._add(Message("assistant", text))
            self._post("notice", text)
        return state

    # The journal

    def _add(self, message: Message) -> Message:
        message.turn_id = self.turn.id
        self._journal.messages.append(self.window.add(message))
        return message

    def _post(self, kind: Literal["answer", "remark", "notice"], text: str, *, own_row: bool = False) -> None:
        people = sorted(self._people) if kind != "notice" and "<@" in text else []
        row = Outgoing(kind, self.thread.channel, self.thread.ts, text, self._language, people)
        row.turn_id = None if own_row else self.turn.id
        self._journal.posts.append(row)

    async def _save(self) -> None:
        journal, self._journal = self._journal, Journal()
        await self._store.save_turn(self.thread, self.turn, journal)

    def _say(self, key: str, **values: object) -> str:
        return say(self._language, key, **values)
