"""How often the first finding is right, and a control is blamed, in seeded simulated jobs."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from measure import needs, programs
from measure.bench import ROOT, Bench
from measure.command import Command, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator

NEEDS = [*needs.OTF2, *needs.OPEN_MPI]
PATTERNS = ["halo", "tree", "ring", "pipeline", "master", "farm", "overlap", "wrappers", "hybrid"]
JOBS = 50
# In these, rank 0 serves the others.
SERVED = {"master", "farm"}


def draw(pattern: str, losses: int, seed: str) -> dict[str, int]:
    """The first loss adds 10% to 100% to the job, and the second a tenth to a third of that."""
    chance = random.Random(seed)
    ranks, iterations = chance.choice([4, 8, 16, 64]), chance.randint(30, 200)
    work = round(10 ** chance.uniform(5, 7))
    if pattern == "hybrid":
        ranks, iterations, work = 4, 20, chance.randint(10_000_000, 20_000_000)
    job = {"ranks": ranks, "iterations": iterations, "work": work}
    job |= {"jitter": round(work * chance.uniform(0, 0.03)), "seed": chance.randrange(2**31)}
    lost = work * iterations * chance.uniform(0.1, 1)
    late = chance.sample(range(pattern in SERVED, ranks), losses)
    is_lasting = pattern != "farm" and chance.random() < 0.5
    for rank, suffix in zip(late, ["", "2"], strict=False):
        when = -1 if is_lasting else chance.randrange(iterations // 10, iterations // 2)
        delay = round(lost / iterations if is_lasting else lost)
        job |= {f"late{suffix}": rank, f"when{suffix}": when, f"delay{suffix}": delay}
        lost *= chance.uniform(0.1, 0.33)
    return job


def hybrid(bench: Bench, directory: Path, job: dict[str, int]) -> Path:
    source = ROOT / "tests/programs/simulate_hybrid.c"
    program = bench.compile("simulate_hybrid", "mpicc.openmpi", "-fopenmp", source)
    settings = [f"{name}={value}" for name, value in job.items()]
    crowded = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    launch = Command([*programs.MPIRUN, *crowded, "-n", job["ranks"], program, *settings])
    launch = launch.setting(OMP_WAIT_POLICY="passive")
    bench.run(launch.under(bench.laggard, "run", "-o", directory / "run", "--"))
    return directory / "run"


def is_right(bench: Bench, simulator: Simulator, pattern: str, job: dict[str, int]) -> bool:
    with scratch() as directory:
        is_live = pattern == "hybrid"
        run = hybrid(bench, directory, job) if is_live else simulator.run(directory, pattern, **job)
        findings = json.loads(bench.cli("report", run, "--json").printed)["findings"]
    if "late" not in job:
        return not any(it["kind"] == "imbalance" and it["cost_share"] >= 0.01 for it in findings)
    wanted: dict[str, object] = {"kind": "imbalance", "rank": job["late"]}
    wanted |= {"thread": job["late"] % 3} if is_live else {}
    wanted |= {"site": "MPI_Allreduce from forces"} if pattern == "wrappers" else {}
    return bool(findings) and wanted.items() <= findings[0].items()


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    rows: list[list[Cell]] = []
    for pattern in filter(bench.wants, PATTERNS):
        right = []
        for losses in range(3):
            jobs = [draw(pattern, losses, f"{pattern} {losses} {it}") for it in range(JOBS)]
            right.append(sum(is_right(bench, simulator, pattern, job) for job in jobs))
        rows.append([pattern, str(JOBS - right[0]), str(right[1]), str(right[2])])
    columns = ["Pattern", "Controls blamed", "Right with one loss", "Right with two"]
    yield Table(f"The first finding, in {JOBS} simulated jobs for each cell", columns, rows, 1)
