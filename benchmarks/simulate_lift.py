"""How often the lift's verdict is right, on seeded coins. Exits 1 when a target is missed.

    python benchmarks/simulate_lift.py [REPEATS]

Each simulated run goes through `summarise`, and stops by the rule that `--until-decided` uses.
"""

import random
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from eval_sandbox.analysis.summary import summarise
from eval_sandbox.stats.sequential import decide
from tests.support.scored import scored


def coin(rate, errors=0):
    return lambda rng, _: None if rng.random() < errors else float(rng.random() < rate)


def uneven(rng, scenario):
    return float(rng.random() < (0.05, 0.3, 0.5, 0.7, 0.95)[scenario % 5])


def rubric(rng, _):
    return sum(rng.randint(0, 4) for _ in range(3)) / 12


def play(rng, ours, theirs, scenarios, trials, sequential):
    """One run's lift, and the number of pairs that it took."""
    table = {f"s{n}": {"with": [], "without": []} for n in range(scenarios)}
    pairs = []
    for scenario in list(range(scenarios)) * trials:
        pairs.append((ours(rng, scenario), theirs(rng, scenario)))
        for scores, score in zip(table[f"s{scenario}"].values(), pairs[-1], strict=True):
            scores.append(score)
        if sequential and decide(pairs):
            break
    (lift,) = summarise(scored(table, trials=trials, until_decided=sequential)).lifts
    return lift, len(pairs)


EQUAL = [
    ("60% and 60%", coin(0.6), 3, 1),
    ("50% and 50%", coin(0.5), 5, 5),
    ("50% and 50%", coin(0.5), 5, 10),
    ("50% and 50%", coin(0.5), 1, 50),
    ("equal, 5% to 95% by scenario", uneven, 10, 10),
    ("equal, three criteria", rubric, 5, 5),
    ("50% and 50%, a tenth errors", coin(0.5, errors=0.1), 5, 10),
]
# Name, both arms, their true difference, scenarios, trials, sequential, and the target.
DESIGNS = [
    *(
        (name, arm, arm, 0, scenarios, trials, sequential, ("decided", 0, 0.05))
        for sequential in (False, True)
        for name, arm, scenarios, trials in EQUAL
    ),
    ("80% against 40%", coin(0.8), coin(0.4), 0.4, 5, 5, False, ("helps", 0.7, 1)),
    ("80% against 40%", coin(0.8), coin(0.4), 0.4, 5, 5, True, None),
    ("65% against 50%", coin(0.65), coin(0.5), 0.15, 5, 5, False, None),
    ("90% against 20%", coin(0.9), coin(0.2), 0.7, 5, 10, True, ("pairs", 0, 15)),
]


def main(usual):
    print(f"{usual:,} runs a row; ten times as many for criteria under the fixed rule\n")
    print("| Arms | Scenarios × trials | Rule | Helps | Hurts | Pairs | Interval covers | Target |")
    print("|---|---|---|---|---|---|---|---|")
    missed = False
    for seed, design in enumerate(DESIGNS):
        name, ours, theirs, decision, scenarios, trials, sequential, target = design
        rng = random.Random(seed)
        # Scores with few ties bring the exact test close to 5%, which takes more runs to resolve.
        repeats = usual * 10 if ours is rubric and not sequential else usual
        runs = [play(rng, ours, theirs, scenarios, trials, sequential) for _ in range(repeats)]
        helps = sum(lift.verdict == "helps" for lift, _ in runs) / repeats
        hurts = sum(lift.verdict == "hurts" for lift, _ in runs) / repeats
        covers = sum(lift.interval[0] <= decision <= lift.interval[1] for lift, _ in runs) / repeats
        pairs = sum(used for _, used in runs) / repeats
        status = ""
        if target:
            figure, low, high = target
            holds = (
                low <= {"decided": helps + hurts, "helps": helps, "pairs": pairs}[figure] <= high
            )
            missed |= not holds
            status = f"{figure} {low} to {high}: {'holds' if holds else 'MISSED'}"
        print(
            f"| {name} | {scenarios} × {trials} | {'sequential' if sequential else 'fixed'} "
            f"| {helps:.1%} | {hurts:.1%} | {pairs:.1f} | {covers:.1%} | {status} |"
        )
    print("\nCPU time to summarise 10,000 trials\n")
    for name, arm in (("pass or fail", coin(0.5)), ("three criteria", rubric)):
        for scenarios in (1, 50, 1000):
            rng, trials = random.Random(0), 5000 // scenarios
            table = {
                f"s{n}": {a: [arm(rng, n) for _ in range(trials)] for a in ("with", "without")}
                for n in range(scenarios)
            }
            run_result, began = scored(table), time.process_time()
            (lift,) = summarise(run_result).lifts
            seconds = time.process_time() - began
            print(f"{name}, {scenarios} × {trials}: {seconds:.2f} s ({lift.method})")
    return missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
