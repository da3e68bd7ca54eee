"""How a run's size and its report grow with ranks and with calls."""

import json
from collections.abc import Iterator

from measure import needs
from measure.bench import Bench
from measure.command import Command, Failed, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator, files_and_mib
from measure.tools import cpu_time, peak_mib

NEEDS = needs.OTF2
# Ranks and iterations.
SHAPES = [(1000, 10), (1000, 100), (10_000, 10)]
CALLS_AN_ITERATION = 10


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    rows: list[list[Cell]] = []
    for ranks, iterations in SHAPES:
        planted = {"jitter": 500, "late": ranks // 3, "when": 2, "delay": 50_000_000}
        with scratch() as directory:
            run = simulator.run(directory, "halo", ranks=ranks, iterations=iterations, **planted)
            turns = bench.compare({"report": Command([bench.laggard, "report", run, "--json"])}, 1)
            files, mib = files_and_mib(run)
        if json.loads(turns.all("report")[0].printed)["origins"][0]["rank"] != planted["late"]:
            raise Failed("the planted rank is not the first origin")
        sizes = [ranks, ranks * iterations * CALLS_AN_ITERATION, files, mib]
        costs = [turns.of("report", cpu_time).cell(".1f"), turns.of("report", peak_mib).cell(".0f")]
        rows.append([*(f"{it:,.0f}" for it in sizes), *costs])
    columns = ["Ranks", "Calls", "Files", "MiB", "CPU seconds to report", "Its peak MiB"]
    yield Table("Simulated halo exchanges", columns, rows, len(turns))
