"""The files that ship together with a skill: its plugin, or what it reaches by `../`."""

from eval_sandbox.model.record import Record

MCP_GRANT = "mcp"
"""The entry of a scenario's `tools` that lets a plugin's MCP servers start."""
PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"
"""The variable by which a plugin's skills name the plugin's folder."""


class Package(Record, frozen=True):
    """A folder of skills and the files around them, as one arm of a scenario has it."""

    files: str
    """The digest of the folder's tree."""
    skills: dict[str, str]
    """Each skill's folder in the tree, by the skill's name. `.` is the top."""
    plugin: str | None = None
    """The plugin's name. `None` when the files are no plugin."""
    hosts: tuple[str, ...] = ()
    """The hosts for which the plugin has a manifest."""
    parts: tuple[str, ...] = ()
    """The files in the tree that hold the plugin's agents, commands and hooks."""
    servers: tuple[str, ...] = ()
    """The names of the plugin's MCP servers."""
    server_files: tuple[str, ...] = ()
    """The JSON files in the tree that define those servers."""


class StoredSubject(Record, frozen=True):
    """What one arm has of the subject."""

    digest: str | None
    package: Package | None = None
