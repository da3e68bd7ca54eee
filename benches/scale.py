"""How a run's size and its report grow with ranks and with calls, on simulated halo exchanges.

usage: scale.py LAGGARD SIMULATE [RANKSxITERATIONS...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SHAPES = ["1000x10", "1000x100", "10000x10"]
CALLS_AN_ITERATION = 10


def measure(ranks: int, iterations: int, scratch: Path) -> str:
    laggard, simulate = sys.argv[1:3]
    trace, run, used, late = scratch / "trace", scratch / "run", scratch / "used", ranks // 3
    settings = f"ranks={ranks} iterations={iterations} jitter=500 late={late} when=2 delay=50000000"
    subprocess.check_output([simulate, trace, "halo", *settings.split()])
    subprocess.check_output([laggard, "import", trace / "traces.otf2", "-o", run])
    timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", str(used)]
    report = json.loads(subprocess.check_output([*timed, laggard, "report", run, "--json"]))
    if report["origins"][0]["rank"] != late:
        raise SystemExit("the planted rank is not the first origin")
    user, system, kib = map(float, used.read_text().split())
    sizes = [path.stat().st_size for path in run.glob("*/*.arrow")]
    calls = ranks * iterations * CALLS_AN_ITERATION
    cells = f"{len(sizes):,} | {sum(sizes) / 2**20:.0f} | {user + system:.1f} | {kib / 1024:.0f}"
    return f"| {ranks:,} | {calls:,} | {cells} |"


if __name__ == "__main__":
    print("| Ranks | Calls | Files | MiB | CPU seconds to report | Its peak MiB |")
    for shape in sys.argv[3:] or SHAPES:
        with tempfile.TemporaryDirectory() as directory:
            ranks, iterations = map(int, shape.split("x"))
            print(measure(ranks, iterations, Path(directory)), flush=True)
