"""Logged requests, rebuilt exactly and sent again under another configuration. No tool is ever run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import orjson

from bot.agent import prompts
from bot.agent.proposals import parse_arguments
from bot.models import Exchange, ModelError, Prompt, RawCall, encode
from bot.review.rehearsal import Rehearsal, stop_if_hopeless
from storage.records import Request
from storage.replay import RecordedTurn
from tools.definition import ToolError
from tools.schema import wire_name

Verdict = Literal["same", "arguments", "tools", "error"]

ERASED = "its conversation, or part of it, has been erased"


def logged_prompt(turn: RecordedTurn, request: Request) -> Prompt:
    frame, limit = request.frame, request.frame.input_limit or 0
    if request.call_id:
        return prompts.distil_prompt(frame.system, turn.distilled[request.call_id], limit)
    summary = turn.summaries[request.summary_id] if request.summary_id else None
    after = summary.covers if summary else 0
    messages = prompts.conversation(summary, [m for m in turn.messages if after < m.seq <= request.last_seq])
    if request.purpose == "summary":
        return prompts.summary_prompt(frame.system, messages, limit)
    return Prompt(frame.system, messages, frame.tools, frame.force)


def logged_body(turn: RecordedTurn, request: Request) -> bytes:
    """What went over the wire, byte for byte."""
    return encode(request.frame.dialect, logged_prompt(turn, request))


@dataclass(frozen=True, slots=True)
class Choice:
    tool: str
    arguments: Any
    """The text as it came, if it is no JSON object."""


@dataclass(frozen=True, slots=True)
class Response:
    calls: list[Choice]
    text: str
    tokens: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Step:
    number: int
    verdict: Verdict
    logged: Response
    replayed: Response
    """After an error, its text is the provider's words."""


@dataclass(frozen=True, slots=True)
class ReplayedTurn:
    turn: int
    question: str = ""
    steps: list[Step] = field(default_factory=list)
    skipped: str | None = None


@dataclass(frozen=True, slots=True)
class Totals:
    turns: int
    skipped: int
    requests: int
    same: int
    other_arguments: int
    other_tools: int
    errors: int
    logged_tokens: int
    replayed_tokens: int
    """Both counts leave out requests that ended in an error."""
    changes: dict[str, int]
    """How often each choice of tools became another."""

    @classmethod
    def of(cls, turns: Sequence[ReplayedTurn]) -> Self:
        steps = [step for turn in turns for step in turn.steps]
        verdicts = Counter(step.verdict for step in steps)
        answered = [step for step in steps if step.verdict != "error"]
        changes = Counter(
            f"{_names(step.logged)} → {_names(step.replayed)}" for step in steps if step.verdict == "tools"
        )
        return cls(
            turns=len(turns),
            skipped=sum(bool(turn.skipped) for turn in turns),
            requests=len(steps),
            same=verdicts["same"],
            other_arguments=verdicts["arguments"],
            other_tools=verdicts["tools"],
            errors=verdicts["error"],
            logged_tokens=sum(step.logged.tokens for step in answered),
            replayed_tokens=sum(step.replayed.tokens for step in answered),
            changes=dict(changes.most_common()),
        )


class Replayer:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self._setup, self._registry = rehearsal.setup, rehearsal.setup.registry
        self._added = {name for name in rehearsal.added if not self._registry[name].internal}
        self._model = rehearsal.runtime.services.models.get(rehearsal.setup.config.model)
        self._hide = rehearsal.runtime.services.secrets.hide

    async def replay(self, turn: RecordedTurn) -> ReplayedTurn:
        """Each step starts from the logged history, whatever the replayed step before it chose."""
        if turn.erased:
            return ReplayedTurn(turn.turn.id, skipped=ERASED)
        said = [message.text for message in turn.own_messages if message.role == "user"]
        question = said[-1].partition("\n")[2] if said else ""
        replies = {m.seq: m for m in turn.own_messages if m.role == "assistant"}
        steps: list[Step] = []
        for request in turn.requests:
            reply = replies.get(request.last_seq + 1)
            if request.purpose == "step" and reply and not (request.trouble or request.error):
                choices = self._choices(RawCall(c["name"], c["arguments"]) for c in reply.calls or ())
                logged = _response(choices, reply.text, [request])
                prompt = self._today(logged_prompt(turn, request), turn.thread.channel)
                steps.append(await self._ask(len(steps) + 1, prompt, logged))
        return ReplayedTurn(turn.turn.id, question, steps, None if steps else "no model replied in it")

    def _today(self, logged: Prompt, channel: str) -> Prompt:
        """The tools that this person was offered then, as they are worded now, and the candidate's own."""
        offered = {orjson.loads(definition)["name"] for definition in logged.tools}
        names = sorted((offered & self._registry.keys()) | self._added) if offered else []
        tools = [self._registry[name].definition for name in names]
        force = logged.force if logged.force in names else None
        return Prompt(self._setup.system_prompt(channel), logged.messages, tools, force)

    async def _ask(self, number: int, prompt: Prompt, logged: Response) -> Step:
        exchanges: list[Exchange] = []
        try:
            reply = await self._model.ask(prompt, exchanges)
        except ModelError as error:
            words = self._hide(str(error))
            stop_if_hopeless(error.trouble, words)
            return Step(number, "error", logged, _response([], words, exchanges))
        replayed = _response(self._choices(reply.calls), reply.text, exchanges[-1:])
        return Step(number, _verdict(logged, replayed), logged, replayed)

    def _choices(self, calls: Iterable[RawCall]) -> list[Choice]:
        """As they would run, so that spelling out a default is no difference."""
        choices = []
        for call in calls:
            name = wire_name(call.name)
            arguments: Any = call.arguments
            with suppress(ToolError):
                arguments = parse_arguments(arguments)
                if name in self._registry:
                    arguments = self._registry[name].validate(arguments)
            choices.append(Choice(name, arguments))
        # The order of reads means nothing, since they run together. That of writes does.
        return sorted(choices, key=self._place)

    def _place(self, choice: Choice) -> tuple[bool, bytes]:
        if (tool := self._registry.get(choice.tool)) and not tool.read_only:
            return True, b""
        return False, orjson.dumps([choice.tool, choice.arguments], option=orjson.OPT_SORT_KEYS)


def _response(calls: list[Choice], text: str, costs: Sequence[Request | Exchange]) -> Response:
    tokens = sum((cost.input_tokens or 0) + (cost.output_tokens or 0) for cost in costs)
    return Response(calls, text, tokens, round(sum(cost.milliseconds for cost in costs) / 1000, 2))


def _verdict(logged: Response, replayed: Response) -> Verdict:
    if [call.tool for call in logged.calls] != [call.tool for call in replayed.calls]:
        return "tools"
    return "same" if logged.calls == replayed.calls else "arguments"


def _names(response: Response) -> str:
    return " + ".join(call.tool for call in response.calls) or "an answer"
