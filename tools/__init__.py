"""Tools: what a tool file imports."""

from tools.definition import Context, ToolError, Unconfirmed

__all__ = ["Context", "ToolError", "Unconfirmed"]
