"""The time and memory of following every task, in graphs of three shapes."""

from collections.abc import Iterator
from functools import partial

from measure import needs, programs
from measure.bench import Bench
from measure.command import Command, Failed, Outcome
from measure.results import Cell, Table
from measure.tools import BARE, own_time, peak_mib
from measure.turns import Turns

NEEDS = needs.OPENMP
GRAPHS = [
    ("Independent", "flat", 1_000_000),
    ("Independent", "flat", 4_000_000),
    ("A binary tree of `taskwait`", "tree", 1_000_000),
    ("Two dependences each", "stencil", 1_000_000),
]
MODES = ["summary", "trace"]


def whole_graph(bench: Bench, command: Command, count: int) -> Outcome:
    outcome = bench.run(command)
    if [(it["tasks"], it["approximate"]) for it in outcome.report["tasks"]] != [(count, 0)]:
        raise Failed(f"the graph of {command.words} was not recorded whole")
    return outcome


def cells(turns: Turns[Outcome], mode: str, count: int) -> list[Cell]:
    return [
        turns.of(BARE, lambda it: it.figure / count * 1e6).cell(".2f", "µs"),
        turns.ratio(mode, BARE, own_time).cell(".1f"),
        turns.of(mode, lambda it: it.report["run"]["collector_ns"] / count / 1e3).cell(".1f", "µs"),
        turns.added(mode, BARE, peak_mib).cell(".0f"),
        turns.of(mode, lambda it: it.written_bytes / count).cell(".0f"),
    ]


def tables(bench: Bench) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for name, shape, count in GRAPHS:
        bare = programs.empty_tasks(bench, "Clang", shape, count).prepare()
        recorded = {
            it: partial(whole_graph, bench, bench.recorded(bare, it), count) for it in MODES
        }
        turns = bench.interleave({BARE: partial(bench.run, bare), **recorded}, 3)
        rows += [[name, f"{count:,}", f"`{it}`", *cells(turns, it, count)] for it in MODES]
    columns = ["Graph", "Tasks", "Mode", "A task with no tool", "Ratio to that"]
    columns += ["Collector's CPU for a task", "Peak MiB added", "Bytes a task"]
    yield Table("Empty tasks from Clang, on two threads", columns, rows, len(turns))
