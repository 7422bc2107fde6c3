"""Guarantees 1 to 6, whatever people, the operator and crashes do, and in whatever order."""

import asyncio
import re
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from functools import wraps

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from bot.playground import buttons_of, calls
from tests.properties.rulebook import FINANCE, GUEST, POLICIES, Consent, Shown
from tests.properties.stage import examples, is_housekeeping, stage
from tests.scene import ADMIN, ASKER, BOSS, COLLEAGUE, LI, is_card

WINDOW = 4000
WRITES = ("place_order", "refund", "send_invoice")
ACTIONS = {
    "waiting": ("card_approve", "card_approve", "card_deny"),
    "unknown": ("card_done", "card_failed"),
    "expired": ("card_ask_again",),
}

anyone = st.sampled_from([ASKER, BOSS, COLLEAGUE, ADMIN, GUEST, "U0OUTSIDER"])
askers = st.sampled_from([ASKER, COLLEAGUE, BOSS])
policies = st.sampled_from(POLICIES)
plans = st.lists(st.sampled_from(["place_order", *WRITES, "get_stock"]), max_size=3)
picks = st.integers(0, 11)


def on_the_loop(method):
    @wraps(method)
    def run(self, **arguments):
        self.runner.run(method(self, **arguments))
        self.runner.run(self.scene.settle())

    return run


def pick(things, number):
    """Counting back from the newest."""
    return things[-1 - number % len(things)]


def call_of(effect):
    return effect["key"].removeprefix("errand-")


class LifeCycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        self.scene = self.runner.run(self.stack.enter_async_context(stage(self.respond, WINDOW)))
        self.slack = self.scene.slack
        self.slack.trigger_lifetime = self.slack.patience
        self.slack.users[LI].locale = "en-US"
        self.consent = Consent()
        self.mentions, self.plans, self.askers, self.amounts = [], [], {}, {}
        self.copies = []  # every version of a card with buttons that anyone may still have on screen
        self.editors, self.closed = defaultdict(set), {}
        self.effects_checked = 0

    def teardown(self):
        with self.runner:
            self.runner.run(self.stack.aclose())

    def respond(self, request):
        if is_housekeeping(request):
            return "They talked."
        if asked := re.search(r"request(\d+)$", request.last):
            return calls(*self.plans[int(asked[1])], text=f"heard{asked[1]}x")
        if request.messages[-1]["role"] == "tool":
            step = next(message for message in reversed(request.messages) if message["role"] == "assistant")
            return step["content"].replace("heard", "finished")
        return "Noted."

    # What Slack shows

    @property
    def cards(self):
        return [message for message in self.slack.messages.values() if is_card(message)]

    @property
    def waiting(self):
        return [card for card in self.cards if Shown.on(card).state == "waiting"]

    def deciders(self, shown):
        return self.policy.deciders(
            self.askers[shown.item], self.editors[shown.call], shown, self.slack.groups
        )

    # What happens

    @initialize(policy=policies, user=askers, plan=plans)
    @on_the_loop
    async def begin(self, policy, user, plan):
        self.policy = policy
        await self.scene.start(self.toml)
        await self.send(user, ["place_order", *plan], None)

    @property
    def toml(self):
        return f"[model]\ncontext_tokens = {WINDOW}\n{self.policy.toml}"

    async def send(self, user, plan, thread):
        number, wanted = len(self.mentions), []
        for position, tool in enumerate(plan):
            item = f"item{number}x{position}"
            self.askers[item], self.amounts[item] = user, 100
            arguments = {"order" if tool in ("refund", "send_invoice") else "product": item}
            wanted.append((tool, arguments | ({"quantity": 3} if tool == "place_order" else {})))
        self.plans.append(wanted)
        self.scene.set_amounts(**self.amounts)
        self.mentions.append(await self.slack.mention(user, f"request{number}", thread=thread))

    async def one_of(self, cards, which):
        """Races decide which cards there are, and Hypothesis's choices must not depend on races.

        So no rule has a precondition: one that lacks a card asks for one, if the policy gives any.
        """
        if not cards():
            await self.send(COLLEAGUE, ["refund", "place_order"], None)
            await self.scene.settle()
            self.guarantees()
        return pick(cards(), which) if cards() else None

    @rule(user=askers, plan=plans, thread=st.none() | picks, crash_after=st.none() | st.integers(0, 6))
    @on_the_loop
    async def mention(self, user, plan, thread, crash_after):
        """`crash_after` counts the things that Slack sees happen first."""
        await self.send(user, plan, None if thread is None else pick(self.mentions, thread))
        if crash_after is not None:
            settled = asyncio.create_task(self.scene.settle())
            for _ in range(crash_after):
                change = asyncio.create_task(self.slack.next_change.wait())
                await asyncio.wait([settled, change], return_when=asyncio.FIRST_COMPLETED)
                change.cancel()
            settled.cancel()
            await self.scene.restart()

    @rule(which=picks, restart=st.booleans())
    @on_the_loop
    async def redeliver(self, which, restart):
        if restart:
            await self.scene.restart()
        before = len(self.slack.messages), len(self.scene.model.requests)
        await self.slack.redeliver(pick(self.mentions, which))
        await self.scene.settle()
        assert (len(self.slack.messages), len(self.scene.model.requests)) == before

    async def press(self, user, copy, action):
        """Returns whether the click ought to count."""
        shown, asker = Shown.on(copy), self.askers[Shown.on(copy).item]
        entitled = user == asker if action == "card_ask_again" else user in self.deciders(shown)
        counts = shown == Shown.on(self.slack.current(copy)) and (
            entitled or (action == "card_deny" and user == asker)
        )
        if counts and action == "card_approve":
            self.consent.votes[shown].add(user)
        elif counts and action == "card_ask_again":
            self.consent.asked_again.add(shown.call)
        elif counts and action != "card_deny":
            self.consent.recorded.add(shown.call)
        await self.slack.click(user, copy, action)
        return counts

    @rule(which=picks, clicks=st.lists(st.tuples(anyone, picks), min_size=1, max_size=3))
    @on_the_loop
    async def click_at_once_on_any_copy(self, which, clicks):
        if not (copy := await self.one_of(lambda: self.copies, which)):
            return
        before = self.cards
        actions = [(user, pick(ACTIONS[Shown.on(copy).state], button)) for user, button in clicks]
        counted = await asyncio.gather(*(self.press(user, copy, action) for user, action in actions))
        await self.scene.settle()
        if not any(counted):
            assert self.cards == before, "a click that must not count changed a card"
        elif any(counts and act != "card_approve" for counts, (_, act) in zip(counted, actions, strict=True)):
            assert Shown.on(self.slack.current(copy)) != Shown.on(copy), "a rightful click did nothing"

    @rule(which=picks, crash=st.sampled_from([True, False]))
    @on_the_loop
    async def all_who_may_approve(self, which, crash):
        if not (card := await self.one_of(lambda: self.waiting[::-1], which)):
            return
        shown, deciders = Shown.on(card), sorted(self.deciders(Shown.on(card)))
        for tool in WRITES if crash else ():
            self.scene.hold(tool)
        await asyncio.gather(*(self.press(user, card, "card_approve") for user in deciders * 2))
        if crash:
            await self.crash_in_the_middle_of_a_write()
        await self.scene.settle()
        if len(deciders) >= (self.policy.quorum or 1):
            assert Shown.on(self.slack.current(card)) != shown, "a full quorum did nothing"

    async def crash_in_the_middle_of_a_write(self):
        settled = asyncio.create_task(self.scene.settle())
        await self.slack.until(lambda: settled.done() or self.scene.effects()[self.effects_checked :])
        settled.cancel()
        cut_short = [(call_of(e), e["tool"]) for e in self.scene.effects()[self.effects_checked :]]
        await self.scene.stop()
        for call, _ in cut_short:
            assert self.scene.rows("SELECT state FROM calls WHERE id = ?", call) == [("running",)]
        for tool in WRITES:
            self.scene.release(tool)
        await self.scene.start()
        await self.scene.settle()
        for call, tool in cut_short:
            states = {shown.state for shown in map(Shown.on, self.cards) if shown.call == call}
            assert states <= {"done" if tool == "send_invoice" else "unknown"}

    @rule(which=picks, user=askers, quantity=st.sampled_from([9, 2, 0]))
    @on_the_loop
    async def edit(self, which, user, quantity):
        if not (card := await self.one_of(lambda: [c for c in self.waiting if Shown.on(c).quantity], which)):
            return
        shown = Shown.on(card)
        await self.slack.click(user, card, "Edit")
        form = self.slack.modals.pop(user, None)
        assert bool(form) == (user in {*self.deciders(shown), self.askers[shown.item]})
        if form:
            answer = await self.slack.submit(user, form, {"quantity": str(quantity)})
            self.slack.modals.pop(user, None)
            await self.scene.settle()
            assert Shown.on(self.slack.current(card)).quantity == (shown.quantity if answer else quantity)
            assert quantity or answer["errors"]
            if Shown.on(edited := self.slack.current(card)) != shown:
                self.editors[shown.call].add(user)
                await asyncio.gather(*(self.press(who, card, "card_approve") for who in self.deciders(shown)))
                await self.scene.settle()
                assert self.slack.current(card) == edited, "a click on the old copy counted"

    @rule(which=picks, ask_again=st.booleans())
    @on_the_loop
    async def expire(self, which, ask_again):
        if not (card := await self.one_of(lambda: self.waiting, which)):
            return
        shown = Shown.on(card)
        self.scene.rows("UPDATE calls SET remind_at = NULL, expires_at = 1 WHERE id = ?", shown.call)
        await self.slack.until(lambda: Shown.on(self.slack.current(card)).state == "expired")
        if ask_again:
            asker, expired = self.askers[shown.item], self.slack.current(card)
            await asyncio.gather(*(self.press(asker, expired, "card_ask_again") for _ in range(2)))

    @rule(policy=policies, restart=st.booleans())
    @on_the_loop
    async def change_policy(self, policy, restart):
        self.policy = policy
        await (self.scene.restart if restart else self.scene.reload)(self.toml)

    @rule(members=st.lists(st.sampled_from([BOSS, COLLEAGUE, ASKER, GUEST]), min_size=2, unique=True))
    def change_group(self, members):
        """Never fewer than a quorum: the bot refuses to start with such a policy."""
        self.slack.groups[FINANCE] = members

    @rule(amount=st.sampled_from([900, 200]))
    def change_facts(self, amount):
        self.amounts = dict.fromkeys(self.amounts, amount)
        self.scene.set_amounts(**self.amounts)

    # What must hold

    @invariant()
    def guarantees(self):
        self.every_message_has_one_answer()
        self.every_call_has_one_card_in_each_place_and_they_agree()
        self.what_ran_was_shown_to_the_right_people_and_approved()
        self.nothing_ran_twice()
        self.cards_tell_the_truth_and_stay_closed()
        self.every_request_was_valid()

    def every_message_has_one_answer(self):
        for number, mention in enumerate(self.mentions):
            said = " ".join(self.scene.said(mention))
            assert max(said.count(f"heard{number}x"), said.count(f"finished{number}x")) == 1

    def every_call_has_one_card_in_each_place_and_they_agree(self):
        shown = [(card.channel, Shown.on(card)) for card in self.cards]
        assert len({(channel, card.call) for channel, card in shown}) == len(shown)
        versions = {card for _, card in shown}
        assert len({card.call for card in versions}) == len(versions)
        firsts = Counter(card.item for card in versions if card.call not in self.consent.asked_again)
        assert set(firsts.values()) <= {1}
        self.copies += [card for card in self.cards if buttons_of(card) and card not in self.copies]

    def what_ran_was_shown_to_the_right_people_and_approved(self):
        effects = self.scene.effects()
        for effect in effects[self.effects_checked :]:
            item = effect.get("product") or effect["order"]
            assert self.askers[item] in (self.policy.users or [self.askers[item]])
            if self.policy.approval is False:
                continue
            shown = self.consent.last_approved(call_of(effect))
            assert shown, f"nobody approved {effect}"
            amount = self.amounts[item] if effect["tool"] == "refund" else None
            assert (shown.item, shown.quantity, shown.amount) == (item, effect.get("quantity"), amount)
            assert set(effect["approvers"]) <= self.consent.votes[shown]
            assert len(self.deciders(shown) & set(effect["approvers"])) >= (self.policy.quorum or 1)
        self.effects_checked = len(effects)

    def nothing_ran_twice(self):
        runs = [
            (
                effect.get("product") or effect["order"],
                effect["key"] if effect["tool"] == "send_invoice" else n,
            )
            for n, effect in enumerate(self.scene.effects())
        ]
        assert len(set(runs)) == len(dict(runs))

    def cards_tell_the_truth_and_stay_closed(self):
        ran = set(map(call_of, self.scene.effects()))
        for shown in map(Shown.on, self.cards):
            assert shown.state not in ("proposed", "running")
            if shown.call not in self.consent.recorded and shown.state != "unknown":
                assert (shown.call in ran) == (shown.state == "done")
            if shown.state not in ("waiting", "approved", "unknown"):
                self.closed.setdefault(shown.call, shown.state)
            assert self.closed.get(shown.call, shown.state) == shown.state

    def every_request_was_valid(self):
        assert self.scene.model.violations == self.slack.violations == []
        assert self.scene.model.overflows == 0


@pytest.fixture
def quick_clock(monkeypatch):
    monkeypatch.setattr("bot.service.TICK_SECONDS", 0.02)


def test_the_guarantees_hold_in_any_order_of_events(quick_clock):
    run_state_machine_as_test(LifeCycle, settings=examples(10, stateful_step_count=20))
