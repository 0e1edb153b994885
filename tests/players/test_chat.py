import base64
import socket
import threading
import time
from email.utils import formatdate

import pytest

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.moves import Exchange, InstalledSkill, Move, Usage
from eval_sandbox.players.chat import http as chat_http
from eval_sandbox.players.chat import player as chat
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.sandbox import Sandbox
from tests.support.chat_server import (
    KEY,
    SAYS,
    Canned,
    chat_server,
    completion,
    message,
    rejection,
)

PNG = b"\x89PNG\r\n\x1a\n pixels"
both_apis = pytest.mark.parametrize("api", SAYS)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(chat, "BACK_OFF", (0.001, 0.001))
    with chat_server() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path).create()


@pytest.fixture
def play(server, sandbox):
    def play(*answers, api="openai", text="Hello", timeout=60, **move):
        server.answers = answers
        player = chat.chat_player(f"{api}:m", api, "m")
        player.describe()
        return player.play(Move("1", "doer", text, timeout, **move), sandbox)

    return play


@pytest.fixture
def closed_port():
    """Bound, so that nobody else gets it, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def skill(tmp_path):
    (tmp_path / "SKILL.md").write_text("Say\r\nAhoy.", encoding="utf-16")
    return InstalledSkill("greet", (str(tmp_path),))


def drip(start):
    def answer(handler):
        handler.wfile.write(start)
        for _ in range(3000):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    return answer


CONVERSATION = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Ahoy"},
    {"role": "user", "content": "Hello"},
]


def test_openai_request(play, server, skill):
    play(completion("Ahoy"), skills=(skill,), history=(Exchange("Hi", "Ahoy"),))
    (request,) = server.requests
    assert request.path == "/v1/chat/completions"
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    system = {"role": "system", "content": "Say\nAhoy."}
    assert request.body == {"model": "m", "messages": [system, *CONVERSATION]}


def test_anthropic_request(play, server, skill):
    play(message("Ahoy"), api="anthropic", skills=(skill,), history=(Exchange("Hi", "Ahoy"),))
    (request,) = server.requests
    assert request.path == "/v1/messages"
    assert request.headers["x-api-key"] == KEY
    assert request.headers["anthropic-version"] == "2023-06-01"
    assert request.body == {
        "model": "m",
        "max_tokens": 16_000,
        "system": "Say\nAhoy.",
        "messages": CONVERSATION,
    }


@both_apis
def test_a_reply_and_its_evidence(play, sandbox, skill, api):
    reply = play(SAYS[api]("Ahoy ⚓"), api=api, skills=(skill,), text="a broken \udc80 name")
    assert (reply.text, reply.ending, reply.detail) == ("Ahoy ⚓", "completed", None)
    assert (reply.model, reply.calls, reply.usage) == ("m-1", (), Usage(100, None, 7))
    assert [load.skill for load in reply.skills_loaded] == ["greet"]
    assert b"Ahoy" in sandbox.attachments["response-1.json"]
    assert sandbox.secrets.redact(KEY) == "[redacted]"


def test_a_trigger_test_is_not_passed_by_the_system_prompt(play, skill):
    assert play(completion("Ahoy"), skills=(skill,), trigger_test=True).skills_loaded is None


def test_a_bearer_token_for_anthropic(play, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", f" {KEY}\r\n")
    play(message("Ahoy"), api="anthropic")
    headers = server.requests[0].headers
    assert (headers["Authorization"], headers["x-api-key"]) == (f"Bearer {KEY}", None)


def test_a_local_server_needs_no_key_and_no_proxy(play, server, monkeypatch, closed_port):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("http_proxy", closed_port)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    assert play(completion("Ahoy")).ending == "completed"
    assert "Authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("api", "given", "path"),
    [
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai", "/x?api-version=1", "/x/chat/completions?api-version=1"),
        ("anthropic", "/v1/", "/v1/messages"),
        ("anthropic", "/gateway", "/gateway/v1/messages"),
    ],
)
def test_base_urls_as_people_write_them(play, server, monkeypatch, api, given, path):
    monkeypatch.setenv(f"{api.upper()}_BASE_URL", server.url + given)
    play(SAYS[api]("Ahoy"), api=api)
    assert server.requests[0].path == path


@both_apis
@pytest.mark.parametrize(
    ("model", "env", "words"),
    [
        (" ", {}, "names no model"),
        ("m", {"BASE_URL": "", "API_KEY": ""}, "has no key"),
        ("m", {"BASE_URL": "localhost:8080"}, "BASE_URL is not"),
        ("m", {"BASE_URL": "http://127.0.0.1:port"}, "BASE_URL is not"),
        ("m", {"API_KEY": "“quoted”"}, "API_KEY holds"),
        ("m", {"API_KEY": "two\nlines"}, "API_KEY holds"),
    ],
)
def test_bad_settings_are_refused_before_any_request(server, monkeypatch, api, model, env, words):
    for name, value in env.items():
        monkeypatch.setenv(f"{api.upper()}_{name}", value)
    with pytest.raises(InputError, match=words):
        chat.chat_player(f"{api}:{model}", api, model).describe()
    assert server.requests == []


COUNTS = {"prompt_tokens": 90, "completion_tokens": 5}
CACHES = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 200}


@pytest.mark.parametrize(
    ("api", "reported", "usage"),
    [
        ("openai", {**COUNTS, "prompt_tokens_details": {"cached_tokens": 60}}, Usage(90, 60, 5)),
        ("openai", {**COUNTS, "total_tokens": 130}, Usage(90, None, 40)),
        ("openai", {"prompt_tokens": 0, "completion_tokens": 0}, None),
        ("openai", {"prompt_tokens": 90}, None),
        ("openai", {**COUNTS, "completion_tokens": -1}, None),
        ("anthropic", {"input_tokens": 10, "output_tokens": 50, **CACHES}, Usage(1210, 1000, 50)),
        ("anthropic", "plenty", None),
    ],
)
def test_usage(play, api, reported, usage):
    reply = play(SAYS[api]("Ahoy", usage=reported), api=api)
    assert (reply.ending, reply.usage) == ("completed", usage)


THOUGHT = {"type": "thinking", "thinking": "Hmm."}
PIECES = [THOUGHT, {"type": "text", "text": "Ah"}, {"type": "text", "text": "oy"}]


@pytest.mark.parametrize(
    ("api", "answer", "text"),
    [
        ("anthropic", message(PIECES), "Ahoy"),
        ("openai", completion(PIECES), "Ahoy"),
        ("openai", completion("Ahoy", reasoning_content="Hmm."), "Ahoy"),
        ("openai", completion("\n<think>\nHmm.\n</think>\n\nAhoy"), "Ahoy"),
        ("openai", completion("Write <think>a</think>."), "Write <think>a</think>."),
        ("openai", completion("Ahoy", stop=None, tool_calls=[], refusal=None), "Ahoy"),
    ],
)
def test_the_reply_is_the_text_without_reasoning(play, api, answer, text):
    reply = play(answer, api=api)
    assert (reply.ending, reply.text) == ("completed", text)


@pytest.mark.parametrize(
    ("api", "answer", "ending", "words"),
    [
        ("openai", completion("Ah", "length"), "timeout", "cut the reply off"),
        ("openai", completion(None, "length"), "timeout", "cut the reply off"),
        ("openai", completion("Ah", "content_filter"), "crashed", "content_filter"),
        ("openai", completion(None, refusal="I won't."), "crashed", "refused"),
        ("openai", completion("Ah", "abort"), "crashed", "did not finish"),
        ("openai", completion("Ah", tool_calls=[{}]), "crashed", "asked for a tool"),
        ("openai", completion(None), "crashed", "empty"),
        ("openai", completion(" \n"), "crashed", "empty"),
        ("openai", completion("<think>Ahoy"), "crashed", "empty"),
        ("anthropic", message("Ah", "max_tokens"), "timeout", "cut the reply off"),
        ("anthropic", message("Ah", "model_context_window_exceeded"), "timeout", "cut the reply"),
        ("anthropic", message("Ah", "refusal"), "crashed", "refused"),
        ("anthropic", message("Ah", "pause_turn"), "crashed", "did not finish"),
        ("anthropic", message([{"type": "tool_use"}], "tool_use"), "crashed", "asked for a tool"),
        ("anthropic", message([]), "crashed", "empty"),
        ("anthropic", message([THOUGHT]), "crashed", "empty"),
    ],
)
def test_less_than_a_whole_answer_never_completes(play, server, api, answer, ending, words):
    reply = play(answer, api=api)
    assert (reply.ending, reply.usage.total, len(server.requests)) == (ending, 107, 1)
    assert words in reply.detail


@both_apis
@pytest.mark.parametrize(
    "body",
    [b"", b"<html>Sign in</html>", b"\xff\xfe\x00", b'{"choices": [', [], {}, {"choices": []}],
)
def test_a_body_that_is_no_chat_reply(play, api, body):
    reply = play(Canned(body), api=api)
    assert (reply.ending, reply.text) == ("crashed", "")
    assert "no chat reply" in reply.detail


def test_deep_nesting_is_no_chat_reply(play):
    assert play(Canned(b'{"a":' + b"[" * 200_000)).ending == "crashed"


@pytest.mark.parametrize(("tokens", "ending"), [(4096, "timeout"), (9000, "completed")])
def test_a_prompt_that_the_server_silently_shortened(play, tokens, ending):
    answer = completion("Fine.", usage={**COUNTS, "prompt_tokens": tokens})
    assert play(answer, text="word " * 8000).ending == ending


def google_quota(name, delay):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": delay}]
    error = {"code": 429, "message": "You exceeded your current quota.", "details": details}
    return Canned([{"error": error}], 429)


def test_geminis_delay_is_handed_to_the_engine(play):
    assert play(google_quota("RequestsPerMinute", "41s")).retry_after == 41


def test_an_image_that_is_too_large_is_not_blamed_on_the_model(play, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    refusal = rejection(400, "At least one of the image dimensions exceed max allowed size")
    reply = play(refusal, api="anthropic", images=(str(tmp_path / "a.png"),))
    assert "8,000 pixels" in reply.detail
    assert "choose a model" not in reply.detail


def test_a_socks_proxy_is_spoken_to(play, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("NO_PROXY", "no_proxy", "HTTP_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("OPENAI_BASE_URL", "http://model.invalid/v1")
        play(timeout=1)
        proxy.settimeout(30)
        with proxy.accept()[0] as connection:
            assert connection.recv(1) == b"\x05"


@both_apis
@pytest.mark.parametrize(
    ("answer", "ending", "requests"),
    [
        (rejection(401), "login", 1),
        (rejection(403), "login", 1),
        (rejection(403, "Your input was flagged"), "crashed", 1),
        (rejection(403, metadata={"reasons": ["violence"]}), "crashed", 1),
        (rejection(429, "Request too large for m on tokens per min", retry_after=1), "crashed", 1),
        (google_quota("RequestsPerMinute", "0.001s"), "rate-limit", 3),
        (google_quota("RequestsPerMinute", "41s"), "rate-limit", 1),
        (google_quota("RequestsPerDay", "41s"), "usage-limit", 1),
        (rejection(402), "usage-limit", 1),
        (rejection(429, type="insufficient_quota"), "usage-limit", 1),
        (rejection(429, code="project_spend_limit_exceeded"), "usage-limit", 1),
        (rejection(429, details={"error_code": "enforced_spend_limit_reached"}), "usage-limit", 1),
        (rejection(400, "Your credit balance is too low."), "usage-limit", 1),
        (rejection(400, "You have reached your specified API usage limits."), "usage-limit", 1),
        (rejection(429, retry_after=7200), "rate-limit", 1),
        (rejection(429), "rate-limit", 3),
        (rejection(429, retry_after="soon"), "rate-limit", 3),
        (rejection(429, retry_after="nan"), "rate-limit", 3),
        (rejection(529, type="overloaded_error"), "rate-limit", 3),
        (Canned(b"<h1>Bad gateway</h1>", 502), "rate-limit", 3),
        (rejection(200, code=503), "rate-limit", 3),
        (Canned({"error": "The model failed."}), "crashed", 1),
        (rejection(400, code="context_length_exceeded"), "timeout", 1),
        (rejection(400, "prompt is too long: 300000 tokens > 200000 maximum"), "timeout", 1),
        (rejection(500, type="exceed_context_size_error"), "timeout", 1),
        (Canned({"message": "The maximum context length is 8192."}, 400), "timeout", 1),
        (rejection(413), "timeout", 1),
        (rejection(400), "crashed", 1),
        (rejection(404), "crashed", 1),
        (Canned(b"", 307, {"Location": "/elsewhere"}), "crashed", 1),
        (Canned(b'{"choi', headers={"Content-Length": 99}), "unreachable", 3),
        (lambda handler: None, "unreachable", 3),
    ],
)
def test_trouble(play, server, api, answer, ending, requests):
    reply = play(answer, api=api)
    assert (reply.ending, reply.text, len(server.requests)) == (ending, "", requests)
    assert reply.detail.startswith("127.0.0.1:")


def test_no_piece_of_an_echoed_key_is_in_the_detail(play):
    assert KEY[:8] not in play(rejection(401, "x" * 385 + KEY)).detail


def test_no_connection(play, monkeypatch, closed_port):
    monkeypatch.setenv("OPENAI_BASE_URL", closed_port.replace("//", "//me:password@"))
    reply = play(timeout=3)
    assert reply.ending == "unreachable"
    assert "could not be reached" in reply.detail
    assert "password" not in reply.detail


def test_a_short_retry_after_is_waited_for(play, server):
    reply = play(rejection(429, retry_after=0.3), rejection(503), completion("Ahoy"))
    assert (reply.ending, reply.text) == ("completed", "Ahoy")
    assert server.requests[1].time - server.requests[0].time >= 0.3


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_is_handed_to_the_engine(play, server, as_date):
    value = formatdate(time.time() + 300, usegmt=True) if as_date else 300
    reply = play(rejection(429, retry_after=value))
    assert (reply.ending, len(server.requests)) == ("rate-limit", 1)
    assert reply.retry_after == pytest.approx(300, abs=30)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_server_that_drips_runs_out_of_time_and_is_hung_up_on(play, server, start):
    assert play(drip(start), timeout=4).ending == "timeout"
    assert server.hung_up.wait(30)


def test_time_lost_to_an_outage_is_not_the_models_fault(play):
    assert play(rejection(503), drip(b""), timeout=4).ending == "rate-limit"


def test_a_huge_response_is_refused(play):
    reply = play(Canned(b" " * (chat_http.LARGEST_RESPONSE + 1)))
    assert reply.ending == "crashed"
    assert "16 MiB" in reply.detail


@pytest.mark.parametrize("answer", [drip(b""), rejection(429, retry_after=19)])
def test_ctrl_c_ends_the_wait(play, server, monkeypatch, answer):
    monkeypatch.setattr(process, "interrupt", threading.Event())

    def answer_then_interrupt(handler):
        threading.Timer(0.3, process.interrupt.set).start()
        answer(handler)

    with pytest.raises(process.Interrupted):
        play(answer_then_interrupt)
    assert len(server.requests) == 1


@both_apis
def test_images_are_sent_as_images(play, server, tmp_path, api):
    (tmp_path / "misnamed.jpg").write_bytes(PNG)
    play(SAYS[api]("A slide."), api=api, images=(str(tmp_path / "misnamed.jpg"),))
    data = base64.b64encode(PNG).decode()
    source = {"type": "base64", "media_type": "image/png", "data": data}
    image = {
        "openai": {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        "anthropic": {"type": "image", "source": source},
    }[api]
    assert server.requests[0].body["messages"][0]["content"] == [
        image,
        {"type": "text", "text": "Hello"},
    ]


@pytest.mark.parametrize("status", [400, 500])
def test_a_server_that_rejects_images(play, server, tmp_path, status):
    (tmp_path / "a.png").write_bytes(PNG)
    answer = rejection(status, "image input is not supported")
    reply = play(answer, images=(str(tmp_path / "a.png"),))
    assert (reply.ending, len(server.requests)) == ("crashed", 1)
    assert "a model that can see them" in reply.detail


def test_a_file_that_is_no_image_is_not_sent(play, server, tmp_path):
    (tmp_path / "a.png").write_text("<svg/>")
    reply = play(completion("A slide."), images=(str(tmp_path / "a.png"),))
    assert (reply.ending, server.requests) == ("crashed", [])
    assert "a.png is no PNG" in reply.detail
