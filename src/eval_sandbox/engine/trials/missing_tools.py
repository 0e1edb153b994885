"""Finds, in a failed verifier's output, a tool or library that this machine lacks.

`readiness` reads only shell scripts. What a Makefile, an npm script or a Python program needs
shows once it has run.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from eval_sandbox.engine.inputs.programs import verifier_programs
from eval_sandbox.engine.trials.dependencies import declares, is_manifest, packages_not_loaded
from eval_sandbox.model.evidence import Execution
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import covers
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import Tree, content
from eval_sandbox.sandbox.ignored import is_dependency
from eval_sandbox.sandbox.workspace import Workspace

# Any other module that is not found may be one that the Doer was to write.
_LIBRARIES = (
    r"pytest|yaml|requests|httpx|numpy|pandas|scipy|sklearn|matplotlib|PIL|cv2|bs4|lxml|jsonschema"
    r"|pydantic|openpyxl|docx|pptx|pypdf|PyPDF2|pdfplumber|fitz|reportlab|playwright|jinja2"
)
_MISSING = lazy_regex(
    r": ([\w.+-]+): (?:command )?not found$"
    r"|^g?make(?:\[\d+\])?: ([\w.+-]+): (?:No such file or directory|Command not found)$"
    r"|raise child_exception_type.*\n.*No such file or directory: '([\w.+-]+)'$"
    r"|spawn(?:Sync)? ([\w.+-]+) ENOENT"
    rf"|No module named '({_LIBRARIES})'$",
    re.MULTILINE,
)
_TASK_RUNNERS = ("Makefile", "makefile", "GNUmakefile", "package.json", "justfile")
_ABOUT_SET_UP = lazy_regex(r"install|dependenc|set ?up|environment|venv|\bPATH\b", re.IGNORECASE)
_ABOUT_THE_BUILD = lazy_regex(r"build|makefile|package\.json|justfile|\bscripts?\b", re.IGNORECASE)


def missing_tool(
    case: PreparedScenario,
    workspace: Workspace,
    hidden: Tree,
    baseline: Tree,
    executions: Iterable[Execution],
) -> str | None:
    """Describe something that the scenario's own files need, and the Doer was not to supply."""
    outputs = [f"{each.stdout}\n{each.stderr}" for each in executions if each.exit_code]
    packages = sorted({name for text in outputs for name in packages_not_loaded(text)})
    names = sorted({"".join(found) for text in outputs for found in _MISSING.findall(text)})
    task = "\n".join(f"{step.prompt or ''} {step.goal or ''}" for step in case.scenario.steps)
    if not (names or packages) or _ABOUT_SET_UP.search(task):
        return None
    # What the workspace has, or had, was lost or misplaced by the Doer.
    stems = {posixpath.basename(path).split(".")[0] for path in (*baseline, *workspace.tree)}
    for name in packages:
        is_known = posixpath.basename(name).split(".")[0] in stems
        if not is_known and (manifest := _declaring(name, workspace, baseline)):
            return f"{manifest} declares `{name}`, which is not installed. Install it in `prepare`"
    texts = dict(_fixed_texts(case, workspace, hidden, baseline, task))
    for name in (each for each in names if each.split(".")[0] not in stems):
        word = re.compile(rf"(?<![\w./-]){re.escape(name)}(?![\w-])")
        for path, text in () if word.search(task) else texts.items():
            if word.search(text) and "PATH=" not in text and not _is_optional(name, text):
                return (
                    f"{posixpath.basename(path)} needs `{name}`, which is not installed. "
                    "Install it, or do so in `prepare`"
                )
    return None


def _declaring(package: str, workspace: Workspace, baseline: Tree) -> str | None:
    """Name a manifest that declares the package, and that the Doer left unchanged."""
    for path, entry in sorted(baseline.items()):
        if is_manifest(path) and not is_dependency(path) and workspace.tree.get(path) == entry:
            data = workspace.read(digest) if (digest := content(entry)) else None
            if data and declares(path, decode(data), package):
                return path
    return None


def _is_optional(name: str, text: str) -> bool:
    """Tell whether a text defines a name, tests for it, or has a fallback for it.

    It may be a Makefile, JSON or Python, so the shell parser cannot read it.
    """
    word = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    asked = rf"(command -[vV]|which|type|hash|function)\s+(-\w+\s+)*[\"']?{word}|{word}\s*\(\)"
    fallback = rf"{word}[^\n;]*\|\|(?!\s*(exit|return|\{{|fail|die))|\|\|\s*{word}"
    return re.search(f"{asked}|{fallback}", text) is not None


def _fixed_texts(
    case: PreparedScenario, workspace: Workspace, hidden: Tree, baseline: Tree, task: str
) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each file that grades the Doer and is as its author wrote it."""
    runners = () if _ABOUT_THE_BUILD.search(task) else _TASK_RUNNERS
    unchanged = {
        path: entry
        for path, entry in baseline.items()
        if (path in runners or covers(case.protected, path)) and workspace.tree.get(path) == entry
    }
    digests = {path: content(entry) for path, entry in (unchanged | hidden).items()}
    outside = {*verifier_programs(case.scenario), *case.verifier_helpers}
    digests |= {p: d for p, d in (case.programs | case.companions).items() if p in outside}
    for path, digest in digests.items():
        if digest and (data := workspace.read(digest)):
            yield path, decode(data)
