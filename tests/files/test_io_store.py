"""`laggard io ingest`: every job once, however it is interrupted or repeated."""

import fcntl
import json
import os
import re
import shutil
from pathlib import Path

import pyarrow.dataset
import pytest

from conftest import require
from darshan_logs import MIB, NOON, Log, Use
from test_io_logs import lmt_csv

SACCT = """JobID|User|Account|State|Start|End|NNodes
1|ada|fusion|{}|2024-03-01T12:59:00|2024-03-01T13:05:00|2
1.0|||COMPLETED|2024-03-01T13:00:00|2024-03-01T13:00:20|1
2|bo|ocean|COMPLETED|2023-01-01T00:00:00|2023-01-01T01:00:00|8
"""


def logs(laggard, *jobs):
    """Job N starts on 1 March plus N - 1 days."""
    for job in jobs:
        log = Log([Use("/scratch/out", targets=[4])], job=job, start=NOON + 86400 * (job - 1))
        log.write(laggard.directory / f"logs/{job % 2}/{job}.darshan")


def stored(laggard, table="jobs", store="store"):
    rows = pyarrow.dataset.dataset(laggard.directory / store / table, partitioning="hive")
    return sorted(rows.to_table().to_pylist(), key=lambda it: it["date"])


def files(laggard):
    return {it: it.stat().st_mtime_ns for it in laggard.directory.glob("store/**/*.parquet")}


def test_each_job_is_added_once_under_its_date(laggard):
    logs(laggard, 1, 2)
    (laggard.directory / "logs/0/cut.darshan").write_bytes(Log([]).encode()[:99])
    (laggard.directory / "logs/notes.txt").write_text("no log")
    (laggard.directory / "logs/0/circle").symlink_to("..")
    os.mkfifo(laggard.directory / "logs/pipe.darshan")
    result = laggard.cli("io", "ingest", "logs", "-o", "store")
    assert result.stdout == "Added 2 jobs; 0 known already, 1 skipped. The store has 2.\n"
    assert "cut.darshan: it is truncated" in result.stderr
    before = files(laggard)
    assert laggard.io("ingest", "logs", "logs/1", "-o", "store")["known"] == 2
    assert files(laggard) == before

    logs(laggard, 3)
    shutil.copy(laggard.directory / "logs/1/1.darshan", laggard.directory / "logs/copy.darshan")
    outcome = laggard.io("ingest", "logs", "-o", "store")
    assert (outcome["added"], outcome["known"], outcome["jobs"]) == (1, 3, 3)
    assert files(laggard).items() >= before.items()
    found = [(it["job_id"], it["date"], it["bandwidth"]) for it in stored(laggard)]
    assert found == [(job, f"2024-03-0{job}", 64 * MIB) for job in [1, 2, 3]]


def test_slurm_and_lmt_are_joined_with_the_logs_or_later(laggard):
    logs(laggard, 1, 2)
    centre = ["--sacct", "sacct.txt", "--lmt", lmt_csv(laggard), "--time-zone", "Europe/Berlin"]
    laggard.io("ingest", "logs", "-o", "store")
    for state in ["RUNNING", "TIMEOUT"]:
        (laggard.directory / "sacct.txt").write_text(SACCT.format(state))
        outcome = laggard.io("ingest", "-o", "store", *centre)
        assert (outcome["with_slurm"], outcome["with_lmt"]) == (1, 1)
    first, reused_id = stored(laggard)
    keys = ["user", "slurm_step", "nodes", "state", "lmt_bytes_written"]
    assert [first[it] for it in keys] == ["ada", "0", 1, "TIMEOUT", 4 * MIB]
    assert [reused_id[it] for it in keys] == [None] * 5
    before = files(laggard)
    laggard.io("ingest", "logs", "-o", "store", *centre)
    laggard.io("ingest", "logs", "-o", "together", "--threads", 3, *centre)
    assert files(laggard) == before and stored(laggard, store="together") == stored(laggard)


@pytest.mark.parametrize("rename", range(1, 7))
def test_a_kill_at_any_step_loses_and_repeats_nothing(laggard, package, rename):
    require(shutil.which("strace"), "strace")
    from laggard.fleet import Fleet

    logs(laggard, 1, 2)
    calls = "rename,renameat,renameat2"
    strace = ["strace", "-o/dev/null", f"-einject={calls}:signal=KILL:when={rename}"]
    laggard.execute(*strace, laggard.command, "io", "ingest", "logs", "-o", "store", status=-9)
    assert rename == 1 or Fleet(laggard.directory / "store").jobs.rows() == []
    # What the killed batch left must not pass for a part of the next one.
    assert laggard.io("ingest", "logs/0", "-o", "store")["added"] == 1
    assert laggard.io("ingest", "logs", "-o", "store")["added"] == 1
    assert [it["job_id"] for it in stored(laggard)] == [1, 2]
    assert len(stored(laggard, "files")) == 2


def test_an_interruption_keeps_what_was_read(laggard):
    require(shutil.which("strace"), "strace")
    logs(laggard, 1, 3, 5)
    second = laggard.directory / "logs/1/3.darshan"
    strace = ["strace", "-o/dev/null", "-P", second, "-einject=openat:signal=INT"]
    call = ["ingest", "logs", "-o", "store", "--threads", 1]
    assert "interrupted" in laggard.execute(*strace, laggard.command, "io", *call, status=1).stderr
    outcome = laggard.io(*call)
    assert (outcome["known"], outcome["added"]) == (2, 1)


def test_wrong_calls_change_nothing(laggard):
    logs(laggard, 1)

    def refusal(*words):
        return laggard.cli("io", "ingest", *words, status=1).stderr

    assert "cannot read absent" in refusal("logs", "absent", "-o", "store")
    assert "neither a store nor empty" in refusal("logs", "-o", "logs")
    assert os.listdir(laggard.directory) == ["logs"] and os.listdir(laggard.directory / "logs") == [
        "1"
    ]
    laggard.io("ingest", "logs", "-o", "store")
    with open(laggard.directory / "store/.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another `laggard io ingest`" in refusal("logs", "-o", "store")
    assert "nothing could be read" in refusal("store/laggard.store", "-o", "store")


def test_the_manual_has_every_column(laggard):
    logs(laggard, 1)
    laggard.io("ingest", "logs", "-o", "store")
    tables = json.loads((laggard.directory / "store/laggard.store").read_text())["tables"]
    manual = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text()
    assert {name for it in tables.values() for name, _ in it} <= set(re.findall(r"`(\w+)`", manual))
