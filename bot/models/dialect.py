"""Everything besides the prompt that shapes a request's body."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import orjson

from bot.models.settings import ModelSettings
from bot.models.shapes import Prompt
from storage.records import Message

Quirk = Literal[
    "no_tool_choice",
    "no_stream_options",
    "max_completion_tokens",
    "blank_reasoning",
    "blank_signature",
    "no_user_after_tool",
    "no_encrypted_reasoning",
]

# A gateway's address does not tell who is behind it, so quirks are learnt from the words of a refusal.
TELLTALES: dict[Quirk, str] = {
    "no_tool_choice": "tool_choice",
    "no_stream_options": "stream_options",
    "max_completion_tokens": "max_completion_tokens",
    "blank_reasoning": "reasoning_content",
    "blank_signature": "thought_signature",
    "no_user_after_tool": "role 'user' after role 'tool'",
    "no_encrypted_reasoning": "encrypted content is not supported",
}


@dataclass(frozen=True)
class Dialect:
    api: Literal["chat", "responses"]
    model: str
    producer: str
    """Stands for the endpoint and the model, and marks their extras."""
    stream: bool
    images: bool
    temperature: float | None
    tool_choice: str | None
    max_output_tokens: int | None
    extra_body: dict[str, Any]
    quirks: list[Quirk]

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        if not settings.name:
            raise ValueError("No model is named: set OPENAI_MODEL, or name under [model].")
        producer = f"{settings.transport} {settings.url.rstrip('/')} {settings.name}"
        return cls(
            api=settings.transport,
            model=settings.name,
            producer=hashlib.sha256(producer.encode()).hexdigest()[:12],
            stream=settings.stream,
            images=settings.images,
            temperature=settings.temperature,
            tool_choice=settings.tool_choice,
            max_output_tokens=settings.max_output_tokens,
            extra_body=settings.extra_body,
            quirks=["max_completion_tokens"] if settings.is_openai or settings.is_azure else [],
        )

    @cached_property
    def json(self) -> str:
        return orjson.dumps(self).decode()

    def having(self, quirk: Quirk) -> Self:
        return self if quirk in self.quirks else replace(self, quirks=[*self.quirks, quirk])

    def quirk_named_in(self, refusal: str) -> Quirk | None:
        refusal = refusal.lower()
        named = (quirk for quirk, words in TELLTALES.items() if words in refusal)
        return next((quirk for quirk in named if quirk not in self.quirks), None)

    def own_extras(self, message: Message) -> dict[str, Any] | None:
        extras = message.extras
        return extras if extras and extras.get("producer") == self.producer else None

    def offered_tools(self, prompt: Prompt) -> tuple[str, ...]:
        if prompt.force and "no_tool_choice" in self.quirks:
            return tuple(tool for tool in prompt.tools if orjson.loads(tool)["name"] == prompt.force)
        return tuple(prompt.tools)

    def choice(self, prompt: Prompt, forced: dict[str, Any]) -> str | dict[str, Any] | None:
        if not prompt.tools or "no_tool_choice" in self.quirks:
            return None
        if prompt.force:
            return forced
        # If every step had to call a tool, no turn could end.
        if self.tool_choice == "required" and prompt.messages and prompt.messages[-1].role == "tool":
            return None
        return self.tool_choice
