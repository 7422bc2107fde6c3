from bot.models.settings import ModelSettings
from bot.models.tokens import clip, estimate_tokens

__all__ = ["ModelSettings", "clip", "estimate_tokens"]
