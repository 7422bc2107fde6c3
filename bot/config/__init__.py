"""Reading `errand.toml` and `.env`. Light to import, so that commands which only read the log start fast."""

import os
import re
import tomllib
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bot.config.settings import Config

FILE = "errand.toml"
DEFAULT_DATABASE = "errand.db"
VARIABLE = re.compile(r"\$\{(\w+)\}")


class ConfigError(Exception):
    """Something that the operator must mend. The message names the place and the fix."""


def load_config(folder: Path | None = None, environ: Mapping[str, str] | None = None) -> "Config":
    from bot.config.settings import parse_config

    folder = folder or Path.cwd()
    environ = load_environment(folder) if environ is None else environ
    return parse_config(_expand(_read_toml(folder), environ, ""), folder, environ)


def database_path(folder: Path) -> Path:
    name = _read_toml(folder).get("database", DEFAULT_DATABASE)
    return folder / Path(_expand(str(name), load_environment(folder), "database")).expanduser()


def load_environment(folder: Path) -> Mapping[str, str]:
    """Add `.env` to the process's environment, where users' tools can read it too."""
    from dotenv.parser import parse_stream

    for line in parse_stream(StringIO(_read(folder / ".env"))):
        if line.error or (line.key and line.value is None):
            text = line.original.string  # it starts with the blank lines before it
            number = line.original.line + text[: -len(text.lstrip())].count("\n")
            raise ConfigError(f".env, line {number}: write each line as NAME=value.")
        if line.key and line.value:
            try:
                os.environ.setdefault(line.key, line.value)
            except ValueError:
                raise ConfigError(
                    f".env: this locale can't hold the value of {line.key}. Set PYTHONUTF8=1."
                ) from None
    return os.environ


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise ConfigError(f"{path.name} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path} can't be read: {error.strerror}. Check its permissions.") from None


def _read_toml(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read(folder / FILE))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f'{FILE} is not valid TOML: {error}. Mend that line; text needs "straight quotes".'
        ) from None


def _expand(value: Any, environ: Mapping[str, str], place: str) -> Any:
    if isinstance(value, dict):
        return {key: _expand(item, environ, f"{place}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, environ, place) for item in value]
    if not isinstance(value, str):
        return value
    try:
        return VARIABLE.sub(lambda match: environ[match[1]], value)
    except KeyError as missing:
        name = missing.args[0]
        raise ConfigError(
            f"{FILE}: {place} uses ${{{name}}}, which is not set. Add it to .env, then start Errand again."
        ) from None
