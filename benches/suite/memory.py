"""What `--memory` adds to `laggard run`, on a triad and on LAMMPS."""

from collections.abc import Iterator

from measure import needs, programs
from measure.bench import Bench
from measure.command import Command, Failed, Outcome
from measure.results import Cell, Table

NEEDS = needs.programs("mpirun.openmpi", "lmp")


def time_added(ours: Outcome, base: Outcome) -> float:
    return ours.figure / base.figure - 1


def collectors_added(ours: Outcome, base: Outcome) -> float:
    added_ns = ours.report["run"]["collector_ns"] - base.report["run"]["collector_ns"]
    return float(added_ns / 1e9 / base.figure)


def tables(bench: Bench) -> Iterator[Table]:
    triad = bench.compile("triad", "cc", "-fopenmp", "c/triad.c")
    commands = {
        "STREAM's triad, two threads, with first touch": Command(
            [triad], figure=programs.LOOP_TIME
        ),
        "LAMMPS, two ranks, its own loop time": programs.lammps(steps=200).prepare(),
    }
    rows: list[list[Cell]] = []
    for name, command in commands.items():
        sampled = bench.recorded(command, "trace", "--memory")
        turns = bench.compare({"without": bench.recorded(command, "trace"), "with": sampled}, 21)
        if not all((it.report.get("memory") or {}).get("samples") for it in turns.all("with")):
            raise Failed(f"nothing was sampled in {name}")
        time = turns.paired("with", "without", time_added).cell(".1%", ranged=True)
        rows.append([name, time, turns.paired("with", "without", collectors_added).cell(".1%")])
    columns = ["Program", "Time added", "Collectors' CPU added, as a share of the run time"]
    yield Table("`--memory` against a trace without it", columns, rows, len(turns))
