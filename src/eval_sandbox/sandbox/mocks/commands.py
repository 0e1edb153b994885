"""Answers a call of a `command` mock."""

import contextlib
from typing import BinaryIO

from eval_sandbox.model.evidence import MockCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Mock
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.sandbox.mocks.folder import MockFolder, encoded, fitting
from eval_sandbox.sandbox.mocks.wire import MOST_INPUT, receive, send

NO_MATCH_EXIT = 64


def serve(mock_folder: MockFolder, mock: Mock, source: BinaryIO, sink: BinaryIO) -> None:
    args = [arg.decode(errors="replace") for arg in receive(source).split(b"\0")[:-1]]
    executable = mock.settings.get("executable")
    call = MockCall(mock.name, " ".join(args), args={"argv": args}, matched=bool(executable))
    # At once, since the caller may be ended while it waits for its input.
    entry = mock_folder.note(call)
    replies = fitting(mock.settings.get("replies", ()), when=call.line)
    names_stdin = any(arg in ("-", "@-") or arg.endswith(("=-", "=@-", "stdin")) for arg in args)
    expected = names_stdin or bool(replies and replies[0].get("input"))
    send(sink, b"input expected" if expected else b"")
    data = receive(source)
    if len(data) >= MOST_INPUT:
        mock_folder.note_fault(
            f"mock `{mock.name}` got input past the limit of {MOST_INPUT >> 20} MiB"
        )
    call = replace(call, input=decode(data))
    replies = fitting(replies, input=call.input)
    if executable:
        mock_folder.note(call, completes=entry)
        # The caller becomes the user's program, which so has its folder and its confinement.
        send(sink, executable.encode(errors="surrogateescape"), b"", b"", b"0")
        with contextlib.suppress(EOFError):
            cause = one_line(decode(receive(source)))
            mock_folder.note_fault(f"mock `{mock.name}` could not start {executable}: {cause}")
        return
    complaint = f"aes: mock `{mock.name}` has no reply for: {one_line(call.line, 400)}\n"
    reply = replies[0] if replies else {"stderr": complaint, "exit_code": NO_MATCH_EXIT}
    out, err = (encoded(reply.get(stream, "")) for stream in ("stdout", "stderr"))
    code = reply.get("exit_code", 0)
    said = decode(out + err) + (f"\n(exit code {code})" if code else "")
    mock_folder.note(replace(call, matched=bool(replies), reply=said), completes=entry)
    send(sink, b"", out, err, encoded(code))
