"""What empty OpenMP tasks cost in time and memory, when none may be dropped.

usage: tasks.py LAGGARD PROGRAM, where PROGRAM is c/tasks.c, linked with Laggard.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile

TURNS = 3
MILLION = 1_000_000


def once(shape: str, count: int, mode: str) -> tuple[float, float, float]:
    """The seconds, the peak MiB, and the collector's CPU seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        run = f"{scratch}/run"
        ours = {"LAGGARD": mode, "LAGGARD_OUTPUT": run, "LAGGARD_ON_FULL": "wait"}
        variables = os.environ | ours | {"LAGGARD_QUIET": "1"}
        seconds, peak = subprocess.check_output(
            [sys.argv[2], shape, str(count)], env=variables
        ).split()
        if mode == "0":
            return float(seconds), int(peak) / 1024, 0
        report = json.loads(subprocess.check_output([sys.argv[1], "report", run, "--json"]))
    if [(graph["tasks"], graph["approximate"]) for graph in report["tasks"]] != [(count, 0)]:
        sys.exit(f"the {shape} graph was not recorded whole")
    return float(seconds), int(peak) / 1024, report["run"]["collector_ns"] / 1e9


def main() -> None:
    print(f"{'Empty tasks':28} {'no tool, ns':>11} {'ratio':>6} {'collector, ns':>13} {'+MiB':>9}")
    cases = [(shape, MILLION) for shape in ["flat", "stencil", "tree"]] + [("flat", 4 * MILLION)]
    for shape, count in cases:
        turns = [[once(shape, count, mode) for mode in ["0", "summary", "1"]] for _ in range(TURNS)]
        off, *modes = (
            [*map(statistics.median, zip(*runs, strict=True))] for runs in zip(*turns, strict=True)
        )
        for mode, (seconds, peak, collector) in zip(["summary", "trace"], modes, strict=True):
            print(
                f"{f'{count:,} {shape}, {mode}':28} {off[0] / count * 1e9:11.0f}"
                f" {seconds / off[0]:6.1f} {collector / count * 1e9:13.0f} {peak - off[1]:9.1f}"
            )


if __name__ == "__main__":
    main()
