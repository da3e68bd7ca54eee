"""Ingesting a month of generated jobs, and the ready questions about them."""

import importlib
import random
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from darshan_logs import MIB, NOON, Log, Use
from measure import needs
from measure.bench import Bench
from measure.command import Failed, scratch
from measure.results import Table

NEEDS = [needs.package("duckdb")]
JOBS = 450_000
QUESTIONS = [
    "top_consumers",
    "low_bandwidth",
    "read_write_shares",
    "patterns",
    "mpiio_adoption",
    "custom_striping",
    "correlations",
    "waiting_sites",
]


def generated(number: int, count: int) -> Log:
    """One of `count` jobs in thirty days."""
    dice = random.Random(number)
    ranks, program = 1 << dice.randrange(13), int(dice.paretovariate(0.7)) % 2000
    size, width = 64 << dice.randrange(18), dice.choice([1] * 9 + [8])
    uses = [Use("<STDOUT>", 0, "STDIO", size=80, time=0.001)]
    for file in range(dice.randint(1, 4)):
        use = Use(f"/scratch/{number}/{file}", -1 if program % 3 else file % ranks, size=size)
        use.requests, use.reads = dice.randrange(1, 20_000), dice.random() < 0.4
        use.targets, use.consecutive = dice.sample(range(248), width), dice.random() < 0.7
        use.time = use.requests * (1e-4 + size / (500 * MIB * width)) * dice.uniform(1, 3)
        uses.append(use)
    if program % 4 == 1:
        uses.append(Use(uses[-1].path, -1, "MPI-IO", collective=dice.random() < 0.5))
    start = NOON + 30 * 86400 * number // count
    return Log(uses, ranks, number, 1000 + program % 700, start, 3600, f"./app{program}")


def add_origins(store: Path) -> None:
    """Logs have none, so each job gets one as if it were a run."""
    connection = importlib.import_module("duckdb").connect()
    query = """select key, 'solve' || job_id % 50 as site, 'step' as region, 0::bigint as rank,
        0::bigint as thread, 'io' as cause, path as file, 1::bigint as count,
        job_id as delay_ns, job_id * nprocs as wait_ns from jobs"""
    for part in store.glob("jobs/*/*.parquet"):
        target = store / "origins" / part.parent.name / part.name
        target.parent.mkdir(parents=True, exist_ok=True)
        connection.read_parquet(str(part)).query("jobs", query).write_parquet(str(target))


def ingest(bench: Bench, logs: Path, store: Path) -> Table:
    rows = []
    for name in ["Every log", "Again, finding nothing new"]:
        cost = bench.cli("io", "ingest", "-o", store, logs)
        mib = sum(it.stat().st_size for it in store.rglob("*.parquet")) / MIB
        figures = [cost.wall_s, cost.cpu_s, cost.peak_mib, mib]
        rows.append([name, *(f"{it:,.0f}" for it in figures)])
    columns = ["Ingesting", "Seconds", "CPU seconds", "Peak MiB", "The store's MiB"]
    return Table(f"A month of {JOBS:,} generated jobs", columns, rows)


def questions(bench: Bench, store: Path) -> Table:
    def seconds(question: str) -> float:
        start = time.perf_counter()
        getattr(fleet.Fleet(store), question)().rows()
        return time.perf_counter() - start

    sys.path.insert(0, f"{bench.stage}/lib/python")
    fleet = importlib.import_module("laggard.fleet")
    if fleet.Fleet(store).jobs.group(jobs=fleet.count()).rows() != [{"jobs": JOBS}]:
        raise Failed("the store does not hold every job")
    turns = bench.interleave({it: partial(seconds, it) for it in QUESTIONS}, 5)
    rows = [[f"`{it}`", turns.of(it, float).cell(".2f")] for it in QUESTIONS]
    title = "The ready questions on DuckDB, with opening the store"
    return Table(title, ["Question", "Seconds"], rows, len(turns))


def tables(bench: Bench) -> Iterator[Table]:
    with scratch() as directory:
        logs, store = directory / "logs", directory / "store"
        for number in range(JOBS):
            generated(number, JOBS).write(logs / f"{number // 1000:03}/{number}.darshan")
        yield ingest(bench, logs, store)
        add_origins(store)
        yield questions(bench, store)
