"""The catalogue of everything that the bot says in its own words, in English and Simplified Chinese."""

import tomllib
from functools import cache
from importlib.resources import files


@cache
def catalogue() -> dict[str, dict[str, str]]:
    pages = [page for page in files(__name__).iterdir() if page.name.endswith(".toml")]
    return {key: entry for page in pages for key, entry in tomllib.loads(page.read_text("utf-8")).items()}


def say(language: str, key: str, /, **values: object) -> str:
    """Plain text. Whoever puts it into markup escapes it, or the values."""
    return catalogue()[key][language].format(**values)
