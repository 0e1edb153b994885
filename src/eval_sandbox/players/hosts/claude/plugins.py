"""How Claude Code names the parts of a plugin."""

import re

from eval_sandbox.model.moves import InstalledPlugin


def server_name(plugin: InstalledPlugin | None, server: str) -> str:
    """Return an MCP server's name as it stands in its tools' names, `mcp__NAME__TOOL`.

    A mock of a plugin's server gets that server's name, so the skill's own tool names still work.
    """
    if plugin and server in (*plugin.servers, *plugin.mocked_servers):
        return re.sub(r"[^A-Za-z0-9_-]", "_", f"plugin_{plugin.name}_{server}")
    return server


def written_server_name(plugin: InstalledPlugin | None, name: str) -> str:
    """Undo `server_name`, so that checks name a plugin's server the same on every host."""
    servers = (*plugin.servers, *plugin.mocked_servers) if plugin else ()
    return next((server for server in servers if server_name(plugin, server) == name), name)
