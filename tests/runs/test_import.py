"""`laggard import` makes a normal run, or nothing."""

import os

import pytest

JOB = {"ranks": 8, "per_node": 4, "late": 5, "when": 3, "delay": 50_000, "functions": 1}


def imported(laggard, pattern, **settings):
    trace = laggard.simulate(pattern, **settings)
    laggard.cli("import", trace, "-o", laggard.output)
    return trace


def leftovers(laggard):
    return [path.name for path in laggard.directory.iterdir() if not path.name.startswith("tmp")]


def test_a_trace_becomes_a_process_for_each_rank(laggard):
    imported(laggard, "halo", **JOB)
    processes = sorted((row["rank"], row["host"]) for row in laggard.table("processes"))
    assert processes == [(rank, f"node{rank // 4}") for rank in range(8)]
    counts = {name: region["count"] for name, region in laggard.regions().items()}
    calls = {"MPI_Irecv": 320, "MPI_Isend": 320, "MPI_Waitall": 80, "MPI_Allreduce": 80}
    assert counts == calls | {"main": 8, "exchange": 80}
    assert laggard.regions()["MPI_Isend"]["total_ns"] == 320 * 100
    assert len(laggard.table("spans")) == sum(counts.values())
    sends = [row for row in laggard.table("communications") if row["operation"] == 2]
    assert len(sends) == 320 and {(row["bytes"], row["communicator"]) for row in sends} == {(8, 0)}
    assert laggard.report()["complete"]


def test_nothing_is_overwritten(laggard):
    laggard.output.mkdir()
    trace = imported(laggard, "ring")
    before = {path: path.stat().st_mtime_ns for path in laggard.output.rglob("*")}
    for taken in [laggard.output, trace]:
        assert "exists already" in laggard.cli("import", trace, "-o", taken, status=1).stderr
    assert before == {path: path.stat().st_mtime_ns for path in laggard.output.rglob("*")}
    assert leftovers(laggard) == ["run"]


def test_a_damaged_trace_leaves_nothing(laggard):
    trace = laggard.simulate("ring")
    os.truncate(trace.parent / "traces/3.evt", 100)
    assert "rank 3" in laggard.cli("import", trace, "-o", laggard.output, status=1).stderr
    assert leftovers(laggard) == []


@pytest.mark.parametrize("blocks", [1, 4])
def test_a_failed_write_leaves_nothing(laggard, blocks):
    limited = ["sh", "-c", f'ulimit -f {blocks} && exec "$@"', "sh", laggard.command]
    trace = laggard.simulate("ring", ranks=2, iterations=1)
    result = laggard.execute(*limited, "import", trace, "-o", laggard.output, status=1)
    assert "too large" in result.stderr
    assert leftovers(laggard) == []


@pytest.mark.parametrize("pattern", ["ring", "halo", "tree", "pipeline", "strides"])
@pytest.mark.parametrize("offset", [0, -60_000_000_000])
def test_steps_are_those_of_the_trace(laggard, pattern, offset):
    trace = imported(laggard, pattern, **JOB, jitter=500, skew_rank=2, offset=offset)
    for flag in ["--exact", "--caller-merge", "--leap-merge", "--correct-clocks"]:
        assert laggard.steps(laggard.output, flag) == laggard.steps(trace, flag)


def test_many_ranks_need_few_descriptors(laggard):
    trace = laggard.simulate("ring", ranks=300, iterations=2, per_node=1)
    limited = ["sh", "-c", 'ulimit -n 32 && exec "$@"', "sh", laggard.command]
    laggard.execute(*limited, "import", trace, "-o", laggard.output)
    rows = laggard.execute(*limited, "steps", laggard.output, "--correct-clocks").stdout
    assert rows == laggard.cli("steps", trace).stdout


@pytest.mark.parametrize("pattern", ["ring", "tree"])
def test_a_node_that_is_a_minute_off_changes_no_origin(laggard, pattern):
    job = JOB | {"iterations": 100, "work": 1_000_000, "jitter": 2000, "delay": 5_000_000}
    imported(laggard, pattern, **job, skew_node=1, offset=60_000_000_000, ppm=200)
    (origin,) = laggard.report()["origins"]
    assert origin["rank"] == 5 and abs(origin["delay_ns"] - 5_000_000) < 50_000
    assert laggard.report()["run"]["duration_ns"] < 1e9


def test_jitter_does_not_add_up_to_a_delay(laggard):
    imported(laggard, "ring", iterations=20_000, jitter=500, late=3, when=1000, delay=5_000_000)
    first = laggard.report()["origins"][0]
    assert [first[key] for key in ["delay_ns", "typical_ns", "usual_ns"]] == pytest.approx(
        [5_000_000, 5_000_000, 10_000], rel=0.05
    )


@pytest.mark.parametrize("ranks", [8, 100])
@pytest.mark.parametrize(("late", "blamed"), [(-1, []), (0, [0]), (5, [5])])
def test_a_master_is_not_late_for_working_before_another_call(laggard, ranks, late, blamed):
    job = {"ranks": ranks, "iterations": 100, "work": 100_000, "jitter": 1000}
    imported(laggard, "master", **job, late=late, when=-1, delay=80_000)
    assert [it["rank"] for it in laggard.report()["origins"]] == blamed


def test_a_delay_before_the_first_call_is_found(laggard):
    imported(laggard, "delay")
    assert [(it["rank"], it["delay_ns"]) for it in laggard.report()["origins"]] == [(1, 50)]


def test_a_thousand_ranks_read_as_one_origin_and_a_few_groups(laggard):
    imported(laggard, "halo", ranks=1024, iterations=4, late=617, delay=50_000)
    limited = ["sh", "-c", 'ulimit -n 32 && exec "$@"', "sh", laggard.command]
    lines = laggard.execute(*limited, "report", laggard.output).stdout.splitlines()
    assert lines[0].startswith("Rank 617 was late") and len(lines) <= 24
    groups = [group["ranks"] for group in laggard.report()["mpi"][0]["groups"]]
    assert groups[0] == [617] and len(groups) <= 3 and len(groups[-1]) > 1000
