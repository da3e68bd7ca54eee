"""The collector's CPU time for a plain stretch, with the rings of up to 256 threads."""

import json
from collections.abc import Iterator

from measure import needs
from measure.bench import BENCHES, Bench
from measure.command import Command
from measure.results import Cell, Table

NEEDS = [*needs.programs("cargo"), needs.file(BENCHES / "src/collector.rs")]


def tables(bench: Bench) -> Iterator[Table]:
    program = bench.cargo("-p", "laggard-benches", "--bin", "collector") / "collector"

    def once() -> dict[tuple[int, str], float]:
        lines = map(json.loads, bench.run(Command([program])).printed.splitlines())
        return {(line["threads"], line["mode"]): line["ns"] for line in lines}

    def cell(threads: int, mode: str) -> Cell:
        if (threads, mode) not in cases:
            return ""
        return turns.of("all", lambda it: it[threads, mode]).cell(".1f")

    turns = bench.interleave({"all": once}, 3)
    cases = turns.all("all")[0]
    counts, modes = sorted({it for it, _ in cases}), sorted({it for _, it in cases})
    rows = [[str(threads), *(cell(threads, mode) for mode in modes)] for threads in counts]
    title = "Nanoseconds of the collector's CPU for one thread's plain stretch"
    yield Table(title, ["Threads", *(f"`{mode}`" for mode in modes)], rows, len(turns))
