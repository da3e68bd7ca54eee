"""What examples/rebalance.c gains from live lateness."""

from collections.abc import Iterator

from measure.bench import ROOT, Bench
from measure.command import Command
from measure.needs import Need
from measure.results import Cell, Table
from measure.tools import own_time

NEEDS: list[Need] = []
SWEEPS = 4000


def tables(bench: Bench) -> Iterator[Table]:
    source = ROOT / "examples/rebalance.c"
    program = bench.compile("rebalance", "cc", "-fopenmp", source, *bench.linked)
    fixed = Command([program, SWEEPS], figure=r"seconds: (\S+)")
    turns = bench.compare({"fixed": fixed, "moving": bench.recorded(fixed, "trace")}, 9)
    ratio = turns.ratio("moving", "fixed", own_time).cell(".2f", ranged=True)
    row: list[Cell] = ["Recorded, and moved by live lateness", ratio]
    title = "The solver on two threads, against fixed bands with no tool"
    yield Table(title, ["Bands", "Time"], [row], len(turns))
