"""The report's own estimate of what Laggard cost, beside the cost in paired runs."""

from collections.abc import Iterator

from measure import needs, programs
from measure.bench import Bench
from measure.command import Outcome
from measure.results import Cell, Table
from measure.tools import BARE
from measure.turns import Turns

NEEDS = [*needs.OPENMP, *needs.OPEN_MPI, needs.given("LULESH")]
MODES = ["auto", "trace"]


def estimate(outcome: Outcome) -> float:
    return float(outcome.report["run"]["overhead_share"])


def measured(ours: Outcome, bare: Outcome) -> float:
    return float((ours.figure - bare.figure) * 1e9 / ours.report["run"]["duration_ns"])


def cells(turns: Turns[Outcome], mode: str) -> list[Cell]:
    is_given = all(it.report["run"].get("overhead_share") is not None for it in turns.all(mode))
    estimated = turns.of(mode, estimate).cell(".1%") if is_given else "none"
    return [estimated, turns.paired(mode, BARE, measured).cell(".1%", ranged=True)]


def tables(bench: Bench) -> Iterator[Table]:
    chosen = [
        programs.loops(bench, "Clang", 5),
        programs.loops(bench, "GCC", 5),
        programs.loops(bench, "GCC", 50),
        programs.lulesh("Clang"),
        programs.empty_tasks(bench, "Clang", "tree", 500_000),
        programs.halo(bench),
    ]
    modes = [mode for mode in MODES if mode in bench.modes]
    rows: list[list[Cell]] = []
    count = 0
    for program in (it for it in chosen if bench.wants(it.name)):
        bare = program.prepare()
        turns = bench.compare({BARE: bare} | {it: bench.recorded(bare, it) for it in modes}, 11)
        rows += [[program.name, f"`{mode}`", *cells(turns, mode)] for mode in modes]
        count = len(turns)
    columns = ["Program", "Mode", "Estimated", "Measured"]
    yield Table("What Laggard added, as a share of the recorded time", columns, rows, count)
