"""Serves an `mcp` mock over stdio: canned tools, or a recording proxy for the user's server.

It is written by hand, since MCP's own library takes most of a second to import.
"""

import contextlib
import json
import threading
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from eval_sandbox.model.evidence import MockCall
from eval_sandbox.model.matching import is_subset
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Mock
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.sandbox.mocks.folder import MockFolder, as_json, encoded, fitting
from eval_sandbox.sandbox.mocks.own_server import OwnServer
from eval_sandbox.sandbox.mocks.wire import MOST_INPUT, pump

Message = dict[str, Any]

_PROTOCOL = "2025-06-18"
_STATELESS_PROTOCOL = "2026-07-28"
"""It has no `initialize`: each request names the version, and `server/discover` lists them."""
_META = "io.modelcontextprotocol/"
_NO_SUCH_METHOD = -32601
_EMPTY_ANSWERS: dict[str, Message] = {
    "ping": {},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
    "prompts/list": {"prompts": []},
}


def messages_in(data: bytes) -> list[Message]:
    try:
        value = json.loads(decode(data))
    except (ValueError, RecursionError):
        return []
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) is dict]


def call_in(mock: Mock, message: Message) -> MockCall | None:
    """Return the call that a message makes, or `None` for a greeting or a listing."""
    method, params = message.get("method"), _object(message.get("params"))
    if method == "tools/call":
        tool, args = str(params.get("name")), _object(params.get("arguments"))
    elif method in ("resources/read", "prompts/get"):
        tool, args = method, {key: value for key, value in params.items() if key != "_meta"}
    else:
        return None
    return MockCall(mock.name, f"{tool} {as_json(args)}", tool, args, as_json(args))


def _object(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def _lines(source: BinaryIO) -> Iterator[bytes]:
    while line := source.readline(MOST_INPUT):
        if len(line) == MOST_INPUT:
            raise ValueError(f"a message is past the limit of {MOST_INPUT >> 20} MiB")
        yield line


def _write(sink: BinaryIO, message: Message) -> None:
    sink.write(encoded(json.dumps({"jsonrpc": "2.0", **message})) + b"\n")
    sink.flush()


def serve_canned(mock_folder: MockFolder, mock: Mock, source: BinaryIO, sink: BinaryIO) -> None:
    for line in _lines(source):
        for message in messages_in(line):
            answer = _answer(mock_folder, mock, message)
            if "result" in answer and _is_stateless(message):
                answer = {"result": _stateless_result(mock, message, answer["result"])}
            if "id" in message and "method" in message:
                _write(sink, {"id": message["id"], **answer})


def _is_stateless(message: Message) -> bool:
    meta = _object(_object(message.get("params")).get("_meta"))
    return f"{_META}protocolVersion" in meta or message.get("method") == "server/discover"


def _stateless_result(mock: Mock, message: Message, result: Message) -> Message:
    """Add the fields that a result must have in the stateless protocol."""
    added: Message = {"resultType": "complete", "_meta": {f"{_META}serverInfo": _identity(mock)}}
    if str(message.get("method")).endswith(("/list", "/discover")):
        added |= {"ttlMs": 0, "cacheScope": "private"}
    return result | added


def _identity(mock: Mock) -> Message:
    return {"name": mock.name, "version": "1"}


def _answer(mock_folder: MockFolder, mock: Mock, message: Message) -> Message:
    method = str(message.get("method"))
    call = call_in(mock, message)
    if call and method == "tools/call":
        return {"result": _call_tool(mock_folder, mock, call)}
    if call:
        mock_folder.note(replace(call, matched=False))
    if method == "initialize":
        greeting = {
            "protocolVersion": _object(message.get("params")).get("protocolVersion", _PROTOCOL),
            "capabilities": {"tools": {}},
            "serverInfo": _identity(mock),
        }
        return {"result": greeting}
    if method == "server/discover":
        versions = [_STATELESS_PROTOCOL, _PROTOCOL]
        return {"result": {"supportedVersions": versions, "capabilities": {"tools": {}}}}
    if method == "tools/list":
        return {"result": {"tools": _tools(mock)}}
    if method in _EMPTY_ANSWERS:
        return {"result": _EMPTY_ANSWERS[method]}
    complaint = f"aes: mock `{mock.name}` has no method {method}"
    return {"error": {"code": _NO_SUCH_METHOD, "message": complaint}}


def _tools(mock: Mock) -> list[Message]:
    """List the declared tools, or else those that the replies name."""
    named = dict.fromkeys(reply.get("tool") for reply in mock.settings.get("replies", ()))
    return [
        {
            "name": tool["name"],
            "description": tool.get("description") or tool["name"],
            "inputSchema": {"type": "object", **(tool.get("input_schema") or {})},
        }
        for tool in mock.settings.get("tools") or [{"name": name} for name in named if name]
    ]


def _call_tool(mock_folder: MockFolder, mock: Mock, call: MockCall) -> Message:
    candidates = [
        reply
        for reply in mock.settings.get("replies", ())
        if reply.get("tool", call.tool) == call.tool
        and is_subset(reply.get("args_match", {}), call.args)
    ]
    replies = fitting(candidates, when=call.input)
    complaint = f"aes: mock `{mock.name}` has no reply for: {one_line(call.line, 400)}"
    reply = replies[0] if replies else {"text": complaint, "is_error": True}
    text = as_json(reply["json"]) if "json" in reply else str(reply.get("text", ""))
    mock_folder.note(replace(call, matched=bool(replies), reply=text))
    return {"content": [{"type": "text", "text": text}], "isError": bool(reply.get("is_error"))}


@contextlib.contextmanager
def _session(
    mock_folder: MockFolder, mock: Mock, env: Mapping[str, str]
) -> Iterator[tuple[OwnServer, BinaryIO, BinaryIO]]:
    server = OwnServer(mock_folder, mock, env)
    with server.stdin.open("wb") as inward, server.stdout.open("rb") as outward:
        try:
            yield server, inward, outward
        finally:
            server.process.stop()


def try_own(mock_folder: MockFolder, mock: Mock, env: Mapping[str, str]) -> None:
    """Greet the server once, since a host that cannot start it just carries on without."""
    greeting = {
        "protocolVersion": _PROTOCOL,
        "capabilities": {},
        "clientInfo": {"name": "aes", "version": "1"},
    }
    meta = {f"{_META}protocolVersion": _STATELESS_PROTOCOL, f"{_META}clientCapabilities": {}}
    with (
        contextlib.suppress(BrokenPipeError),
        _session(mock_folder, mock, env) as (server, inward, outward),
    ):
        timer = threading.Timer(server.seconds_to_start, server.process.stop)
        timer.daemon = True
        timer.start()
        answers = (message for line in _lines(outward) for message in messages_in(line))
        requests = (("initialize", greeting), ("server/discover", {"_meta": meta}))
        for number, (method, params) in enumerate(requests):
            _write(inward, {"id": number, "method": method, "params": params})
            if "result" in next((each for each in answers if each.get("id") == number), {}):
                timer.cancel()
                return
        timer.cancel()
    raise server.failure("did not start: it did not answer MCP's `initialize` or `server/discover`")


def serve_own(
    mock_folder: MockFolder, mock: Mock, env: Mapping[str, str], source: BinaryIO, sink: BinaryIO
) -> None:
    """Relay one session to a new process of the user's server, and record its calls."""
    asked_all = threading.Event()
    with _session(mock_folder, mock, env) as (server, inward, outward):

        def ask() -> None:
            try:
                for line in _lines(source):
                    for call in filter(None, (call_in(mock, m) for m in messages_in(line))):
                        mock_folder.note(call)
                    inward.write(line)
                    inward.flush()
                asked_all.set()
                inward.close()
            except (OSError, ValueError) as error:
                mock_folder.note_fault(str(server.failure(f"could not take a call: {error}")))
                server.process.stop()

        threading.Thread(target=ask, daemon=True).start()
        pump(outward.fileno(), sink.fileno())
        if not asked_all.wait(1):
            raise server.failure("died while it was in use")
