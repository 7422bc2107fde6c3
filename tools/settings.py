"""The sections of errand.toml that say which tools there are."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from tools.options import ConfigPath, Section
from tools.sources.settings import SourceSettings


class ToolsSection(Section):
    files: tuple[ConfigPath, ...] = ()
    builtin: tuple[Literal["shop", "weather"], ...] = ()
    fast_path: bool = False
    """Offer only find_tools at first, so that small talk pays for no schemas."""


class ShopSection(Section):
    database: ConfigPath = Field(default=Path("shop.db"), validate_default=True)


class ToolSettings(SourceSettings):
    tools: ToolsSection = ToolsSection()
    # Validated from an empty table, so that the default file is found beside the configuration.
    shop: ShopSection = Field(default={}, validate_default=True)
