"""What triggered recording costs and keeps."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow.dataset

from measure import needs
from measure.bench import Bench
from measure.command import OUTPUT, Command, scratch
from measure.programs import MPIRUN
from measure.results import Cell, Table

NEEDS = needs.OPEN_MPI
LOOPS = {
    "Empty regions": "regions 12000000 0",
    "Regions around a loop of 1,000 turns": "regions 1000000 1000",
    "Barriers after 10,000 turns": "barriers 30000 10000",
}
# The steps at which c/triggered.c plants them.
PLANTED = {"A slow step": 8000, "A late rank": 16000, "An energy spike": 24000}
LEAD_UP = 2
SLEEPING = {"OMP_WAIT_POLICY": "passive", "LAGGARD_POWERCAP_ROOT": "off"}


def with_sensor(command: Command, directory: Path) -> Command:
    zone = directory / "powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    files = {"name": "package-0", "energy_uj": "490000000", "max_energy_range_uj": "500000000"}
    for name, text in files.items():
        (zone / name).write_text(text)
    return command.setting(LAGGARD_POWERCAP_ROOT=str(zone.parent))


def cost(bench: Bench, program: Path) -> Table:
    rows: list[list[Cell]] = []
    for name, loop in LOOPS.items():
        bare = Command([program, *loop.split()], SLEEPING)
        summary = bench.recorded(bare, "summary")
        with scratch() as directory:
            commands = {
                "`summary` again": summary,
                "`triggered`": bench.recorded(bare, "triggered"),
                "With an energy sensor": with_sensor(summary, directory),
            }
            turns = bench.compare({"base": summary, **commands}, 9)
        ratios = [
            turns.ratio(it, "base", lambda it: it.report["usage"]["cpu_ns"]) for it in commands
        ]
        rows.append([name, *(it.cell(".2f") for it in ratios)])
    title = "CPU time of the whole process, against `summary`"
    return Table(title, ["Program", *commands], rows, len(turns))


def capture(bench: Bench, program: Path) -> Table:
    yielding = "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n 2"
    job = Command([program, "anomalies"], SLEEPING, launcher=[*MPIRUN, *yielding.split()])
    with scratch() as directory:
        recorded = bench.recorded(with_sensor(job, directory), "triggered")
        found = bench.run(recorded, directory).report["triggered"]
        attributes = pyarrow.dataset.dataset(directory / OUTPUT / "attributes", format="arrow")
        kept = {(row["rank"], row["int_value"]) for row in attributes.to_table().to_pylist()}
    row = [
        "yes"
        if {(it, step - back) for it in [0, 1] for back in range(LEAD_UP + 1)} <= kept
        else "no"
        for step in PLANTED.values()
    ]
    row.append(f"{found['kept_spans'] / found['spans']:.1%}")
    title = "What was kept, with its lead-up, of 30,000 steps on two ranks"
    return Table(title, [*PLANTED, "Share of all spans"], [row])


def tables(bench: Bench) -> Iterator[Table]:
    sources = ["-fopenmp", "c/triggered.c", *bench.linked]
    program = bench.compile("triggered", "mpicc.openmpi", *sources)
    yield from (part(bench, program) for part in [cost, capture])
