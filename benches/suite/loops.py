"""Parallel loops and barriers of a few microseconds, from Clang and GCC."""

from collections.abc import Iterator

from measure import needs, programs, tools
from measure.bench import Bench
from measure.results import Table

NEEDS = [*needs.OPENMP, *needs.programs("eztrace")]
SHAPES = [(5, "forks"), (50, "forks"), (5, "barriers")]


def tables(bench: Bench) -> Iterator[Table]:
    loops = [programs.loops(bench, it, *shape) for it in programs.COMPILERS for shape in SHAPES]
    compared = tools.under_each(bench, loops, turns=15)
    yield tools.ratios(bench, "The loops' own time, against no tool", compared)
