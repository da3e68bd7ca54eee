"""What is added to an MPI call, and to programs that make little else."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import needs, programs, tools
from measure.bench import Bench, switched_on
from measure.command import Command
from measure.results import Cell, Table
from measure.turns import Turns

NEEDS = [*needs.OPEN_MPI, *needs.programs("eztrace", "hpcc"), needs.file(programs.HPCC_EXAMPLE)]
CALLS = {"Ping-pong": 2, "`Irecv`, `Send` and `Wait` to self": 1}
# As c/pingpong.c prints them.
FIGURES = ["Bare", "Added, median", "Added, mean", "The tool's threads' CPU"]


def one_call(bench: Bench, driver: Path, name: str) -> Table:
    def figure(turns: Turns[list[float]], tool: str, at: int) -> Cell:
        return turns.of(tool, lambda figures: figures[at]).cell(".0f")

    def figures(command: Command) -> list[float]:
        lines = bench.run(command).printed.splitlines()
        # EZTrace prints lines of its own.
        return next([*map(float, line.split())] for line in lines if line[:1].isdigit())

    mpirun = [*programs.MPIRUN, "--bind-to", "none", "-n", str(CALLS[name])]
    preload = f"LD_PRELOAD={bench.stage}/lib/liblaggard_mpi.so"
    off = Command(["env", preload, driver], launcher=mpirun)
    commands = {"Laggard, switched off": off}
    commands |= {f"Laggard, `{mode}`": switched_on(off, mode) for mode in bench.modes}
    commands[tools.EZTRACE] = tools.with_eztrace(Command([driver], launcher=mpirun), "openmpi")
    turns = bench.interleave({it: partial(figures, commands[it]) for it in commands}, 3)
    rows = [[it, *(figure(turns, it, at) for at in range(len(FIGURES)))] for it in commands]
    return Table(f"{name}, in nanoseconds a call", ["Tool", *FIGURES], rows, len(turns))


def tables(bench: Bench) -> Iterator[Table]:
    driver = bench.compile("pingpong", "mpicc.openmpi", "c/pingpong.c", "-ldl")
    yield from (one_call(bench, driver, name) for name in CALLS if bench.wants(name))
    if halo := tools.under_each(bench, [programs.halo(bench)], turns=15):
        yield tools.ratios(bench, "The loop's own time on two ranks, against no tool", halo)
    floods = [programs.waitany(bench), programs.random_access(bench)]
    if compared := tools.under_each(bench, floods, turns=5):
        title = "Programs that only communicate, by their own timers, against no tool"
        yield tools.ratios(bench, title, compared)
