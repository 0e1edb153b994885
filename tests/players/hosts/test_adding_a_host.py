"""Follows the recipe in docs/architecture.md, in a copy of the package."""

import shutil
from pathlib import Path

import eval_sandbox

INFO = """_ALL = (
    HostInfo(
        name="toy",
        title="Toy",
        package="toy-cli",
        tested_version="1.0.0",
        folders=(".toy",),
        home_variable="TOY_HOME",
        dialect="toy-json",
        instructions="TOY.md",
        skill_folders=("workspace/.toy/skills",),
    ),
"""
LAUNCHER = """
from functools import cached_property

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.host import Host
from eval_sandbox.players.hosts.shown.wire import Wire
from eval_sandbox.players.hosts.streams.parser import StreamParser


class ToyParser(StreamParser):
    provider = HOSTS["toy"].dialect

    def take(self, event):
        self.say(event["text"])
        self.ending = "completed"


class ToyWire(Wire):
    def skill_list(self, sent): return []
    def load_call(self, skill, request): raise NotImplementedError
    def recorded(self, sandbox): return iter(())


class Toy(Host):
    info, parser, wire = HOSTS["toy"], ToyParser, ToyWire()
    how_to_log_in, invocation = "There is no login.", "!{} "

    @cached_property
    def folder(self): return files.users_folder(self.info.home_variable, "~/.toy")
    def login_sign(self): return "no need of one"
    def users_model(self): return None
    def use_endpoint(self, url): self.endpoint = url
    def set_up(self, launch): launch.env["TOY_HOME"] = str(launch.sandbox.home)
    def complete_arguments(self, launch): launch.args.append("--events")
"""
PROGRAM = """
test "$1" = --events || { echo 1.0.0; exit; }
said=$(cat - .toy/skills/greet/SKILL.md TOY.md 2>/dev/null | tr '\\n' ' ')
echo "{\\"type\\": \\"said\\", \\"text\\": \\"$said\\"}"
"""


def test_a_new_host_needs_only_its_folder_and_its_entry(project, tmp_path):
    package = shutil.copytree(Path(eval_sandbox.__file__).parent, tmp_path / "src/eval_sandbox")
    registry = package / "model/hosts.py"
    registry.write_text(registry.read_text().replace("_ALL = (\n", INFO, 1))
    project.write(package / "players/hosts/toy/__init__.py")
    project.write(package / "players/hosts/toy/launcher.py", LAUNCHER)
    folder = project.script("bin/toy", PROGRAM).parent
    project.env |= {"PYTHONPATH": str(package.parent), "PATH": f"{folder}:{project.env['PATH']}"}
    project.skill()
    project.write("AGENTS.md", "Say Ahoy.")
    task = {"prompt": "Go.", "should": [{"output.contains": {"text": "Ahoy"}}]}
    project.write("s.json", [task | {"skill": "skill"}, task | {"instructions": "AGENTS.md"}])

    trials = project.aes("run", "s.json", "--agent", "toy", "--json").json["trials"]
    assert [trial["verdict"] for trial in trials] == ["pass", "pass"]
    listed = project.aes("doctor", "--json").json["hosts"][0]
    assert (listed["host"], listed["tested"]) == ("toy", True)
