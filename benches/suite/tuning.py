"""`laggard run --io --tune`: reads of each pattern, and a collective write run by run."""

import json
import os
from collections.abc import Iterator

from measure import needs
from measure.bench import ROOT, Bench
from measure.command import Command, scratch
from measure.results import Cell, Table

NEEDS = needs.programs("mpicc.mpich", "mpirun.mpich")
MPICH = ["mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo", "-n", "2"]
# The pattern, reads, their bytes, and the microseconds of computing after each.
READS = {
    "Strided, cold, 100 µs of computing after each": "strided 2000 16384 100",
    "Strided, cold, 50 µs": "strided 2000 16384 50",
    "Strided by `lseek`, cold, 100 µs": "seeking 2000 16384 100",
    "Strided, cold, without computing": "strided 2000 16384 0",
    "Sequential, cold": "sequential 4000 65536 20",
    "Sequential, from memory": "sequential 400000 512 0 cached",
    "Random, cold": "random 2000 16384 100",
    "Strided, from memory": "strided 400000 512 0 cached",
}
RUNS = 12


def reads(bench: Bench) -> Table:
    program = bench.compile("reader", "cc", ROOT / "tests/programs/reader.c")
    rows: list[list[Cell]] = []
    with scratch() as directory:
        with (directory / "data").open("wb") as file:
            file.writelines(os.urandom(1 << 20) for _ in range(512))
            os.fsync(file.fileno())
        for name, words in READS.items():
            bare = Command([program, directory / "data", *words.split()], figure=r"seconds (\S+)")
            recorded = bare.under(bench.laggard, "run", "--io", "--")
            tuned = bare.under(bench.laggard, "run", "--io", "--tune", "store", "--")
            bench.run(bare)
            turns = bench.compare({"recorded": recorded, "tuned": tuned}, 9)
            time = turns.of("recorded", lambda it: it.figure * 1e3).cell(".0f")
            rows.append(
                [name, time, turns.ratio("recorded", "tuned", lambda it: it.figure).cell(".2f")]
            )
    return Table("Reads of a file of 512 MiB", ["Pattern", "With `--io`, ms", "Speed-up"], rows, 9)


def hints(bench: Bench) -> Table:
    program = bench.compile("strided", "mpicc.mpich", ROOT / "tests/programs/mpi_strided.c")
    rows: list[list[Cell]] = []
    with scratch() as directory:
        for number in range(1, RUNS + 1):
            run = directory / f"run{number}"
            tune = ["--io", "--tune", str(directory / "store"), "-o", str(run), "--"]
            command = Command([*MPICH, program], figure=r"^(\d+\.\d+)")
            seconds = bench.run(command.under(bench.laggard, "run", *tune)).figure
            tuned = json.loads(bench.cli("report", run, "--json").printed).get("tuned", [])
            given = " ".join(f"`{hint}`" for it in tuned for hint in it["hints"])
            rows.append([f"{number}", given or "none", f"{seconds * 1e3:.0f}"])
    title = "A strided collective write on two ranks of MPICH, from an empty store"
    return Table(title, ["Run", "Hints", "Milliseconds"], rows, 1)


def tables(bench: Bench) -> Iterator[Table]:
    yield reads(bench)
    yield hints(bench)
