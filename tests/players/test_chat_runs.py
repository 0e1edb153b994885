"""Chat players in each role, through `aes run`."""

import json

import pytest

from tests.support.chat_server import KEY, SAYS, chat_server, rejection

pytestmark = pytest.mark.parametrize("api", SAYS)

GREETS = {
    "skill": "skill",
    "prompt": "Greet me.",
    "should": [{"output.contains": {"text": "Ahoy"}}],
}
CRITERIA = ["Greets like a sailor", {"text": "Never swears", "absent": True}]


def marks(quote):
    greets = {"id": 1, "score": 1, "quote": quote, "reason": "It does."}
    swears = {"id": 2, "score": 1, "absent": True, "reason": "It does not."}
    return json.dumps({"criteria": [greets, swears]})


@pytest.fixture
def server():
    with chat_server() as server:
        yield server


@pytest.fixture
def run(project, server):
    project.skill()

    def run(scenario, answers, *players):
        server.answers = answers
        project.write("scenario.yaml", scenario)
        return project.aes("run", "scenario.yaml", *players, "--json", env=server.env)

    return run


@pytest.fixture
def judge(run, api):
    players = ("--agent", "cmd:echo Ahoy there, shipmate", "--judge", f"{api}:m")
    return lambda answer: run({**GREETS, "criteria": CRITERIA}, [answer], *players)


def test_a_valid_judge_reply_passes(judge, api):
    result = judge(SAYS[api](marks("Ahoy there, shipmate")))
    assert (result.code, result.outcome) == (0, ("pass", None))


def test_an_invented_quote_does_not_pass(judge, api):
    result = judge(SAYS[api](marks("Shiver my timbers")))
    assert (result.code, result.outcome) == (3, ("error", "judge"))


def test_a_judge_reply_that_was_cut_off_does_not_pass(judge, api):
    stop = {"openai": "length", "anthropic": "max_tokens"}[api]
    result = judge(SAYS[api](marks("Ahoy there, shipmate"), stop))
    assert (result.code, result.outcome) == (3, ("error", "judge"))


def test_a_doer_has_the_skill_only_in_the_with_arm(run, server, api):
    def obey(handler):
        SAYS[api]("Ahoy" if "Say Ahoy." in str(server.requests[-1].body) else "Hello")(handler)

    result = run(GREETS, [obey], "--agent", f"{api}:m", "--baseline", "--trials", "1", "-j", "1")
    arms = {t["arm"]: (t["verdict"], t["skills_loaded"]) for t in result.json["trials"]}
    assert arms == {"with": ("pass", ["greet"]), "without": ("fail", [])}


def test_a_conversation_between_chat_players(run, server, api):
    steps = [
        {"id": "open", "prompt": "Greet me."},
        {"id": "more", "goal": "Be greeted again.", "max_turns": 1},
    ]
    scenario = {"skill": "skill", "steps": steps, "should": GREETS["should"]}
    answers = [SAYS[api](text) for text in ("Ahoy!", '{"message": "Again."}', "Ahoy again!")]
    result = run(scenario, answers, "--agent", f"{api}:m", "--user", f"{api}:m")
    assert result.outcome == ("pass", None)
    assert result.trial["usage"]["total"] == 2 * 107
    said = [message["content"] for message in server.requests[2].body["messages"]]
    assert said[-3:] == ["Greet me.", "Ahoy!", "Again."]


def test_a_refused_key_is_an_outage_and_is_stored_nowhere(run, project, api):
    result = run(GREETS, [rejection(401, f"Wrong key: {KEY}")], "--agent", f"{api}:m")
    assert result.outcome == ("error", "outage")
    stored = b"".join(path.read_bytes() for path in project.out.rglob("*") if path.is_file())
    assert b"Wrong key" in stored
    assert KEY not in stored.decode(errors="replace") + result.stdout + result.stderr


def test_exhausted_credit_suspends_the_run(run, project, server, api):
    answers = [rejection(402, "Your credit balance is too low."), SAYS[api]("Ahoy")]
    assert run(GREETS, answers, "--agent", f"{api}:m").code == 4
    assert project.aes("resume", "latest", "--json", env=server.env).outcome == ("pass", None)
