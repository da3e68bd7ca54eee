"""What a region costs from each language, and what a kernel's launch gains.

usage: languages.py PREFIX DIRECTORY SCOPES, where DIRECTORY has the drivers from languages/.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = 3
PYTHON = """
import laggard, timeit
def block():
    with laggard.region("empty"): pass
def bare(): pass
for name, f in [("bare", bare), ("with", block), ("decorator", laggard.region(bare))]:
    print(name, min(timeit.repeat(f, number=10000, repeat=20)) * 1e5)
"""

Times = dict[str, float]


def once(prefix: Path, command: list[str], variables: dict[str, str]) -> Times:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        settings = {"LAGGARD_OUTPUT": str(run), "LAGGARD_ON_FULL": "wait", "LAGGARD_QUIET": "1"}
        out = subprocess.check_output(command, env=os.environ | settings | variables, text=True)
        if variables.get("LAGGARD"):
            report = subprocess.check_output([prefix / "bin/laggard", "report", run, "--json"])
            if json.loads(report)["dropped"] or not json.loads(report)["regions"]:
                sys.exit(f"{command[0]} was not recorded whole")
    return {name: float(ns) for name, ns in (line.rsplit(" ", 1) for line in out.splitlines())}


def off_and_on(prefix: Path, command: list[str], **on: str) -> tuple[Times, Times]:
    """Medians over runs that alternate."""
    pairs = [
        (once(prefix, command, {}), once(prefix, command, on | {"LAGGARD": "1"}))
        for _ in range(RUNS)
    ]
    off, recorded = (
        {name: statistics.median(run[name] for run in runs) for name in runs[0]}
        for runs in zip(*pairs, strict=True)
    )
    return off, recorded


def main(prefix: Path, drivers: Path, scopes: Path) -> None:
    library = str(prefix / "lib/liblaggard.so")
    print(f"{'A begin and an end, in ns':44} {'off':>7} {'trace':>7} {'floor':>7} {'ratio':>6}")
    rust = [str(scopes), str(drivers / "libfloor.so")]
    # The floor's ring is too large for the thread-local storage that `dlopen` can give.
    floor = ["env", f"LD_PRELOAD={rust[1]}"]
    for note, command in [
        ("", [str(drivers / "languages")]),
        ("", floor + rust),
        (", preloaded", ["env", f"LD_PRELOAD={rust[1]}:{library}", *rust]),
    ]:
        off, on = off_and_on(prefix, command)
        least = on.pop("floor")
        for name, ns in on.items():
            print(f"  {name + note:42} {off[name]:7.1f} {ns:7.1f} {least:7.1f} {ns / least:6.2f}")
    python = ["env", f"PYTHONPATH={prefix}/lib/python", sys.executable, "-Bc", PYTHON]
    off, on = off_and_on(prefix, python)
    for name in ["with", "decorator"]:
        print(
            f"  {'Python, ' + name:42} {off[name] - off['bare']:7.0f} {on[name] - on['bare']:7.0f}"
        )

    print(f"{'A launch, in ns':44} {'no tool':>7} {'trace':>7} {'gained':>7}")
    for driver, variable in [("kokkos", "KOKKOS_PROFILE_LIBRARY"), ("raja", "RAJA_PLUGINS")]:
        off, on = off_and_on(prefix, [str(drivers / driver)], **{variable: library})
        for name, ns in on.items():
            print(f"  {name:42} {off[name]:7.0f} {ns:7.0f} {ns - off[name]:7.0f}")


main(*(Path(word).resolve() for word in sys.argv[1:]))
