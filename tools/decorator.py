"""@tool: a function and its docstring become a Tool."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack, overload

import docstring_parser
from pydantic import PydanticUserError, ValidationError

from tools.definition import Arguments, Context, Tool
from tools.options import LoadError, ToolOptions
from tools.schema import wire_name
from tools.signature import Signature, context_parameters
from tools.threads import in_thread

Function = Callable[..., Any]


class Options(TypedDict, total=False):
    """See `Tool` for what each means."""

    name: str
    parameters: Mapping[str, Any]
    title: str
    description: str
    read_only: bool
    idempotent: bool
    timeout: float
    group: str
    examples: Sequence[str]
    lookup: str | Tool
    internal: bool
    key: Sequence[str]
    stated: Sequence[str]
    mask: Sequence[str]
    concurrency: int
    cache_seconds: float
    shared_cache: bool
    serve_stale: bool


@overload
def tool(function: Function, /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None, /, **options: Unpack[Options]
) -> Tool | Callable[[Function], Tool]:
    """Make a tool of a typed function. It asks for approval unless it is `read_only`."""
    if function is None:
        return lambda function: tool(function, **options)
    if not callable(function):
        raise LoadError(f"@tool takes options by name only, such as @tool(name={function!r})")
    try:
        return _build(function, dict(options))
    except ValidationError as error:
        why = "; ".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())
        raise LoadError(f"@tool on {function.__name__}: {why}") from error
    except PydanticUserError as error:
        why = "a parameter's type has no JSON form; use plain types, enums, dates or pydantic models"
        raise LoadError(f"@tool on {function.__name__}: {why} ({error.message.split('. ')[0]})") from error
    except (TypeError, NameError) as error:
        raise LoadError(f"@tool on {function.__name__}: {error}") from error


def _build(function: Function, options: dict[str, Any]) -> Tool:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a tool returns its result; replace `yield` with `return`")
    name = options.pop("name", function.__name__)
    docstring = docstring_parser.parse(inspect.getdoc(function) or "")
    contexts = context_parameters(function)
    typed: Callable[[Arguments], dict[str, Any]] = dict
    if (parameters := options.pop("parameters", None)) is not None:
        from tools.json_schema import schema_validator  # slow to load, and typed tools do without

        validate = schema_validator(parameters)
    else:
        described = {p.arg_name: " ".join(p.description.split()) for p in docstring.params if p.description}
        signature = Signature(function, described)
        parameters, validate, typed = signature.schema, signature.validate, signature.typed
        options["stated"] = ToolOptions(stated=options.get("stated", ())).stated or ()
        options["stated"] += signature.stated
    if isinstance(options.get("lookup"), Tool):
        options["lookup"] = options["lookup"].name

    async def invoke(arguments: Arguments, ctx: Context) -> Any:
        call = partial(function, **typed(arguments) | dict.fromkeys(contexts, ctx))
        result = call() if inspect.iscoroutinefunction(function) else await in_thread(call)
        return await result if inspect.isawaitable(result) else result

    plain = Tool(
        name=wire_name(name),
        title=name.replace("_", " ").strip().capitalize() if name.islower() else name,
        description=_prose(docstring.description or ""),
        parameters=parameters,
        validate=validate,
        invoke=invoke,
    )
    return ToolOptions(**options).apply(plain)


def _prose(text: str) -> str:
    """Undoes the source's line wrapping, and keeps paragraphs and lists."""
    return re.sub(r"(?<=\S)\n *(?![-*] |\d+\. )(?=\S)", " ", text).strip()
