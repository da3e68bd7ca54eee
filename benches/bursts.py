"""DBSCAN beside scikit-learn's, and the time and agreement of clustering three million bursts.

Usage: bursts.py LAGGARD
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
from numpy.typing import NDArray
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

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
    print(time.perf_counter() - start, file=sys.stderr)
    print("cluster", *labels, sep="\n")


def measure(name: str, command: list[str], truth: Labels | None, own_time: bool = False) -> Labels:
    """GNU time reports the peak, since a child of this large process would inherit its size."""
    with tempfile.TemporaryFile() as out:
        timed = ["time", "-f", "%e %M", *command]
        told = subprocess.run(timed, stdout=out, stderr=subprocess.PIPE, check=True).stderr.split()
        out.seek(0)
        labels: Labels = numpy.loadtxt(out, numpy.int64, delimiter=",", skiprows=1, usecols=-1)
    seconds = float(told[-3] if own_time else told[-2])
    agreement = "" if truth is None else f"{adjusted_rand_score(truth, labels):9.5f}"
    print(f"  {name:<34} {seconds:8.2f} {int(told[-1]) / 1024:8.0f} {agreement}", flush=True)
    return labels


def main(laggard: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "bursts.csv"
        refined = [laggard, "bursts", str(path), "--csv"]
        exact = [*refined, f"--eps={EPS}", f"--min-points={MIN_POINTS}"]
        print(f"{f'On {os.cpu_count()} cores':<36} {'s':>8} {'MiB':>8} adjusted Rand index")
        print("200,000 bursts")
        generate(path, 200_000)
        peer = [sys.executable, __file__, "--scikit-learn", str(path)]
        theirs = measure("scikit-learn, without reading", peer, None, own_time=True)
        measure("Laggard, against that", exact, theirs)
        print("3,000,000 bursts")
        planted = generate(path, 3_000_000)
        ours = measure("exact", exact, None)
        measure("a sample of 100,000, against that", [*exact, "--sample=100000"], ours)
        measure("refined, against the planted", refined, planted)


if __name__ == "__main__":
    if sys.argv[1] == "--scikit-learn":
        scikit_learn(sys.argv[2])
    else:
        main(sys.argv[1])
