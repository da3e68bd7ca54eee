"""Darshan logs read beside PyDarshan, and the ready questions over a month of generated jobs.

Usage: logs.py PREFIX read READER [LOG...]
       logs.py PREFIX fleet [JOBS]
"""

import importlib
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from darshan_logs import MIB, NOON, Log, Use, file_per_rank

ROUNDS = 5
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


def cpu_seconds(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def pydarshan_seconds(logs: list[Path]) -> float:
    """Inside this process, so without Python's start and the import."""
    report, start = importlib.import_module("darshan").DarshanReport, time.process_time()
    for log in logs:
        with report(str(log), read_all=True):
            pass
    return time.process_time() - start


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


def read(laggard: Path, directory: Path, reader: Path, given: list[Path]) -> None:
    large = [Log(file_per_rank(2048), 2048, job) for job in range(10)]
    sets = {
        "1,000 generated logs of 1 to 4 files": [generated(it, 1000) for it in range(1000)],
        "10 generated logs of 2,048 files": large,
    }
    paths = {
        name: [log.write(directory / f"{len(logs)}/{at}.darshan") for at, log in enumerate(logs)]
        for name, logs in sets.items()
    }
    paths |= {f"{len(given)} given logs": given} if given else {}
    print(f"{'Least CPU milliseconds':<40} PyDarshan   Laggard     Ratio    ingest")
    for name, logs in paths.items():
        rounds, store = [], directory / "store"
        for _ in range(ROUNDS):
            ingest = cpu_seconds(laggard, "io", "ingest", "--threads=1", "-o", store, *logs)
            rounds.append((pydarshan_seconds(logs), cpu_seconds(reader, *logs), ingest))
            shutil.rmtree(store)
        theirs, ours, ingest = (1000 * min(it) for it in zip(*rounds, strict=True))
        print(f"{name:<40}{theirs:10.1f}{ours:10.1f}{theirs / ours:10.1f}{ingest:10.1f}")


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


def fleet(laggard: Path, directory: Path, count: int) -> None:
    for number in range(count):
        generated(number, count).write(directory / f"logs/{number // 1000:03}/{number}.darshan")
    store = directory / "store"
    for name in ["ingest", "ingest again"]:
        start = time.perf_counter()
        cpu = cpu_seconds(laggard, "io", "ingest", "-o", store, directory / "logs")
        print(f"{name}: {time.perf_counter() - start:.1f} s, {cpu:.1f} s of CPU")
    size = sum(it.stat().st_size for it in store.rglob("*.parquet"))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{count} jobs in {size / MIB:.0f} MiB; peak memory {peak / 1024:.0f} MiB")
    add_origins(store)
    module = importlib.import_module("laggard.fleet")
    assert module.Fleet(store).jobs.group(jobs=module.count()).rows() == [{"jobs": count}]
    print(f"Longest of {ROUNDS}, with opening the store, on {os.cpu_count()} CPUs")
    for question in QUESTIONS:
        times = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            rows = getattr(module.Fleet(store), question)().rows()
            times.append(time.perf_counter() - start)
        print(f"{question:<20}{max(times):6.2f} s {len(rows):4} rows")


if __name__ == "__main__":
    prefix, what, *rest = sys.argv[1:]
    sys.path.append(f"{prefix}/lib/python")
    with tempfile.TemporaryDirectory() as scratch:
        if what == "read":
            read(
                Path(prefix, "bin/laggard"), Path(scratch), Path(rest[0]), list(map(Path, rest[1:]))
            )
        else:
            fleet(Path(prefix, "bin/laggard"), Path(scratch), int(rest[0]) if rest else 450_000)
