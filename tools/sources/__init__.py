"""Tools declared in errand.toml: HTTP, OpenAPI, SQL, MCP and documents."""

from tools.sources.pool import Sources

__all__ = ["Sources"]
