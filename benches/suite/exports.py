"""The time, memory and size of each export of a simulated job."""

from collections.abc import Iterator

from measure import needs
from measure.bench import Bench
from measure.command import OUTPUT, Command, Outcome, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator
from measure.tools import cpu_time, peak_mib
from measure.turns import Turns

NEEDS = needs.OTF2
FORMATS = ["Parquet", "Perfetto", "OTF2", "Hatchet"]
RANKS = 4
ITERATIONS = [25_000, 100_000]
# Of a halo exchange: ten calls, and the function around them.
SPANS_AN_ITERATION = 11
UNPRINTED = ["sh", "-c", 'exec "$@" >/dev/null', "sh"]


def cells(turns: Turns[Outcome], name: str, spans: int) -> list[Cell]:
    return [
        turns.of(name, peak_mib).cell(".0f"),
        turns.of(name, cpu_time).cell(".1f"),
        turns.ratio(name, "steps", cpu_time).cell(".1f"),
        turns.of(name, lambda it: it.written_bytes / spans).cell(".1f"),
    ]


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    rows: list[list[Cell]] = []
    for iterations in ITERATIONS:
        with scratch() as directory:
            size = {"ranks": RANKS, "iterations": iterations}
            run = simulator.run(directory, "halo", functions=1, jitter=500, **size)
            bench.cli("analyse", run)
            commands = {
                it: Command([bench.laggard, "export", run, "--format", it.lower(), "-o", OUTPUT])
                for it in FORMATS
            }
            commands["steps"] = Command([bench.laggard, "steps", run, "--csv"], launcher=UNPRINTED)
            turns = bench.compare(commands, 1)
        spans = RANKS * iterations * SPANS_AN_ITERATION
        rows += [[name, f"{spans:,}", *cells(turns, name, spans)] for name in FORMATS]
    columns = ["Format", "Spans", "Peak MiB", "CPU seconds", "Ratio", "Bytes a span"]
    yield Table("A simulated halo exchange of four ranks", columns, rows, len(turns))
