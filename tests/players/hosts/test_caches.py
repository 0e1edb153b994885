"""A host's caches: made once in an empty sandbox, and copied for each trial."""

import pytest

from eval_sandbox.model.moves import Move
from eval_sandbox.players.hosts.arguments import Arguments
from eval_sandbox.players.hosts.caches import COLD_MOVES, HostCaches
from eval_sandbox.players.hosts.codex.launcher import Codex
from eval_sandbox.players.hosts.host import Launch
from eval_sandbox.sandbox.sandbox import Sandbox
from tests.support.hosts import Shell, scripted_model

DATABASE = "home/.codex/state.sqlite"


@pytest.fixture
def caches_of(project, monkeypatch):
    """Write a `codex` that logs each warm-up, and return a way to open its caches."""
    monkeypatch.setenv("HOME", str(project.home))
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.home / ".cache"))
    monkeypatch.setenv("CODEX_API_KEY", "the-users-key")

    def install(version="1.0.0", exit_code=0):
        body = f"""
            [ "$1" = --version ] && echo {version} && exit
            echo start >> {project.root}/starts
            mkdir ~/.codex; echo "{version}$CODEX_API_KEY" > ~/.codex/state.sqlite
            echo mine > ~/.codex/installation_id; exit {exit_code}"""
        path = str(project.script("codex", body))
        return lambda: HostCaches(Codex(), path)

    return install


def moves(project, caches, count, own=None):
    """Return what each of `count` new sandboxes finds in the database, which each then spoils."""
    found = []
    for _ in range(count):
        sandbox = Sandbox(project.tmp / str(len(list(project.tmp.iterdir())))).create()
        database = sandbox.root / DATABASE
        database.parent.mkdir()
        if own:
            database.write_text(own)
        caches.install(Launch(Move("m", "doer", "Go.", 60), sandbox, "Go.", Arguments([])))
        found.append(database.read_text().strip() if database.exists() else None)
        assert {path.name for path in database.parent.iterdir()} <= {database.name}
        database.write_text("the Doer's")
    return found


def starts(project):
    return len((project.root / "starts").read_text().split())


def test_they_are_made_once_without_the_login_and_hold_nothing_of_a_doers(project, caches_of):
    caches = caches_of()
    assert moves(project, caches(), COLD_MOVES + 2) == [None] * COLD_MOVES + ["1.0.0"] * 2
    assert moves(project, caches(), 1) == ["1.0.0"]
    assert moves(project, caches(), 1, own="from setup") == ["from setup"]
    assert starts(project) == 1


def test_those_of_another_version_or_damaged_ones_are_made_again(project, caches_of):
    moves(project, caches_of()(), COLD_MOVES + 1)
    caches, expected = caches_of("2.0.0"), [None] * COLD_MOVES + ["2.0.0"]
    assert moves(project, caches(), COLD_MOVES + 1) == expected
    (stored,) = project.home.rglob("codex-caches")
    stored.write_bytes(stored.read_bytes()[:-3])
    assert moves(project, caches(), COLD_MOVES + 1) == expected


def test_a_failed_start_gives_none_and_is_not_repeated(project, caches_of):
    assert set(moves(project, caches_of(exit_code=1)(), COLD_MOVES + 2)) == {None}
    assert starts(project) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host", "cached"), [("codex", b".codex/state_"), ("pi", b"node-compile-cache/")]
)
def test_a_real_host_holds_a_conversation_with_them(project, host, cached):
    steps = [{"prompt": "Write it."}, {"prompt": "Thanks."}]
    should = [{"file.exists": {"path": "a.txt"}}]
    project.write("s.yaml", {"steps": steps, "should": should})
    with scripted_model(project, [Shell("touch a.txt"), "Done.", "Welcome."], host) as model:
        result = model.aes("run", "s.yaml", "--agent", host, "--trials", COLD_MOVES + 1, "--json")
    assert result.code == 0, result.stdout
    assert [trial["output"] for trial in result.json["trials"]] == ["Welcome."] * (COLD_MOVES + 1)
    (stored,) = project.home.rglob(f"{host}-caches")
    assert cached in stored.read_bytes()
