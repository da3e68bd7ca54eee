"""What `laggard repair` and `laggard pack` take and give."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import needs
from measure.bench import Bench
from measure.command import Command, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator, files_and_mib
from measure.tools import wall_time

NEEDS = needs.OTF2
# Ranks and iterations.
SHAPES = [(16, 10_000), (10_000, 4)]


def size(run: Path) -> str:
    return "{:,} files, {:.1f} MiB".format(*files_and_mib(run))


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    rows: list[list[Cell]] = []
    for ranks, iterations in SHAPES:
        with scratch() as directory:
            run = simulator.run(directory, "halo", ranks=ranks, iterations=iterations)
            for path in run.glob("communications/*"):
                os.truncate(path, path.stat().st_size * 99 // 100)
            repair = bench.cli("repair", run)
            packed = shutil.copytree(run, directory / "packed")
            pack = bench.cli("pack", packed)
            reports = {it.name: Command([bench.laggard, "report", it]) for it in [run, packed]}
            turns = bench.compare(reports, 3)
            ratio = turns.ratio(packed.name, run.name, wall_time).cell(".2f")
            times = [f"{it.wall_s:.1f} s" for it in [repair, pack]]
            rows.append([f"{ranks:,}", size(run), size(packed), *times, ratio])
    columns = ["Ranks", "Before", "Packed", "`repair`", "`pack`"]
    columns += ["Time of `report`, packed over unpacked"]
    yield Table("Halo exchanges whose `communications` were cut short", columns, rows, len(turns))
