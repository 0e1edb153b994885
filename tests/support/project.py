"""Builds a throwaway project and runs the real command in it."""

import json
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).resolve().parents[2]
AES = [sys.executable, "-m", "eval_sandbox"]
CRASH = re.compile(r"(?m)^(Traceback \(most|error: internal error)")
"""A verifier's traceback is quoted, so it never starts a line."""


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def trial(self):
        (only,) = self.json["trials"]
        return only

    @property
    def outcome(self):
        return self.trial["verdict"], self.trial["cause"]


class Project:
    def __init__(self, base):
        self.root, self.home, self.tmp = (base / name for name in ("project", "home", "tmp"))
        for folder in (self.root, self.home, self.tmp):
            folder.mkdir()
        self.out = self.root / ".aes"
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
        }

    def write(self, name, content="", executable=False):
        """Text is dedented; a dict or a list is written as YAML, or as JSON by the file's name."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | list):
            as_json = path.suffix == ".json"
            content = json.dumps(content) if as_json else yaml.safe_dump(content, sort_keys=False)
        elif isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if executable:
            path.chmod(0o755)
        return path

    def script(self, name, body):
        return self.write(name, "#!/bin/sh\n" + textwrap.dedent(body) + "\n", executable=True)

    def skill(self, folder="skill", name="greet", body="Say Ahoy."):
        text = f"---\nname: {name}\ndescription: Use when asked to greet.\n---\n{body}\n"
        return self.write(f"{folder}/SKILL.md", text).parent

    def start(self, *args, env=None, **popen):
        return subprocess.Popen(
            [*AES, *map(str, args)],
            **{"cwd": self.root, "stdin": subprocess.PIPE, **popen},
            env={**self.env, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def aes(self, *args, stdin="", env=None, timeout=120, **popen):
        with self.start(*args, env=env, **popen) as child:
            try:
                stdout, stderr = child.communicate(stdin, timeout=timeout)
            finally:
                child.kill()
        assert not CRASH.search(stderr), stderr
        return Result(child.returncode, stdout, stderr)
