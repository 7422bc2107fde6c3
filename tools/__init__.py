"""Tools. These are the names that a tool file imports."""

from tools.decorator import tool
from tools.definition import Context, ToolError, Unconfirmed
from tools.signature import Stated

__all__ = ["Context", "Stated", "ToolError", "Unconfirmed", "tool"]
