"""Reading Darshan logs, beside PyDarshan."""

import importlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from darshan_logs import Log, file_per_rank
from measure import needs
from measure.bench import Bench
from measure.command import Command, scratch
from measure.results import Cell, Table
from suite.fleet import generated

NEEDS = [*needs.programs("cargo"), needs.package("darshan")]


def pydarshan_seconds(logs: list[Path]) -> float:
    """Inside this process, so without Python's start and the import."""
    report, start = importlib.import_module("darshan").DarshanReport, time.process_time()
    for log in logs:
        with report(str(log), read_all=True):
            pass
    return time.process_time() - start


def sets(directory: Path) -> dict[str, list[Path]]:
    made = {
        "1,000 generated, of 1 to 4 files": [generated(it, 1000) for it in range(1000)],
        "10 generated, of 2,048 files": [Log(file_per_rank(2048), 2048, it) for it in range(10)],
    }
    paths = {
        name: [log.write(directory / f"{len(logs)}/{at}.darshan") for at, log in enumerate(logs)]
        for name, logs in made.items()
    }
    if reference := os.environ.get("REFERENCE_DATA"):
        real = sorted(Path(reference).resolve().glob("darshan/*.darshan"))
        paths |= {f"{len(real)} real ones, from `REFERENCE_DATA`": real} if real else {}
    return paths


def compare(bench: Bench, reader: Path, logs: list[Path]) -> tuple[list[Cell], int]:
    variants = {
        "theirs": lambda: pydarshan_seconds(logs),
        "ours": lambda: bench.run(Command([reader, *logs])).cpu_s,
        "ingest": lambda: bench.cli("io", "ingest", "--threads=1", "-o", "store", *logs).cpu_s,
    }
    turns = bench.interleave(variants, 5)
    theirs, ours, ingest = (turns.of(name, lambda it: it * 1e3).cell(".0f") for name in variants)
    return [theirs, ours, turns.ratio("theirs", "ours", float).cell(".0f"), ingest], len(turns)


def tables(bench: Bench) -> Iterator[Table]:
    reader = bench.cargo("-p", "laggard-io", "--example", "read") / "examples/read"
    rows: list[list[Cell]] = []
    with scratch() as directory:
        for name, logs in sets(directory).items():
            cells, turns = compare(bench, reader, logs)
            rows.append([name, *cells])
    columns = ["Logs", "PyDarshan", "Laggard", "Ratio", "`io ingest`"]
    yield Table("CPU milliseconds to read logs whole", columns, rows, turns)
