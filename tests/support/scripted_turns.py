"""What a scripted model can answer, in words that suit every host, and what it was asked."""

from dataclasses import dataclass, field
from functools import cached_property


@dataclass
class Say:
    text: str


@dataclass
class Load:
    """Load a skill as this host's models do."""

    skill: str


@dataclass
class Read:
    path: str


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Shell:
    command: str


@dataclass
class Mcp:
    server: str
    tool: str
    args: dict = field(default_factory=dict)


@dataclass
class Call:
    """One of the host's own tools. For Codex, `Call("exec", JAVASCRIPT)` is its code mode."""

    tool: str
    args: dict | str = field(default_factory=dict)
    namespace: str | None = None


@dataclass
class Fail:
    """An HTTP error. `error` adds fields to the body's error object."""

    status: int
    message: str = "scripted error"
    error: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


def when(text, then, otherwise):
    """Branch on whether the request holds a text. Each side is a turn or a whole script."""
    return lambda request: then if text in request.text else otherwise


def choose(script, request):
    """The acts of the turn that answers this request. Past its end, a script repeats its last."""
    while callable(script) or isinstance(script, list):
        script = script(request) if callable(script) else script[min(request.turn, len(script) - 1)]
    acts = script if isinstance(script, tuple) else (script,)
    return [Say(act) if isinstance(act, str) else act for act in acts]


@dataclass
class Request:
    host: str
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    turn: int = 0
    """How many answers the model has already given in this conversation."""
    prompts: list = field(default_factory=list)
    """The texts of the user's messages, with those that the host added."""
    results: list = field(default_factory=list)
    """The output of each tool call so far, with the host's wrapping."""
    tools: list = field(default_factory=list)
    """The names of the tools on offer."""
    images: int = 0

    @cached_property
    def text(self):
        """Every string in the body."""
        return strings(self.body)


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(strings, value)))
    return value if isinstance(value, str) else ""
