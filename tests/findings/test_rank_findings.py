"""Each way in which ranks lose time leads the findings, and healthy jobs are not blamed."""

import os
import sys

import pytest

from conftest import require
from harness import MS, PROGRAMS, line_of, near
from stalls import timing

# Its ranks yield while they wait, so that more of them than cores do no harm.
open_mpi = pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)


def run(mpi, scenario, ranks=2, before=()):
    """Two ranks get a CPU each."""
    cpus = sorted(os.sched_getaffinity(0))
    require(len(cpus) >= 2, "a second CPU")
    rank = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
    bind = f'exec taskset -c $(({rank} ? {cpus[1]} : {cpus[0]})) "$@"'
    before = before or (["sh", "-c", bind, "sh"] if ranks == 2 else [])
    mpi.run(*mpi.mpirun(ranks), *before, mpi.build("mpi_losses.c"), scenario)
    report = mpi.report()
    parts = dict(report["ledger"])
    assert parts.pop("whole_ns") == sum(parts.values()) > 0
    return report


def names(finding):
    return [it["name"] for it in finding["functions"]]


def blame(report):
    """A rank that another process of this machine held up really was late."""
    late = [it for it in report["findings"] if it["kind"] == "imbalance"]
    causes = [report["origins"][it["evidence"]["origins"][0]]["cause"] for it in late]
    return sum(it["cost_share"] for it, why in zip(late, causes, strict=True) if why != "preempted")


def test_the_late_rank_has_the_function_that_its_peer_lacks(mpi):
    first = run(mpi, "extra_function")["findings"][0]
    with timing():
        assert (first["kind"], first["rank"], names(first)) == ("imbalance", 1, ["walls"])
        function = first["functions"][0]
        assert f"{function['file']}:{function['line']}" == line_of("mpi_losses.c", "walls")
        assert function["ns"] == pytest.approx(2 * first["cost_ns"], rel=0.4)


def test_a_rank_that_its_peer_runs_ahead_of_has_its_whole_cost_and_only_its_own_function(mpi):
    report = run(mpi, "running_ahead")
    first = report["findings"][0]
    with timing():
        assert (first["kind"], first["rank"], names(first)) == ("imbalance", 1, ["walls"])
        assert near(first["cost_ns"], 225) and report["origins"][0]["pattern"] == "lasting"


def test_mending_one_ranks_faults_saves_all_their_time(mpi):
    report = run(mpi, "faults")
    first, late = report["findings"][0], report["origins"][0]
    with timing():
        assert (first["kind"], first["rank"]) == ("page-faults", 1)
        assert first["cost_ns"] == pytest.approx(late["wait_ns"], rel=0.25)


def test_a_wrapper_is_seen_through(mpi):
    report = run(mpi, "wrapper")
    wrapper, caller = (line_of("mpi_losses.c", it) for it in ["sum", "chemistry"])
    with timing():
        first = report["origins"][0]
        assert first["site"] == f"global_sum {wrapper} from chemistry {caller}"
        assert (first["rank"], first["pattern"]) == (0, "lasting")
        assert names(report["findings"][0]) == ["chemistry"]
    assert first["executions"] == 100


def test_large_messages_are_a_finding_with_their_size_and_rate(mpi):
    report = run(mpi, "transfer")
    with timing():
        first, inside_ns = report["findings"][0], mpi.regions()["MPI_Sendrecv"]["total_ns"] / 2
        assert first["kind"] == "transfer" and first["evidence"]["bytes"] == 32 << 20
        assert first["cost_ns"] == pytest.approx(inside_ns, rel=0.3)
        rate = 100 * (32 << 20) / (inside_ns / 1e9)
        assert first["evidence"]["bytes_per_second"] == pytest.approx(rate, rel=0.3)
    assert "Nothing worth fixing" not in mpi.text()


def test_ranks_that_work_in_turn_depend_on_each_other(mpi):
    report = run(mpi, "in_turn")
    with timing():
        assert report["findings"][0]["kind"] == "dependence" and blame(report) < 0.1


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_ranks_that_spin_on_one_cpu_are_preempted_inside_mpi(mpi):
    report = run(mpi, "fine_steps", before=["taskset", "-c", min(os.sched_getaffinity(0))])
    first = report["findings"][0]
    with timing():
        assert first["kind"] == "preempted" and first["evidence"]["is_in_mpi"]
        assert first["cost_share"] > 0.4


def test_work_between_polls_is_work(mpi):
    report = run(mpi, "overlap")
    with timing():
        assert report["mpi"][0]["efficiency"]["parallel"] > 0.88 and blame(report) < 0.06


@open_mpi
def test_the_workers_of_a_healthy_farm_are_not_late(mpi):
    report = run(mpi, "farm", ranks=3)
    with timing():
        assert blame(report) < 0.02
        assert report["ledger"]["serving_ns"] > 0.25 * report["ledger"]["whole_ns"]


def test_empty_rounds_do_not_make_an_imbalance_sporadic(mpi):
    first = run(mpi, "until_done")["origins"][0]
    with timing():
        assert (first["rank"], first["pattern"]) == (0, "lasting") and first["count"] < 100


def test_a_thread_that_only_listens_makes_nobody_late(mpi):
    report = run(mpi, "listeners")
    with timing():
        assert all(near(it["listening_ns"], 800) for it in report["mpi"][0]["by_rank"])
        assert blame(report) < 0.05 and report["ledger"]["unknown_ns"] < 150 * MS


def test_time_asleep_beside_a_listener_is_not_useful(mpi):
    ledger = run(mpi, "listeners_uneven")["ledger"]
    with timing():
        assert near(ledger["unknown_ns"] + ledger["imbalance_ns"], 700)
        assert "Nothing worth fixing" not in mpi.text() and "a further thread of" in mpi.text()


def test_a_rare_delay_is_counted_against_all_executions(mpi):
    first = run(mpi, "rare_delay")["origins"][0]
    with timing():
        assert (first["rank"], first["count"], first["pattern"]) == (1, 5, "sporadic")
        assert first["executions"] >= 19_999


@open_mpi
def test_ranks_that_are_late_for_different_reasons_have_a_finding_each(mpi):
    report = run(mpi, "two_causes", ranks=4)
    late = [it["evidence"]["origins"] for it in report["findings"] if it["kind"] == "imbalance"]
    origins = [[report["origins"][at] for at in places] for places in late[:2]]
    with timing():
        found = sorted([(it["rank"], it["cause"] == "blocked") for it in some] for some in origins)
        assert found == [[(1, True)], [(2, False)]]
        text = " ".join(mpi.cli("report", mpi.output, "--all").stdout.split())
        assert "finding the sleep" in text and "giving this rank less work" in text


def test_mpi_pcontrol_leaves_a_part_out_and_later_messages_still_match(mpi):
    report = run(mpi, "paused")
    (job,) = report["mpi"]
    assert mpi.counts()["MPI_Barrier"] == 2 * 5 and "paused the recording" in mpi.text()
    assert [job[it] for it in ["lost", "unmatched_messages", "unmatched_collectives"]] == [0, 0, 0]
    assert job["messages"] == 2 and job["collectives"] == 1 + 5 + 1
    with timing():
        first = report["origins"][0]
        assert first["rank"] == 0 and near(first["delay_ns"], 200)
        assert all(it["delay_ns"] < first["delay_ns"] / 4 for it in report["origins"][1:])


@open_mpi
def test_a_call_of_mpi4py_has_its_line_of_python(mpi):
    script = PROGRAMS / "two_phases.py"
    mpi.run(*mpi.mpirun(2), sys.executable, "-B", script, MPI4PY_LIBMPI="libmpi.so.40")
    found = {(it["rank"], it["site"], it["pattern"]) for it in mpi.report()["origins"][:2]}
    due = [(0, "diagnostics"), (1, "refine")]
    with timing():
        assert found == {
            (rank, f"{it} {line_of('two_phases.py', it)}", "lasting") for rank, it in due
        }


@pytest.mark.parametrize("pattern", ["halo", "tree", "pipeline", "farm", "overlap"])
def test_a_simulated_job_is_blamed_only_for_what_was_planted(laggard, pattern):
    job = {"ranks": 4, "iterations": 40, "work": 1_000_000, "jitter": 20_000}
    planted = {
        "late": 2,
        "when": 9,
        "delay": 20_000_000,
        "late2": 3,
        "when2": 19,
        "delay2": 5_000_000,
    }
    for name, losses in [("control", {}), ("planted", planted)]:
        laggard.output = laggard.directory / name
        laggard.cli("import", laggard.simulate(pattern, **job, **losses), "-o", laggard.output)
        findings = [it for it in laggard.report()["findings"] if it["cost_share"] >= 0.01]
        assert [it["rank"] for it in findings][:1] == ([2] if losses else [])


def test_a_traces_functions_tell_the_callers_of_a_wrapper_apart(laggard):
    trace = laggard.simulate("wrappers", iterations=20, late=2, delay=50_000)
    laggard.cli("import", trace, "-o", laggard.output)
    first = laggard.report()["origins"][0]
    assert (first["rank"], first["site"]) == (2, "MPI_Allreduce from forces")
    assert first["pattern"] == "lasting" and first["executions"] <= 20
    assert laggard.text().startswith("Rank 2 was late before MPI_Allreduce from forces")
