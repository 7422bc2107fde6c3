"""Everything that `errand.toml` and the environment can say."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, PrivateAttr, ValidationError

from bot.config import DEFAULT_DATABASE, FILE, ConfigError
from bot.config.policy import ChannelId, ToolPattern, ToolPolicy, Who
from bot.models import ModelSettings
from tools.options import ConfigPath, Section
from tools.settings import ToolSettings

MODEL_VARIABLES = {"name": "OPENAI_MODEL", "base_url": "OPENAI_BASE_URL", "api_key": "OPENAI_API_KEY"}


class HttpSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=3000, ge=0, le=65535)


class AgentSettings(Section):
    prompt: str | None = None
    max_steps: int = Field(default=10, ge=1)
    result_tokens: int = Field(default=4000, ge=100)
    distil: bool = False


class ChannelSettings(Section):
    instructions: str = ""
    tools: tuple[ToolPattern, ...] | None = None
    first_tool: ToolPattern | None = None


class BudgetSettings(Section):
    """Daily limits, from midnight UTC."""

    user_tokens: int | None = Field(default=None, ge=0)
    user_cost: float | None = Field(default=None, ge=0)
    total_tokens: int | None = Field(default=None, ge=0)
    total_cost: float | None = Field(default=None, ge=0)


class CanarySettings(Section):
    """A candidate has no policy of its own, so it can loosen none."""

    name: str = Field(default="candidate", min_length=1)
    share: float = Field(default=0.1, ge=0, le=1)
    prompt: str | None = None
    descriptions: dict[ToolPattern, str] = Field(default_factory=dict)
    files: tuple[ConfigPath, ...] = ()
    model: ModelSettings | None = None


class Config(ToolSettings):
    database: ConfigPath = Field(default=Path(DEFAULT_DATABASE), validate_default=True)
    admins: tuple[Who, ...] = ()
    alerts_channel: ChannelId | None = None
    language: Literal["auto", "en", "zh"] = "auto"
    retention_days: int | None = Field(default=None, ge=1)
    http: HttpSettings = HttpSettings()
    model: ModelSettings
    summary_model: ModelSettings | None = None
    agent: AgentSettings = AgentSettings()
    channels: dict[ChannelId, ChannelSettings] = Field(default_factory=dict)
    budget: BudgetSettings = BudgetSettings()
    policy: dict[ToolPattern, ToolPolicy] = Field(default_factory=dict)
    canary: CanarySettings | None = None
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def model_post_init(self, context: Any) -> None:
        self._folder = context["folder"] if context else self._folder

    @property
    def folder(self) -> Path:
        return self._folder


def parse_config(document: dict[str, Any], folder: Path, environ: Mapping[str, str]) -> Config:
    variables = _complete_models(document, environ)
    try:
        return Config.model_validate(document, context={"folder": folder})
    except ValidationError as error:
        raise ConfigError(
            "\n".join(_explain(cause, variables) for cause in _causes(error.errors()))
        ) from None


def _complete_models(document: dict[str, Any], environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the places that were filled from the environment, each with its variable."""
    model = document.setdefault("model", {})
    if not isinstance(model, dict):
        raise ConfigError(f'{FILE}: model is a table. Write [model], and name = "…" under it.')
    taken = {key: name for key, name in MODEL_VARIABLES.items() if environ.get(name) and key not in model}
    model |= {key: environ[name] for key, name in taken.items()}
    canary = document.get("canary")
    candidate = canary.get("model") if isinstance(canary, dict) else None
    for other in (model.get("fallback"), document.get("summary_model"), candidate):
        # A model at another address must not be sent this one's key.
        if isinstance(other, dict) and "base_url" not in other:
            for key in model.keys() & {"name", "base_url", "api_key", "api", "headers", "context_tokens"}:
                other.setdefault(key, model[key])
    return {f"model.{key}": name for key, name in taken.items()}


def _causes(problems: list[Any]) -> list[Any]:
    """Without "too short" for a list whose only items have faults of their own."""
    inner = {problem["loc"][:-1] for problem in problems}
    return [p for p in problems if not (p["type"] == "too_short" and p["loc"] in inner)]


def _explain(problem: Any, variables: Mapping[str, str]) -> str:
    place = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] in ("tuple_type", "list_type"):
        fix = f"[[{place}]], with double brackets" if isinstance(problem["input"], dict) else '["…"]'
        return f"{FILE}: {place} is a list. Write it as {fix}."
    if problem["type"] != "extra_forbidden":
        source = variables.get(place, f"{FILE}: {place}")
        return f"{source}: {problem['msg'].removeprefix('Value error, ')}."
    close = get_close_matches(str(problem["loc"][-1]).lower(), setting_names(), n=1)
    if not close:
        return f"{FILE}: {place} is not a setting. Remove it."
    if close[0] == problem["loc"][-1]:
        return f"{FILE}: {place} is not a setting. {close[0]} belongs under another [table], or above all."
    return f"{FILE}: {place} is not a setting. Did you mean {close[0]}?"


def setting_names() -> set[str]:
    names: set[str] = set()
    seen: set[type] = set()
    kinds: list[Any] = [Config]
    while kinds:
        kind = kinds.pop()
        kinds.extend(get_args(kind))
        if isinstance(kind, type) and issubclass(kind, BaseModel) and kind not in seen:
            seen.add(kind)
            names.update(field.alias or name for name, field in kind.model_fields.items())
            kinds.extend(field.annotation for field in kind.model_fields.values())
    return names
