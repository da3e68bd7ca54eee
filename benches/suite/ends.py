"""What is paid once: a process's start and exit, its memory, and the report."""

import time
from collections.abc import Iterator
from functools import partial

from measure import needs, pairs
from measure.bench import Bench, switched_on
from measure.command import OUTPUT, Command, Failed, Outcome, scratch
from measure.results import Cell, Table
from measure.tools import BARE, peak_mib

NEEDS = needs.OPENMP
TRACED_EVENTS = [10_000_000, 1_000_000_000]
REPORTED_EVENTS = 100_000_000
# On each thread a parallel loop is three spans, and each has a begin and an end.
EVENTS_A_LOOP = 2 * 3 * 2
PAIRS = 50_000


def milliseconds(outcome: Outcome) -> float:
    return outcome.wall_s * 1e3


def start(bench: Bench) -> Table:
    def when_idle(command: Command) -> Outcome:
        # Long enough for the kernel to switch perf events off again, as on an idle machine.
        time.sleep(1.2 if command.records else 0)
        # The first command after a pause is slow, whatever it is.
        bench.run(bare)
        return bench.run(command)

    bare = Command([bench.compile("bare", "cc", "-DBARE", "c/trivial.c")])
    off = Command([bench.compile("trivial", "cc", "c/trivial.c", *bench.linked)])
    commands = {"Off": off, "Recording to a local disk": switched_on(off, "trace")}
    variants = {name: partial(when_idle, it) for name, it in {BARE: bare, **commands}.items()}
    turns = bench.interleave(variants, 21)
    rows = [[it, turns.added(it, BARE, milliseconds).cell(".1f", ranged=True)] for it in commands]
    title = "The start and exit of a trivial program"
    return Table(title, ["Laggard", "Milliseconds added"], rows, len(turns))


def memory(bench: Bench) -> Table:
    program = pairs.with_laggard(bench)
    traced = {
        f"{events:,}": switched_on(Command([program, 1, events // 2 // PAIRS, PAIRS]), "trace")
        for events in TRACED_EVENTS
    }
    turns = bench.compare({BARE: Command([program, 1, 1, PAIRS]), **traced}, 1)
    rows = [[name, turns.added(name, BARE, peak_mib).cell(".1f")] for name in traced]
    return Table("One thread's trace", ["Events", "Peak MiB added"], rows, len(turns))


def report(bench: Bench) -> Table:
    forks = bench.compile("forks", "clang", "-fopenmp", "c/forks.c")
    loops = Command([forks, "forks", REPORTED_EVENTS // EVENTS_A_LOOP, 1])
    with scratch() as directory:
        recorded = bench.recorded(loops.setting(LAGGARD_TRACE_LIMIT="1T"), "trace")
        regions = bench.run(recorded, directory).report["regions"]
        if 2 * sum(it["count"] for it in regions) < REPORTED_EVENTS:
            raise Failed("the run has too few events")
        turns = bench.compare({"report": Command([bench.laggard, "report", directory / OUTPUT])}, 5)
    row: list[Cell] = [f"{REPORTED_EVENTS:,}"]
    row += [turns.of("report", value).cell(".0f") for value in [milliseconds, peak_mib]]
    title = "`laggard report` on one process, of which it reads only the summaries"
    return Table(title, ["Events", "Milliseconds", "Peak MiB"], [row], len(turns))


def tables(bench: Bench) -> Iterator[Table]:
    yield from (part(bench) for part in [start, memory, report])
