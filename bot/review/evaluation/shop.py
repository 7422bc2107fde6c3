"""The shipped cases, and the sample shop that they are about."""

from pathlib import Path

from bot.config.settings import Config
from tools.options import ToolOptions
from tools.settings import ShopSection, ToolsSection
from tools.shop import add_samples, shop_tools

SHOP_CASES = Path(__file__).with_name("shop.yaml")


def sample_shop(config: Config, folder: Path) -> Config:
    """The operator's model, prompt, descriptions and candidate, on a new sample shop and nothing else."""
    database = folder / "shop.db"
    add_samples(database)
    names = {tool.name for tool in shop_tools(database)}
    canary = config.canary
    if canary:
        reworded = {name: words for name, words in canary.descriptions.items() if name in names}
        canary = canary.model_copy(update={"descriptions": reworded})
    return Config(
        model=config.model,
        summary_model=config.summary_model,
        agent=config.agent,
        language=config.language,
        canary=canary,
        tools=ToolsSection(builtin=("shop",), fast_path=config.tools.fast_path),
        shop=ShopSection(database=database),
        tool={
            name: ToolOptions(description=options.description, examples=options.examples)
            for name, options in config.tool.items()
            if name in names
        },
    )
