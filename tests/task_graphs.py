"""Reads task graphs back, under names that do not depend on the schedule."""

import shutil
from collections import Counter, defaultdict


def record(laggard, *command, **variables):
    """The report of a new run, which must be whole and the same when it is replayed."""
    shutil.rmtree(laggard.output, ignore_errors=True)
    laggard.run(*command, **variables)
    report = laggard.report()
    assert report["complete"] and report["dropped"] == 0
    assert laggard.report("--all", "--replay") == laggard.report("--all")
    return report


def waits(report):
    """The waiting that each site caused."""
    sums = Counter()
    for origin in report["origins"]:
        sums[origin["site"]] += origin["wait_ns"]
    return sums


def structure(laggard):
    """Each execution as (name, step, {(kind, source's name)}), in the order of their starts.

    A name is the task's path of ordinals from the code that created the first, and its part.
    """
    rows = sorted(laggard.table("tasks"), key=lambda row: row["start_ns"])
    by_task = {row["task"]: row for row in rows}

    def path(task):
        return () if task is None else (*path(by_task[task]["parent"]), by_task[task]["ordinal"])

    names = {row["execution"]: (path(row["task"]), row["part"]) for row in rows}
    inputs = defaultdict(set)
    for edge in laggard.table("task_edges"):
        inputs[edge["execution"]].add((edge["kind"], names.get(edge["source"])))
    ids = [row["execution"] for row in rows]
    return [
        (names[id], row["step"], frozenset(inputs[id])) for id, row in zip(ids, rows, strict=True)
    ]


def steps(laggard):
    return {name: step for name, step, _ in structure(laggard)}


def edges(laggard, kind):
    """The pairs of names that edges of one kind join."""
    shape = structure(laggard)
    return {(source, name) for name, _, inputs in shape for it, source in inputs if it == kind}
