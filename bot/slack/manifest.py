"""The app's manifest, which is also the one list of the scopes that it needs."""

from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import orjson
import yaml


def manifest() -> dict[str, Any]:
    return dict(yaml.safe_load(files("bot.slack").joinpath("manifest.yml").read_text("utf-8")))


def missing_scopes(granted: str) -> list[str]:
    have = {scope.strip() for scope in granted.split(",")}
    return [scope for scope in manifest()["oauth_config"]["scopes"]["bot"] if scope not in have]


def creation_link() -> str:
    return "https://api.slack.com/apps?" + urlencode(
        {"new_app": 1, "manifest_json": orjson.dumps(manifest())}
    )
