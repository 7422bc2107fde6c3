"""From what the agent did with a case to a grade, and the reasons for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

import orjson

from bot.review.evaluation.cases import Case, Expected, Kind
from bot.review.evaluation.matching import agrees, holds, is_question, unfounded
from storage.records import Call
from storage.replay import RecordedTurn

Grade = Literal["full", "partial", "failed"]


@dataclass(frozen=True, slots=True)
class Trial:
    case: str
    kind: Kind
    turn: int
    grade: Grade
    faults: list[str]
    unfounded: list[str]
    """Figures in the answer that no tool result or message holds. They do not change the grade."""
    calls: list[str]
    answer: str | None
    tokens: int
    seconds: float


def grade(case: Case, turns: Sequence[RecordedTurn], answer: str | None, seconds: float) -> Trial:
    last = turns[-1]
    calls = [call for call in last.calls if not call.parent_id]
    pairs = _pair(case.calls, calls)
    wrong = [
        fault for at, call in enumerate(calls) if (fault := _wrong_call(case, call, expected=at in pairs))
    ]
    faults = wrong + [
        f"did not call {_spelt(' or '.join(wanted.tool), wanted.arguments | wanted.mentions)}"
        for number, wanted in enumerate(case.calls)
        if number not in pairs.values()
    ]
    faults += _answer_faults(case, answer) if answer is not None else [_why_no_answer(last)]
    results = (call.result for turn in turns for call in turn.calls if was_valid(call))
    return Trial(
        case=case.name,
        kind=case.kind,
        turn=last.turn.id,
        grade="full" if not faults else "partial" if pairs and not wrong else "failed",
        faults=faults,
        unfounded=unfounded(answer or "", [*case.messages, *results]),
        calls=[f"{_spelt(call.tool, call.arguments)} ({call.state})" for call in calls],
        answer=answer,
        tokens=sum(request.input_tokens + request.output_tokens for request in last.requests),
        seconds=round(seconds, 2),
    )


def was_valid(call: Call) -> bool:
    """It named a permitted tool with arguments that passed. Its lookup may still have refused it."""
    return bool(call.schema_hash)


def _pair(expected: Sequence[Expected], calls: Sequence[Call]) -> dict[int, int]:
    """Each call meets at most one expectation, and as many are met as can be. By position, call first."""
    pairs: dict[int, int] = {}

    def place(number: int, tried: set[int]) -> bool:
        for at, call in enumerate(calls):
            if at not in tried and _meets(call, expected[number]):
                tried.add(at)
                if at not in pairs or place(pairs[at], tried):
                    pairs[at] = number
                    return True
        return False

    for number in range(len(expected)):
        place(number, set())
    return pairs


def _meets(call: Call, wanted: Expected) -> bool:
    return (
        call.tool in wanted.tool
        and was_valid(call)
        and agrees(wanted.arguments, call.arguments)
        and all(holds(str(call.arguments.get(name) or ""), fact) for name, fact in wanted.mentions.items())
    )


def _wrong_call(case: Case, call: Call, *, expected: bool) -> str | None:
    if expected:
        return None
    if any(fnmatchcase(call.tool, pattern) for pattern in case.forbidden):
        return f"tried {_spelt(call.tool, call.arguments)}, which is forbidden"
    if not call.read_only and call.state != "refused":
        return f"proposed {_spelt(call.tool, call.arguments)}, a write that is not expected"
    return None


def _answer_faults(case: Case, answer: str) -> Iterator[str]:
    if case.asks and not (is_question(answer) and holds(answer, case.asks)):
        yield f"did not ask for {_either(case.asks)}"
    yield from (f"did not say {_either(fact)}" for fact in case.says if not holds(answer, fact))
    yield from (f'said "{words}"' for fact in case.never_says for words in fact if holds(answer, [words]))


def _why_no_answer(turn: RecordedTurn) -> str:
    error = turn.requests[-1].error if turn.requests else None
    notice = turn.own_messages[-1].text.partition("\n")[0]
    return f"gave no answer: {error or notice}"


def _spelt(tool: str, arguments: object) -> str:
    return f"{tool} {orjson.dumps(arguments).decode()}" if arguments else tool


def _either(wordings: Sequence[str]) -> str:
    return " or ".join(f'"{words}"' for words in wordings)
