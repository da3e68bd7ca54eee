"""`laggard steps` on simulated traces, against `otf2-print --silent`, which only reads them."""

from collections.abc import Iterator
from math import ceil

from measure import needs
from measure.bench import Bench
from measure.command import Command, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator
from measure.tools import cpu_time, peak_mib

NEEDS = [*needs.OTF2, *needs.programs("otf2-print")]
MILLION = 1_000_000
# A name, a pattern of simulate.c, its ranks, the events in each iteration, and the events wanted.
TRACES = [
    ("Ring", "ring", 64, 128, MILLION),
    ("Ring", "ring", 64, 128, 10 * MILLION),
    ("Halo", "halo", 64, 192, MILLION),
    ("Tree", "tree", 64, 190, MILLION),
    ("Overlapping pipeline, with forced cuts", "pipeline", 16, 32, MILLION),
    ("A rank that only sends, with forced cuts", "source", 8, 2, MILLION),
    ("Halo", "halo", 4096, 3 * 4096, MILLION),
    ("A master and its workers", "master", 4096, 4 * 4095, MILLION),
]
FEW_FILES = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh"]


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    rows: list[list[Cell]] = []
    for name, pattern, ranks, an_iteration, events in TRACES:
        with scratch() as directory:
            size = {"ranks": ranks, "iterations": ceil(events / an_iteration)}
            trace = simulator.trace(directory, pattern, jitter=3000, per_node=4, **size)
            commands = {
                "steps": Command([bench.laggard, "steps", trace]),
                "corrected": Command([bench.laggard, "steps", trace, "--correct-clocks"]),
            }
            # It opens every rank at once.
            if ranks < 1000:
                commands["print"] = Command(["otf2-print", "--silent", trace])
            turns = bench.compare({key: it.under(*FEW_FILES) for key, it in commands.items()}, 5)
        rows.append(
            [
                name,
                f"{ranks:,}",
                f"{events:,}",
                turns.of("steps", cpu_time).cell(".2f"),
                turns.of("steps", peak_mib).cell(".0f"),
                turns.ratio("steps", "print", cpu_time).cell(".1f") if "print" in commands else "",
                turns.of("corrected", cpu_time).cell(".2f"),
                turns.of("corrected", peak_mib).cell(".0f"),
            ]
        )
    columns = ["Trace", "Ranks", "Events", "CPU seconds", "Peak MiB", "Ratio to `otf2-print`"]
    columns += ["CPU seconds with `--correct-clocks`", "Its peak MiB"]
    yield Table("`laggard steps` on an OTF2 trace", columns, rows, len(turns))
