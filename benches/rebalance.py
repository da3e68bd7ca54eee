"""What examples/rebalance.c gains from live lateness.

usage: rebalance.py LAGGARD PROGRAM
"""

import os
import statistics
import subprocess
import sys
import tempfile

TURNS = 9
SWEEPS = "4000"


def seconds(*launcher: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        variables = os.environ | {"OMP_NUM_THREADS": "2", "LAGGARD_OUTPUT": f"{scratch}/run"}
        command = [*launcher, sys.argv[2], SWEEPS]
        out = subprocess.check_output(command, env=variables, stderr=subprocess.DEVNULL, text=True)
    return float(out.split()[1])


def main() -> None:
    turns = [(seconds(), seconds(sys.argv[1], "run", "--")) for _ in range(TURNS)]
    ratios = sorted(balanced / fixed for fixed, balanced in turns)
    print(f"Fixed bands, not recorded: {statistics.median(fixed for fixed, _ in turns):.2f} s")
    print(f"Rebalanced: {statistics.median(ratios):.2f} of that", end=" ")
    print(f"({ratios[0]:.2f} to {ratios[-1]:.2f}; a perfect balance would give 0.67)")


if __name__ == "__main__":
    main()
