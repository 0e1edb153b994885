"""Translates the Vally graders that run a program in the workspace."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from eval_sandbox.formats.foreign.grading import Grader, Grading
from eval_sandbox.formats.foreign.imported import literal, seconds_in
from eval_sandbox.formats.foreign.inputs import files_in
from eval_sandbox.formats.foreign.programs import paths_in, text_of
from eval_sandbox.formats.parsing.schema import BOOLEAN, COUNT, TEXT, TEXTS, WORDS
from eval_sandbox.formats.parsing.tree import Map, bare
from eval_sandbox.model.commands import is_script, script_argument
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.shell import commands_in
from eval_sandbox.model.shell.command import UNKNOWN
from eval_sandbox.model.text import one_line

_INPUT = "EVALUATE_GRADER_INPUT"
_PART = r"(?:events|metrics|stimulus|goldenPatch|endReason|turnDiffs|workspacePatch|diffPath)"
_NOT_GIVEN = lazy_regex(
    rf"""[."']{_PART}\b|[{{,]\s*{_PART}(?=\s*[,}}=:])"""
    r"""|(?i:trajectory)["']?[)\]]?\??(?:\.(?:get\(["'])?|\[["'])(?!output|workDir|get\()\w+"""
    r"""|\b(?:diff|metadata)(?=[\w\s,]{0,80}\}\s*=[\w\s.?]{0,40}trajectory)"""
)
"""Finds the use of a part of Vally's input that the program does not get here."""
_PASSED = {
    "type": "object",
    "properties": {"passed": {"const": True}, "status": {"const": "success"}},
    "required": ["name", "kind", "passed", "score", "evidence"],
}


def _placed(words: list[str], config: Map) -> list[str]:
    """Return a command that runs the words with the grader's `env`, in its `sub_path`."""
    if config.get("env"):
        words = ["env", *(f"{name}={value}" for name, value in config["env"].items()), *words]
    if "sub_path" in config:
        words = ["sh", "-c", f"cd {shlex.quote(config['sub_path'])} && {shlex.join(words)}"]
    return words


def _run_command(grading: Grading, config: Map) -> None:
    # Without `args`, the command is a line for the shell.
    command = config["command"]
    words = [command, *config["args"]] if "args" in config else ["sh", "-c", command]
    grading.command_succeeds(
        _placed(words, config),
        config.position,
        seconds_in(config, "timeout", grading.source.problems) or 30,
        config.get("expected_exit_code", 0),
        [*map(literal, config.get("stdout_contains", ())), *config.get("stdout_matches", ())],
        config.get("stdout_not_matches", ()),
    )


def _program(grading: Grading, config: Map) -> None:
    problems, words = grading.source.problems, [config["program"], *config.get("args", ())]
    words = ["sh", "-c", " ".join(words)] if config.get("shell") else words
    code = "\n".join([*words, *_own_code(words, config, grading)])
    wants_input = _INPUT in code
    lacking = re.search(r"EVALUATE_(?:ASSETS|ARTIFACT_DIR)", code)
    if lacking := lacking or (_NOT_GIVEN.search(code) if wants_input else None):
        name = re.findall(r"\w+", lacking[0])[-1]
        message = f"The `program` grader reads `{name}`, which only Vally can give it."
        problems.unsupported(config.position, message)
        return
    lines = ['export EVALUATE_WORKSPACE="$PWD"']
    if wants_input:
        start = f'{{"config":{json.dumps(bare(config))},"trajectory":{{"workDir":"'
        parts = f"""{shlex.quote(start)} "$PWD" '","output":'"""
        lines += [
            f'export {_INPUT}="$(mktemp)"',
            f"""{{ printf %s {parts}; cat; printf '}}}}'; }} > "${_INPUT}\"""",
        ]
    grading.add(
        "verifier.succeeds",
        config.position,
        run=["sh", "-c", "; ".join([*lines, shlex.join(_placed(words, config))])],
        timeoutMs=max(1, round((seconds_in(config, "timeout", problems) or 60) * 1000)),
        stdin="last-message-json" if wants_input else None,
        stdout_schema=_PASSED,
    )


def _own_code(words: list[str], config: Map, grading: Grading) -> list[str]:
    """Read the program's files, and all the test's files of their kinds, which it may import.

    Also protect the program, and report one that the test does not bring.
    """
    folder = config.get("sub_path", ".")
    inline = {each.at: each.content for each in grading.files if each.content is not None}
    files = dict(files_in(grading.files))

    def text_at(path: str) -> str:
        return text_of(files[path]) if path in files else inline.get(path, "")

    known = {*files, *inline}
    named = known.intersection(normalise(f"{folder}/{path}") for path in paths_in(words))
    for script in _scripts_run(words):
        if (path := normalise(f"{folder}/{script}")) not in known:
            message = f"The program `{one_line(script)}` is not among the test's files."
            mend = "Add it to the `files` of `grading_environment`."
            grading.source.problems.unsupported(config.position, message, mend)
        grading.programs.append(path)
    grading.programs += [path for path in named if "EVALUATE_" in text_at(path)]
    kinds = set(map(_kind, named))
    outside = [text_of(Path(path)) for path in paths_in(words) if os.path.isabs(path)]
    return [*outside, *(text_at(path) for path in sorted(known) if _kind(path) in kinds)]


def _scripts_run(words: list[str]) -> Iterator[str]:
    """Yield each script that a command starts by a relative path, or gives to an interpreter."""
    for command in commands_in(words):
        # After an option, as in `node --check app.js`, the script may be the work to be graded.
        place = 1 if command.words and script_argument(command.words) == 1 else 0
        for word in command.words[place : place + 1]:
            if (place or is_script(word)) and not os.path.isabs(word) and UNKNOWN not in word:
                yield command.path(word)


def _kind(path: str) -> str:
    return re.sub(r"^\.[cm]?[jt]s$", ".js", Path(path).suffix)


_SHARED = {
    **dict.fromkeys(("sub_path", "timeout"), WORDS),
    "args": {"type": "array", "items": TEXT},
    "env": {"type": "object", "additionalProperties": TEXT},
}
GRADERS = {
    "run-command": Grader(
        _run_command,
        {
            **_SHARED,
            **dict.fromkeys(("stdout_contains", "stdout_matches", "stdout_not_matches"), TEXTS),
            "command": WORDS,
            "expected_exit_code": COUNT,
        },
        ("command",),
    ),
    "program": Grader(_program, {**_SHARED, "program": WORDS, "shell": BOOLEAN}, ("program",)),
}
