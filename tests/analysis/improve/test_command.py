"""`aes improve` through the command, with programs and `host` as players."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.hosts import Load, scripted_model
from tests.support.project import REPOSITORY
from tests.support.runs import briefs, codex_like, ledger, python_player

TEXT = "---\nname: greet\ndescription: Use when asked to greet.\n---\nSay hello.\n"
BETTER = {"files": {"SKILL.md": TEXT.replace("hello", "Ahoy")}, "reason": "<img src=x> \x1b[2J"}
READS = "cat .agents/skills/greet/SKILL.md > said.txt"
SAYS_AHOY = [{"file.contains": {"path": "said.txt", "text": "Ahoy"}}]


def write_tests(project, sealed="canary"):
    project.write("greet/SKILL.md", TEXT)
    for name in ("ada", "bob"):
        project.write(f"greet/evals/{name}.yaml", {"prompt": f"Greet {name}.", "should": SAYS_AHOY})
    cases = [{"id": f"{sealed}{n}", "prompt": f"Greet canary{n}."} for n in range(3)]
    project.write("greet/evals/holdout/all.yaml", {"should": SAYS_AHOY, "scenarios": cases})


def improve(project, agent, proposer, *more):
    players = ("--agent", agent, "--proposer", proposer, "--sandbox", "copy")
    return project.aes("improve", "greet", *players, "--trials", 2, "--rounds", 1, "--json", *more)


def answer(project, move, reply):
    flags = ("--move", move["id"], "--reply", "-", "--json")
    return project.aes("resume", "latest", *flags, stdin=json.dumps(reply))


def test_a_host_proposer_from_the_review_to_the_prune(project):
    write_tests(project)
    agent = f"cmd:{project.script('doer.sh', READS + '; echo I waved.')}"
    ran = project.aes("run", "greet", "--agent", agent, "--holdout", "--json").json
    said = [{"id": t["id"], "comment": f"Too curt in {t['scenario']}"} for t in ran["trials"]]
    project.aes("review", "latest", "--from", project.write("review.json", {"trials": said}))

    waiting = improve(project, agent, "host", "--apply")
    (move,) = waiting.json["moves"]
    assert (waiting.code, waiting.json["verdict"], move["role"]) == (4, "waiting", "proposer")
    brief = Path(move["brief_file"]).read_text()
    assert all(part in brief for part in ("Say hello.", "Ahoy", "I waved.", "Too curt in ada"))
    assert not any(word in brief + json.dumps(move) for word in ("canary", "holdout"))
    assert project.aes("prune", "--keep", 0, "--json").json["kept"] == [waiting.json["run_id"]]
    assert answer(project, move, {"files": []}).code == 2

    done = answer(project, move, BETTER)
    assert (done.code, done.json["verdict"], done.json["applied"]) == (0, "improved", True)
    assert (done.json["confirmation"]["verdict"], done.json["doer_trials"]) == ("helps", 20)
    assert (project.root / "greet/SKILL.md").read_text() == BETTER["files"]["SKILL.md"]
    page = Path(done.json["report"]).read_text()
    assert "&lt;img src=x&gt;" in page and "optimistic" in page
    assert "<img" not in page and "\x1b" not in page + done.stderr
    assert answer(project, move, BETTER).code == 2
    assert project.aes("report", "latest", "--json").json == done.json
    assert project.aes("verify").code == 0
    Path(done.json["patch"]).write_text("other")
    assert project.aes("verify").code == 1

    assert project.aes("prune", "latest").code == project.aes("verify").code == 0
    assert not list((project.out / "runs").iterdir())
    write_tests(project, sealed="renamed")
    plan = improve(project, agent, "host", "--dry-run").json
    assert (plan["sealed_use"], plan["level"], plan["max_trials"]) == (2, 0.025, 20)
    assert f"Add {plan['scenarios_to_add']} scenarios" in plan["warnings"][0]


def test_the_confirmations_own_report_allows_for_earlier_uses_of_the_sealed_set(project):
    write_tests(project)
    agent = f"cmd:{project.script('doer.sh', READS)}"
    for verdict in ("helps", "cannot-tell"):
        (move,) = improve(
            project, agent, "host", "--id", "ada", "--id", "canary0", "--trials", 4
        ).json["moves"]
        done = answer(project, move, BETTER).json
        (part,) = (each for each in done["parts"] if "confirmation" in each)
        (lift,) = project.aes("report", part, "--json").json["lift"]
        assert lift["verdict"] == done["confirmation"]["verdict"] == verdict
    assert "used 1 time before" in lift["reason"] == done["reason"]


def test_it_goes_on_after_a_cap_a_usage_limit_and_a_kill(project):
    write_tests(project)
    root = project.root
    agent = codex_like(
        project,
        f"""read prompt; case $prompt in *canary*)
          mkdir {root}/limited 2>/dev/null && fail "You have hit your usage limit."
          mkdir {root}/killed 2>/dev/null && kill -9 $(cat {root}/pid) && exit ;;
        esac
        {READS}; say Done; finish 100""",
    )
    proposer = python_player(
        project, "proposer", f"assert os.environ['AES_ROLE'] == 'proposer'; say({BETTER!r})"
    )
    capped = improve(project, agent, proposer, "--max-tokens", 500, "--apply")
    assert (capped.code, capped.json["stop"]["kind"]) == (4, "cap")
    assert sum(entry["kind"] == "trial" for entry in ledger(project)) == 5
    limited = project.aes("resume", "latest", "--max-tokens", 9000, "--json")
    assert (limited.code, limited.json["stop"]["kind"]) == (4, "usage-limit")
    project.write("pid", "")
    with project.start("resume", "latest") as child:
        project.write("pid", str(child.pid))
        child.communicate()
    assert child.returncode == -9
    assert project.aes("report", "latest", "--json").json["verdict"] == "waiting"

    project.write("greet/SKILL.md", f"{TEXT}My own edit.\n")
    done = project.aes("resume", "latest", "--json")
    assert (done.code, done.json["applied"], done.json["sealed_use"]) == (0, False, 1)
    assert (root / "greet/SKILL.md").read_text().endswith("My own edit.\n")
    kinds = [entry["kind"] for entry in ledger(project)]
    assert (kinds.count("trial"), kinds.count("sealed-use")) == (20, 1)
    assert len(briefs(project, "proposer")) == 1
    assert project.aes("verify").code == 0


def test_a_host_doers_moves_are_named_for_their_part(project):
    write_tests(project)
    moves = improve(project, "host", "host", "--trials", 1).json["moves"]
    assert [move["id"] for move in moves] == ["original-1-doer-1", "original-2-doer-1"]
    reply = project.write("reply.json", {"message": "Hello."})
    flags = [word for move in moves for word in ("--move", move["id"], "--reply", reply)]
    (move,) = project.aes("resume", "latest", *flags, "--json").json["moves"]
    ended = answer(project, move, {"done": True})
    assert (ended.code, ended.json["patch"], ended.json["confirmation"]) == (1, None, None)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--id", "ada"], "no scenario to learn from"),
        (["--target", "description"], "needs trigger tests"),
        (["--agent", "reference"], "one agent at a time"),
        (["--proposer", "noop"], "can only play the Doer"),
    ],
)
def test_what_cannot_show_a_gain_is_refused(project, flags, message):
    write_tests(project)
    result = improve(project, "noop", "host", *flags)
    assert (result.code, project.out.exists()) == (2, False)
    assert message in result.stderr


def test_the_demonstration(project):
    shutil.copytree(REPOSITORY / "scenarios/improve-demo", project.root / "greet")
    players = ("cmd:greet/doer.py", "cmd:greet/proposer.py")
    result = improve(project, *players, "--rounds", 3, "--trials", 1)
    assert [each["kept"] for each in result.json["rounds"]] == [False, True, True]
    assert result.code == 0
    assert "underscores" in (project.root / "greet/skill/SKILL.md").read_text()


@pytest.mark.slow
def test_a_real_host_as_doer_and_proposer_improves_a_description_among_neighbours(project):
    project.write("greet/SKILL.md", TEXT)
    project.skill("wave", "wave")
    wanted = {f"Salute guest{n}.": True for n in range(3)} | {"Spell canary.": False}
    for folder, queries in (("evals", {"Salute Ada.": True}), ("evals/holdout", wanted)):
        rows = [{"query": query, "should_trigger": value} for query, value in queries.items()]
        project.write(f"greet/{folder}/{'sealed' if rows[1:] else 'set'}.json", rows)
    better = {"files": {"SKILL.md": TEXT.replace("to greet", "to greet or hail")}, "reason": "r"}

    def script(request):
        if "You are the Proposer" in request.text:
            return json.dumps(better)
        if "Salute" not in request.text:
            return "Done."
        return [Load("greet" if "greet or hail" in request.text else "wave"), "Done."]

    with scripted_model(project, script, "codex") as model:
        flags = ("--agent", "codex", "--proposer", "codex", "--trials", 2, "--rounds", 1, "-j", 2)
        result = model.aes("improve", "greet", *flags, "--json")
    assert (result.code, result.json["target"]) == (0, "description"), result.stderr
    (asked,) = [each.text for each in model.requests if "You are the Proposer" in each.text]
    assert all(part in asked for part in ("Skills loaded: wave", "name: wave", "model was shown"))
    assert "canary" not in asked
