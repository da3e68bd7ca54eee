"""`laggard steps` on Laggard's own runs of a real MPI program."""

import re
import shutil

import pytest

from conftest import require
from harness import MS, near, remove_rank, rewrite
from stalls import timing

STRUCTURE = ["rank", "function", "kind", "messages", "phase", "step"]


def record(mpi, delay_ms):
    library = mpi.prefix / "lib/liblaggard_mpi.so"
    mpi.record(*mpi.mpirun(4), mpi.build("mpi_steps.c"), delay_ms, LD_PRELOAD=library)


@pytest.fixture
def recorded(laggard):
    require(shutil.which("mpicc.openmpi"), "openmpi")
    laggard.mpi = "openmpi"
    record(laggard, 500)
    return laggard


def move(laggard, rank, offset_ns, drift):
    """As if the rank had run on another host, whose time of day is wrong too."""
    (start_ns,) = [row["start_ns"] for row in laggard.table("processes") if row["rank"] == rank]

    def clock(ns):
        return ns + offset_ns + int((ns - start_ns) * drift)

    def times(row):
        start = clock(row["start_ns"])
        return {
            "start_ns": start,
            "duration_ns": clock(row["start_ns"] + row["duration_ns"]) - start,
        }

    elsewhere = {"host": "elsewhere", "clock_id": "another", "start_unix_ns": 1 << 60}
    for table, more in [("communications", {}), ("processes", elsewhere)]:
        rewrite(
            laggard.output / table,
            lambda it, more=more: times(it) | more if it["rank"] == rank else {},
        )


def structure(rows):
    return [[row[name] for name in STRUCTURE] for row in rows]


@pytest.mark.parametrize("delay_ms", [500, 0])
def test_a_planted_delay_begins_on_its_rank(mpi, delay_ms):
    record(mpi, delay_ms)
    rows, notes = mpi.steps(mpi.output)
    assert notes == ""
    assert [row["step"] for row in rows] == list(range(0, 48, 2)) * 4
    late = [row for row in rows if row["compute_diff_lateness"] > 250 * MS]
    with timing():
        assert [(row["rank"], row["step"]) for row in late] == ([(1, 20)] if delay_ms else [])
        assert all(near(row["compute_diff_lateness"], delay_ms) for row in late)
    for merge in ["--caller-merge", "--leap-merge"]:
        assert mpi.steps(mpi.output, merge)[0] == rows


def test_a_host_that_is_a_minute_off_is_corrected_within_the_bound(recorded):
    truth, _ = recorded.steps(recorded.output)
    move(recorded, 2, 60_000 * MS, 1e-4)
    rows, notes = recorded.steps(recorded.output)
    assert structure(rows) == structure(truth)
    bound = int(re.search(r"corrected 1 of 2, by up to 60.0 s;.* at most (\d+) ns", notes)[1])
    pairs = zip(rows, truth, strict=True)
    with timing():
        assert (
            max(abs(row["lateness"] - true["lateness"]) for row, true in pairs) <= bound < 100 * MS
        )


def test_a_rank_that_left_no_files_is_named(recorded):
    remove_rank(recorded.output, 3)
    rows, notes = recorded.steps(recorded.output)
    assert len(rows) == 3 * 24
    assert "approximate: 1 rank, first rank 3, left no files" in notes
    assert "16 messages had only one end" in notes and "8 collectives lacked" in notes


def test_one_of_several_jobs_must_be_chosen(recorded):
    recorded.environment["LAGGARD_JOB"] = (recorded.output / "laggard.job").read_text().strip()
    record(recorded, 0)
    assert (
        "2 MPI jobs; choose with --world" in recorded.cli("steps", recorded.output, status=1).stderr
    )
    assert len(recorded.steps(recorded.output, "--world", 2)[0]) == 4 * 24


def test_a_run_without_mpi_says_so(laggard):
    laggard.output.mkdir()
    assert "not a" in laggard.cli("steps", laggard.output, status=1).stderr
    (laggard.output / "laggard.job").write_text("job\n")
    assert "none of its processes used MPI" in laggard.cli("steps", laggard.output, status=1).stderr
