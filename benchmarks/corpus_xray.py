"""Compares what `aes check` says that hosts do with what `aes xray` sees, over many skills.

    python benchmarks/corpus_xray.py CORPUS [HOST ...]

It prints each disagreement, and exits 1 if there is one. The model is the stub.
"""

import sys
from collections import Counter

from eval_sandbox.analysis.xray.run import chosen_agents, xray
from eval_sandbox.analysis.xray.skills import skills_under
from eval_sandbox.lint.check import check_paths
from eval_sandbox.model.hosts import HOSTS, TRAITS, handling
from eval_sandbox.players.hosts.shown.compare import read_skill_text
from eval_sandbox.sandbox import backends

BATCH = 10_000
"""The characters of description in one host run: so few that no list is crowded."""
STATES = {"drop": "dropped", "hide": "dropped", "ignore": "dropped", "cut": "cut", "offer": "whole"}


def batches(skills):
    batch, size = [], 0
    for skill in skills:
        length = len(read_skill_text(skill.path).description) + 100
        if batch and size + length > BATCH:
            yield batch
            batch, size = [], 0
        batch.append(skill)
        size += length
    yield batch


def claimed(findings, host):
    """Return what the findings say arrives of the description on this host."""
    states = set()
    for finding in findings:
        if f"{host.title} cuts it at" in finding.message:
            states.add("cut")
        if finding.rule == "name-reserved" and finding.message.startswith(host.title):
            states.add("dropped")
        for trait in TRAITS:
            if finding.message.startswith(handling(trait)):
                states.add(STATES[host.skill_handling.get(trait, "offer")])
    return next((state for state in ("dropped", "cut") if state in states), "whole")


def main(corpus, *hosts):
    findings = {report.path: report.findings for report in check_paths([corpus])}
    agents, backend = chosen_agents(hosts), backends.choose(backends.AUTO).name
    counts = Counter()
    for batch in batches(skills_under([corpus])):
        for host in xray(batch, agents, backend, standalone=True):
            if host.trouble:
                sys.exit(f"{host.agent}: {host.trouble}")
            for skill in host.skills:
                claim = claimed(findings[skill.path], HOSTS[host.agent])
                counts[f"description: check says {claim}, xray sees {skill.description}"] += 1
                counts["disagreements"] += claim != skill.description
                body_lost = skill.is_listed and skill.body != "whole"
                counts[f"body {skill.body} on {host.agent}"] += body_lost
                if claim != skill.description or body_lost:
                    print(f"{host.agent}: {skill.path}: check says {claim}: {skill.lost}")
    for name, count in sorted((+counts).items()):
        print(f"{count:5} {name}")
    return counts["disagreements"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
