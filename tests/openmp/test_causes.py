"""Delays of equal length, planted with different causes, each get their own."""

import json

import pytest

from harness import MS, line_of, near
from stalls import timing

CAUSES = ["work", "blocked", "preempted", "page-faults"]


def assert_cause(origin, cause):
    """Other processes may add preemption to any of them."""
    parts = dict(origin["causes"])
    assert [parts.pop(f"{unmeasured}_ns") for unmeasured in ["remote_memory", "io"]] == [None] * 2
    # Where a lock explains nearly all, the kernel may have told nothing of the rest.
    parts = {name: ns for name, ns in parts.items() if ns is not None or cause != "lock"}
    assert sum(parts.values()) == origin["delay_ns"]
    assert parts[f"{origin['cause'].replace('-', '_')}_ns"] == max(parts.values())
    with timing():
        assert parts.pop(f"{cause.replace('-', '_')}_ns") > 0.65 * 600 * MS
    parts.pop("preempted_ns", None)
    with timing():
        assert max(parts.values()) < 0.3 * 600 * MS


@pytest.mark.parametrize("cause", [*CAUSES, "lock"])
@pytest.mark.parametrize("evidence", ["auto", "schedstat"])
def test_a_threads_delay_has_its_cause(laggard, cause, evidence):
    laggard.run(laggard.build("causes.c", "-fopenmp"), cause, LAGGARD_CAUSES=evidence)
    report = laggard.report()
    with timing():
        assert report["origins"][0]["thread"] == 1
    assert_cause(report["origins"][0], cause)
    assert laggard.report("--replay") == report and " Why " in laggard.text()


@pytest.mark.parametrize("cause", CAUSES)
def test_a_ranks_delay_has_its_cause(mpi, cause):
    program = mpi.build("causes.c", "-DWITH_MPI")
    mpi.cli("run", "-o", mpi.output, "--mode", "summary", *mpi.mpirun(2), program, cause)
    first = mpi.report()["origins"][0]
    with timing():
        assert (first["rank"], first["level"]) == (1, "rank")
    assert_cause(first, cause)


def test_a_lock_is_named_by_its_holders_site(openmp):
    openmp.run(openmp.build("causes.c", "-fopenmp"), "lock")
    holder = f"main {line_of('causes.c', 'holder')}"
    with timing():
        assert openmp.report()["origins"][0]["holder"] == holder
    assert f"waiting for a lock, held at {holder}" in openmp.text()


def assert_mostly_laggards(report, waiting):
    """The collector stalls for 1.2 s, and the late one waits for room in its ring."""
    first = report["origins"][0]
    with timing():
        assert first["cause"] == "tool" and first["causes"]["tool_ns"] > 600 * MS
    assert sum(ns or 0 for ns in first["causes"].values()) == first["delay_ns"]
    with timing():
        assert first["wait_ns"] < waiting["tool_ns"]


def test_laggards_own_time_is_a_cause_but_its_waiting_is_not_the_threads(laggard):
    stall = laggard.build("stall.c", "-shared", "-fPIC")
    program = laggard.build("causes.c", "-fopenmp", "-DANNOTATED", linked=True)
    laggard.run(program, "tool", LD_PRELOAD=stall, LAGGARD="trace", LAGGARD_ON_FULL="wait")
    assert_mostly_laggards(laggard.report(), laggard.report()["waiting"])
    assert "Laggard's own work" in laggard.text()


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_the_same_holds_for_a_rank(mpi):
    stall = mpi.build("stall.c", "-shared", "-fPIC")
    program = mpi.build("causes.c", "-DWITH_MPI", "-DANNOTATED", linked=True)
    mpi.run(
        *mpi.mpirun(2), program, "tool", LD_PRELOAD=stall, LAGGARD="trace", LAGGARD_ON_FULL="wait"
    )
    assert_mostly_laggards(mpi.report(), mpi.report()["mpi"][0])


def test_without_evidence_the_cause_is_unknown(laggard):
    laggard.run(laggard.build("causes.c", "-fopenmp"), "blocked", LAGGARD_CAUSES="off")
    first = laggard.report()["origins"][0]
    with timing():
        assert (first["cause"], first["causes"]["blocked_ns"]) == ("unknown", None)
        assert near(first["causes"]["unknown_ns"], 600) and " Why " not in laggard.text()


def test_with_perf_events_refused_the_report_and_doctor_say_so(laggard):
    refuse, program = laggard.build("no_perf.c"), laggard.build("causes.c", "-fopenmp")
    laggard.run(refuse, program, "blocked")
    assert_cause(laggard.report()["origins"][0], "blocked")
    assert "tens of milliseconds: perf events are refused" in laggard.text()
    checks = json.loads(laggard.execute(refuse, laggard.command, "doctor", "--json").stdout)
    (check,) = [check for check in checks["checks"] if check["name"] == "causes"]
    assert not check["ok"] and "perf events are refused" in check["detail"]


@pytest.mark.parametrize("action", ["KILL_PROCESS", "KILL_THREAD", "TRAP", "ALLOW"])
def test_a_filter_that_kills_on_perf_events_counts_as_a_refusal(laggard, action):
    guard = laggard.build("no_perf.c", f"-DACTION=SECCOMP_RET_{action}")
    program = laggard.build("causes.c", "-fopenmp")
    laggard.run(guard, program, "blocked", LAGGARD_COUNTERS="page-faults", LAGGARD_STACKS=1)
    assert laggard.report()["complete"]
    assert ("perf events are refused" in laggard.text()) == (action != "ALLOW")
