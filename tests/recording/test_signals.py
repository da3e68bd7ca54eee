"""Signals are the application's. If asked to, Laggard writes before a fatal SIGTERM."""

import os
import signal

import pytest

from obedient import eventually

TERMINATED = -signal.SIGTERM


@pytest.fixture
def program(laggard):
    laggard.environment["LAGGARD_SIGTERM"] = "on"
    return laggard.build("signals.c", linked=True)


def terminate(laggard, *command, **variables):
    with laggard.start(*command, LAGGARD=1, LAGGARD_OUTPUT=laggard.output, **variables) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout) == (TERMINATED, "")
    return stderr


@pytest.mark.parametrize(
    ("scenario", "variables"),
    [
        ("sleeps", {}),
        ("sleeps", {"LAGGARD_STAGING": "stage"}),
        ("allocates", {"MALLOC_ARENA_MAX": 1}),
    ],
)
def test_sigterm_writes_everything_and_is_still_fatal(laggard, program, scenario, variables):
    assert "not ended" not in terminate(laggard, program, scenario, **variables)
    assert laggard.counts() == {"before": 1000, "open": 1} and len(laggard.table("spans")) == 1001
    assert laggard.table("processes")[0]["signal"] == signal.SIGTERM
    report = laggard.report()
    assert not report["complete"] and "SIGTERM" in report["warnings"][0]


def test_by_default_sigterm_is_like_any_kill(laggard, program):
    del laggard.environment["LAGGARD_SIGTERM"]
    with laggard.start(program, "sleeps", LAGGARD=1, LAGGARD_OUTPUT=laggard.output) as process:
        eventually((laggard.output / "spans").exists)
        process.terminate()
    assert process.returncode == TERMINATED and laggard.table("processes")[0]["signal"] is None


def test_a_program_that_terminates_itself_goes_no_further(laggard, program):
    assert laggard.record(program, "raises", status=TERMINATED).stdout == ""
    assert laggard.counts() == {"before": 1000}


def test_sigterm_is_fatal_even_if_the_disk_has_stalled(laggard, program):
    (laggard.directory / "freeze").touch()
    freeze = {"FROZEN": laggard.output, "FREEZE": "freeze", "LAGGARD_PATIENCE": "500ms"}
    shim = laggard.build("freeze.c", "-shared", "-fPIC")
    assert "does not answer" in terminate(laggard, program, "sleeps", LD_PRELOAD=shim, **freeze)


@pytest.mark.parametrize(
    ("scenario", "output"),
    [
        ("ignores", "survived\n"),
        ("chains", "survived\n"),
        ("child_is_terminated", "15\n"),
        ("owns", "0 0 3\n"),
    ],
)
def test_the_programs_own_choice_holds(laggard, program, scenario, output):
    assert laggard.record(program, scenario).stdout == output
    assert laggard.report()["complete"]


@pytest.mark.parametrize("scenario", ["interrupts_malloc", "interrupts_laggard"])
@pytest.mark.parametrize("extra", [{}, {"LAGGARD_COUNTERS": "page-faults"}])
def test_a_handler_may_be_the_first_to_use_a_name(laggard, program, scenario, extra):
    produced = int(laggard.record(program, scenario, LAGGARD_ON_FULL="wait", **extra).stdout)
    assert sum(laggard.counts().values()) + laggard.report()["dropped"] == produced
    warnings = " ".join(laggard.report()["warnings"])
    assert ("by a signal handler" in warnings) == (laggard.report()["dropped"] > 0)
    assert "LAGGARD_ON_FULL" not in warnings


def test_a_handler_may_fork_flush_and_exit(laggard, program):
    for attempt in range(5):
        laggard.output = laggard.directory / f"run{attempt}"
        laggard.record(program, "exits_in_handler", status=4)
        assert laggard.table("processes")[0]["complete"]


@pytest.mark.parametrize(("trap", "is_ignored"), [("trap '' PIPE;", "1\n"), ("", "0\n")])
def test_run_hands_on_the_action_for_sigpipe(laggard, program, trap, is_ignored):
    script = f'{trap} exec "$0" run "$1" tells_of_sigpipe'
    assert laggard.execute("sh", "-c", script, laggard.command, program).stdout == is_ignored


def test_a_hung_job_that_is_terminated_keeps_who_waited_for_whom(mpi):
    command = [*mpi.mpirun(2), mpi.build("mpi_life.c", linked=True), "hang"]
    with mpi.start(mpi.command, "run", "-o", "run", "--", *command) as job:
        ranks = [int(job.stdout.readline().split()[1]) for _ in range(2)]
        try:
            eventually(lambda: [len(it["stuck"]) for it in mpi.report()["mpi"]] == [2])
        finally:
            for rank in ranks:
                os.kill(rank, signal.SIGTERM)
        job.communicate(timeout=60)
    assert job.returncode != 0 and mpi.counts()["MPI_Allreduce"] == 20
    assert sorted((row["rank"], row["peer"]) for row in mpi.table("pending")) == [(0, 1), (1, 0)]
    assert not mpi.report()["complete"]
