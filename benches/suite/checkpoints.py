"""How long `laggard checkpoint` takes to optimise three levels."""

from collections.abc import Iterator

from measure.bench import Bench
from measure.command import Command
from measure.needs import Need
from measure.results import Table

NEEDS: list[Need] = []
LEVELS = ["--level=rate=7.78e-6,cost=9", "--level=rate=5.19e-7,cost=50"]
LAST = {
    "Synchronous": "--level=rate=3e-8,cost=438",
    "Asynchronous": "--level=rate=3e-8,cost=438,latency=4000",
}


def tables(bench: Bench) -> Iterator[Table]:
    commands = {it: Command([bench.laggard, "checkpoint", *LEVELS, LAST[it]]) for it in LAST}
    turns = bench.compare(commands, 9)
    rows = [[name, turns.of(name, lambda it: it.wall_s * 1e3).cell(".0f")] for name in LAST]
    title = "Optimising three levels of checkpoints"
    yield Table(title, ["The last level", "Milliseconds"], rows, len(turns))
