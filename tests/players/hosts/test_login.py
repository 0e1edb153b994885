import errno
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from eval_sandbox.model.errors import InputError
from eval_sandbox.players.hosts import login
from eval_sandbox.players.hosts.login import Loan, Login
from tests.support.streams import new_sandbox

STORED = {"api_key": "key-000000", "tokens": {"refresh_token": "refresh-0", "account_id": "me"}}


def with_token(token, **more):
    return {**STORED, "tokens": {**STORED["tokens"], "refresh_token": token, **more}}


@pytest.fixture
def original(tmp_path):
    path = tmp_path / "auth.json"
    path.write_text(json.dumps(with_token(f"refresh-{tmp_path.name}")))
    return path


def borrow(original, name="trial"):
    sandbox = new_sandbox(original.parent / name)
    loan = Loan(Login(original, sandbox.home / ".host/auth.json"), sandbox, 60)
    loan.open()
    return loan


def token(path):
    return json.loads(path.read_text())["tokens"]["refresh_token"]


def test_a_refresh_goes_back_and_leaves_no_copy_and_no_readable_token(original):
    loan = borrow(original)
    loan.login.copy.write_text(json.dumps(with_token("refresh-1")))
    loan.close(answered=False)
    assert token(original) == "refresh-1"
    assert original.stat().st_mode & 0o777 == 0o600
    assert not loan.login.copy.exists()
    assert "refresh" not in loan.sandbox.secrets.redact(f"refresh-1 refresh-{original.parent.name}")


@pytest.mark.parametrize(
    "content",
    [
        '{"tokens": {"refresh_to',
        "{}",
        json.dumps(with_token("")),
        json.dumps(with_token("!touch x")),
        json.dumps(with_token("refresh-1", account_id="other")),
    ],
)
def test_a_change_that_is_no_refresh_is_not_written_back(original, content):
    before, loan = original.read_bytes(), borrow(original)
    loan.login.copy.write_text(content)
    loan.close(answered=True)
    assert original.read_bytes() == before


def test_only_tokens_go_back(original):
    loan = borrow(original)
    loan.login.copy.write_text(json.dumps({**with_token("refresh-1"), "api_key": "x", "url": "y"}))
    loan.close(answered=True)
    assert json.loads(original.read_text()) == with_token("refresh-1")


def test_a_link_in_place_of_the_copy_is_not_followed(original, tmp_path):
    before, loan = original.read_bytes(), borrow(original)
    loan.login.copy.unlink()
    loan.login.copy.parent.rmdir()
    loan.login.copy.parent.symlink_to(tmp_path)
    loan.close(answered=True)
    assert original.read_bytes() == before


def test_a_linked_original_stays_a_link(original):
    link = original.with_name("link.json")
    link.symlink_to(original)
    loan = borrow(link)
    loan.login.copy.write_text(json.dumps(with_token("refresh-1")))
    loan.close(answered=True)
    assert (link.is_symlink(), token(original)) == (True, "refresh-1")


def test_a_newer_login_wins_and_reaches_the_running_host(original):
    loan = borrow(original)
    original.write_text(json.dumps(with_token("theirs")))
    loan.login.copy.write_text(json.dumps(with_token("ours")))
    loan.sync()
    assert (token(original), token(loan.login.copy)) == ("theirs", "theirs")
    loan.close(answered=True)


@pytest.mark.parametrize("expires_soon", [False, True])
def test_a_second_host_waits_until_the_token_is_known_to_be_safe(original, expires_soon):
    if expires_soon:
        original.write_text(json.dumps(with_token("old", expiresAt=(time.time() + 400) * 1000)))
    first = borrow(original, "first")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(borrow, original, "second")
        first.sync(answered=expires_soon)
        time.sleep(0.2)
        overtook = waiting.done()
        if expires_soon:
            first.login.copy.write_text(json.dumps(with_token("new", expiresAt=9e12)))
        first.sync(answered=True)
        second = waiting.result(timeout=30)
    assert not overtook
    assert token(second.login.copy) == token(first.login.copy)
    for loan in (first, second):
        loan.close(answered=True)


def test_a_token_that_expired_during_a_sleep_must_be_proved_again(original, monkeypatch):
    def holds_the_turn(name):
        loan = borrow(original, name)
        held = loan.turn is not None
        loan.close(answered=True)
        return held

    now = time.time()
    original.write_text(json.dumps(with_token("old", expiresAt=(now + 3600) * 1000)))
    assert [holds_the_turn(name) for name in "ab"] == [True, False]
    monkeypatch.setattr(time, "time", lambda: now + 7200)
    assert [holds_the_turn(name) for name in "cd"] == [True, False]


def read_only(*args, **options):
    raise OSError(errno.EROFS, "Read-only file system")


def test_tokens_that_cannot_go_back_are_kept_and_the_spent_login_is_not_lent_again(
    original, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setattr(login, "_overwrite", read_only)
    loan = borrow(original)
    loan.login.copy.write_text(json.dumps(with_token("refresh-1")))
    with pytest.raises(InputError, match="Read-only file system") as raised:
        loan.close(answered=True)
    (spare,) = tmp_path.rglob("renewed-login-*")
    assert (token(spare), spare.stat().st_mode & 0o777) == ("refresh-1", 0o600)
    assert str(spare) in str(raised.value)
    with pytest.raises(InputError, match=spare.name):
        borrow(original, "second")
    spare.replace(original)
    borrow(original, "third").close(answered=True)


def test_a_login_that_cannot_be_replaced_is_written_in_place(original, monkeypatch):
    loan = borrow(original)
    loan.login.copy.write_text(json.dumps(with_token("refresh-1")))
    monkeypatch.setattr(login.files, "replace_file", read_only)
    loan.close(answered=True)
    assert token(original) == "refresh-1"


def test_a_read_only_login_is_lent_only_while_it_needs_no_renewal(original, monkeypatch):
    monkeypatch.setattr(login.os, "access", lambda *args: False)
    original.write_text(json.dumps(with_token("old", expiresAt=9e12)))
    borrow(original).close(answered=True)
    original.write_text(json.dumps(with_token("old", expiresAt=1000)))
    with pytest.raises(InputError, match="read-only"):
        borrow(original, "second")
