"""Holds what `aes check` says of each host against what the real CLI sends to a model."""

import pytest

from eval_sandbox.model import hosts as facts
from tests.support.hosts import BARE, HOSTS, Load, scripted_model
from tests.support.lint import findings

# `@` becomes the trait, so that one run of a host shows them all.
NAME, DESCRIPTION = "name: skill-@\n", "description: Use when START-@ and END-@\n"


def skill(frontmatter=NAME + DESCRIPTION):
    return f"---\n{frontmatter}---\nThe body.\n"


def described(text):
    return skill(f"{NAME}description: Use when START-@ {text} END-@\n")


SAMPLES = {
    "bom": "\ufeff" + skill(),
    "utf-16": skill(),
    "legacy-encoding": described("café"),
    # Without frontmatter Claude Code shows the start of the first line, which here is everything.
    "carriage-returns": skill(f"license: {'x' * 200}\n{NAME}{DESCRIPTION}").replace("\n", "\r"),
    "file-name-case": skill(),
    "symlink": skill(),
    "no-frontmatter": "\n" + skill(),
    "invalid-yaml": described("logs: noise"),
    "unclosed-quote": skill(NAME + DESCRIPTION.replace("Use", '"Use')),
    "duplicate-key": skill(NAME + NAME + DESCRIPTION),
    "no-name": skill(DESCRIPTION),
    "long-name": skill(f"name: skill-@-{'x' * 64}\n{DESCRIPTION}"),
    "no-description": skill(NAME),
    "empty-description": skill(NAME + 'description: ""\n'),
    "comment": described("issue #1"),
    "paths": skill(f"{NAME}{DESCRIPTION}paths: [src/*.go]\n"),
    "dashes": described("a --- b"),
    "disable-model-invocation": skill(f"{NAME}{DESCRIPTION}disable-model-invocation: true\n"),
}
LENGTHS = {f"length-{n}": n for limit in (1024, 1536) for n in (limit, limit + 10)}
ENCODINGS = {"utf-16": "utf-16", "legacy-encoding": "cp1252"}


def install(project, folder, trait, text):
    data = text.replace("@", trait).encode(ENCODINGS.get(trait, "utf-8"))
    name = "skill.md" if trait == "file-name-case" else "SKILL.md"
    path = project.write(f"{folder}/skill-{trait}/{name}", data)
    if trait == "symlink":
        path.symlink_to(path.rename(project.root / "linked.md"))
    return path.parent


@pytest.mark.parametrize("trait", facts.TRAITS)
def test_each_fact_is_told_of_its_sample(project, trait):
    found = findings(install(project, "skills", trait, SAMPLES[trait]), notes=True)
    assert any(each.message.startswith(facts.handling(trait)) for each in found)


def seen_effect(trait, sent):
    if f"END-{trait}" in sent:
        return "offer"
    if f"START-{trait}" in sent:
        return "cut"
    # Gemini's prompt lists the workspace's folders, so there a name must stand as a skill's.
    listed = (f"<name>skill-{trait}<", f"- skill-{trait}:", f"- skill-{trait}\n")
    return "ignore" if any(form in sent for form in listed) else "drop"


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_the_real_host_does_as_claimed(project, host):
    folder = ".claude/skills" if host == "claude" else ".agents/skills"
    for trait, text in {**SAMPLES, "plain": skill().replace("\n", "\r\n")}.items():
        install(project, folder, trait, text)
    for trait, length in LENGTHS.items():
        padding = "x" * (length - len(f"Use when START-{trait}  END-{trait}"))
        install(project, folder, trait, described(padding))
    command = list(BARE[host])
    if host == "codex":
        command[2:2] = ["-c", "features.omit_skill_descriptions=false"]
    with scripted_model(project, ["Done."], host) as model:
        result = model.run(command, "Hello.", {"CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1"})
    assert result.code == 0, result.stderr
    request = model.requests[-1]

    claimed = {"plain": "offer"}
    info = facts.HOSTS[host]
    for trait in facts.TRAITS:
        usual = "ignore" if trait.endswith("-description") else "offer"
        claimed[trait] = info.skill_handling.get(trait, usual).replace("hide", "drop")
    for trait, length in LENGTHS.items():
        claimed[trait] = "cut" if length > (info.description_limit or length) else "offer"
    if (project.root / folder / "skill-plain/skill.md").exists():  # the disk ignores case
        del claimed["file-name-case"]
    assert {trait: seen_effect(trait, request.text) for trait in claimed} == claimed
    assert not set(facts.INTERACTIVE_TOOLS) & set(request.tools)


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_only_claude_fills_in_its_variable(project, host):
    folder = ".claude/skills" if host == "claude" else ".agents/skills"
    project.skill(f"{folder}/greet", body="Look in <${CLAUDE_SKILL_DIR}>.")
    with scripted_model(project, [Load("greet"), "Done."], host) as model:
        model.run(BARE[host], "Greet me.")
    sent = model.requests[-1].text
    assert "Look in <" in sent
    assert ("Look in <${CLAUDE_SKILL_DIR}>" in sent) == (host != "claude")


@pytest.mark.slow
def test_only_a_reserved_name_loses_to_the_bundled_skill(project):
    names = facts.CLAUDE.bundled_skills
    warned = []
    for name in names:
        text = described("it").replace("skill-@", name).replace("@", f"{name}.")
        found = findings(project.write(f".claude/skills/{name}/SKILL.md", text).parent)
        warned += [name for each in found if each.rule == "name-reserved"]
    with scripted_model(project, "Done.", "claude") as model:
        model.run(BARE["claude"], "Hello.")
    assert [name for name in names if f"END-{name}." not in model.requests[-1].text] == warned
