"""What analysing a job costs, by its ranks and its calls: at first, again, and as a page."""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measure import needs, programs
from measure.bench import Bench
from measure.command import OUTPUT, Command, Failed, Outcome, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator, files_and_mib
from measure.tools import BARE, cpu_time, peak_mib, wall_time

NEEDS = [*needs.OTF2, *needs.OPEN_MPI, *needs.programs("otf2-print", "taskset")]
# Ranks, calls and hosts.
SHAPES = [
    (2, 1_000_000, 1),
    (2, 10_000_000, 1),
    (1024, 1_000_000, 1),
    (1024, 10_000_000, 1),
    (1024, 1_000_000, 16),
    (10_000, 1_000_000, 1),
]
CALLS_AN_ITERATION = 10
PAGE_RANKS, CALLS = 1024, 1_000_000


def halo(simulator: Simulator, directory: Path, ranks: int, calls: int, hosts: int = 1) -> Path:
    sizes = {"ranks": ranks, "iterations": round(calls / ranks / CALLS_AN_ITERATION)}
    planted = {"jitter": 500, "late": ranks // 2, "when": 2, "delay": 50_000_000}
    # A trace's clock is trusted unless it is wrong. Real hosts' clocks always have to be compared.
    clocks = {"per_node": ranks // hosts, "skew_node": 1, "offset": 1_000_000}
    return simulator.run(directory, "halo", **clocks, **sizes, **planted)


def afresh(bench: Bench, run: Path, command: Command) -> Outcome:
    (run / ".analysis").unlink(missing_ok=True)
    return bench.run(command)


def report(bench: Bench, run: Path, ranks: int, calls: int) -> list[Cell]:
    command = Command([bench.laggard, "report", run, "--json"])
    alone = command.under("taskset", "-c", min(os.sched_getaffinity(0)))
    if json.loads(bench.run(command).printed)["origins"][0]["rank"] != ranks // 2:
        raise Failed("the planted rank is not the first origin")
    variants: dict[str, Callable[[], Outcome]] = {
        "first": partial(afresh, bench, run, command),
        "alone": partial(afresh, bench, run, alone),
        "again": partial(bench.run, command),
    }
    turns = bench.interleave(variants, 3)
    return [
        turns.of("alone", lambda it: it.cpu_s / calls * 1e6).cell(".2f"),
        turns.ratio("alone", "first", wall_time).cell(".2f"),
        turns.of("first", peak_mib).cell(".0f"),
        turns.ratio("again", "first", cpu_time).cell(".2f"),
    ]


def reports(bench: Bench, simulator: Simulator) -> Table:
    rows: list[list[Cell]] = []
    for ranks, calls, hosts in (it for it in SHAPES if bench.wants(f"{it}")):
        with scratch() as directory:
            run = halo(simulator, directory, ranks, calls, hosts)
            sizes = [ranks, hosts, calls, files_and_mib(run)[1]]
            rows.append([*(f"{it:,.0f}" for it in sizes), *report(bench, run, ranks, calls)])
    columns = ["Ranks", "Hosts", "Calls", "MiB", "µs a call, on one core", "Speed-up on all cores"]
    columns += ["Peak MiB", "CPU time again, over the first"]
    return Table("`laggard report` on simulated halo exchanges", columns, rows, 3)


def page(bench: Bench, simulator: Simulator) -> Table:
    with scratch() as directory:
        run = halo(simulator, directory, PAGE_RANKS, CALLS)
        html = Command([bench.laggard, "report", run, "--html", "page.html"])
        bench.cli("analyse", run)
        bench.cli("export", run, "--format", "otf2", "-o", directory / "usual")
        variants: dict[str, Callable[[], Outcome]] = {
            "With its analysis stored": partial(bench.run, html),
            "Without": partial(afresh, bench, run, html),
        }
        peers = {
            size: partial(bench.run, Command(["otf2-print", "--silent", trace / "traces.otf2"]))
            for size, trace in [("1 MiB", directory / "usual"), ("256 KiB", directory / "trace")]
        }
        turns = bench.interleave(variants | peers, 3)
    rows: list[list[Cell]] = [
        [it, turns.of(it, cpu_time).cell(".1f")]
        + [turns.ratio(it, peer, cpu_time).cell(".2f") for peer in peers]
        for it in variants
    ]
    title = f"`--html` on {CALLS:,} calls of {PAGE_RANKS:,} ranks"
    columns = ["Run", "CPU seconds", "Over `otf2-print --silent`, with Score-P's chunks of 1 MiB"]
    return Table(title, [*columns, "With the least, 256 KiB"], rows, len(turns))


def whole_command(bench: Bench) -> Table:
    step_us, calls_a_step, ranks = 10, 4, 2
    path = bench.compile("halo", "mpicc.openmpi", "c/halo.c")
    steps = CALLS // calls_a_step // ranks
    bare = programs.sized(bench, programs.on_two_ranks(path, steps), step_us)
    recorded = bare.under(bench.laggard, "run", "-o", OUTPUT, "--")
    turns = bench.compare({BARE: bare, "run": recorded}, 7)
    row: list[Cell] = [turns.of(BARE, wall_time).cell(".2f", "s")]
    row += [turns.ratio("run", BARE, wall_time).cell(".2f", ranged=True)]
    title = f"A live halo exchange of {CALLS:,} calls on two ranks"
    return Table(title, [BARE, "`laggard run`, with its report"], [row], len(turns))


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    yield reports(bench, simulator)
    yield page(bench, simulator)
    yield whole_command(bench)
