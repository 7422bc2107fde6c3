"""Chat Completions and Responses behind one small interface."""

from bot.models.conversation import Conversation
from bot.models.model import Model, Models
from bot.models.settings import ModelSettings, Prices
from bot.models.shapes import RESTART, Exchange, ModelError, Prompt, RawCall, Reply, Trouble
from bot.models.tokens import clip, estimate_tokens
from bot.models.transports import encode

__all__ = [
    "RESTART",
    "Conversation",
    "Exchange",
    "Model",
    "ModelError",
    "ModelSettings",
    "Models",
    "Prices",
    "Prompt",
    "RawCall",
    "Reply",
    "Trouble",
    "clip",
    "encode",
    "estimate_tokens",
]
