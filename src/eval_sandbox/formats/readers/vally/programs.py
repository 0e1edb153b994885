"""Translates the Vally graders that run a program in the workspace."""

import json
import os
import re
import shlex
from pathlib import Path

from eval_sandbox.formats.foreign.grading import Grader, Grading
from eval_sandbox.formats.foreign.imported import literal, seconds_in
from eval_sandbox.formats.foreign.inputs import files_in
from eval_sandbox.formats.foreign.programs import paths_in, text_of
from eval_sandbox.formats.parsing.schema import BOOLEAN, COUNT, TEXT, TEXTS, WORDS
from eval_sandbox.formats.parsing.tree import Map, bare
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import normalise

_INPUT = "EVALUATE_GRADER_INPUT"
_NOT_GIVEN = lazy_regex(
    r"""[."'](?:events|metrics|stimulus)\b|[{,]\s*(?:events|metrics|stimulus)\s*[,}]"""
    r"""|(?i:trajectory)["']?[)\]]?\??(?:\.(?:get\(["'])?|\[["'])(?!output|workDir|get\()\w+"""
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
    code = _code_of(words, config.get("sub_path", "."), grading)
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
    words = ["sh", "-c", " ".join(words)] if config.get("shell") else words
    grading.add(
        "verifier.succeeds",
        config.position,
        run=["sh", "-c", "; ".join([*lines, shlex.join(_placed(words, config))])],
        timeoutMs=max(1, round((seconds_in(config, "timeout", problems) or 60) * 1000)),
        stdin="last-message-json" if wants_input else None,
        stdout_schema=_PASSED,
    )


def _code_of(words: list[str], folder: str, grading: Grading) -> str:
    """Join the command, the files that it names, and those like them in and below their folders."""
    files = dict(files_in(grading.files))
    named = [normalise(f"{folder}/{path}") for path in paths_in(words)]
    kinds = [(Path(path).parent, Path(path).suffix) for path in named if path in files]
    used = [
        file
        for at, file in files.items()
        if any(Path(at).is_relative_to(home) and Path(at).suffix == end for home, end in kinds)
    ]
    used += [Path(path) for path in paths_in(words) if os.path.isabs(path)]
    return "\n".join([*words, *map(text_of, used)])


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
