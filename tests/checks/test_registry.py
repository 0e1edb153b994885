import json

import eval_sandbox
from eval_sandbox.checks.arguments import PATH
from eval_sandbox.checks.definition import CheckType, Decision
from eval_sandbox.checks.registry import CHECKS
from eval_sandbox.checks.schema import definitions
from eval_sandbox.model.evidence import Observation, observation_key
from eval_sandbox.model.schema import schema


def test_the_shipped_schema_is_fresh():
    shipped = schema("scenario")["$defs"]
    for name, fresh in definitions().items():
        assert shipped[name] == fresh, "Run `python tools/generate_docs.py`."


def test_an_argument_means_the_same_in_every_check():
    by_name = {}
    for kind in CHECKS.values():
        for name, argument in kind.arguments.items():
            assert by_name.setdefault(name, argument) == argument


def test_one_definition_adds_a_check(tmp_path, monkeypatch):
    def observe(check, files):
        return Observation(observation_key(check), count=len(files.read(check.args["path"])))

    def decide(check, view):
        size = view.observation(check).count
        return Decision(size == 0, f"{size} bytes")

    toy = CheckType("file.empty", "The file is empty.", "files", decide, (PATH,), observe=observe)
    monkeypatch.setitem(CHECKS, toy.name, toy)
    monkeypatch.chdir(tmp_path)
    checks = {"should": [{"file.empty": "a"}], "should_not": [{"file.empty": "b"}]}
    scenario = {"prompt": "Go.", "setup": [": > a; echo b > b"], **checks}
    (tmp_path / "s.json").write_text(json.dumps(scenario))
    result = eval_sandbox.run("s.json", agent="noop", sandbox="copy")
    assert [check["reason"] for check in result["trials"][0]["checks"]] == ["0 bytes", "2 bytes"]
    assert "file.empty" in json.dumps(definitions())
