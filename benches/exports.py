"""The time, memory and size of each export of a simulated job: `exports.py LAGGARD SIMULATE`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

RANKS = 4
# Of a halo exchange: ten calls, and the function around them.
SPANS_AN_ITERATION = 11


def measure(*command: str | Path) -> tuple[float, int]:
    """CPU seconds and peak MiB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def main(laggard: str, simulate: str) -> None:
    print("| Spans | Format | CPU seconds | Ratio to `laggard steps` | Peak MiB | Bytes a span |")
    print("|---|---|---|---|---|---|")
    for iterations in [25_000, 100_000]:
        with tempfile.TemporaryDirectory() as name:
            directory, spans = Path(name), RANKS * iterations * SPANS_AN_ITERATION
            settings = [f"ranks={RANKS}", f"iterations={iterations}", "functions=1", "jitter=500"]
            measure(simulate, directory / "trace", "halo", *settings)
            run = directory / "run"
            measure(laggard, "import", directory / "trace/traces.otf2", "-o", run)
            reference, _ = measure(laggard, "steps", run, "--csv")
            for kind in ["parquet", "perfetto", "otf2", "hatchet"]:
                out = directory / kind
                seconds, peak = measure(laggard, "export", run, "--format", kind, "-o", out)
                size = sum(it.stat().st_size for it in [out, *out.rglob("*")] if it.is_file())
                cells = f"{seconds:.1f} | {seconds / reference:.1f} | {peak} | {size / spans:.1f}"
                print(f"| {spans:,} | {kind} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
