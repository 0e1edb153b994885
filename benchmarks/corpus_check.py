"""How well, and how fast, `aes check` reads a labelled corpus of skills.

    python benchmarks/corpus_check.py CORPUS [--reference PATH/TO/agentskills]

CORPUS/labels.json maps each skill's folder to its `errors` (rule ids), the `broken` paths behind
them, the `unsure` paths that count neither way, and its `spec` deviations (rule ids).
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
from pathlib import Path

AES = [sys.executable, "-m", "eval_sandbox", "check"]
LABELLED_ERRORS = {
    *("frontmatter-missing", "frontmatter-invalid", "name-missing", "description-missing"),
    *("description-too-long", "broken-reference"),
}
SPEC_RULES = {"name-format", "name-differs-from-folder", "non-spec-keys", "body-over-500-lines"}
REPEATS = 7


def accuracy(corpus, labels):
    output = subprocess.run([*AES, corpus, "--json"], capture_output=True, text=True).stdout
    reports = {Path(skill["path"]): skill["findings"] for skill in json.loads(output)["skills"]}
    found, wronged, paths_found, spec_right = [], [], 0, 0
    for name, label in labels.items():
        findings = reports[corpus / name]
        errors = [
            each
            for each in findings
            if each["severity"] == "error"
            and each["rule"] in LABELLED_ERRORS
            and not any(path in each["message"] for path in label["unsure"])
        ]
        if {each["rule"] for each in errors} & set(label["errors"]):
            found.append(name)
        elif label["errors"]:
            print(f"missed: {name}")
        elif errors:
            wronged.append(name)
            print(f"false error: {name}: {errors[0]['message']}")
        paths_found += sum(any(path in e["message"] for e in errors) for path in label["broken"])
        spec_right += {each["rule"] for each in findings} & SPEC_RULES == set(label["spec"])
    defective = sum(bool(label["errors"]) for label in labels.values())
    paths = sum(len(label["broken"]) for label in labels.values())
    print(f"Defective skills found: {len(found)} of {defective}")
    print(f"Other skills with a false error: {len(wronged)} of {len(labels) - defective}")
    print(f"Broken paths named: {paths_found} of {paths}")
    print(f"Skills whose specification warnings match the labels: {spec_right} of {len(labels)}")


def cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def speed(corpus, labels, reference):
    """CPU time, with the commands in turns, so that other load weighs on all of them alike."""
    skills = sorted(
        (corpus / name for name in labels), key=lambda p: (p / "SKILL.md").stat().st_size
    )
    plain = [skill for skill in skills if not (skill / "evals").exists()]
    tested = [skill for skill in skills if (skill / "evals/evals.json").exists()]
    typical = plain[len(plain) // 2]
    commands = {
        "the reference validator, one skill": [reference, "validate", typical],
        "aes check, the median skill without tests": [*AES, typical],
        "aes check, the median skill with tests": [*AES, tested[len(tested) // 2]],
        "aes check, the whole corpus": [*AES, corpus],
    }
    rounds = [[cpu_seconds(command) for command in commands.values()] for _ in range(REPEATS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(commands, medians, strict=True):
        print(f"{seconds:6.3f} s  {seconds / medians[0]:5.2f} x  {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--reference", help="the command of PyPI's skills-ref, to compare speed")
    arguments = parser.parse_args()
    labels = json.loads((arguments.corpus / "labels.json").read_text())
    accuracy(arguments.corpus, labels)
    if arguments.reference:
        speed(arguments.corpus, labels, arguments.reference)


if __name__ == "__main__":
    main()
