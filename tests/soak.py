"""Kills a recording program at random moments, and checks what each run keeps.

Usage: soak.py PREFIX [KILLS [SEED]]. Other runs end normally, and must account for all records.
"""

import json
import random
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars

from harness import Laggard

FLUSH_INTERVAL_S = 0.9
# For a collector that has to wait for a CPU.
SLACK_S = 1.5
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM]


def start(laggard, program, length_ms, burst, **variables):
    count = laggard.directory / "count"
    count.write_bytes(bytes(8))
    command = ["prlimit", "--core=0", program, count, length_ms, burst]
    process = laggard.start(*command, LAGGARD=1, LAGGARD_OUTPUT=laggard.output, **variables)
    return process, lambda: int.from_bytes(count.read_bytes(), sys.byteorder)


def spans(laggard):
    files = list(laggard.output.glob("spans/*.arrow"))
    return polars.read_ipc(files) if files else polars.DataFrame({"start_ns": []})


def kill(laggard, program, rng):
    """Returns the seconds of recording that were lost."""
    how, variables = rng.choice(SIGNALS), rng.choice([{}, {}, {"LAGGARD_STAGING": "stage"}])
    variables = variables | {"LAGGARD_SIGTERM": rng.choice(["on", "off"])}
    process, produced = start(laggard, program, 600_000, rng.choice([1, 100, 2000]), **variables)
    with process:
        while produced() == 0 and rng.random() < 0.99:
            time.sleep(0.001)
        started_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        # Often while the first files are made, or during a flush.
        near_flush = FLUSH_INTERVAL_S * rng.choice([0, 1, 2]) + rng.uniform(0, 0.02)
        time.sleep(rng.choice([near_flush, rng.uniform(0, 3)]))
        before, killed_ns = produced(), time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        process.send_signal(how)
    assert process.returncode == -how
    if list(laggard.directory.glob("stage/*/*/processes/*.arrow")):
        laggard.cli("repair", "--staging", "stage", laggard.output)
    last_ns, kept = None, 0
    if (laggard.output / "laggard.job").exists():
        report = laggard.report()
        assert not report["complete"]
        laggard.cli("repair", laggard.output)
        assert laggard.report()["regions"] == report["regions"]
        last_ns, kept = spans(laggard)["start_ns"].max(), len(spans(laggard)) + report["dropped"]
    assert (how, variables["LAGGARD_SIGTERM"]) != (signal.SIGTERM, "on") or kept >= before
    return max(killed_ns - (last_ns or started_ns), 0) / 1e9


def finish(laggard, program, rng):
    """Returns the records that were dropped."""
    process, produced = start(laggard, program, rng.randrange(1, 40), rng.choice([1, 400_000]))
    with process:
        assert process.wait() == 0
    report = laggard.report()
    assert report["complete"] and len(spans(laggard)) + report["dropped"] == produced()
    return report["dropped"]


def soak(prefix, directory, kills, seed=1):
    program = Laggard(prefix, directory, directory).build("steady.c", linked=True)

    def trial(check, number):
        laggard = Laggard(prefix, Path(tempfile.mkdtemp(dir=directory)), directory)
        outcome = check(laggard, program, random.Random(f"{seed} {number}"))
        shutil.rmtree(laggard.directory)
        return outcome

    with ThreadPoolExecutor(8) as pool:
        losses = sorted(pool.map(trial, [kill] * kills, range(kills)))
        drops = list(pool.map(trial, [finish] * (kills // 5), range(kills)))
    assert losses[-1] <= FLUSH_INTERVAL_S + SLACK_S, losses[-5:]
    return {
        "kills": kills,
        "median_loss_s": round(losses[kills // 2], 3),
        "worst_loss_s": round(losses[-1], 3),
        "normal_ends": len(drops),
        "ends_with_drops": sum(dropped > 0 for dropped in drops),
    }


if __name__ == "__main__":
    prefix, *numbers = sys.argv[1:] or sys.exit(__doc__)
    scratch = Path(tempfile.mkdtemp(prefix="laggard-soak-"))
    print(f"if a run fails, it is kept in {scratch}", file=sys.stderr)
    print(json.dumps(soak(Path(prefix).resolve(), scratch, *map(int, numbers or [500]))))
    shutil.rmtree(scratch)
