"""Writes the loader files through which a Promptfoo config reaches the plugin."""

import json
import os
import re
import sys
import zlib
from pathlib import Path

from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.model.errors import InputError, Problem

FOLDER = "agent-skill-evals"
_LOCAL = "aes.local.json"
_PACKAGE = Path(__file__).resolve().parents[1]
_JAVASCRIPT_PROVIDER = """\
import {{ provider }} from "./aes-bridge.mjs";

export default provider("{}");
"""
_PYTHON = """\
try:
    from eval_sandbox.promptfoo.{module} import {function}
except ImportError:
    from aes_bridge import {module} as {function}

__all__ = ["{function}"]
"""
_STOCK_STATEMENT = {
    ".js": r"""export\s*(?:\{\s*default\s*,?\s*\}|\*)\s*from\s*["']agent-skill-evals/STEM["'];?""",
    ".py": r"from eval_sandbox\.promptfoo\.STEM import (?:\*|call_api|get_assert)",
}


def write_loaders(folder: Path) -> list[str]:
    """Write the loaders, and return what to print. An edited loader raises `InputError` first."""
    target = folder / FOLDER
    if os.path.lexists(target) and not target.is_dir():
        raise InputError("This is not a folder.", target, mend="Move it out of the way.")
    loaders = {name: _signed(name, body) for name, body in _loaders().items()}
    before = {name: read_text(target / name) for name in loaders if os.path.lexists(target / name)}
    mend = "Keep your changes in a file of another name, remove this one, and run this again."
    if edited := [name for name, text in before.items() if not _is_replaceable(name, text)]:
        message = "This is not a stock loader, so no loader was written."
        raise InputError.of(Problem(message, str(target / name), mend=mend) for name in edited)
    files = loaders | _companions(target)
    target.mkdir(exist_ok=True)
    lines = []
    for name, text in files.items():
        path, shown = target / name, f"{FOLDER}/{name}"
        if path.is_file() and read_text(path) == text:
            lines.append(f"Kept     {shown}, which is up to date")
            continue
        if name in before and _is_stock(name, before[name]):
            whose = "the npm package's stock" if name.endswith(".js") else "a one-line"
            lines.append(f"Replaced {shown}, which was {whose} loader")
        else:
            lines.append(f"{'Updated ' if path.exists() else 'Created '} {shown}")
        path.unlink(missing_ok=True)  # it may be a link into node_modules
        path.write_text(text, "utf-8")
    return [
        *lines,
        f"Commit the folder; {_LOCAL} is for this machine alone. Then run `promptfoo eval`.",
    ]


def _loaders() -> dict[str, str]:
    bridges = _PACKAGE / "promptfoo" / "loaders"
    return {
        "agent.js": _JAVASCRIPT_PROVIDER.format("agent"),
        "skill-checks.js": _JAVASCRIPT_PROVIDER.format("skill_checks"),
        "assertions.js": 'export { assertion as default } from "./aes-bridge.mjs";\n',
        "agent.py": _PYTHON.format(module="agent", function="call_api"),
        "skill_checks.py": _PYTHON.format(module="skill_checks", function="call_api"),
        "assertions.py": _PYTHON.format(module="assertions", function="get_assert"),
        **{name: read_text(bridges / name) for name in ("aes-bridge.mjs", "aes_bridge.py")},
    }


def _companions(target: Path) -> dict[str, str]:
    ignore = target / ".gitignore"
    ignored = read_text(ignore).splitlines() if ignore.exists() else []
    ignored += [line for line in (_LOCAL, "__pycache__/") if line not in ignored]
    files = {_LOCAL: json.dumps(_own_command()) + "\n", ignore.name: "\n".join(ignored) + "\n"}
    # It spares Promptfoo a compiler, but would change how the user's own scripts there load.
    own_scripts = {path.name for path in target.glob("*.js")} - _loaders().keys()
    if not own_scripts and not os.path.lexists(target / "package.json"):
        files["package.json"] = '{"type": "module"}\n'
    return files


def _own_command() -> list[str]:
    """Return the command that starts `aes`. The launcher's own Python is no use: it is rebuilt."""
    launcher = _PACKAGE.parent.parent / "skills" / "eval-sandbox" / "scripts" / "aes.py"
    if sys.flags.isolated and launcher.is_file():
        return ["python3", "-IS", str(launcher)]
    return [sys.executable, "-P", "-m", "eval_sandbox"]


def _signed(name: str, body: str) -> str:
    """Add a header with a checksum, which tells an old loader from an edited one."""
    comment, checksum = "#" if name.endswith(".py") else "//", zlib.crc32(body.strip().encode())
    return f"{comment} Written by `aes init --promptfoo` ({checksum:08x}). Do not edit.\n{body}"


def _is_replaceable(name: str, text: str) -> bool:
    return text == _signed(name, text.partition("\n")[2]) or _is_stock(name, text)


def _is_stock(name: str, text: str) -> bool:
    stem, suffix = os.path.splitext(name)
    if suffix not in _STOCK_STATEMENT:
        return False
    # The npm package's docs show each loader under a comment that holds its path.
    text = re.sub(rf"\A\s*(?://|#) *(?:\./)?(?:{FOLDER}/)?{re.escape(name)}\s", "", text)
    rest, statements = re.subn(_STOCK_STATEMENT[suffix].replace("STEM", stem), "", text)
    return statements > 0 and not rest.strip()
