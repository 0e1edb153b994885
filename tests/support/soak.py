"""One run, killed with SIGKILL and resumed until it gets through."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.support.project import CRASH
from tests.support.runs import FIX, VERIFY, ledger, marks, wait_for, write_scenario

REPLY = "The redirect is mended."
SIX_TRIALS, ONE_TRIAL = ("--baseline", "--trials", 3, "-j", 2), ("--trials", 1)
KEPT = ("scenario", "arm", "verdict", "cause", "score", "output", "checks", "changes")


def die_before_write(project, number, *args):
    """Returns how many writes it began. With `number` 0 it is not killed."""
    command = map(str, [sys.executable, Path(__file__).with_name("dying.py"), number, *args])
    ran = subprocess.run(list(command), cwd=project.root, env=project.env, capture_output=True)
    assert not CRASH.search(ran.stderr.decode()), ran.stderr
    assert (ran.returncode < 0) == (number > 0)
    return ran.stderr.count(b"<write>")


class Soak:
    def __init__(self, project, random, flags=SIX_TRIALS):
        self.project, self.random = project, random
        project.skill()
        project.script("hidden/grade.sh", "touch graded; test $(wc -l < notes) = 2")
        steps = [
            {"prompt": "Fix it.", "should": [VERIFY]},
            {"goal": "Ask for a note.", "max_turns": 1, "criteria": ["Says that it is mended"]},
        ]
        should = [{"verifier.succeeds": {"run": "./grade.sh"}}]
        keys = {"skill": "./skill", "hidden": "./hidden", "setup": ["echo x >> made"]}
        write_scenario(project, steps=steps, should=should, **keys)
        # Appending shows a turn that was played twice on the same files or the same home.
        project.script(
            "agent.sh",
            f"echo x >> notes; echo x >> ~/turns; sleep 0.01; test -d .agents && {FIX}\n"
            f"echo '{REPLY}' $(cat made notes ~/turns) $(ls)",
        )
        project.script("user.sh", """echo '{"message": "Note it down."}'""")
        project.script("judge.sh", f"echo '{json.dumps(marks(1, quote=REPLY))}'")
        players = [
            "--agent",
            "cmd:./agent.sh",
            "--user",
            "cmd:./user.sh",
            "--judge",
            "cmd:./judge.sh",
        ]
        self.run = ["run", "s.yaml", *players, *flags, "--json"]
        with project.start(*self.run) as child:
            wait_for(self._has_begun)
            began = time.monotonic()
            self.expected = self._essence(json.loads(child.communicate()[0]))
            self.seconds = time.monotonic() - began
        verdicts = {(trial[1], trial[2]) for trial in self.expected[1]}
        assert verdicts - {("without", "fail")} == {("with", "pass")}

    def _has_begun(self):
        return any(self.project.out.glob("runs/*/run.json"))

    @staticmethod
    def _essence(result):
        return result["verdict"], [[trial[key] for key in KEPT] for trial in result["trials"]]

    def kill_and_resume(self):
        """Returns how often the run was killed: at least once, and at most three times."""
        project, finished, kills = self.project, {}, 0
        while not kills:
            shutil.rmtree(project.out)
            command = [*self.run, "--sandbox", self.random.choice(["copy", "auto"])]
            while kills < 3 and self._killed(command, self.seconds * (2 if kills else 1)):
                kills += 1
                command = ["resume", "latest"]
                finished |= self._finished_files()
                assert project.aes("verify").code == 0
        self._resume_to_the_end(finished)
        return kills

    def kill_before_write(self, number, sandbox="copy"):
        shutil.rmtree(self.project.out)
        writes = die_before_write(self.project, number, *self.run, "--sandbox", sandbox)
        if self._has_begun():
            self._resume_to_the_end(self._finished_files())
        return writes

    def _finished_files(self):
        grades = self.project.out.glob("runs/*/trials/*/grade.json")
        files = (file for grade in grades for file in grade.parent.iterdir())
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files}

    def _resume_to_the_end(self, finished):
        project = self.project
        resumed = project.aes("resume", "latest", "--json")
        assert self._essence(resumed.json) == self.expected, resumed.stderr
        assert self._finished_files().items() >= finished.items()
        entries = ledger(project)
        recorded = [entry.get("trial") for entry in entries]
        assert len(recorded) == len(set(recorded)) == len(self.expected[1]) + 1, recorded
        assert resumed.json["ledger_head"] == entries[-1]["entry_hash"]
        assert project.aes("verify").code == 0
        assert list(project.tmp.iterdir()) == []

    def _killed(self, command, within):
        with self.project.start(*command) as child:
            wait_for(self._has_begun)
            try:
                child.communicate(timeout=self.random.uniform(0, within))
            except subprocess.TimeoutExpired:
                child.kill()
        return child.returncode < 0
