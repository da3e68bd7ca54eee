"""How well models choose policies for loops, and how long a choice takes.

They are judged in processes that record nothing, at sizes that they were not trained on.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measure.bench import Bench
from measure.command import Command, scratch
from measure.needs import Need
from measure.programs import BOUND
from measure.results import Cell, Table

NEEDS: list[Need] = []
EXPLORATIONS = 6


class Case(NamedTuple):
    choice: int
    # For each policy.
    times: list[float]
    with_asking: float


class Score(NamedTuple):
    within_5_percent: float
    worst: float
    total: float


class Trial(NamedTuple):
    scores: dict[str, Score]
    asking_ns: dict[str, float]


def score(cases: list[Case], choices: list[int], total: float | None = None) -> Score:
    times = [case.times[choice] for case, choice in zip(cases, choices, strict=True)]
    ratios = [time / min(case.times) for case, time in zip(cases, times, strict=True)]
    good = sum(ratio <= 1.05 for ratio in ratios) / len(cases)
    return Score(good, max(ratios), (total or sum(times)) / sum(min(it.times) for it in cases))


def trial(bench: Bench, program: Path) -> Trial:
    def printed(task: str, model: str) -> str:
        return bench.run(Command([program, task], BOUND).setting(LAGGARD_MODEL=model)).printed

    def judge(model: str) -> list[Case]:
        rows = map(str.split, printed("judge", model).splitlines())
        return [Case(int(it[2]), [*map(float, it[3:-1])], float(it[-1])) for it in rows]

    with scratch() as directory:
        runs, tree, forest = (f"{directory}/{name}" for name in ["runs", "tree", "forest"])
        for run in range(EXPLORATIONS):
            explore = Command([program, "explore"], BOUND)
            bench.run(explore.under(bench.laggard, "run", "--explore", "-o", f"{runs}/{run}", "--"))
        bench.cli("policy", runs, "-o", tree)
        trained = bench.cli("policy", runs, "-o", forest, "--learner", "forest", "--json")
        models = {"A tree": tree, "A forest of ten": forest}
        judged = {name: judge(model) for name, model in models.items()}
        asking = {name: float(printed("ask", it)) for name, it in {"None": "", **models}.items()}
    scores = {
        name: score(cases, [it.choice for it in cases], sum(it.with_asking for it in cases))
        for name, cases in judged.items()
    }
    cases, again = judged.values()
    fastest = [it.times.index(min(it.times)) for it in again]
    scores["The best of a second measurement"] = score(cases, fastest)
    for at, policy in enumerate(json.loads(trained.printed)["loops"][0]["policies"]):
        scores[f"Always `{policy}`"] = score(cases, [at] * len(cases))
    return Trial(scores, asking)


def tables(bench: Bench) -> Iterator[Table]:
    def scores(name: str) -> list[Cell]:
        return [
            name,
            turns.of("all", lambda it: it.scores[name].within_5_percent).cell(".0%", ranged=True),
            turns.of("all", lambda it: it.scores[name].worst).cell(".2f"),
            turns.of("all", lambda it: it.scores[name].total).cell(".2f"),
        ]

    def asking(name: str) -> list[Cell]:
        return [name, turns.of("all", lambda it: it.asking_ns[name]).cell(".1f")]

    sources = ["-fopenmp", "c/policies.c", "c/loops.c", *bench.linked, "-lm"]
    program = bench.compile("policies", "cc", *sources)
    turns = bench.interleave({"all": lambda: trial(bench, program)}, 5)
    first = turns.all("all")[0]
    columns = [
        "Choice",
        "Cases within 5% of the best",
        "Worst case",
        "Total time, against the best",
    ]
    yield Table("Choices at new sizes", columns, [*map(scores, first.scores)], len(turns))
    title = "Asking, when loops and sizes come at random"
    yield Table(title, ["Model", "Nanoseconds"], [*map(asking, first.asking_ns)], len(turns))
