"""LULESH, LAMMPS, GROMACS and CloverLeaf, by their own timers."""

from collections.abc import Iterator
from dataclasses import replace

from measure import needs, programs, tools
from measure.bench import Bench
from measure.command import Outcome
from measure.results import Table

NEEDS = [
    *needs.OPENMP,
    *needs.programs("mpirun.openmpi", "eztrace", "lmp", "gmx"),
    needs.file(programs.WATER_BOX),
    *map(needs.given, ["LULESH", "LULESH_GCC", "CLOVERLEAF"]),
]


def collectors_share(outcome: Outcome) -> float:
    """Far steadier than a difference of two runs' times."""
    return float(outcome.report["run"]["collector_ns"] / outcome.report["usage"]["process_ns"])


def tables(bench: Bench) -> Iterator[Table]:
    chosen = [*map(programs.lulesh, programs.COMPILERS), programs.lammps()]
    chosen += [programs.gromacs(bench), programs.cloverleaf(bench)]
    compared = tools.under_each(bench, chosen, turns=11)
    yield tools.ratios(bench, "The program's own timer, against no tool", compared)
    title = "The collectors' CPU time, as a share of the processes' run time"
    yield tools.by_mode(bench, title, compared, collectors_share, ".2%")

    # CloverLeaf has the size of its own short benchmark.
    longer = [programs.lammps(600), programs.gromacs(bench, 1200)]
    longer += [programs.cloverleaf(bench, cells=960, steps=87)]
    by_default = replace(bench, modes=["auto"])
    compared = tools.under_each(by_default, [replace(it, eztrace=None) for it in longer], turns=21)
    yield tools.ratios(by_default, "The same for longer runs", compared)
