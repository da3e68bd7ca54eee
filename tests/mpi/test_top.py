"""`laggard top` beside running and hanging jobs."""

import contextlib
import json
import os
import pty
import select
import subprocess
import termios
import time

import pytest

from harness import near
from stalls import timing


@contextlib.contextmanager
def hanging(mpi, scenario):
    program = mpi.build("mpi_late.c")
    with mpi.start(mpi.command, "run", "-o", mpi.output, *mpi.mpirun(4), program, scenario) as job:
        try:
            assert job.stdout.readline() == "ready\n"
            yield job
        finally:
            job.terminate()
            job.communicate(timeout=60)


def follow(mpi, until):
    with mpi.start(mpi.command, "top", "--json", mpi.output) as top:
        try:
            for _, line in zip(range(30), top.stdout, strict=False):
                view = json.loads(line)
                if view["mpi"] and until(view["mpi"][0]):
                    return view
        finally:
            top.kill()
    raise AssertionError(f"the last view was {line}")


def all_stuck(job):
    return sum(entry["duration_ns"] > 1e9 for entry in job["stuck"]) == 4


def test_a_hang_shows_who_waits_in_which_call_for_whom(mpi):
    with hanging(mpi, "hang"):
        view = follow(mpi, all_stuck)
        text = " ".join(mpi.cli("top", "--once", mpi.output).stdout.split())
    stuck = {it["rank"]: it for it in view["mpi"][0]["stuck"]}
    assert [(it["in_call"], it["call"], it["waits_for"]) for _, it in sorted(stuck.items())] == [
        (True, "MPI_Test", [2]),
        (True, "MPI_Barrier", [0, 2, 3]),
        (False, "MPI_Recv", []),
        (True, "MPI_Recv", [0]),
    ]
    with timing():
        assert view["origins"][0]["rank"] == 2 and near(view["origins"][0]["delay_ns"], 400)
    assert "running" in text and "rank 2: outside MPI" in text and "deadlock" not in text
    with timing():
        assert "rank 2 before MPI_Send in ring" in text and "mean late" in text
    assert "waiting for ranks 0,2,3" in mpi.text()


def test_a_deadlock_is_called_one_on_a_terminal_that_q_gives_back(mpi):
    ours, theirs = pty.openpty()
    before, shown = termios.tcgetattr(theirs), b""
    with hanging(mpi, "deadlock"):
        command = [mpi.command, "top", mpi.output]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, start_new_session=True) as top:
            deadline = time.monotonic() + 30
            while b"ranks 0-3 wait for one another" not in shown and time.monotonic() < deadline:
                shown += os.read(ours, 65536) if select.select([ours], [], [], 1)[0] else b""
            os.write(ours, b"q")
            assert top.wait(timeout=20) == 0
    assert b"in MPI_Ssend in deadlock" in shown and termios.tcgetattr(theirs) == before


@pytest.mark.parametrize("has_keys", [True, False])
def test_top_ends_when_its_terminal_hangs_up(laggard, has_keys):
    ours, theirs = pty.openpty()
    program = laggard.build("memory.c", "-fopenmp", linked=True)
    run = laggard.directory / "live"
    with laggard.start(program, "lingers", LAGGARD=1, LAGGARD_OUTPUT=run) as job:
        job.stdout.readline()
        # In a session of its own it gets no SIGHUP, as under nohup or after its shell was killed.
        keys = theirs if has_keys else subprocess.DEVNULL
        top = subprocess.Popen(
            [laggard.command, "top", run], stdin=keys, stdout=theirs, start_new_session=True
        )
        try:
            shown = b""
            while b"running" not in shown:
                assert select.select([ours], [], [], 30)[0]
                shown += os.read(ours, 65536)
            os.close(ours)
            assert top.wait(timeout=20) == 0 and job.poll() is None
        finally:
            top.kill()
            job.kill()


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
@pytest.mark.parametrize(("scenario", "is_deadlock"), [("mismatch", True), ("listening", False)])
def test_only_a_certain_deadlock_is_called_one(mpi, scenario, is_deadlock):
    with hanging(mpi, scenario):
        follow(mpi, all_stuck)
    assert ("A deadlock" in mpi.text()) == is_deadlock
    assert ("waiting for some of ranks 1,2" in mpi.text()) != is_deadlock


def test_a_message_with_another_tag_is_not_the_awaited_one(mpi):
    with hanging(mpi, "mistagged"):
        live = follow(mpi, all_stuck)
    for view in live, mpi.report():
        (first,) = [it for it in view["mpi"][0]["stuck"] if it["rank"] == 0]
        assert (first["call"], first["waits_for"], first["uncertain"]) == (
            "MPI_Waitall",
            [1],
            False,
        )
    assert "ranks 0,1 wait for one another" in " ".join(mpi.text().split())


def test_top_ends_with_the_job_and_agrees_with_the_report(mpi):
    program = mpi.build("mpi_late.c")
    with mpi.start(mpi.command, "run", "-o", mpi.output, *mpi.mpirun(2), program, "flood") as job:
        while not mpi.output.joinpath("laggard.job").exists():
            time.sleep(0.01)
        views = mpi.cli("top", "--json", mpi.output).stdout.splitlines()
        assert job.wait() == 0
    last, report = json.loads(views[-1]), mpi.report()
    assert len(views) > 2 and last["complete"] and last["mpi"][0]["stuck"] == []
    assert last["mpi"][0]["messages"] == report["mpi"][0]["messages"]
    with timing():
        assert last["origins"][0]["rank"] == report["origins"][0]["rank"]


def test_top_shows_threads_too_and_refuses_what_is_no_run(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "lasting")
    text = laggard.cli("top", laggard.output).stdout
    assert "finished" in text and "thread 2 in relax teams.c" in text
    assert "is not a Laggard run" in laggard.cli("top", ".", status=1).stderr


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_yielding_in_a_call_that_hangs_is_not_the_programs_time_in_the_kernel(mpi):
    with hanging(mpi, "deadlock"):
        follow(mpi, lambda it: all_stuck(it) and it["stuck"][0]["duration_ns"] > 2e9)
    with timing():
        assert "page-faults" not in [it["kind"] for it in mpi.report()["findings"]]
