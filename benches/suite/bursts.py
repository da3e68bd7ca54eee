"""DBSCAN beside scikit-learn's, and the time and agreement of clustering millions of bursts."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy
from numpy.typing import NDArray
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from measure.bench import BENCHES, Bench
from measure.command import Command, Outcome, scratch
from measure.needs import Need
from measure.results import Table

NEEDS: list[Need] = []
# scikit-learn takes 12 GiB for the first.
FEW, MANY, SAMPLE = 200_000, 3_000_000, 100_000
EPS, MIN_POINTS, THREADS = 0.01, 10, 64
# Each phase's mean instructions and IPC, and their relative spread.
PHASES = [(8e6, 0.5, 0.04), (5e7, 1.9, 0.02), (3e7, 1.2, 0.05), (2e8, 0.8, 0.03), (9e8, 2.3, 0.04)]
STRAYS = 0.002

Labels = NDArray[numpy.int64]


def generate(path: Path, count: int) -> Labels:
    """Threads that go through the phases in turn. Returns each burst's phase, or -1 for a stray."""
    random = numpy.random.default_rng(8)
    thread, place = numpy.divmod(numpy.arange(count), count // THREADS)
    phase: Labels = place % len(PHASES)
    instructions, ipc, spread = numpy.array(PHASES)[phase].T
    instructions = instructions * numpy.exp(3 * spread * random.normal(size=count))
    ipc = ipc * numpy.exp(spread * random.normal(size=count))
    is_stray = random.random(count) < STRAYS
    instructions[is_stray] = numpy.exp(random.uniform(13, 21.5, is_stray.sum()))
    ipc[is_stray] = random.uniform(0.2, 3, is_stray.sum())
    rows = numpy.column_stack([thread, instructions, instructions / ipc])
    numpy.savetxt(path, rows, "%d", ",", header="thread,instructions,cycles", comments="")
    return numpy.where(is_stray, -1, phase)


def scikit_learn(path: str) -> None:
    """Prints the labels, and to standard error the time of the clustering alone."""
    _, instructions, cycles = numpy.loadtxt(path, delimiter=",", skiprows=1).T
    points = numpy.column_stack([numpy.log(instructions), instructions / cycles])
    points = (points - points.min(axis=0)) / numpy.ptp(points, axis=0)
    start = time.perf_counter()
    labels = DBSCAN(eps=EPS, min_samples=MIN_POINTS, n_jobs=-1).fit_predict(points)
    print("Seconds:", time.perf_counter() - start, file=sys.stderr)
    print("cluster", *labels, sep="\n")


def labels(outcome: Outcome) -> Labels:
    lines = outcome.printed.splitlines()
    return numpy.loadtxt(lines, numpy.int64, delimiter=",", skiprows=1, usecols=-1)


def row(count: int, method: str, ours: Outcome, truth: Labels | None, of: str = "") -> list[str]:
    index = "" if truth is None else f"{adjusted_rand_score(truth, labels(ours)):.4g}, against {of}"
    seconds = ours.wall_s if numpy.isnan(ours.figure) else ours.figure
    return [f"{count:,}", method, f"{seconds:.2f}", f"{ours.peak_mib:,.0f}", index]


def tables(bench: Bench) -> Iterator[Table]:
    with scratch() as directory:
        path = directory / "bursts.csv"
        refined = ["bursts", str(path), "--csv"]
        exact = [*refined, f"--eps={EPS}", f"--min-points={MIN_POINTS}"]

        generate(path, FEW)
        peer = [sys.executable, "-Bm", __name__, str(path)]
        theirs = bench.run(Command(peer, {"PYTHONPATH": str(BENCHES)}, figure=r"Seconds: (\S+)"))
        rows = [
            row(FEW, "scikit-learn's DBSCAN", theirs, None),
            row(FEW, "Exact", bench.cli(*exact), labels(theirs), "that"),
        ]

        planted = generate(path, MANY)
        ours, sampled = bench.cli(*exact), bench.cli(*exact, f"--sample={SAMPLE}")
        rows += [
            row(MANY, "Exact", ours, None),
            row(MANY, f"A sample of {SAMPLE:,}", sampled, labels(ours), "the exact"),
            row(
                MANY, "Refinement, with no parameters", bench.cli(*refined), planted, "the planted"
            ),
        ]
    columns = ["Bursts", "Method", "Seconds", "Peak MiB", "Adjusted Rand index"]
    yield Table("Five planted phases with strays", columns, rows)


if __name__ == "__main__":
    scikit_learn(sys.argv[1])
