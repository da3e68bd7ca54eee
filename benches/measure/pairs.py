"""Builds peers/pairs.c, which times a tracer's empty regions beside the floor's, and reads it."""

from pathlib import Path
from typing import NamedTuple

from measure.bench import Bench
from measure.command import Outcome


class Times(NamedTuple):
    """CPU nanoseconds for a pair. Only the tracer's mean includes its own threads."""

    floor_median: float
    median: float
    floor_mean: float
    mean: float


def times(outcome: Outcome) -> Times:
    return Times(*map(float, outcome.printed.split()))


def floor(bench: Bench) -> Path:
    return bench.compile("libfloor.so", "cc", "-shared", "-fPIC", "c/floor.c")


def driver(bench: Bench, name: str, source: str, *flags: str | Path) -> Path:
    turns = bench.compile("pairs.o", "cc", "-c", "peers/pairs.c")
    compiler = "c++" if source.endswith(".cpp") else "cc"
    sources = ["-pthread", "-Ipeers", f"peers/{source}"]
    return bench.compile(name, compiler, *sources, turns, floor(bench), *flags)


def with_laggard(bench: Bench) -> Path:
    return driver(bench, "laggard", "laggard.c", *bench.linked)
