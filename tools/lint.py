"""What makes a model choose the wrong tool, or fill it in badly."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tools.definition import Tool
from tools.schema import declared
from tools.terms import terms

LONGEST_DESCRIPTION = 1024  # Some providers refuse more.
DEEPEST_NESTING = 2
ALIKE = 0.8
FEWEST_TERMS = 3
FILLER = frozenset(
    terms("tool function helper get do run handle process data info information thing stuff various")
)
FILLER |= frozenset(terms("工具 函数 处理 数据 信息 获取 相关"))
LIMIT = re.compile(
    r"\b(not|never|only|don['’]t|unless|instead)\b|不要|不用|不得|不能|不适|不可|勿|仅|只", re.I
)
CRYPTIC = re.compile(
    r"(?!id$|to$|cc$)[a-z]{1,2}\d*|(arg|param|p|val|var|field|tmp|flag)_?\d*|[b-df-hj-np-tv-xz]{4,}"
)
DATE_NAME = re.compile(r"(^|_)(date|datetime|birthday|deadline|since|until)($|_)|_(at|on)$|日期")
CHOICE_NAME = re.compile(r"(^|_)(status|priority|mode|level|kind|type)$|状态|类型")
CHOICE_PROSE = re.compile(r"\b(one of|either)\b|可选值|取值为|之一", re.I)


@dataclass(frozen=True, slots=True)
class Finding:
    tool: str
    rule: str
    message: str


def lint(registry: Mapping[str, Tool]) -> list[Finding]:
    """Internal tools are passed over, since no model reads them."""
    tools = [tool for tool in registry.values() if not tool.internal]
    findings = [
        Finding(tool.name, rule, message)
        for tool in tools
        for rule, message in (*_description(tool), *_parameters(tool.parameters, "", 1))
    ]
    return findings + list(_alike(tools))


def _description(tool: Tool) -> Iterator[tuple[str, str]]:
    text = tool.description.strip()
    if not text:
        yield "no-description", "has no description; say what it does and when to use it"
        return
    if len(set(terms(text)) - FILLER - set(terms(tool.name))) < FEWEST_TERMS:
        yield (
            "vague-description",
            "its description adds little to its name; say what it returns and when to use it",
        )
    if len(text) > LONGEST_DESCRIPTION:
        yield "long-description", f"its description has {len(text)} characters; keep to {LONGEST_DESCRIPTION}"
    if not tool.read_only and not LIMIT.search(text):
        yield "unbounded-write", 'it changes things but never says when not to use it; add "Not for …"'


def _parameters(schema: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    properties = declared(schema)
    if properties and depth > DEEPEST_NESTING:
        yield "deep-nesting", f"{prefix.rstrip('.')} is nested {depth} objects deep; flatten it"
        return
    for name, child in properties.items():
        path, shapes = prefix + name, list(_shapes(child))
        description = " ".join(str(shape.get("description", "")) for shape in shapes).strip()
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
        if not description:
            yield "undescribed-parameter", f"{path} has no description; say what goes in it, with an example"
        if CRYPTIC.fullmatch(words):
            yield "cryptic-parameter", f"{path} is a cryptic name; spell it out"
        if any(map(_is_free_text, shapes)):
            if DATE_NAME.search(words) or "yyyy" in description.lower():
                yield (
                    "free-text-date",
                    f"{path} looks like a date but takes any text; give it a date type or format",
                )
            elif CHOICE_NAME.search(words) or CHOICE_PROSE.search(description):
                yield (
                    "free-text-choice",
                    f"{path} looks like a choice but takes any text; list its values as an enum",
                )
        for shape in shapes:
            yield from _parameters({"properties": shape.get("properties")}, f"{path}.", depth + 1)


def _shapes(schema: Any) -> Iterator[Mapping[str, Any]]:
    """A schema, its alternatives and its items."""
    if isinstance(schema, Mapping):
        yield schema
        for keyword in ("anyOf", "oneOf", "allOf"):
            for part in schema.get(keyword, ()):
                yield from _shapes(part)
        yield from _shapes(schema.get("items"))


def _is_free_text(schema: Mapping[str, Any]) -> bool:
    return "string" in schema.get("type", ()) and not schema.keys() & {"enum", "const", "format", "pattern"}


def _alike(tools: Sequence[Tool]) -> Iterator[Finding]:
    vocabularies = [set(terms(tool.description)) for tool in tools]
    earlier_with: dict[str, list[int]] = defaultdict(list)
    for index, words in enumerate(vocabularies):
        shared = Counter(other for word in words for other in earlier_with[word])
        for other, count in sorted(shared.items()):
            if 2 * count >= ALIKE * (len(words) + len(vocabularies[other])):
                message = f"reads like {tools[other].name}; say in each how it differs from the other"
                yield Finding(tools[index].name, "alike", message)
                break
        for word in words:
            earlier_with[word].append(index)
