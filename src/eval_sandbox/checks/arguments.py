"""The JSON Schemas of arguments' values, and the arguments that several kinds of check share."""

from eval_sandbox.checks.definition import Argument

# YAML reads some text as a number or a truth value, which editors must not flag.
_TEXT = {"type": ["string", "number", "boolean"]}
NO_NUL = {"pattern": "^[^\\u0000]*$", "patternErrorMessage": "Remove the NUL character."}

WORD = _TEXT | NO_NUL
NAME = _TEXT | {"minLength": 1}
NAMES = {"type": ["array", "string"], "items": NAME}
A_PATH = NAME | NO_NUL
SOME_TEXT = _TEXT | {
    "pattern": "^[\\s\\S]+$",
    "patternErrorMessage": "Empty text is found everywhere. Give some.",
}
NUMBER = {"type": "integer", "minimum": 0}
BOOLEAN = {"type": "boolean"}

PATH = Argument(
    "path",
    "A path or a glob, in the workspace; for `skill.read`, in the skill.",
    A_PATH,
    "paths",
)
TEXT = Argument("text", "Text to find. Letter case counts.", SOME_TEXT)
PATTERN = Argument(
    "pattern", "A regular expression, in JavaScript's spelling.", SOME_TEXT, "pattern"
)
FLAGS = Argument("flags", "Any of `i`, `m` and `s`.", {"type": "string"})
COUNT = Argument("count", "The exact number of matches.", NUMBER)
MIN = Argument("min", "At least this many.", NUMBER)
MAX = Argument("max", "At most this many.", NUMBER)
TOOL = Argument("tool", "A host's own name for a tool, or `Bash`, `Read`, `Edit` or `Write`.", NAME)
PROVIDER = Argument("provider", "Only what this host recorded.", NAME)
SERVER = Argument("server", "Only calls to this MCP server.", NAME)
ARGS_MATCH = Argument(
    "args_match",
    "The call's arguments hold these values. Mappings match as subsets, all else exactly.",
    {"type": "object"},
)
MATCHES = Argument(
    "matches",
    "A regular expression that the command, the call's arguments or the commit's message must "
    "match.",
    SOME_TEXT,
    "pattern",
)
OUTPUT = Argument(
    "output", "A regular expression that the call's output must match.", SOME_TEXT, "pattern"
)
TURN = Argument(
    "turn",
    "Only this Doer turn, counted from 1. For `output` checks, -1 is the last.",
    {"type": "integer", "minimum": -1},
)
