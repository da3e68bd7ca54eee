"""Planted delays in real MPI programs are charged to their rank, under both MPIs."""

import re

import pytest

from harness import PROGRAMS, line_of, near, remove_rank
from stalls import timing


def run(mpi, scenario, *flags, ranks=4, options=(), status=0, **variables):
    program = mpi.build("mpi_late.c", *flags, linked="-DANNOTATED" in flags)
    command = ["run", "-o", mpi.output, *options, "--", *mpi.mpirun(ranks), program, scenario]
    mpi.cli(*command, status=status, **variables)
    return mpi.report()


def first_but_preemption(report):
    """MPICH's ranks spin, so four of them on fewer cores do lose time to that."""
    return next(it for it in report["findings"] if it["kind"] != "preempted")


def blamed(report):
    """A rank that was kept from its CPU really was late."""
    return {origin["rank"] for origin in report["origins"] if origin["cause"] != "preempted"}


def is_whole(report):
    (job,) = report["mpi"]
    losses = [job[key] for key in ["unmatched_messages", "unmatched_collectives", "lost"]]
    return report["complete"] and losses == [0, 0, 0] and not job["approximate"]


@pytest.mark.parametrize(
    ("scenario", "call"),
    [
        ("ring", "MPI_Send"),
        ("halo", "MPI_Irecv"),
        ("tree", "MPI_Recv"),
        ("large_send", "MPI_Recv"),
        ("stalled_send", "MPI_Wait"),
        ("broadcast", "MPI_Bcast"),
        ("reduce", "MPI_Reduce"),
        ("scan", "MPI_Scan"),
        ("overlapped", "MPI_Iallreduce"),
        ("probe", "MPI_Send"),
        ("polling", "MPI_Send"),
        ("dozing", "MPI_Send"),
        ("napping", "MPI_Send"),
        ("stalled_reduce", "MPI_Wait"),
        ("file", "MPI_File_open"),
        ("exposure", "MPI_Win_post"),
        ("accessing", "MPI_Win_complete"),
        ("holding", "MPI_Win_unlock"),
        ("passive", "MPI_Barrier"),
    ],
)
def test_the_planted_rank_is_the_first_origin_however_the_others_wait(mpi, scenario, call):
    report = run(mpi, scenario)
    first, *others = report["origins"]
    with timing():
        assert (first["rank"], first["level"], first["call"]) == (2, "rank", call)
        assert first["site"] == f"{scenario} {line_of('mpi_late.c', scenario)}"
        assert near(first["delay_ns"], 400) and near(first["wait_ns"], 3 * 400)
        assert all(origin["wait_ns"] < first["wait_ns"] / 4 for origin in others)
    assert is_whole(report)
    with timing():
        assert first_but_preemption(report)["site"] == first["site"]
        assert f"Rank 2 was late before {call} in {first['site']}." in mpi.text("--all")


@pytest.mark.parametrize("binding", [77, 90, 8])
def test_a_fortran_rank_is_named_with_its_line(mpi, binding):
    mpi.run(*mpi.mpirun(4), mpi.build("mpi_ring.F90", f"-DBINDING={binding}"))
    first = mpi.report()["origins"][0]
    with timing():
        assert (first["rank"], first["site"].split()[1]) == (1, line_of("mpi_ring.F90", "late"))
        assert near(first["delay_ns"], 200)


def test_lasting_imbalance_has_its_efficiency_path_and_group(mpi):
    report = run(mpi, "lasting")
    first, (job,) = report["origins"][0], report["mpi"]
    with timing():
        assert (first["rank"], first["pattern"], first["count"]) == (2, "lasting", 8)
        assert near(first["delay_ns"], 800)
        assert job["efficiency"]["load_balance"] == pytest.approx(140 / 440, rel=0.2)
        assert min(job["efficiency"][key] for key in ["serialisation", "transfer"]) > 0.8
    path = job["critical_path"][0]
    with timing():
        assert (path["rank"], path["call"]) == (2, "MPI_Barrier") and near(path["compute_ns"], 880)
    assert [group["ranks"] for group in job["groups"]] == [[2], [0, 1, 3]]
    lines = mpi.cli("report", mpi.output).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


def test_a_balanced_job_with_a_long_phase_blames_nobody(mpi):
    report = run(mpi, "balanced", ranks=2)
    assert is_whole(report)
    with timing():
        assert not blamed(report)
        assert report["mpi"][0]["efficiency"]["load_balance"] > 0.9


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_a_hybrid_finding_names_rank_thread_and_loop(mpi, mode):
    report = run(mpi, "hybrid", "-fopenmp", options=["--mode", mode])
    first = report["origins"][0]
    with timing():
        assert (first["rank"], first["thread"], first["level"]) == (2, 1, "thread")
        assert first["site"] == f"hybrid {line_of('mpi_late.c', 'hybrid')}"
        assert near(first["delay_ns"], 400) and near(first["rank_wait_ns"], 3 * 400)
        assert near(first["wait_ns"], 4 * 400)
        assert first_but_preemption(report)["thread"] == 1
        assert "Thread 1 of rank 2 was late" in mpi.text("--all")
    assert (mpi.output / "spans").exists() == (mode == "trace")


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_other_ranks_waiting_is_passed_on_to_a_late_task(mpi):
    origins = run(mpi, "tasks", "-fopenmp")["origins"]
    planted = (2, "task", f"tasks {line_of('mpi_late.c', 'tasks')}")
    with timing():
        assert (origins[0]["rank"], origins[0]["level"], origins[0]["site"]) == planted
    late = [it for it in origins if (it["rank"], it["level"], it["site"]) == planted]
    with timing():
        assert near(sum(it["delay_ns"] for it in late), 400)
        assert near(sum(it["rank_wait_ns"] for it in late), 3 * 400)


def test_the_region_is_where_the_rank_lost_its_time(mpi):
    first = run(mpi, "regions", "-DANNOTATED", options=["--mode", "summary"])["origins"][0]
    with timing():
        assert (first["rank"], first["region"]) == (2, "pack") and near(first["delay_ns"], 400)


def test_two_jobs_of_one_script_are_not_mixed(mpi):
    start = " ".join(map(str, [*mpi.mpirun(3), mpi.build("mpi_late.c"), "ring"]))
    mpi.run("sh", "-c", f"{start} && {start}")
    report = mpi.report()
    assert [(job["messages"], job["unmatched_messages"]) for job in report["mpi"]] == [(18, 0)] * 2
    with timing():
        assert report["origins"][0]["rank"] == 1 and near(report["origins"][0]["delay_ns"], 800)


def test_a_stray_message_is_named_and_spoils_nothing_else(mpi):
    report = run(mpi, "stray")
    assert report["mpi"][0]["unmatched_messages"] == 1
    with timing():
        assert report["origins"][0]["rank"] == 2
    assert "from rank 0 to rank 1 with tag 77" in mpi.text()


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_messages_past_the_limit_are_counted_and_shift_no_later_match(mpi):
    report = run(mpi, "backlog", LAGGARD_ON_FULL="wait")
    assert report["mpi"][0]["unmatched_messages"] == 0
    with timing():
        assert any(origin["rank"] == 2 and "ring" in origin["site"] for origin in report["origins"])
    # The limit is looked at after each window of 8,192 calls.
    excess = re.search(r"waits for (\d+) operations have no origin", mpi.text())
    assert 0 <= int(excess[1]) - (270_000 - 2**18) < 8192


def test_a_killed_rank_leaves_the_findings_up_to_its_death(mpi):
    report = run(mpi, "death", status={"openmpi": 137, "mpich": 9}[mpi.mpi])
    with timing():
        assert not report["complete"] and report["origins"][0]["rank"] == 2


def test_nobody_else_is_blamed_for_a_rank_that_is_missing(mpi):
    run(mpi, "ring")
    remove_rank(mpi.output, 2)
    report = mpi.report()
    assert report["mpi"][0]["missing_ranks"] == [2] and "rank 2 of 4 left no data" in mpi.text()
    with timing():
        assert not blamed(report)


def test_a_limit_with_no_room_for_windows_ends_the_calls_and_says_so(mpi):
    report = run(mpi, "flood", ranks=2, LAGGARD_COMMUNICATION_LIMIT="8K", LAGGARD_ON_FULL="wait")
    assert sum(path.stat().st_size for path in mpi.output.glob("communications/*")) < 400_000
    assert report["mpi"][0]["is_cut"] and report["mpi"][0]["efficiency"] is None
    assert "LAGGARD_COMMUNICATION_LIMIT" in mpi.text() and "ranks were compared only" in mpi.text()
    assert mpi.regions()["MPI_Sendrecv"]["count"] == 800_000 and report["dropped"] == 0
    compared = " ".join(mpi.cli("compare", mpi.output, mpi.output).stdout.split())
    assert "waiting between ranks is not compared" in compared


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_dropped_messages_are_counted_and_shift_no_later_match(mpi):
    stall = mpi.build("stall.c", "-shared", "-fPIC")
    report = run(mpi, "flood", LD_PRELOAD=stall)
    (job,) = report["mpi"]
    assert job["unmatched_messages"] == 0
    with timing():
        assert report["dropped"] > job["lost"] > 10_000
    sent = [row["lost"] or 1 for row in mpi.table("communications") if row["operation"] == 2]
    assert sum(sent) == 4 * (400_000 + 6)
    first = next(origin for origin in report["origins"] if origin["site"].startswith("ring"))
    with timing():
        assert first["rank"] == 2 and near(first["delay_ns"], 400)


def test_equal_workers_of_a_farm_are_not_blamed_for_its_idle_master(mpi):
    with timing():
        assert run(mpi, "farm", "-g0")["origins"] == []


def test_threads_that_take_turns_at_mpi_blame_only_the_late_rank(mpi):
    report = run(mpi, "turns", "-fopenmp")
    with timing():
        assert blamed(report) == {2}
    assert "waking threads" not in mpi.text()


def test_waiting_that_cannot_be_followed_is_not_called_nothing(mpi):
    run(mpi, "unpaired", ranks=2)
    assert "Nothing worth fixing" not in mpi.text() and "cannot be seen" in mpi.text()


def test_ranks_that_are_aborted_at_once_are_known(mpi):
    report = run(mpi, "aborted", status=7)
    assert not report["complete"] and report["mpi"][0]["missing_ranks"] == []


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
@pytest.mark.parametrize("offset", [20, 200], ids=["in the head of a part", "in its contents"])
def test_a_damaged_file_is_named_and_spoils_only_its_rank(mpi, offset):
    run(mpi, "broadcast")
    (pid,) = [row["pid"] for row in mpi.table("processes") if row["rank"] == 0]
    (path,) = mpi.output.glob("communications/*.arrow")
    data = bytearray(path.read_bytes())
    data[data.rindex(b"ARROW1", 0, data.index(b"@ranks-%d-" % pid)) + offset] ^= 1
    path.write_bytes(data)
    report = mpi.report()
    with timing():
        assert report["mpi"][0]["damaged_ranks"] == [0] and report["origins"][0]["rank"] == 2
    assert any(f"{path} is damaged" in warning for warning in report["warnings"])


@pytest.mark.parametrize("how", ["preloaded", "linked"])
def test_another_pmpi_tool_and_laggard_both_see_each_call(mpi, how):
    tool = mpi.build("mpi_tool.c", "-shared", "-fPIC")
    sources = [PROGRAMS / "mpi_tool.c"] if how == "linked" else []
    command = [*mpi.mpirun(2), mpi.build("mpi_late.c", *sources), "lasting"]
    assert mpi.run(*command, **({} if sources else {"LD_PRELOAD": tool})).stdout == "8\n8\n"
    assert mpi.regions()["MPI_Barrier"]["count"] == 16 and is_whole(mpi.report())
