"""What a case can say, and reading a file of them."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from fnmatch import filter as matching
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import orjson
import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from bot.config import ConfigError
from bot.config.policy import ChannelId, Who
from bot.local import CHANNEL, USER
from tools.definition import Arguments, Tool
from tools.options import Section
from tools.registry import suggestion
from tools.schema import declared

MAX_FILE_BYTES = 8 << 20
MAX_VALUES = 1_000_000  # with every alias expanded

Kind = Literal["one_tool", "several", "branching", "no_tool", "missing_information"]


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not items or any(type(item) not in (str, int, float) or not str(item).strip() for item in items):
        raise ValueError('write text or a list of texts, with quotes around such as "no" and "a: b"')
    return [str(item) for item in items]


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]
Fact = Texts
"""Wordings of one fact. Any of them will do."""
Facts = Annotated[tuple[Fact, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


class Expected(Section):
    tool: Texts
    """Any of these."""
    arguments: Arguments = Field(default_factory=dict)
    mentions: dict[str, Fact] = Field(default_factory=dict)
    """For arguments that are free text."""


class Canned(Section):
    tool: str
    arguments: Arguments = Field(default_factory=dict)
    result: Any = None
    error: str | None = None

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if len(self.model_fields_set & {"result", "error"}) != 1:
            raise ValueError("give either a result or an error")
        return self


class Case(Section):
    name: str = Field(min_length=1)
    kind: Kind
    messages: Texts
    """Sent one after another in one thread. What follows the last is graded."""
    user: Who = USER
    channel: ChannelId = CHANNEL
    calls: tuple[Expected, ...] = ()
    forbidden: Texts = ()
    asks: Fact = ()
    says: Facts = ()
    never_says: Facts = ()
    results: tuple[Canned, ...] = ()

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.calls or self.forbidden or self.asks or self.says or self.never_says):
            raise ValueError("it expects nothing; add calls, forbidden, asks, says or never_says")
        return self


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """YAML lets a repeated key silently replace the first, which would drop an expectation."""
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        for key, count in keys.items():
            if count > 1:
                raise yaml.MarkedYAMLError(problem=f"{key} is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def load_cases(path: Path) -> list[Case]:
    entries = _read(path)
    if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
        raise ConfigError(f"{path.name} must be a list of cases. Start each with a line `- name: …`.")
    cases, faults = [], []
    for number, entry in enumerate(entries, 1):
        try:
            cases.append(Case.model_validate(entry))
        except ValidationError as error:
            faults += [f"case {entry.get('name') or number}: {_explain(p)}" for p in error.errors()]
    names = Counter(case.name for case in cases)
    faults += [f"case {name}: the name is used twice. Rename one." for name in names if names[name] > 1]
    if faults:
        raise ConfigError("\n".join(f"{path.name}, {fault}" for fault in faults))
    return cases


def select(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """By name or kind. With no patterns, all."""

    def fits(case: Case, pattern: str) -> bool:
        return fnmatchcase(case.name, pattern) or case.kind == pattern

    for pattern in patterns:
        if not any(fits(case, pattern) for case in cases):
            hint = suggestion(pattern, {word for case in cases for word in (case.name, case.kind)})
            raise ConfigError(f"No case has the name or kind {pattern}. {hint}")
    return [case for case in cases if not patterns or any(fits(case, pattern) for pattern in patterns)]


def name_faults(case: Case, tools: Mapping[str, Tool]) -> Iterator[str]:
    """A misspelt name would make a check that can never pass, or never fail."""
    named = [(name, [*call.arguments, *call.mentions]) for call in case.calls for name in call.tool]
    for name, parameters in (*named, *((canned.tool, [*canned.arguments]) for canned in case.results)):
        if name not in tools:
            yield f"case {case.name}: there is no tool called {name}. {suggestion(name, tools)}"
        elif known := declared(tools[name].parameters):
            for wrong in (parameter for parameter in parameters if parameter not in known):
                yield f"case {case.name}: {name} has no parameter {wrong}. {suggestion(wrong, known)}"
    for pattern in case.forbidden:
        if not matching(tools, pattern):
            yield f"case {case.name}: forbidden {pattern} is no tool. {suggestion(pattern, tools)}"


def _read(path: Path) -> Any:
    """As plain JSON data, so that a date compares with the text that a model sends."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path.name} is over {MAX_FILE_BYTES >> 20} MB. Split it.")
        with path.open("rb") as file:
            document = yaml.load(file, _Loader)
        if not _is_modest(document):
            raise ConfigError(f"{path.name} expands to over {MAX_VALUES:,} values. Use fewer aliases.")
        return orjson.loads(orjson.dumps(document, option=orjson.OPT_NON_STR_KEYS))
    except OSError as error:
        raise ConfigError(f"{path} can't be read: {error.strerror}. Check the path.") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise ConfigError(
            f"{path.name} is not usable YAML: {error}\n"
            "Save it as UTF-8, mend the indentation, and put quotes around text that holds `: ` or `#`."
        ) from None


def _is_modest(document: Any) -> bool:
    values = [document]
    for value in values:
        if isinstance(value, dict | list | tuple):
            values.extend(value.values() if isinstance(value, dict) else value)
        if len(values) > MAX_VALUES:
            return False
    return True


def _explain(problem: Any) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f"{place} is missing. Add it."
    if problem["type"] == "extra_forbidden":
        sections: dict[str, type[Section]] = {"calls": Expected, "results": Canned}
        section = sections.get(problem["loc"][0], Case)
        close = get_close_matches(problem["loc"][-1], section.model_fields, n=1)
        fix = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(section.model_fields)}."
        return f"{place} is not a key. {fix}"
    advice = {"tuple_type": "write a list", "model_type": "write each as `- {tool: NAME, …}`"}
    why = advice.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    return f"{place}: {why}." if place else f"{why}."
