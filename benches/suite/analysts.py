"""`laggard analyse` under `mpirun`: what each of K ranks takes, on simulated jobs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import needs, programs
from measure.bench import Bench
from measure.command import Command, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator, files_and_mib
from suite.scale import afresh, halo

NEEDS = [*needs.OTF2, *needs.OPEN_MPI]
# Ranks and calls.
JOBS = [(10_000, 10_000_000), (100_000, 10_000_000)]
RANKS_A_HOST = 100
# Those that have a core each take turns. Of the others only steady figures count, so they run once.
TIMED, OVERSUBSCRIBED, TURNS = [1, 2], [4, 8, 16], 3
# Each rank prints its CPU time and peak memory, and then the bytes that it read. `time` writes a
# character at a time, so that the ranks' lines would mix if it printed them itself.
COUNT = 'told=$(env time -f "took %U %S %M" "$@" 2>&1) && echo "$told" && grep rchar /proc/$$/io'
COUNTING = ["sh", "-c", COUNT, "sh"]


@dataclass
class Took:
    wall_s: float
    # These are of the rank that took most.
    cpu_s: float
    read_mib: float
    peak_mib: float


def analyse(bench: Bench, run: Path, count: int) -> Took:
    binding = ["--bind-to", "core"] if count in TIMED else ["--oversubscribe", "--bind-to", "none"]
    launcher = [*programs.MPIRUN, *binding, "-n", str(count), *COUNTING]
    outcome = afresh(bench, run, Command([bench.laggard, "analyse", run], launcher=launcher))
    ranks = [[*map(float, it.split())] for it in re.findall(r"took (.*)", outcome.printed)]
    return Took(
        outcome.wall_s,
        max(user + system for user, system, _ in ranks),
        max(map(int, re.findall(r"rchar: (\d+)", outcome.printed))) / 2**20,
        max(peak_kib for _, _, peak_kib in ranks) / 1024,
    )


def table(bench: Bench, simulator: Simulator, ranks: int, calls: int) -> Table:
    with scratch() as directory:
        run = halo(simulator, directory, ranks, calls, ranks // RANKS_A_HOST)
        files, mib = files_and_mib(run)
        turns = bench.interleave({f"{it}": partial(analyse, bench, run, it) for it in TIMED}, TURNS)
        once = bench.interleave(
            {f"{it}": partial(analyse, bench, run, it) for it in OVERSUBSCRIBED}, 1
        )
    rows: list[list[Cell]] = [
        [
            f"{count}",
            turns.ratio("1", f"{count}", lambda it: it.wall_s).cell(".2f", ranged=count > 1)
            if runs is turns
            else "",
            runs.of(f"{count}", lambda it: it.cpu_s).cell(".2f"),
            runs.of(f"{count}", lambda it: it.read_mib).cell(",.0f"),
            runs.of(f"{count}", lambda it: it.peak_mib).cell(",.0f"),
        ]
        for counts, runs in [(TIMED, turns), (OVERSUBSCRIBED, once)]
        for count in counts
    ]
    title = f"A halo exchange of {ranks:,} ranks: {calls:,} calls, {files:,} files, {mib:,.0f} MiB"
    return Table(title, ["K", "Speed-up", "CPU seconds", "MiB read", "Peak MiB"], rows, len(turns))


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    for ranks, calls in JOBS:
        if bench.wants(f"{ranks}"):
            yield table(bench, simulator, ranks, calls)
