"""Whether the saving that the first finding foresees comes true, when the program is mended."""

import json
import re
import statistics
from collections.abc import Iterator
from dataclasses import replace

from measure import needs, programs
from measure.bench import ROOT, Bench
from measure.command import Command, Failed, scratch
from measure.results import Cell, Table
from measure.tools import wall_time

NEEDS = [*needs.OPEN_MPI, *needs.programs("gcc")]
TURNS = 5
THREADS = {
    "gaps": "Serial code, then shared out",
    "extra_function": "A function on one thread, then on both",
    "tiny_iterations": "Two million uneven iterations, then with the chunk that is advised",
    "faults": "An array that is mapped in each step, then kept",
    "locked": "A critical section, then none",
    "plain": "Uneven POSIX threads, then even",
}
RANKS = {
    "extra_function": "A function on one rank, then on both",
    "wrapper": "Uneven work before a wrapper, then even",
    "transfer": "Messages of 32 MiB, then of 8 bytes",
    "in_turn": "Ranks that work in turn, then in 30 pieces",
}


def row(bench: Bench, title: str, command: Command) -> list[Cell]:
    with scratch() as directory:
        bench.run(command.under(bench.laggard, "run", "-o", directory / "run", "--"))
        findings = json.loads(bench.cli("report", directory / "run", "--json").printed)["findings"]
        advice = bench.cli("report", directory / "run").printed
    if not findings:
        raise Failed(f"no finding for: {title}")
    chunk = re.search(r"dynamic,\s+(\d+)", advice)
    mended = replace(command, words=[*command.words, "mended"])
    mended = mended.setting(CHUNK=chunk[1] if chunk else "1")
    turns = bench.compare({"before": command, "after": mended}, TURNS)
    before_s, after_s = (
        statistics.median(turns.of(it, wall_time).values) for it in ["before", "after"]
    )
    foreseen_s, saved_s = findings[0]["cost_ns"] / 1e9, before_s - after_s
    figures = [f"{foreseen_s * 1e3:.0f}", f"{saved_s * 1e3:.0f}", f"{foreseen_s / saved_s:.2f}"]
    return [title, f"`{findings[0]['kind']}`", *figures]


def tables(bench: Bench) -> Iterator[Table]:
    sources = ROOT / "tests/programs"
    threads = bench.compile("losses", "gcc", "-fopenmp", "-pthread", sources / "losses.c")
    ranks = bench.compile("mpi_losses", "mpicc.openmpi", sources / "mpi_losses.c")
    # libgomp would bind the main thread, and so all plain ones, to one CPU.
    commands = {
        title: Command([threads, it], {} if it == "plain" else programs.BOUND)
        for it, title in THREADS.items()
    }
    commands |= {
        title: replace(programs.on_two_ranks(ranks, it), figure=None) for it, title in RANKS.items()
    }
    rows = [row(bench, title, it) for title, it in commands.items() if bench.wants(title)]
    columns = ["Program", "First finding", "Foreseen, ms", "Saved, ms", "Ratio"]
    yield Table("Savings, foreseen and measured", columns, rows, TURNS)
