"""Facts about the host CLIs, true of the versions that the tests drive."""

TESTED_VERSIONS: dict[str, str] = {
    "claude": "2.1.358",
    "codex": "0.177.3",
    "gemini": "0.72.0",
    "pi": "1.10.0",
}

TITLES: dict[str, str] = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini", "pi": "Pi"}
