"""What follows a full table is still seen, and a failed command is not taken for a fast one."""

import json

import pytest

from harness import MS, line_of
from stalls import timing


@pytest.fixture
def program(laggard):
    return laggard.build("crowded.c", "-fopenmp", linked=True)


@pytest.mark.parametrize("late_step", [5, 1290])
def test_a_long_delay_is_named_among_more_origins_than_are_kept(laggard, program, late_step):
    laggard.run(program, "origins", late_step)
    report = laggard.report("--all")
    worst = max(report["origins"], key=lambda it: it["worst"]["delay_ns"])
    with timing():
        assert (worst["thread"], worst["region"]) == (1, f"step {late_step}")
        assert worst["wait_ns"] > 900 * MS and report == laggard.report("--all", "--replay")
    # The small ones keep their thread and site, and all their waiting.
    (pooled,) = [it for it in report["origins"] if it["region"] is None and it["thread"] == 1]
    with timing():
        assert pooled["site"].endswith(line_of("crowded.c", "step")) and pooled["count"] > 200
    waiting, rows = report["waiting"], laggard.table("origins")
    explained_ns = waiting["barrier_ns"] - waiting["structural_ns"] - waiting["tool_ns"]
    assert sum(row["wait_ns"] for row in rows) == explained_ns


def test_constructs_keep_their_sites_past_the_limit_on_paths(laggard, program):
    laggard.run(program, "paths", LAGGARD="trace", LAGGARD_ON_FULL="wait")
    origin, counts = laggard.report()["origins"][0], laggard.counts()
    with timing():
        assert (
            origin["site"].endswith(line_of("crowded.c", "uneven")) and origin["region"] == "solve"
        )
    teams = [it for it in laggard.report()["regions"] if it["kind"] == "parallel"]
    assert [(it["name"][:15], it["count"]) for it in teams] == [("solve crowded.c", 8)] * 2
    assert counts["left"] == counts["right"] == 2**15 - 1 and "distinct paths" in laggard.text()


def test_warnings_of_one_kind_do_not_silence_another(laggard, program):
    stderr = laggard.record(program, "warnings", LAGGARD_ON_FULL="wait").stderr
    assert stderr.count('"stray') == 17 and stderr.count("are left out") == 1
    assert "distinct names" in stderr


@pytest.mark.parametrize("what", ["values", "names"])
def test_mpi_functions_keep_their_names(mpi, what):
    program = mpi.build("mpi_crowded.c", linked=True)
    mpi.run(*mpi.mpirun(1), program, what, LAGGARD="trace", LAGGARD_ON_FULL="wait")
    counts = mpi.counts()
    assert counts["MPI_Barrier"] == 1 and ("solve" in counts) == (what == "values")
    if what == "values":
        values = [row["string_value"] for row in mpi.table("attributes")]
        assert (values[32767], values[-1]) == ("case 32767", "(too many values)")
        assert "distinct string values" in mpi.text()


def test_a_command_that_fails_early_is_no_improvement(laggard, program):
    runs = {"slow": [0], "fast": [0, "early"], "failed": [1, "early"], "always": [1]}
    for name, words in runs.items():
        stderr = laggard.cli("run", "-o", name, program, "exits", *words, status=words[0]).stderr
        assert ("exited with status 1" in " ".join(stderr.split())) == bool(words[0])
        assert json.loads(laggard.cli("report", name, "--json").stdout)["run"]["status"] == words[0]
    assert "Better" in laggard.cli("compare", "slow", "fast").stdout
    text = laggard.cli("compare", "slow", "failed", status=3).stdout
    assert "Better" not in text and "failed exited with status 1" in " ".join(text.split())
    assert "exited with status 1" in laggard.cli("compare", "always", "failed").stdout
    assert "Worse" not in laggard.cli("compare", "failed", "slow").stdout


def test_any_ranks_failure_is_the_jobs(mpi):
    script = '"$0" names; exit $((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} * 4))'
    command = [
        mpi.command,
        "run",
        "-o",
        "run",
        "sh",
        "-c",
        script,
        mpi.build("mpi_crowded.c", linked=True),
    ]
    mpi.execute(*mpi.mpirun(2), *command, status=4, LAGGARD="summary")
    assert mpi.report()["run"]["status"] == 4
