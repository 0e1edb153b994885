"""Reads the words around a path, to tell a bundled file from an example or an output."""

import re
from functools import cache

from eval_sandbox.lint.paths.mentions import Mention

SHELLS = frozenset(
    {"bash", "sh", "shell", "zsh", "fish", "console", "shell-session", "powershell", "ps1", "cmd"}
)
_UNTYPED = frozenset({"", "text", "txt", "plaintext"})
_DOCUMENTS = frozenset({"markdown", "md", "mdx", "diff", "gitignore"})

# Sources rather than compiled patterns: a skill whose files are all there needs none of them.
_SENTENCE_END = r"(?<!e\.g)(?<!i\.e)(?<!etc)(?<!\d)[.!?](?:\*\*)?\s|[。！？]"
_FILLER = r"""[\s`'"*_:：(\[]*"""
_EXAMPLE = (
    r"\be\.g\b|\beg[.,:]|\bfor (?:example|instance)\b|\bsuch as\b|\bexamples?(?:\*\*)?:"
    rf"|\blike{_FILLER}$|\b(?:would|could|might|suppose|imagine|hypothetical\w*)\b|例如|比如|示例[:：]"
)
_EXAMPLE_TITLE = (
    r"^\W*(?:(?:an? |worked |concrete )?examples?\b|sample\b|good\b|bad\b|wrong\b|before\W*$"
    r"|after\W*$|[❌✅✓✗])|anti-?pattern|\bexample\W*$|\bfor example\b|\be\.g\.\W*$|示例"
)
_WRITE = (
    r"(?<!the )(?<!-)"  # `the writing guide` writes nothing
    r"\b(?:(?:re)?creat(?:e|es|ed|ing)|(?:over)?writ(?:e|es|ten|ing)|sav(?:e|es|ed|ing)"
    r"|(?:re)?generat(?:e|es|ed|ing)|produc(?:e|es|ed)|outputs?|emits?|scaffolds?|build|add(?:s|ed)?"
    r"|append(?:s|ed)?|stor(?:e|es|ed)|cache[sd]?|persist(?:s|ed)?|put|place[sd]?|record(?:s|ed)?"
    r"|export(?:s|ed)?|download(?:s|ed)?|logs?|logged|delete[sd]?|removes?|renamed?|new)\b"
    r"|创建|生成|保存|写入|输出|新建"
)
_DESTINATION = rf"\b(?:cop(?:y|ies|ied)|moves?|extract|split)\b.*\b(?:to|into|as){_FILLER}$"
_POINT = (
    r"\b(?:see|read|consult|refer(?:ring)? to|references?|load|follow(?:ing)?|open|review"
    r"|check|run(?:ning)?|execute|call|us(?:e|es|ing)|via|from|per|bundled|provided|included|details|guide"
    r"|(?:documented|described|defined|listed|found|available|lives?|are|is) (?:in|at))\b"
    r"|参见|参考|详见|阅读|查看|运行|执行|使用|参照|见"
)
_SEE = rf"(?:\b(?:see(?: also)?|consult|refer to)|参见|详见){_FILLER}@?$"
_READ = r"^\W*(?:read|load)(?: file)?:? +$"
_RESOURCES = (
    r"resource|reference|bundled|scripts?\b|assets?\b|templates?\b|supporting|helper|included"
    r"|further reading|see also|related|资源|参考|脚本"
)
_DENIED = (
    r"\b(?:if|whether|unless|no longer|formerly|instead of|do not|don't|never|no)\b[^,;:]*$|如果|若"
)
_OPTIONAL_AFTER = (
    r"^[^.\n]{0,30}?(?:\b(?:if|when|where) (?:it |they |one |the file )?(?:is |are )?"
    r"(?:exists?|present|available)"
    r"|\((?:optional|planned|todo|coming soon|future)|\bgit-?ignored|\b(?:does not|doesn't) exist"
    r"|\b(?:is|are|will be|gets?) (?:auto-?)?(?:created|generated|written)"
    r"|\((?:auto-?)?(?:created|generated|written))"
)
_THEIRS = (
    r"\b(?:your|their|user'?s?|project'?s?|repo(?:sitory)?'?s?|codebase|workspace|upstream|checkout"
    r"|target|app'?s)\b|项目|仓库"
)
_OURS = r"\b(?:(?:this|the) skill['’]s|(?:in|with) this skill|bundled|skill (?:dir|folder|root))"
_ELSEWHERE = (
    r"\bgit clone\b|\b(?:repo(?:sitory)?|project|workspace|checkout)(?:'s)?[ _-]root\b"
    r"|\broot of (?:the|your|this)\b"
    r"|\b(?:in|inside|from) (?:the|this|your) (?:\S+ )?(?:repo(?:sitory)?|checkout|container)\b"
    r"|\n *(?:\$ )?(?:make|cargo|mvn|\./gradlew|go (?:build|test)|(?:p?npm|yarn) (?:run|test)) "
    r"|项目根目录|仓库根目录"
)
_AUTHORING = (
    r"\b(?:creat|writ|author|build|design|develop|review|evaluat|improv|audit|validat|packag|scaffold"
    r"|generat|scor|refactor)\w*\b(?: (?!this\b|the\b|use\b)[\w-]+,?){0,4} (?:skills?|plugins?)\b"
    r"|\bskill[- ](?:creat|author|writ|develop|build|review|quality)|SKILL\.md"
)
_RUNNER = (
    r"\w+=\S*|-\S*|\$|\.|\S*(?:python[\d.]*|node|bash)|sudo|exec|time|source|sh|zsh|py|ruby|perl"
    r"|php|pwsh|deno|bun|tsx|ts-node|npx|uv|run|go|swift|rscript|osascript|poetry|pipx"
)
_CAPTION = r"(?:^(?:#!.*\n)?|\n\n)\s*(?:#|//|--|/\*|<!--)\s*(?:(?:file(?:name)?|path):\s*)?$"
_SHELL_WRITE = (
    r"(?:(?<![-=\w])>>?|\s-o|\s--?(?:out|dest|save|log|report|target)[\w-]*|\b(?:tee|touch|mkdir|rm)\b[^|;&]*"
    r"|\b(?:cp|mv|ln|rsync)\s+(?:-\S+\s+)*[^-\s]\S*)[\s=]*[\"']?$"
)


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def _has(source: str, text: str) -> bool:
    return _pattern(source).search(text) is not None


def _last(source: str, text: str) -> int:
    """Return where the last match ends, or -1."""
    return max((match.end() for match in _pattern(source).finditer(text)), default=-1)


def _line(mention: Mention) -> str:
    return mention.before.replace("\\\n", " ").rpartition("\n")[2]


def _clause(mention: Mention) -> str:
    """Return the sentence up to the path. Other paths are masked: their names are no cues."""
    text = _line(mention) if mention.kind == "block" else mention.before.replace("\n", " ")
    return _pattern(r"[\w.-]+/[\w./-]+").sub("§", _pattern(_SENTENCE_END).split(text)[-1])


def _cell(mention: Mention) -> str:
    """Return `_clause` without a table row's other cells, which speak of other things."""
    return _clause(mention).rpartition(" | ")[2]


def _lead(mention: Mention) -> str:
    return _pattern(_SENTENCE_END).split(mention.lead.strip())[-1]


def _is_comment(mention: Mention) -> bool:
    return _has(r"(?:^|\s)(?:#|//|--|\*|<!--)\s", _line(mention))


def is_sample_document(mention: Mention) -> bool:
    """Say whether the path is in code that shows some other document, or how to write a link."""
    return mention.language in _DOCUMENTS or mention.before.endswith(("](", "](<"))


def _starts_a_program(line: str) -> bool:
    command = _pattern(r"[;&|(`]").split(line)[-1].removesuffix('"').removesuffix("'")
    words = _pattern(r"--with\s+\S+").sub("", command).split()
    if words and (words[0][0] == "-" or not command[-1].isspace() or _has(_SHELL_WRITE, command)):
        return False
    return all(map(_pattern(_RUNNER).fullmatch, words))


def is_command(mention: Mention) -> bool:
    """Say whether the path is a command line's program, or an interpreter's script."""
    line = _line(mention)
    if mention.kind == "block":
        if mention.language not in SHELLS | _UNTYPED or _is_comment(mention):
            return False
        if mention.language in _UNTYPED and not line.strip():  # it may as well be a list of files
            return mention.path.startswith(("./", "$")) or mention.after.startswith(" -")
        return _starts_a_program(line)
    span = line.rpartition("`")[2]
    return line.count("`") % 2 == 1 and bool(span.strip()) and _starts_a_program(span)


def is_written(mention: Mention) -> bool:
    """Say whether the agent or a script makes the file, so it need not be there yet."""
    if mention.kind == "link" or is_command(mention):
        return False
    if mention.kind == "block":
        caption = _has(_CAPTION, mention.before)
        order = _is_comment(mention) and _has(rf"(?:{_WRITE})[^,;]{{0,20}}$", _line(mention))
        writes = caption or (order and not _has(_POINT, _line(mention)))
        return writes or _has(_SHELL_WRITE, _line(mention))
    clause = _clause(mention)
    if clause.count("`") % 2 and _has(_SHELL_WRITE, clause.rpartition("`")[2]):
        return True
    # A verb governs the path only when no `see` or `with` or label's end comes between them.
    other = max(_last(_POINT, clause), _last(r"\bwith\b|\bbased on\b|[|—]|\s-\s", clause))
    if _last(_WRITE, clause) > other or _has(_DESTINATION, clause):
        return True
    lead = _lead(mention)
    return other < 0 and lead.endswith((":", ":**")) and _last(_WRITE, lead) > _last(_POINT, lead)


def is_example(mention: Mention) -> bool:
    clause = _cell(mention)
    if _has(_SEE, clause) and not _has(r"[\"“]", clause):
        return False
    if mention.kind != "block" and _has(_EXAMPLE, clause):
        return True
    return _has(_EXAMPLE_TITLE, _lead(mention)) and not is_command(mention)


def is_under_examples(mention: Mention) -> bool:
    return any(_has(_EXAMPLE_TITLE, title) for title in (*mention.headings[-1:], _lead(mention)))


def is_optional(mention: Mention) -> bool:
    """Say whether the text allows that the file is absent."""
    clause = _clause(mention)
    tested = mention.kind == "block" and _has(r"(?:\[|\btest) +(?:! +)?-[a-z] +\"?$", clause)
    allowed = _has(rf"\b(?:may|can) (?:also )?(?:contain|have|hold|provide){_FILLER}$", clause)
    return tested or allowed or ".local." in mention.path or _has(_OPTIONAL_AFTER, mention.after)


def is_denied(mention: Mention) -> bool:
    """Say whether the file is only supposed, or is ruled out: `if`, `never`, `no longer`."""
    clause = _cell(mention)
    return _has(_DENIED, clause) and not _has(_POINT, clause) and not is_command(mention)


def is_ours(mention: Mention) -> bool:
    return mention.kind == "text" and _has(_OURS, f"{_cell(mention)[-40:]} {mention.after[:30]}")


def is_theirs(mention: Mention) -> bool:
    """Say whether the sentence, or an earlier `cd`, puts the file in the user's project."""
    if mention.kind == "block":
        moves = _pattern(r"(?:^|[\n;&(])\s*(?:cd|pushd)\s+([^\n;&]+)").findall(mention.before)
        return bool(moves) and "skill" not in moves[-1].lower()
    clause, rest = _cell(mention), _pattern(_SENTENCE_END).split(mention.after)[0]
    owned_after = _has(rf"^\W{{0,4}}(?:in|from|of|at|under) (?:\S+ ){{0,3}}(?:{_THEIRS})", rest)
    if owned_after or _has(_OURS, f"{clause} {rest}"):
        return owned_after
    return _last(_THEIRS, clause) > _last(_POINT, clause)


def names_another_skill(mention: Mention) -> bool:
    near = f"{_clause(mention)[-80:]}§{mention.after[:60]}"
    named = r"(?:`[\w:-]+`|\b\w+(?:[-:]\w+)+)(?:\*\*)?"
    return _has(rf"{named}(?: skill\b|'s\b)|\b(?:that|another|other|sibling) skill", near)


def mentions_seeing(text: str) -> bool:
    return any(word in text.lower() for word in ("see", "consult", "refer", "见"))


def says_see(mention: Mention) -> bool:
    return _has(_SEE, _clause(mention))


def _titles(mention: Mention) -> str:
    return " ".join((*mention.headings[1:], *mention.headings[-1:], _lead(mention)))


def is_listed(mention: Mention) -> bool:
    """Say whether the path opens an entry in a list of the skill's resources."""
    opens = mention.kind == "text" and not mention.before.strip("`* ")
    return opens and _has(_RESOURCES, _titles(mention))


def is_pointed_to(mention: Mention) -> bool:
    """Say whether the agent is told to read or run the file, or it is listed as a resource."""
    if mention.kind == "block":
        return is_command(mention) or says_see(mention) or _has(_READ, _line(mention))
    if not mention.before.strip("`* ") and _has(_POINT, _lead(mention)):
        return True
    return (
        is_command(mention) or _has(_POINT, _clause(mention)) or _has(_RESOURCES, _titles(mention))
    )


def is_sent_to(mention: Mention) -> bool:
    """Say whether an order to read or run the file stands right before it."""
    ordered = _has(
        rf"\b(?:read|load|run|execute|follow|use|(?:is|are) in){_FILLER}$", _clause(mention)
    )
    return ordered or says_see(mention) or is_command(mention) or is_listed(mention)


def is_in_prose_or_shell(mention: Mention) -> bool:
    """Say whether the path is outside sample code, whose paths belong to the user's project."""
    return mention.kind != "block" or mention.language in SHELLS or is_pointed_to(mention)


def works_elsewhere(body: str) -> bool:
    """Say whether the skill's words or build commands show that it works in a repository."""
    return _has(_ELSEWHERE, body)


def is_about_skills(description: str) -> bool:
    """Say whether the skill is about other skills, to which `references/x.md` may belong."""
    return _has(_AUTHORING, description)
