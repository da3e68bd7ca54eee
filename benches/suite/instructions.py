"""Instructions added for a region, a loop, a task and an MPI call, counted by Valgrind."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from measure import needs, pairs, programs
from measure.bench import Bench
from measure.command import Command
from measure.results import Cell, Table
from measure.tools import BARE

NEEDS = [*needs.OPENMP, *needs.OPEN_MPI, *needs.programs("valgrind")]
# Not `auto`, which would thin by Valgrind's time.
MODES = ["summary", "trace"]
# The difference between runs of two lengths leaves out the start and the exit.
FEW, MANY = 2_000, 12_000
# A thread that spun would count instructions for as long as Valgrind kept the other waiting.
SLEEPING = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "GOMP_SPINCOUNT": "0"}

Sized = Callable[[int], Command]


def works(bench: Bench) -> dict[str, Sized]:
    # Valgrind 3.19 cannot read the DWARF 5 that Clang writes.
    def openmp(name: str, compiler: str) -> str:
        words = ["-gdwarf-4", "-fopenmp", f"c/{name}.c"]
        return str(bench.compile(f"{name}-{compiler}", programs.COMPILERS[compiler], *words))

    def loop(program: str, count: int) -> Command:
        # The program adds a twentieth, to warm up.
        return Command([program, "forks", count * 20 // 21, 1], SLEEPING)

    def task(program: str, count: int) -> Command:
        return Command([program, "tree", count], SLEEPING)

    def call(count: int) -> Command:
        return Command([halo, count // 4 * 20 // 21, 0], launcher=[*programs.MPIRUN, "-n", 1])

    region = pairs.with_laggard(bench)
    halo = bench.compile("halo", "mpicc.openmpi", "c/halo.c")
    found: dict[str, Sized] = {"A region's pair": lambda count: Command([region, 1, 1, count])}
    for it in programs.COMPILERS:
        found[f"A parallel loop on two threads, {it}"] = partial(loop, openmp("forks", it))
        found[f"A recursive task, {it}"] = partial(task, openmp("tasks", it))
    return found | {"An MPI call of a halo exchange, on one rank": call}


def for_one(bench: Bench, sized: Sized, mode: str) -> tuple[float, float]:
    """On the main thread, and on all."""

    def count(length: int) -> list[int]:
        command = replace(sized(length), counts_instructions=True)
        return [*bench.run(command if mode == BARE else bench.recorded(command, mode)).instructions]

    few, many = count(FEW), count(MANY)
    return (many[0] - few[0]) / (MANY - FEW), (sum(many) - sum(few)) / (MANY - FEW)


def tables(bench: Bench) -> Iterator[Table]:
    modes = [mode for mode in MODES if mode in bench.modes]
    rows: list[list[Cell]] = []
    count = 0
    for name, sized in works(bench).items():
        if not bench.wants(name):
            continue
        turns = bench.interleave(
            {it: partial(for_one, bench, sized, it) for it in [BARE, *modes]}, 1
        )
        count = len(turns)
        for mode in modes:
            on_main = turns.added(mode, BARE, lambda it: it[0]).cell(",.0f")
            on_all = turns.added(mode, BARE, lambda it: it[1]).cell(",.0f")
            rows.append([name, f"`{mode}`", on_main, on_all])
    columns = ["Work", "Mode", "On the main thread", "On all threads, with the collector"]
    yield Table("Instructions added", columns, rows, count)
