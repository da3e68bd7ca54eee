"""What `laggard repair` and `laggard pack` take and give, on simulated runs.

usage: upkeep.py LAGGARD SIMULATE
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHAPES = [(16, 10_000), (10_000, 4)]


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def size(run: Path) -> str:
    sizes = [path.stat().st_size for path in run.glob("*/*.arrow")]
    return f"{len(sizes)} files, {sum(sizes) / 2**20:.1f} MiB"


def main() -> None:
    laggard, simulate = sys.argv[1:]
    print("| Ranks | Before | Packed | `repair` | `pack` | `report`, packed over unpacked |")
    for ranks, iterations in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            trace, run = Path(scratch, "trace"), Path(scratch, "run")
            seconds(simulate, trace, "halo", f"ranks={ranks}", f"iterations={iterations}")
            seconds(laggard, "import", trace / "traces.otf2", "-o", run)
            for path in run.glob("communications/*"):
                os.truncate(path, path.stat().st_size - 20)
            repair, before = seconds(laggard, "repair", run), size(run)
            report = min(seconds(laggard, "report", run) for _ in range(3))
            pack = seconds(laggard, "pack", run)
            ratio = min(seconds(laggard, "report", run) for _ in range(3)) / report
            times = f"{repair:.2f} s | {pack:.1f} s | {ratio:.2f}"
            print(f"| {ranks} | {before} | {size(run)} | {times} |")


if __name__ == "__main__":
    main()
