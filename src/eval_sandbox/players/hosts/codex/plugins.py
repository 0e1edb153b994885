"""Installs a plugin in Codex, as `codex plugin add` would leave it."""

import json
import shutil
from pathlib import Path

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.moves import InstalledPlugin
from eval_sandbox.model.package import Package
from eval_sandbox.model.text import one_line
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.codex.stream import HOME
from eval_sandbox.players.hosts.host import Launch
from eval_sandbox.players.hosts.streams.loose import Table
from eval_sandbox.sandbox.files import folders

_MARKETPLACE = "local"
_MANIFESTS_READ = ("codex", "claude")
_COMMAND_SKILLS = ".codex-plugin/migrated-command-skills"


def folder_of(package: Package) -> str | None:
    """Return the plugin's folder in Codex's cache, or `None` without a manifest that it reads."""
    if set(package.hosts).isdisjoint(_MANIFESTS_READ):
        return None
    return f"home/{HOME}/plugins/cache/{_MARKETPLACE}/{package.plugin}/local"


def enable(launch: Launch, plugin: InstalledPlugin, config: Table) -> None:
    """Turn the installed plugin on in `config`."""
    config["features"] |= {"plugins": True, "remote_plugin": False, "tool_suggest": False}
    approved = {name: {"default_tools_approval_mode": "approve"} for name in plugin.servers}
    config["plugins"] = {
        f"{plugin.name}@{_MARKETPLACE}": {"enabled": True, "mcp_servers": approved}
    }
    _prevent_downloads(launch)
    if Path(plugin.folder, "commands").is_dir():
        _convert_commands(launch, plugin)


def _prevent_downloads(launch: Launch) -> None:
    """Keep out OpenAI's catalogue of plugins, and the plugins of the user's account.

    With plugins on, Codex downloads both into every new home, and no setting stops that. So the
    catalogue's lock file is made a folder, and the folder for the account's plugins a file.
    """
    home = launch.sandbox.home / HOME
    files.own_folder(launch.sandbox, home / ".tmp/plugins.sync.lock")
    files.put(launch.sandbox, home / "plugins/cache/openai-curated-remote", "")


def _convert_commands(launch: Launch, plugin: InstalledPlugin) -> None:
    """Have Codex turn the plugin's commands into skills, which it does only when it installs.

    It installs a second copy in a scratch home, because its copies lose links and file times.
    """
    sandbox = launch.sandbox
    scratch = sandbox.home / "codex-install"
    source = f"./{Path(plugin.folder).relative_to(sandbox.home)}"
    listing = {"name": _MARKETPLACE, "plugins": [{"name": plugin.name, "source": source}]}
    marketplace = sandbox.home / ".claude-plugin"
    files.put(sandbox, marketplace / "marketplace.json", listing)
    home = json.dumps(str(sandbox.home), ensure_ascii=False)
    settings = f'[marketplaces.{_MARKETPLACE}]\nsource_type = "local"\nsource = {home}\n'
    files.put(sandbox, scratch / "config.toml", f"analytics.enabled = false\n{settings}")
    command = [launch.program, "plugin", "add", f"{plugin.name}@{_MARKETPLACE}"]
    try:
        added = sandbox.run(command, env={"CODEX_HOME": str(scratch)})
        if added.exit_code != 0:
            reason = one_line(added.trouble or added.error_text[-300:], 300)
            raise SetupError(f"Codex cannot install the plugin `{plugin.name}`: {reason}")
        for skills in scratch.glob(f"plugins/cache/*/*/*/{_COMMAND_SKILLS}"):
            shutil.copytree(skills, Path(plugin.folder, _COMMAND_SKILLS), dirs_exist_ok=True)
    finally:
        folders.remove(scratch)
        folders.remove(marketplace)
