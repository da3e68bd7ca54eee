"""What finding causes costs a solver, against the same recording without."""

from collections.abc import Iterator

from measure.bench import ROOT, Bench
from measure.command import Command
from measure.needs import Need
from measure.results import Table
from measure.tools import wall_time

NEEDS: list[Need] = []
BASE = "Nothing"
SOURCES = {
    "Nothing, again": "off",
    "Context switches, the default": "auto",
    "`schedstat`": "schedstat",
}


def tables(bench: Bench) -> Iterator[Table]:
    heat = bench.compile("heat", "cc", "-fopenmp", ROOT / "examples/heat.c", *bench.linked, "-lm")
    sources, by_waiting = {BASE: "off", **SOURCES}, []
    for waiting in ["active", "passive"]:
        command = bench.recorded(Command([heat], {"OMP_WAIT_POLICY": waiting}), "summary")
        commands = {name: command.setting(LAGGARD_CAUSES=it) for name, it in sources.items()}
        by_waiting.append(bench.compare(commands, 41))
    rows = [
        [name, *(turns.ratio(name, BASE, wall_time).cell(".3f") for turns in by_waiting)]
        for name in SOURCES
    ]
    columns = ["Causes from", "Threads spin", "Threads sleep at each barrier"]
    yield Table("Run time against `LAGGARD_CAUSES=off`", columns, rows, len(by_waiting[0]))
