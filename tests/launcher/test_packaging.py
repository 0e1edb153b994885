import json
import re
import tomllib
from importlib.metadata import requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from eval_sandbox import __version__
from eval_sandbox.install.plugin import MARKETPLACE, PLUGIN
from eval_sandbox.model.hosts import HOSTS
from tests.support.project import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())


def manifest(name):
    return json.loads((REPOSITORY / name).read_text())


def pins(name):
    """Those that apply to this Python."""
    lines = (REPOSITORY / "requirements" / name).read_text().splitlines()
    wanted = [pin for pin in map(Requirement, lines) if not pin.marker or pin.marker.evaluate()]
    return {pin.name: str(pin.specifier).removeprefix("==") for pin in wanted}


def test_there_is_one_version_number_and_one_name():
    for name in (".claude-plugin/plugin.json", "gemini-extension.json"):
        assert (manifest(name)["name"], manifest(name)["version"]) == ("aes", __version__)
    marketplace = manifest(".claude-plugin/marketplace.json")
    (entry,) = marketplace["plugins"]
    assert "version" not in entry
    assert (marketplace["name"], f"{entry['name']}@{MARKETPLACE}") == (MARKETPLACE, PLUGIN)


def test_claude_is_given_each_of_its_agents():
    found = {f"./agents/claude/{path.name}" for path in REPOSITORY.glob("agents/claude/*.md")}
    assert set(manifest(".claude-plugin/plugin.json")["agents"]) == found


def test_the_launchers_pins_hold_all_that_is_needed():
    """It installs with --no-deps. `tools/pin` mends a failure here."""
    pinned = pins("runtime.txt")
    indirect = [line for name in pinned for line in requires(name) or ()]
    for needed in map(Requirement, [*PROJECT["project"]["dependencies"], *indirect]):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            assert pinned[canonicalize_name(needed.name)] in needed.specifier


def test_the_tests_run_on_the_launchers_pins():
    assert pins("runtime.txt").items() <= pins("test.txt").items()
    assert set(PROJECT["dependency-groups"]["test"]) <= set(pins("test.txt"))


def test_the_pinned_hosts_are_the_ones_called_tested():
    tested = {host.package: host.tested_version for host in HOSTS.values()}
    assert manifest("requirements/node.json")["hosts"] == tested
    examples = "".join(file.read_text() for file in REPOSITORY.glob("docs/examples/*.yml"))
    assert set(re.findall(r"claude-code@(\S+)", examples)) == {HOSTS["claude"].tested_version}


def test_pins_name_no_address():
    files = list((REPOSITORY / "requirements").iterdir())
    assert files
    assert [file.name for file in files if "://" in file.read_text()] == []
