"""A job whose calls would not all fit keeps windows, and its findings speak for all of it."""

import os
import time

import pytest

from conftest import require
from harness import MS
from stalls import timing

LIMIT = 1 << 20


def record(mpi, way, limit):
    require(len(os.sched_getaffinity(0)) >= 2, "a second CPU")
    bound = {"openmpi": ["--bind-to", "core"], "mpich": ["-bind-to", "core"]}[mpi.mpi]
    launcher = [word for word in mpi.mpirun(2) if word not in ["--bind-to", "none"]]
    command = [*launcher, *bound, mpi.build("mpi_outlasting.c"), way]
    mpi.run(*command, LAGGARD_COMMUNICATION_LIMIT=limit, LAGGARD_ON_FULL="wait")
    return mpi.report()


def run(mpi, way):
    report = record(mpi, way, LIMIT)
    (job,) = report["mpi"]
    assert sum(path.stat().st_size for path in mpi.output.glob("communications/*")) < 2 * LIMIT
    sends = [row for row in mpi.table("communications") if row["operation"] == 2]
    assert sum(row["lost"] or 1 for row in sends) == 120_000 > 2 * len(sends)
    assert sum(row["bytes"] for row in sends) == 4 * 120_000
    assert (job["is_cut"], job["lost"], report["dropped"]) == (False, 0, 0)
    assert job["covered_ns"] < job["elapsed_ns"] and "windows spread over the run" in mpi.text()
    assert report["warnings"] == []
    return report, job


def test_an_imbalance_that_begins_after_the_limit_has_its_whole_cost(mpi):
    report, job = run(mpi, "lasting")
    with timing():
        first = report["findings"][0]
        assert (first["kind"], first["rank"]) == ("imbalance", 1)
        assert first["cost_ns"] == pytest.approx(400 * MS, rel=0.3)
        assert report["origins"][0]["estimated"]
        assert job["efficiency"]["load_balance"] == pytest.approx(0.8, abs=0.08)
        assert job["messages"] == pytest.approx(120_000, rel=0.25)


@pytest.mark.parametrize("limit", ["400K", "1G"])
def test_work_that_lies_many_calls_before_its_wait_has_its_whole_cost(mpi, limit):
    report = record(mpi, "halo", limit)
    assert (report["mpi"][0]["covered_ns"] is None) == (limit == "1G")
    with timing():
        first = report["findings"][0]
        assert (first["kind"], first["rank"]) == ("imbalance", 1)
        assert first["cost_ns"] == pytest.approx(500 * MS, rel=0.25)
        assert report["origins"][0]["pattern"] == "lasting"


def test_one_long_delay_is_found_and_not_multiplied(mpi):
    report, _ = run(mpi, "once")
    with timing():
        first = report["origins"][0]
        assert (first["rank"], first["call"]) == (1, "MPI_Barrier")
        assert first["wait_ns"] == pytest.approx(400 * MS, rel=0.2)


def test_a_balanced_job_blames_nobody(mpi):
    report, job = run(mpi, "even")
    with timing():
        assert job["efficiency"]["load_balance"] > 0.9
        assert all(origin["cost_share"] < 0.1 for origin in report["origins"])


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_a_hang_between_windows_still_names_who_holds_it_up(mpi):
    command = [*mpi.mpirun(2), mpi.build("mpi_outlasting.c"), "hang"]
    limit = {"LAGGARD_COMMUNICATION_LIMIT": LIMIT, "LAGGARD_ON_FULL": "wait"}
    due, stuck = [(1, "MPI_Barrier", [0]), (0, "MPI_Waitall", [])], []
    with mpi.start(mpi.command, "run", "-o", mpi.output, "--", *command, **limit) as job:
        try:
            deadline = time.monotonic() + 30
            while stuck != due and time.monotonic() < deadline:
                time.sleep(0.5)
                jobs = mpi.report()["mpi"] if (mpi.output / "pending").exists() else []
                entries = [entry for it in jobs for entry in it["stuck"]]
                stuck = [(it["rank"], it["call"], it["waits_for"]) for it in entries]
        finally:
            job.terminate()
            job.communicate(timeout=60)
    assert stuck == due and mpi.table("call_gaps")
