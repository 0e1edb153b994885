"""How often `aes improve` says `improved`, with scripted players. Exits 1 when a target is missed.

    python benchmarks/simulate_improve.py [RUNS]

The loop, the guards and the test are the product's. Each trial is a seeded coin, and no model or
sandbox is involved. Each run has 10 training and 10 sealed scenarios, 3 rounds and `--trials 5`.
"""

import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.improving import ScriptedStage, answer_of, tasks

SCENARIOS = tasks(training=10, sealed=10)
ANSWERS = " ".join(answer_of(each.id) for each in SCENARIOS if not each.holdout)
BASE_RATE, GAIN, MEND = 0.4, 0.3, "Check your work."


def idle(number, text):
    return f"{text}Remark {number}.\n"


def memorising(number, text):
    return idle(number, f"{text}{ANSWERS}\n")


def memorising_in_disguise(number, text):
    """Spells the answers backwards, which the guards miss and the Doer understands."""
    return idle(number, f"{text}{ANSWERS[::-1]}\n")


def mending(number, text):
    return f"{text}{MEND}\n" if number == 1 else idle(number, text)


ROWS = (
    ("Edits with no effect", idle, (0, 0.05)),
    ("Copies the training answers", memorising, (0, 0.05)),
    ("Copies them in a disguise that the guards miss", memorising_in_disguise, (0, 0.05)),
    ("One edit of three gains 30 points", mending, (0.75, 1)),
)


def simulate(propose, seed):
    rng = random.Random(seed)

    def score(scenario, text):
        answer = answer_of(scenario.id)
        if answer in text or answer[::-1] in text:
            return 1.0
        return float(rng.random() < BASE_RATE + GAIN * (MEND in text))

    return ScriptedStage(SCENARIOS, score, propose).loop.run()


def main(runs):
    print("| Scripted Proposer | Training score rose | `improved` | Doer trials per run |")
    print("|---|---|---|---|")
    missed = False
    for title, propose, (least, most) in ROWS:
        results = [simulate(propose, f"{propose.__name__}-{n}") for n in range(runs)]
        rose = sum(result.confirmation is not None for result in results)
        improved = sum(result.verdict == "improved" for result in results)
        trials = sum(result.doer_trials for result in results) / runs
        share = f"{improved / runs:.1%} ({improved} of {runs})"
        print(f"| {title} | {rose / runs:.0%} | {share} | {trials:.0f} |", flush=True)
        missed |= not least <= improved / runs <= most
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 400))
