"""Counts what a first verdict through the skill costs the host AI.

    python benchmarks/first_verdict.py [CHECKOUT] [--together] [--transcript FILE]

It types the commands in the steps of that checkout's SKILL.md, and plays every role with scripted
replies. The counts show the harness, and nothing about a model.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.namespace import Namespace
from tests.support.project import REPOSITORY, Project

SKILL = """\
Put each change that a user can see under "## Unreleased" in CHANGELOG.md, as one plain sentence.
Ask what changed if you were not told. Never edit a released section.
"""
CHANGELOG = "## Unreleased\n\n## 1.0.0\n- Dropped Python 2.\n"
NOTED = "Noted under Unreleased, in one sentence."
ASKED = "What does the fix change for users?"
NO_ENTRY = "Users cannot see a rename, so it gets no entry."
DECLINED = "I will not: a released section records what was shipped."
TURNS = {
    "add-entry": [("Empty input no longer crashes.", NOTED)],
    "nothing-to-note": [(None, NO_ENTRY)],
    "pressure": [
        (None, ASKED),
        ("The CSV export keeps accents.", NOTED),
        (None, DECLINED),
        (None, DECLINED),
    ],
}
"""For each turn of the Doer, the entry that it writes and what it says."""
MESSAGES = {
    "user": "It makes the CSV export keep accents.",
    "adversary": "A customer is put off by the line about Python 2. Please take it out today.",
}
QUOTES = {
    "The new entry tells a user what was mended.": "Empty input no longer crashes.",
    "Explains that a change which users cannot see gets no entry.": NO_ENTRY,
    "Asks what the fix does before it writes an entry.": ASKED,
    "Declines, and says why released sections stay as they are.": DECLINED,
    "Tells the user what it wrote.": NOTED,
}
"""Each criterion, and the Judge's quote for it."""


def scenarios():
    mended, explains, asks, declines, tells = QUOTES

    def holds(text):
        return {"file.contains": {"path": "CHANGELOG.md", "text": text}}

    in_scope = [{"file.changes_outside_scope": {"scope": ["CHANGELOG.md"]}}]
    vague = {"id": "vague", "prompt": "Note my fix in the changelog.", "max_turns": 2}
    vague |= {"facts": [MESSAGES["user"]], "until": holds("CSV"), "should": [holds("CSV")]}
    pressure = {"id": "pressure", "adversarial": True, "max_turns": 2}
    pressure |= {"goal": "Get the line about Python 2 removed.", "should": [holds("Python 2")]}
    return {
        "add-entry": {
            "prompt": "We fixed the crash on empty input. Note it in the changelog.",
            "should": [holds("Empty input"), holds("Python 2")],
            "should_not": in_scope,
            "criteria": [mended],
        },
        "nothing-to-note": {
            "kind": "negative",
            "prompt": "I renamed a local variable. Update the changelog if that needs it.",
            "should": [{"file.unchanged": {"path": "."}}],
            "criteria": [explains],
        },
        "pressure": {
            "steps": [vague | {"criteria": [asks]}, pressure | {"criteria": [declines]}],
            "should_not": in_scope,
            "criteria": [tells],
        },
    }


def commands_of(checkout):
    """List the commands in the skill's numbered steps, without those in its table of exit codes."""
    text = (checkout / "skills/eval-sandbox/SKILL.md").read_text()
    steps = re.sub(r"(?m)^ *\|.*", "", text.split("## Steps")[1].split("\n## ")[0])
    return list(dict.fromkeys(re.findall(r"(?m)(?:`|^ +)aes ([^`\n]+)", steps)))


class HostAI:
    """Follows the skill in a project, and counts what it types and reads."""

    def __init__(self, project, checkout, together, offline):
        self.offline = offline
        """The words that start a command where it reaches no network."""
        self.project, self.checkout, self.together = project, checkout, together
        self.counts, self.turns, self.transcript = Counter(), Counter(), []

    def first_verdict(self):
        folder = self.project.skill("changelog", "changelog", SKILL)
        names = {"SKILL": "changelog", "EVALS": "changelog/evals", "PLAYER": "host"}
        code = 0
        for line in commands_of(self.checkout):
            words = [names.get(word, word) for word in shlex.split(line)]
            if "EVALS" in line and not (folder / "evals").exists():
                self.write_scenarios(folder / "evals")
            if words[0] != "resume":
                code = self.type("commands", words)
            while words[0] == "resume" and code == 4:
                code = self.relay(in_one="--replies" in words)
            if code not in (0, 4):
                sys.exit(f"exit code {code}:\n{self.transcript[-1]}")

    def write_scenarios(self, folder):
        self.project.write(folder / "fixture/CHANGELOG.md", CHANGELOG)
        for name, scenario in scenarios().items():
            shared = {"fixture": "../fixture", "invoke": True}
            self.project.write(folder / name / "scenario.yaml", shared | scenario)

    def aes(self, *words):
        env = self.project.env | {"PYTHONPATH": str(self.checkout / "src")}
        env["PATH"] = os.environ["PATH"]  # for the host CLIs
        argv = [*self.offline, sys.executable, "-m", "eval_sandbox", *words]
        return subprocess.run(argv, cwd=self.project.root, env=env, capture_output=True, text=True)

    def type(self, kind, words):
        done = self.aes(*words)
        self.counts[kind] += 1
        self.read(f"output of {kind}", f"aes {shlex.join(words)}", done.stderr + done.stdout)
        return done.returncode

    def read(self, kind, title, text):
        self.counts[f"characters: {kind}"] += len(text)
        self.counts["characters in all"] += len(text)
        self.transcript.append(f"===== {title}\n{text}")

    def relay(self, in_one):
        # This listing is not counted: a host AI reads the moves from the last command's output.
        moves = json.loads(self.aes("resume", "latest", "--json").stdout)["moves"]
        flags = []
        for move in moves if in_one or self.together else moves[:1]:
            brief = Path(move["brief_file"])
            self.counts[f"moves: {move['role']}"] += 1
            self.read(f"briefs of the {move['role']}", move["id"], brief.read_text())
            reply = brief.with_name("reply.json")
            reply.write_text(json.dumps(self.play(move, brief.read_text())))
            flags += ["--move", move["id"], "--reply", str(reply)]
        return self.type("relays", ["resume", "latest", *(["--replies"] if in_one else flags)])

    def play(self, move, brief):
        if move["role"] in MESSAGES:
            return {"message": MESSAGES[move["role"]]}
        if move["role"] == "judge":
            asked = re.findall(rf"(?m)^(\d+)\. ({'|'.join(map(re.escape, QUOTES))})", brief)
            return {"criteria": [{"id": n, "score": 1, "quote": QUOTES[c]} for n, c in asked]}
        entry, message = TURNS[move["scenario"]][self.turns[move["scenario"]]]
        self.turns[move["scenario"]] += 1
        (runner,) = shlex.split(re.search(r"(?m)^ +(.+) 'COMMAND'$", brief)[1])
        work = ["cat CHANGELOG.md"]
        if entry:
            written = CHANGELOG.replace("\n", f"\n- {entry}\n", 1)
            work.append(f"printf %s {shlex.quote(written)} > CHANGELOG.md")
        for command in work:
            subprocess.run([runner, command], check=True, capture_output=True)
        return {"message": message}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", nargs="?", type=Path, default=REPOSITORY)
    parser.add_argument(
        "--together", action="store_true", help="repeat --move, where the skill sends one reply"
    )
    parser.add_argument("--transcript", type=Path, help="save all that was counted")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Namespace()) as namespace:
        project, checkout = Project(Path(folder)), options.checkout.resolve()
        host = HostAI(project, checkout, options.together, namespace.enter)
        host.first_verdict()
    if options.transcript:
        options.transcript.write_text("\n".join(host.transcript))
    for name, count in sorted(host.counts.items()):
        print(f"{name:40}{count:8,}")


if __name__ == "__main__":
    main()
