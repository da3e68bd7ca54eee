"""How well models choose for the loops in c/loops.c, judged in processes that record nothing, at
sizes that they were not trained on; and how long a choice takes.

usage: policies.py LAGGARD PROGRAM
"""

import json
import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

EXPLORATIONS = 6


class Case(NamedTuple):
    loop: str
    choice: int
    times: list[float]
    asking: float


def output(*command: str, **variables: str) -> str:
    variables = os.environ | {"OMP_PROC_BIND": "true", "LAGGARD_QUIET": "1"} | variables
    return subprocess.check_output(command, env=variables, text=True)


def judge(model: str) -> list[Case]:
    rows = map(str.split, output(sys.argv[2], "judge", LAGGARD_MODEL=model).splitlines())
    return [Case(it[0], int(it[2]), [*map(float, it[3:-1])], float(it[-1])) for it in rows]


def show(name: str, cases: list[Case], choices: list[int], total: float | None = None) -> None:
    times = [case.times[choice] for case, choice in zip(cases, choices, strict=True)]
    ratios = [time / min(case.times) for case, time in zip(cases, times, strict=True)]
    good = sum(ratio <= 1.05 for ratio in ratios) / len(cases)
    whole = (total or sum(times)) / sum(min(case.times) for case in cases)
    print(f"{name:<40} {good:>9.1%} {max(ratios):>7.2f} {whole:>7.3f}")


def main() -> None:
    laggard, program = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        runs, tree, forest = (f"{scratch}/{name}" for name in ["runs", "tree", "forest"])
        for run in range(EXPLORATIONS):
            output(laggard, "run", "--explore", "-o", f"{runs}/{run}", program, "explore")
        print(output(laggard, "policy", runs, "-o", tree))
        trained = output(laggard, "policy", runs, "-o", forest, "--learner", "forest", "--json")
        policies = json.loads(trained)["loops"][0]["policies"]

        by_tree, by_forest = judge(tree), judge(forest)
        for name, cases, others in [("tree", by_tree, by_forest), ("forest", by_forest, by_tree)]:
            print(f"{f'{len(cases)} new cases, measured afresh':<40} within 5%   worst   total")
            choices, asking = [it.choice for it in cases], sum(it.asking for it in cases)
            show(f"  the {name}, with its asking in the total", cases, choices, asking)
            fastest = [it.times.index(min(it.times)) for it in others]
            show("  the best of the other measurement", cases, fastest)
            for at, policy in enumerate(policies):
                show(f"  always {policy}", cases, [at] * len(cases))
            print()
        for name, model in [("no model", ""), ("a tree", tree), ("a forest of 10", forest)]:
            print(f"Asking, with {name}: {output(program, 'ask', LAGGARD_MODEL=model).strip()} ns")


if __name__ == "__main__":
    main()
