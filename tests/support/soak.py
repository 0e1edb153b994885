"""One run, killed with SIGKILL at random moments until it gets through."""

import json
import shutil
import subprocess
import time

from tests.support.runs import FIX, VERIFY, ledger, marks, wait_for, write_scenario

REPLY = "The redirect is mended."
KEPT = ("scenario", "arm", "verdict", "cause", "score", "output", "checks", "changes")


class Soak:
    def __init__(self, project, random):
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
        self.run = ["run", "s.yaml", *players, "--baseline", "--trials", 3, "-j", 2, "--json"]
        with project.start(*self.run) as child:
            wait_for(self._has_begun)
            began = time.monotonic()
            self.expected = self._essence(json.loads(child.communicate()[0]))
            self.seconds = time.monotonic() - began
        assert {trial[2] for trial in self.expected[1]} == {"pass", "fail"}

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
                for grade in project.out.glob("runs/*/trials/*/grade.json"):
                    finished |= {
                        f: (f.stat().st_mtime_ns, f.read_bytes()) for f in grade.parent.iterdir()
                    }
                assert project.aes("verify").code == 0
        resumed = project.aes("resume", "latest", "--json")
        assert self._essence(resumed.json) == self.expected, resumed.stderr
        assert {f: (f.stat().st_mtime_ns, f.read_bytes()) for f in finished} == finished
        recorded = [entry.get("trial") for entry in ledger(project)]
        assert len(recorded) == len(set(recorded)) == 7, recorded
        assert project.aes("verify").code == 0
        assert list(project.tmp.iterdir()) == []
        return kills

    def _killed(self, command, within):
        with self.project.start(*command) as child:
            wait_for(self._has_begun)
            try:
                child.communicate(timeout=self.random.uniform(0, within))
            except subprocess.TimeoutExpired:
                child.kill()
        return child.returncode < 0
