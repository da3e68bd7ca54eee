"""MPI's life cycle is the application's."""

import pytest


@pytest.fixture
def program(mpi):
    return mpi.build("mpi_life.c", linked=True)


def test_regions_outlast_mpi_and_the_thread_level_is_kept(mpi, program):
    assert mpi.run(*mpi.mpirun(2), program).stdout == mpi.execute(*mpi.mpirun(2), program).stdout
    counts = mpi.counts()
    assert (counts["before"], counts["after"], mpi.report()["complete"]) == (2, 2, True)
    assert {row["rank"] for row in mpi.table("spans") if row["context"] == 1} == {0, 1}


@pytest.mark.parametrize("recorded", [0, 1])
def test_only_one_rank_may_be_recorded(mpi, program, recorded):
    wrappers = mpi.prefix / "lib/liblaggard_mpi.so"
    ranks = [[program], [program]]
    ranks[recorded][:0] = ["env", "LAGGARD=1", "LAGGARD_OUTPUT=run", f"LD_PRELOAD={wrappers}"]
    mpi.execute(*mpi.mpirun(1), *ranks[0], ":", "-n", 1, *ranks[1])
    assert [(row["rank"], row["complete"]) for row in mpi.table("processes")] == [(recorded, True)]
    assert mpi.counts()["MPI_Allreduce"] == 10 and mpi.report()["origins"] == []
    assert f"rank {1 - recorded}" in mpi.text()


def test_an_abort_keeps_its_status_and_what_came_before(mpi, program):
    mpi.run(*mpi.mpirun(2), program, "abort", status=9)
    assert not mpi.report()["complete"] and mpi.counts()["MPI_Allreduce"] >= 10
