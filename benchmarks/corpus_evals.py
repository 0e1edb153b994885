"""Loads every eval file of a corpus with `aes run FILE --dry-run --json`.

    python benchmarks/corpus_evals.py CORPUS

CORPUS holds `eval-index.json`: `{path: {"kind": ..., "cases": count}}`. A file must load with its
count, or be refused as empty or for an input that is not there. Exits 1 when one does neither.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

KINDS = ("skill-creator", "variant", "trigger")


def outcome(path: Path, cases: int, scratch: str) -> tuple[str, str]:
    command = [sys.executable, "-m", "eval_sandbox", "run", str(path), "--dry-run", "--json"]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    said = " ".join(done.stderr.split())
    if done.returncode == 0:
        count = len(json.loads(done.stdout)["scenarios"])
        return ("loaded", "") if count == cases else ("wrong", f"{count} cases, not {cases}")
    if done.returncode == 2 and cases == 0 and "is empty" in said:
        return "refused: empty", ""
    if done.returncode == 2 and "The input file" in said and "does not exist" in said:
        return "refused: an input is missing", said
    return "wrong", f"exit {done.returncode}: {said}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus.resolve()
    index = json.loads((corpus / "eval-index.json").read_text(encoding="utf-8"))
    files: Counter[str] = Counter()
    cases: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for name, entry in index.items():
            if entry["kind"] not in KINDS:
                continue
            result, detail = outcome(corpus / name, entry["cases"], scratch)
            files[result] += 1
            cases[result] += entry["cases"]
            if result != "loaded":
                print(f"{result}: {name} {detail[:300]}".rstrip())
    for result, count in files.most_common():
        print(f"{count} of {files.total()} files ({cases[result]} cases) {result}")
    return int("wrong" in files or not files)


if __name__ == "__main__":
    sys.exit(main())
