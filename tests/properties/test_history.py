"""Guarantee 6: whatever a thread has been through, each request is well formed and fits the window."""

import asyncio
import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.playground import Reply, calls
from tests.properties.onlooker import is_waiting
from tests.properties.stage import examples, is_housekeeping, stage
from tests.scene import ASKER, COLLEAGUE

ANSWER = "That is all."


@dataclass(frozen=True)
class Text:
    """Kept short until it is needed, so that a failing example can be read."""

    unit: str
    times: int

    def __str__(self):
        return self.unit * self.times


texts = st.builds(
    Text, st.sampled_from(["word ", "订单", "4711", '"\\']), st.sampled_from([1, 150, 600, 5000])
)
one_call = st.one_of(
    st.tuples(st.just("get_report"), st.fixed_dictionaries({"lines": st.sampled_from([3, 150, 5000])})),
    st.tuples(st.just("get_stock"), st.fixed_dictionaries({"product": texts | st.just("missing")})),
    st.tuples(
        st.just("place_order"),
        st.fixed_dictionaries(
            {"product": st.sampled_from(["A001", "sold-out", "flaky"]), "quantity": st.integers(0, 2)},
            optional={"remark": texts},
        ),
    ),
    st.tuples(st.just("refund"), st.sampled_from([{"order": "small"}, {"order": "nowhere"}])),
    st.tuples(
        st.sampled_from(["get_stock", "no such tool!", "订单"]),
        st.sampled_from(['{"product": }', "[1]", "", '{"product": NaN}', '{"colour": 1}']),
    ),
)
steps = st.tuples(
    st.just("") | texts, st.lists(one_call, min_size=1, max_size=4), st.sampled_from([1, 1, 1, 8])
)
events = st.one_of(
    st.tuples(st.just("ask"), st.sampled_from([ASKER, COLLEAGUE]), texts, st.lists(steps, max_size=3), texts),
    st.tuples(st.just("click"), st.sampled_from(["Approve", "Deny"]), st.integers(0, 5)),
    st.tuples(st.sampled_from(["aside", "edit"]), texts),
    st.tuples(st.sampled_from(["restart", "delete"])),
)
SUMMARIES = {
    "short": "They talked.",
    "endless": "订单 and so on " * 4000,
    "refused": Reply(status=400, body={"error": {"message": "No."}}),
    "empty": "",
}


def reply_for(text, wanted, copies):
    def spelt_out(arguments):
        if isinstance(arguments, str):
            return arguments
        return {name: str(value) if isinstance(value, Text) else value for name, value in arguments.items()}

    reads = [call for call in wanted if call[0].startswith("get_")]
    wanted = [*wanted, *reads * (copies - 1)]
    return calls(*((name, spelt_out(arguments)) for name, arguments in wanted), text=str(text))


class Thread:
    def __init__(self, summary):
        self.summary, self.replies, self.asked = summary, [], []

    def respond(self, request):
        if is_housekeeping(request):
            return self.summary
        return self.replies.pop(0) if self.replies else ANSWER

    async def live(self, scene, event):
        slack, root = scene.slack, next(iter(self.asked), None)
        match event:
            case "ask", user, text, steps, answer:
                self.replies = [*(reply_for(*step) for step in steps), str(answer)]
                self.asked.append(await slack.mention(user, str(text), thread=root))
            case "click", button, which:
                if cards := list(filter(is_waiting, scene.cards(root))):
                    card = cards[which % len(cards)]
                    await slack.click(re.search(r"Asked by <@(\w+)>", scene.reads(card))[1], card, button)
            case "aside", text:
                await slack.say(COLLEAGUE, str(text), thread=root)
            case "edit", text:
                await slack.edit(self.asked[-1], str(text))
            case ("delete",) if len(self.asked) > 1:
                await slack.delete(self.asked.pop())
            case ("restart",):
                await scene.restart()
        await scene.settle()


@pytest.mark.parametrize("api", ["chat", "responses"])
@examples(10)
@given(
    window=st.sampled_from([3000, 8000]),
    stream=st.booleans(),
    distil=st.booleans(),
    summary=st.sampled_from(list(SUMMARIES)),
    story=st.lists(events, min_size=6, max_size=14),
)
def test_every_request_is_valid_and_within_budget(api, window, stream, distil, summary, story):
    toml = f'[model]\napi = "{api}"\nstream = {stream}\ncontext_tokens = {window}\n[agent]\ndistil = {distil}'
    hello = ("ask", ASKER, "hello", [], ANSWER)

    async def play():
        thread = Thread(SUMMARIES[summary])
        async with stage(thread.respond, window) as scene:
            await scene.start(toml.lower())
            for event in [hello, *story, hello]:
                await thread.live(scene, event)
            assert scene.model.violations == scene.slack.violations == []
            assert scene.model.overflows == 0
            assert max(request.tokens() for request in scene.model.requests) <= window * 7 / 8
            for request in scene.model.requests:
                assert (request.api, request.messages[0]["role"]) == (api, "system")
                assert not (is_housekeeping(request) and request.tools)
            assert scene.rows("SELECT error FROM requests WHERE purpose = 'step' AND error NOT NULL") == []
            assert scene.rows("SELECT state FROM turns WHERE state != 'done'") == []
            assert scene.said(thread.asked[0])[-1].startswith(ANSWER)

    asyncio.run(play())
