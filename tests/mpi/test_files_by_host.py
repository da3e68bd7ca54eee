"""A host's ranks share their files: few, which every reader takes, and no rank can spoil."""

import os
import signal
import time
from collections import Counter

import pytest

import stored


def files(run):
    return sum(len(names) for _, _, names in os.walk(run))


@pytest.mark.parametrize("way", ["around", "inside", "staged"])
def test_a_host_has_few_files_while_the_job_runs_and_after(mpi, package, way):
    ranks, program = 24 if mpi.mpi == "openmpi" else 8, mpi.build("mpi_late.c")
    run = [mpi.command, "run", "-o", mpi.output]
    run += ["--staging", mpi.directory / "stage", "--"] if way == "staged" else ["--"]
    command = [*mpi.mpirun(ranks), *run] if way == "inside" else [*run, *mpi.mpirun(ranks)]
    most = 0
    with mpi.start(*command, program, "ring") as job:
        while job.poll() is None:
            most = max(most, files(mpi.output))
            time.sleep(0.02)
        assert job.returncode == 0, job.stderr.read()
    assert 10 < max(most, files(mpi.output)) <= 40

    tables, runs = stored.tables(mpi.output), package.open(mpi.output)
    sends = Counter(row["rank"] for row in tables["communications"] if row["operation"] == 2)
    assert sends == dict.fromkeys(range(ranks), 6) and mpi.report()["complete"]
    for table in ["processes", "profile", "sites"]:
        assert {row["rank"] for row in tables[table]} == set(range(ranks))
        assert runs.arrow(table).num_rows == len(tables[table])
    assert len(tables["processes"]) == ranks


def test_launches_in_turn_share_them_too(mpi):
    launch = " ".join(map(str, [*mpi.mpirun(2), mpi.build("mpi_calls.c"), "blocking"]))
    mpi.run("sh", "-c", f"{launch} && {launch} && {launch}")
    assert len(stored.tables(mpi.output)["processes"]) == 6 and files(mpi.output) <= 40
    assert [job["unmatched_messages"] for job in mpi.report()["mpi"]] == [0, 0, 0]


def as_rank(laggard, rank, *command, **variables):
    """Starts a program without MPI as a launcher would, so that the test chooses its end."""
    place = {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 3, "PMIX_NAMESPACE": 77}
    recorded = {"LAGGARD": 1, "LAGGARD_OUTPUT": laggard.output, "LAGGARD_RESOLVE": 0}
    return laggard.start(*command, **place | recorded | variables)


@pytest.mark.parametrize("is_staged", [False, True])
def test_a_dead_rank_and_a_stopped_one_harm_no_other(laggard, package, is_staged):
    program = laggard.build("steps_until_told.c", linked=True)
    stage = {"LAGGARD_STAGING": laggard.directory / "stage"} if is_staged else {}
    dead, stopped, whole = (as_rank(laggard, rank, program, **stage) for rank in range(3))
    with dead, stopped, whole:
        flushed = [int(it.stdout.readline()) for it in (dead, stopped, whole)]
        dead.kill()
        stopped.send_signal(signal.SIGSTOP)
        whole.terminate()
        steps = {2: int(whole.communicate(timeout=60)[0])}
        stopped.terminate()
        stopped.send_signal(signal.SIGCONT)
        steps[1] = int(stopped.communicate(timeout=60)[0])
    if not is_staged:
        assert not laggard.report()["complete"]
        assert {row["rank"] for row in laggard.table("profile")} == {0, 1, 2}
        with pytest.warns(match="incomplete"):
            before = Counter(package.open(laggard.output).arrow("spans")["rank"].to_pylist())
    laggard.cli("repair", laggard.output, *(["--staging", *stage.values()] if stage else []))
    spans = Counter(row["rank"] for row in stored.tables(laggard.output)["spans"])
    assert spans[0] >= flushed[0] and {1: spans[1], 2: spans[2]} == steps
    assert is_staged or spans == before
    repaired = stored.contents(laggard.output)
    laggard.cli("repair", laggard.output)
    assert stored.contents(laggard.output) == repaired
    laggard.cli("pack", laggard.output)
    assert Counter(row["rank"] for row in stored.tables(laggard.output)["spans"]) == spans
    assert not laggard.report()["complete"]
