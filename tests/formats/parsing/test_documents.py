import codecs
import json
import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from eval_sandbox.formats.parsing import text_files
from eval_sandbox.formats.parsing.documents import parse_json, parse_yaml, read_document
from eval_sandbox.formats.skills import read_skill, split_frontmatter
from eval_sandbox.model.errors import InputError

TEXT = "prompt: |\n  Grüße\n  two\nid: a\n"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner),
    max_leaves=12,
)


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        *(TEXT.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(project, data):
    document = read_document(project.write("a.YAML", data))
    assert document == {"prompt": "Grüße\ntwo\n", "id": "a"}
    assert document.at("id").line == 4


@given(VALUES, st.sampled_from([None, 1, "\t"]))
def test_json_agrees_with_the_standard_parser(value, indent):
    assert parse_json(json.dumps([value], indent=indent), "f") == [[value]]


@given(VALUES, st.booleans())
def test_yaml_reads_back_what_pyyaml_wrote(value, flow):
    assert parse_yaml(yaml.safe_dump([value], default_flow_style=flow), "f") == [[value]]


def test_yaml_1_1_surprises_stay_as_written():
    words = ["no", "on", "007", "1:30", "2024-01-02", "0x1F", "1_000", ".nan", "1e999", "="]
    assert parse_yaml("".join(f"- {word}\n" for word in words), "f") == [words]


def test_anchors_and_merge_keys_work():
    (document,) = parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: !!str 4", "f")
    assert (document["b"], document["c"]) == ({"x": 1, "y": 3}, "4")


def laughs():
    rows = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    return "a0: &a0 lol\n" + "\n".join(rows)


REFUSED = {
    "duplicate": (
        "a.yaml",
        "a: 1\nb: 2\na: 3",
        "a.yaml:3: Duplicate key `a`; it is also on line 1",
    ),
    "duplicate in JSON": ("a.json", '{"a": 1,\n"a": 2}', "a.json:2: Duplicate key `a`"),
    "trailing comma": ("a.json", '{"a": [1,\n2,]}', "a.json:2: This is not valid JSON"),
    "colon": ("a.yaml", "id: a\nprompt: Fix: this", "a.yaml:2: This is not valid YAML"),
    "fence": ("a.json", "```json\n[]\n```", "Markdown fence"),
    "no-break space": ("a.yaml", "a: 1\nb:\xa02\nc: 3", "no-break space"),
    "tab": ("a.yaml", "a:\n\t- b", "indented with a tab"),
    "escape": ("a.yaml", 'a: "\\d"', "single quotes"),
    "control": (
        "a.yaml",
        "a: b\nc: \x1b",
        "a.yaml:2: This is not valid YAML: it holds the control",
    ),
    "legacy encoding": ("a.yaml", "a: b\nc: é".encode("cp1252"), "a.yaml:2: The file's encoding"),
    "tag": ("a.yaml", "a: !!python/name:os.getcwd", "tag"),
    "template": ("a.yaml", "a: {{b}}", "where a key should be"),
    "own alias": ("a.yaml", "a: &a [*a]", "no finished `&` anchor"),
    "half a character": ("a.json", '["\\ud800"]', "half of a character"),
    "deep": ("a.yaml", "[" * 200_000, "nesting"),
    "deep blocks": ("a.yaml", "- " * 200_000, "nesting"),
    "deep JSON": ("a.json", "[" * 200_000, "nesting"),
    "deep aliases": ("a.yaml", f"- &a {'[' * 60}{']' * 60}\n- {'[' * 60}*a{']' * 60}", "nesting"),
    "many aliases": ("a.yaml", laughs(), "aliases expanded"),
    "long aliases": ("a.yaml", f"- &a {'x' * 10**6}\n" + "- *a\n" * 100, "aliases expanded"),
    "two documents": ("a.yaml", "a: 1\n---\nb: 2", "2 documents"),
}


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(project, name, content, cause):
    with pytest.raises(InputError) as caught:
        read_document(
            project.write(name, content if isinstance(content, bytes) else content.encode())
        )
    assert cause in str(caught.value)


def test_a_huge_file_and_a_pipe_are_refused(project):
    os.truncate(project.write("big.yaml"), text_files.MOST_BYTES + 1)
    os.mkfifo(project.root / "pipe.yaml")
    for name, cause in (("big.yaml", "size limit"), ("pipe.yaml", "regular file")):
        with pytest.raises(InputError, match=cause):
            read_document(project.root / name)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"---\nname: tidy\ndescription: Tidy logs: drop noise\n---\n", "tidy"),
        (b"\xef\xbb\xbf---\r\nname: 'tidy'\r\ndescription: a --- b\r\n---\r\n", "tidy"),
        (b"---\nname: tidy\ndescription: caf\xe9\n---", "tidy"),
        ("---\nname: tidy\n---\n".encode("utf-16"), "tidy"),
        (b"---\nname: 1.10\n---\n", "1.10"),
        (b"---\nname: ../escape\n---\n", "folder"),
        (b"name: body text", "folder"),
    ],
)
def test_a_skill_is_named_as_leniently_as_hosts_do(project, content, name):
    file = project.write("folder/Skill.md", content)
    assert read_skill(file) == read_skill(file.parent)
    assert read_skill(file).name == name


def test_frontmatter_is_split_with_its_lines():
    assert split_frontmatter("---\na: x --- y\n---\nBody\n---\n") == (
        "a: x --- y\n",
        2,
        "Body\n---\n",
        4,
    )
    assert split_frontmatter("---\na: b\n") == (None, 1, "---\na: b\n", 1)


@pytest.mark.parametrize("comma", [",", ", ", ";", "\t"])
def test_a_table_as_spreadsheets_save_it(project, comma):
    text = f'a{comma}b\r\n"x\r\ny"{comma}1\r\n  \r\nz{comma}"2,3"\r\n'
    rows = read_document(project.write("t.CSV", text.encode("utf-8-sig")))
    assert rows == [{"a": "x\ny", "b": "1"}, {"a": "z", "b": "2,3"}]
    assert rows[1].position.line == 5
