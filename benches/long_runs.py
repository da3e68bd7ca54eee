"""What triggered recording costs and keeps, and how long checkpoint advice takes.

usage: long_runs.py LAGGARD PROGRAM, where PROGRAM is c/triggered.c, linked with Laggard.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pyarrow.dataset

TURNS = 9
LOOPS = {
    "Empty regions": "regions 12000000 0",
    "Regions of 1,000 turns": "regions 1000000 1000",
    "Barriers after 10,000 turns": "barriers 30000 10000",
}
MPIRUN = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none -n 2 --mca pml ob1"
MPIRUN += " --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1"
PLANTED = {"a slow step": 8000, "a late rank": 16000, "an energy spike": 24000}


def record(run: Path, mode: str, command: list[str], **variables: str) -> Any:
    ours = {"LAGGARD_ON_FULL": "wait", "LAGGARD_QUIET": "1", "OMP_WAIT_POLICY": "passive"}
    words = [sys.argv[1], "run", "--mode", mode, "-o", str(run), "--", *command]
    subprocess.run(words, env=os.environ | ours | variables, check=True)
    return json.loads(subprocess.check_output([sys.argv[1], "report", run, "--json"]))


def powercap(root: Path) -> str:
    zone = root / "intel-rapl:0"
    zone.mkdir()
    files = {"name": "package-0", "energy_uj": "490000000", "max_energy_range_uj": "500000000"}
    for name, text in files.items():
        (zone / name).write_text(text)
    return str(root)


def cpu_ns(mode: str, loop: str, has_sensor: bool = False) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        root = powercap(Path(scratch)) if has_sensor else "off"
        command = [sys.argv[2], *loop.split()]
        report = record(Path(scratch, "run"), mode, command, LAGGARD_POWERCAP_ROOT=root)
        return int(report["usage"]["cpu_ns"])


def cost() -> None:
    print(f"{'CPU against summary':28} {'again':>9} {'triggered':>9} {'a sensor':>9}")
    variants = [("summary", False), ("summary", False), ("triggered", False), ("summary", True)]
    for name, loop in LOOPS.items():
        turns = [[cpu_ns(mode, loop, sensor) for mode, sensor in variants] for _ in range(TURNS)]
        ratios = [statistics.median(it[at] / it[0] for it in turns) for at in [1, 2, 3]]
        print(f"{name:28}", *(f"{ratio:9.2f}" for ratio in ratios))


def capture() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run, root = Path(scratch, "run"), powercap(Path(scratch))
        command = [*MPIRUN.split(), sys.argv[2], "anomalies"]
        found = record(run, "triggered", command, LAGGARD_POWERCAP_ROOT=root)["triggered"]
        rows = pyarrow.dataset.dataset(run / "attributes", format="arrow").to_table().to_pylist()
    kept = {(row["rank"], row["int_value"]) for row in rows}
    for name, step in PLANTED.items():
        wanted = {(rank, step - back) for rank in [0, 1] for back in range(3)}
        print(f"{name}, with two steps of lead-up on both ranks: {wanted <= kept}")
    detectors = [it["detector"] for it in found["incidents"]]
    counts = {name: detectors.count(name) for name in sorted(set(detectors))}
    print(f"{found['kept_spans'] / found['spans']:.2%} of spans kept, for {counts}")


def advice() -> None:
    levels = ["rate=7.78e-6,cost=9", "rate=5.19e-7,cost=50", "rate=3e-8,cost=438"]
    for last in ["", ",latency=4000"]:
        words = [f"--level={level}" for level in [*levels[:2], levels[2] + last]]
        start = time.perf_counter()
        subprocess.check_output([sys.argv[1], "checkpoint", *words])
        print(f"Optimising three levels{last}: {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    advice()
    cost()
    capture()
