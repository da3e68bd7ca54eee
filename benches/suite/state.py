"""`liblaggard_state`: how long a checkpoint stops a program, and the efficiency under failures."""

import json
import math
import os
import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

from measure import needs, programs
from measure.bench import Bench
from measure.command import Command, scratch
from measure.results import Cell, Table

NEEDS = needs.OPEN_MPI
MIB = 128
# A letter for each rank's host, and the shared directory.
CASES = {
    "Local, one rank": ("a", ""),
    "Local, two ranks": ("aa", ""),
    "Parity, two hosts": ("ab", ""),
    "Parity, four hosts": ("abcd", ""),
    "Local, with a shared copy": ("a", "shared"),
}
MTBF_S, FAILURES, STEP_S = 1.5, 40, 0.005


def build(bench: Bench, name: str, compiler: str) -> Path:
    return bench.compile(name, compiler, f"c/{name}.c", *bench.linked, "-llaggard_state")


def stops(bench: Bench) -> Table:
    program = build(bench, "state", "mpicc.openmpi")
    rows: list[list[Cell]] = []
    for name, (hosts, shared) in CASES.items():
        launcher = [*programs.MPIRUN, "--oversubscribe", "-n", str(len(hosts))]
        variables = {"HOSTS": hosts} | ({"LAGGARD_STATE_SHARED": shared} if shared else {})
        printed = bench.run(Command([program, MIB], variables, launcher)).printed
        turns = [[*map(float, it)] for it in re.findall(r"turn (\S+) (\S+)", printed)]
        ((close_s, extra_mib),) = (
            [*map(float, it)] for it in re.findall(r"end (\S+) (\S+)", printed)
        )
        plain_s = median(plain for plain, _ in turns)
        waiting = f"{(turns[-1][1] + close_s) / plain_s:.2f}" if shared else ""
        stop = median(save / plain for plain, save in turns)
        rows.append([name, f"{plain_s * 1e3:.0f}", f"{stop:.2f}", waiting, f"{extra_mib:.0f}"])
    titles = [
        "Checkpoint",
        "Write and sync, ms",
        "Stop, over that",
        "Waiting for the copy",
        "Extra MiB",
    ]
    return Table(f"Checkpoints of {MIB} MiB a rank, with all hosts on one disk", titles, rows, 11)


def efficiency(bench: Bench) -> Table:
    # Evenly spaced quantiles of the exponential distribution, so that few failures are typical.
    lives = [-MTBF_S * math.log(1 - (at + 0.5) / FAILURES) for at in range(FAILURES)]
    random.Random(1).shuffle(lives)
    program, printed = build(bench, "mortal", "cc"), ""
    variables = os.environ | {"LAGGARD_STATE_MTBF": f"{MTBF_S}s"}
    with scratch() as directory:
        for life in lives:
            words = ["timeout", "--foreground", "-s", "KILL", f"{life:.4f}", str(program)]
            done = subprocess.run(
                words, cwd=directory, env=variables, capture_output=True, text=True
            )
            printed += done.stdout
    saves = re.findall(r"saved (\d+) (\S+)", printed)
    cost_s = mean(float(seconds) for _, seconds in saves)
    restart_s = mean(map(float, re.findall(r"restored (\S+)", printed)))
    level = f"--level=mtbf={MTBF_S},cost={cost_s:.4f},restart={restart_s:.4f}"
    model = json.loads(bench.cli("checkpoint", level, "--json").printed)["efficiency"]
    measured = int(saves[-1][0]) * STEP_S / sum(lives)
    row: list[Cell] = [
        f"{cost_s * 1e3:.0f}",
        f"{restart_s * 1e3:.0f}",
        f"{model:.1%}",
        f"{measured:.1%}",
    ]
    titles = ["Checkpoint, ms", "Restart, ms", "The model's efficiency", "Measured"]
    return Table(
        f"One process that is killed {FAILURES} times, every {MTBF_S} s on average",
        titles,
        [row],
        1,
    )


def tables(bench: Bench) -> Iterator[Table]:
    yield stops(bench)
    yield efficiency(bench)
