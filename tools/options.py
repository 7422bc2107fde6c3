"""The pieces that every section of the configuration is built from."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from tools.definition import Tool
from tools.schema import wire_name


class LoadError(Exception):
    """Tools can't be loaded. The message names the place and the fix."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder") or Path.cwd()
    return Path(folder, path.expanduser()).absolute()


ConfigPath = Annotated[Path, AfterValidator(_beside_the_file)]
"""Relative to `folder` in the validation context, or else to the working folder."""


class ToolOptions(Section):
    """What an operator can say about any tool. Each is a field of `Tool`, and unset means unchanged."""

    title: str | None = Field(default=None, min_length=1)
    description: str | None = None
    read_only: bool | None = None
    idempotent: bool | None = None
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    group: str | None = None
    examples: tuple[str, ...] | None = None
    lookup: Annotated[str, AfterValidator(wire_name)] | None = None
    internal: bool | None = None
    key: tuple[str, ...] | None = None
    stated: tuple[str, ...] | None = None
    mask: tuple[str, ...] | None = None
    concurrency: int | None = Field(default=None, ge=1)
    cache_seconds: float | None = Field(default=None, ge=0)
    shared_cache: bool | None = None
    serve_stale: bool | None = None

    def apply(self, tool: Tool) -> Tool:
        changes = {
            name: value for name in ToolOptions.model_fields if (value := getattr(self, name)) is not None
        }
        if self.mask:  # Hiding one more field must not uncover those that the tool hides itself.
            changes["mask"] = tuple(dict.fromkeys(tool.mask + self.mask))
        return replace(tool, **changes) if changes else tool
