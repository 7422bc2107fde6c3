"""From what a model asked for to calls: each is either valid and permitted, or refused with the reason."""

import hashlib
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from difflib import get_close_matches
from string import ascii_letters, digits
from typing import Any, NoReturn

import jmespath
import orjson

from bot.agent.access import HELPERS
from bot.agent.setup import Setup
from bot.models.shapes import RawCall
from storage.records import Call, Message, Proposal, Turn
from tools.definition import Arguments, Tool, ToolError
from tools.schema import wire_name

MAX_CALLS_IN_STEP = 128
MAX_ARGUMENT_CHARACTERS = 100_000
MAX_ARGUMENT_DEPTH = 32
ID_ALPHABET = ascii_letters + digits


def call_id(seed: str | None = None) -> str:
    """Nine letters or digits, which every provider takes. The same seed gives the same id."""
    number = int.from_bytes(hashlib.sha256(seed.encode()).digest()) if seed else secrets.randbits(64)
    return "".join(ID_ALPHABET[number // 62**place % 62] for place in range(9))


def like_key(tool: Tool, arguments: Arguments) -> str | None:
    if tool.read_only:
        return None
    named = {name: arguments.get(name) for name in tool.key} or arguments
    return hashlib.sha256(orjson.dumps([tool.name, named], option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def new_call(
    tool: Tool, arguments: Arguments, origin: Turn | Call, *, step: int | None = None, id: str | None = None
) -> Call:
    return Call(
        id=id or call_id(),
        thread_id=origin.thread_id,
        turn_id=origin.id if isinstance(origin, Turn) else origin.turn_id,
        step=step,
        parent_id=None,
        asker=origin.asker,
        tool=tool.name,
        title=tool.title,
        read_only=tool.read_only,
        arguments=arguments,
        schema_hash=tool.schema_hash,
        like_key=like_key(tool, arguments),
    )


def parse_arguments(text: str) -> Arguments:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise ToolError(f"The arguments are longer than {MAX_ARGUMENT_CHARACTERS:,} characters.")
    try:
        arguments = _DECODER.decode(text)
        orjson.dumps(arguments)  # which refuses an integer too long to store
    except (ValueError, TypeError, RecursionError) as error:
        raise ToolError(f"The arguments are not usable JSON ({error}). Send one JSON object.") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be one JSON object.")
    if _depth(arguments) > MAX_ARGUMENT_DEPTH:
        raise ToolError(f"The arguments are nested more than {MAX_ARGUMENT_DEPTH} deep.")
    return arguments


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


# Not orjson, which would round a long integer without a word.
_DECODER = json.JSONDecoder(parse_constant=_no_constant)


def _depth(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


class Proposer:
    def __init__(
        self,
        setup: Setup,
        turn: Turn,
        permitted: Collection[str],
        was_stated: Callable[[str], Awaitable[bool]],
    ) -> None:
        self._setup, self._turn, self._permitted, self._was_stated = setup, turn, permitted, was_stated
        self._reads: list[Call] = []
        """Those made since the last write."""

    async def propose(
        self, raw_calls: Sequence[RawCall], history: Sequence[Message], step: int
    ) -> tuple[list[Proposal], list[Call]]:
        """The calls as they go into the history, and into the log."""
        # An answer that was folded away can be asked for again.
        self._reads = [read for read in self._reads if history and (read.step or 0) >= history[0].seq]
        proposals, calls = [], []
        for position, raw in enumerate(raw_calls[: MAX_CALLS_IN_STEP + 1]):
            name = wire_name(raw.name)
            arguments: Arguments = {}
            try:
                arguments = parse_arguments(raw.arguments)
                if position == MAX_CALLS_IN_STEP:
                    raise ToolError(f"Only {position} calls run in one step. This and any more were dropped.")
                call = await self._admit(self._callable(name), arguments, step)
            except ToolError as error:
                call = self._refused(name, arguments, step, error)
            proposals.append(Proposal(id=call.id, name=name, arguments=orjson.dumps(arguments).decode()))
            calls.append(call)
        if any(call.state == "proposed" for call in calls):
            self._reads = []
        return proposals, calls

    def _refused(self, name: str, arguments: Arguments, step: int, error: ToolError) -> Call:
        tool, turn = self._setup.registry.get(name), self._turn
        title, read_only = (tool.title, tool.read_only) if tool else (name, True)
        return Call(
            call_id(), turn.thread_id, turn.id, step, None, turn.asker, name, title, read_only, arguments,
            state="refused", reason=error.kind, result=str(error), settled_at=time.time(),
        )  # fmt: skip

    def _callable(self, name: str) -> Tool:
        tool = self._setup.registry.get(name)
        if tool is None or tool.internal:
            close = get_close_matches(name, self._permitted, n=3)
            hint = f" Did you mean {' or '.join(close)}?" if close else " Use only the tools on offer."
            raise ToolError(f"There is no tool called {name}.{hint}", "not_found")
        if not (name in self._permitted or (tool.group == HELPERS and self._permitted)):
            raise ToolError(f"This person may not use {name} here. Tell them so.", "not_permitted")
        return tool

    async def _admit(self, tool: Tool, arguments: Arguments, step: int) -> Call:
        call = new_call(tool, tool.validate(arguments), self._turn, step=step)
        for path in tool.stated:
            # Of what the model sent, so that a default need not have been stated.
            found = jmespath.search(path, arguments)
            for value in found if isinstance(found, list) else [found]:
                if value not in (None, "") and not await self._was_stated(str(value)):
                    raise ToolError(f"Nobody has stated {path} = {value}. Do not guess it: ask the user.")
        if tool.read_only and not self._setup.policy(tool).may_ask:
            if any((read.tool, read.arguments) == (call.tool, call.arguments) for read in self._reads):
                raise ToolError(
                    "You already made this exact call in this turn, and have its answer. Use that."
                )
            call.state = "running"
            self._reads.append(call)
        return call
