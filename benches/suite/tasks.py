"""Programs of millions of tiny tasks: the whole command's time, and what it writes."""

from collections.abc import Iterator
from dataclasses import replace

from measure import needs, programs, tools
from measure.bench import Bench
from measure.programs import COMPILERS, Program
from measure.results import Table

NEEDS = [*needs.OPENMP, needs.given("BOTS")]


def with_report(program: Program) -> Program:
    """The report at the end is part of what a user waits for."""
    return replace(program, prepare=lambda: program.prepare().setting(LAGGARD_QUIET="0"))


def tables(bench: Bench) -> Iterator[Table]:
    shapes = ["flat", "tree"]
    chosen = [programs.empty_tasks(bench, it, shape) for shape in shapes for it in COMPILERS]
    chosen += [programs.bots(name, it) for name in ["health", "nqueens"] for it in COMPILERS]
    compared = tools.under_each(bench, [*map(with_report, chosen)], 3, "-DTASKS")
    title = "The whole `laggard run` command, against the bare command"
    yield tools.ratios(bench, title, compared, tools.wall_time, ".2f")
    yield tools.by_mode(bench, "MB written", compared, lambda it: it.written_bytes / 1e6, ",.1f")
