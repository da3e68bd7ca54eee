"""Counters and call-stack samples, against planted page faults and CPU time."""

import json
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from conftest import require
from harness import rewrite
from stalls import timing


@pytest.fixture
def program(laggard):
    require(check(laggard, LAGGARD_COUNTERS="page-faults")["ok"], "perf_event_open")
    return laggard.build("counted.c", "-fopenmp", "-O0", linked=True)


def check(laggard, *before, **variables):
    printed = laggard.execute(*before, laggard.command, "doctor", "--json", **variables).stdout
    return next(it for it in json.loads(printed)["checks"] if it["name"] == "counters")


def counts(laggard, event="page-faults", key="total"):
    (counter,) = [it for it in laggard.report()["counters"] if it["event"] == event]
    return {region["name"]: region[key] for region in counter["regions"]}


def about(planted):
    """Laggard's own first use of a page counts too."""
    return pytest.approx(planted + 20, abs=20)


def test_regions_get_their_own_faults(laggard, program):
    flags = ["--counters", "task-clock, Page-Faults", "--mode=summary"]
    lines = laggard.cli("run", "-o", laggard.output, *flags, program, "regions").stderr.splitlines()
    assert counts(laggard) == {"outer": about(2500), "touch": about(2000), "idle": about(0)}
    assert counts(laggard, key="exclusive")["outer"] == about(500)
    with timing():
        assert [it["coverage"] for it in laggard.report()["counters"]] == [1, 1]
    assert ["Counters", "task-clock", "page-faults"] in [line.split() for line in lines]
    assert not (laggard.output / "burst_counters").exists()


def test_nothing_is_counted_unless_asked(laggard, program):
    laggard.run(program, "regions")
    assert (laggard.report()["counters"], laggard.report()["stacks"]) == ([], [])


def test_each_burst_gets_its_threads_faults(laggard, program):
    laggard.run(program, "bursts", LAGGARD_COUNTERS="page-faults,task-clock", LAGGARD_STACKS=1)
    rows = [row for row in laggard.table("burst_counters") if row["event"] == "page-faults"]
    barriers = {row["context"] for row in laggard.table("names") if row["kind"] == "barrier"}
    for thread, planted in enumerate([300, 900]):
        own = [row for row in rows if row["thread"] == thread and row["context"] in barriers]
        assert [row["count"] for row in own if row["count"] > 100] == [about(planted)] * 5
    with timing():
        assert 6000 <= counts(laggard)["solve"] < 7500
    lines = laggard.cli("report", laggard.output).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


def test_mpi_calls_end_bursts(mpi):
    require(check(mpi, LAGGARD_COUNTERS="task-clock")["ok"], "perf_event_open")
    mpi.run(*mpi.mpirun(2), mpi.build("mpi_steps.c"), 0, LAGGARD_COUNTERS="task-clock")
    names = {(row["process"], row["context"]): row["kind"] for row in mpi.table("names")}
    rows = mpi.table("burst_counters")
    assert {row["rank"] for row in rows if names[row["process"], row["context"]] == "mpi"} == {0, 1}
    assert counts(mpi, "task-clock")["MPI_Init"] > 0


def test_a_descriptor_that_the_program_took_over_is_left_alone(laggard, program):
    laggard.run(program, "daemon_like", LAGGARD_COUNTERS="page-faults")
    assert counts(laggard) == {"before": about(300), "after": None}
    assert "the program closed the counters' descriptors" in laggard.text()


def test_a_forked_child_counts_its_own(laggard, program):
    laggard.run(program, "forking", LAGGARD_COUNTERS="page-faults", LAGGARD_STACKS=1)
    assert counts(laggard) == {"parent": about(300), "child": about(700)}


@pytest.mark.parametrize("variables", [{"LAGGARD_COUNTERS": "task-clock"}, {"LAGGARD_STACKS": 1}])
def test_a_child_that_ran_no_fork_handler_is_unharmed(laggard, program, variables):
    laggard.run(program, "raw_forking", **variables)
    assert laggard.regions().keys() == {"parent"}


@pytest.mark.parametrize("events", ["task-clock", "context-switches,task-clock"])
def test_counts_that_follow_from_the_clock_leave_out_short_sleeps(laggard, program, events):
    require(check(laggard, LAGGARD_COUNTERS=events)["ok"], events)
    busy, napping = map(int, laggard.run(program, "brief", LAGGARD_COUNTERS=events).stdout.split())
    # The kernel's CPU time lacks what a hypervisor stole, which `task-clock` has.
    clock, asleep = counts(laggard, "task-clock"), 200 * 300_000
    with timing():
        assert 0.95 * busy < clock["busy"] < 1.5 * busy
    assert clock["nap"] < napping + asleep / 2
    with timing():
        assert {it["coverage"] for it in laggard.report()["counters"]} == {1}
    if "switches" in events:
        assert counts(laggard, "context-switches")["nap"] >= 195


def test_multiplexing_is_scaled_and_disclosed(laggard, program):
    laggard.run(program, "regions", LAGGARD_COUNTERS="page-faults")
    assert "multiplexed" not in laggard.text()
    rewrite(laggard.output / "counters", lambda _: {"enabled_ns": 400, "running_ns": 100})
    assert counts(laggard)["touch"] / 4 == about(2000)
    assert "page-faults was counted 25% of the time" in laggard.text()
    assert "touch ~8" in laggard.text()
    rewrite(laggard.output / "counters", lambda _: {"count": None, "running_ns": 0})
    assert counts(laggard)["touch"] is None


def test_refused_events_are_null_and_explained(laggard, program):
    refuse = laggard.build("no_perf.c")
    variables = {"LAGGARD_COUNTERS": "page-faults,cycles", "LAGGARD_STACKS": 1}
    laggard.record(refuse, program, "regions", **variables)
    assert counts(laggard) == dict.fromkeys(["outer", "touch", "idle"])
    assert laggard.regions()["touch"]["count"] == 100
    why = "cannot count page-faults, cycles: perf events are refused"
    assert why in laggard.text() and "cannot sample call stacks" in laggard.text()
    gap = check(laggard, refuse, **variables)
    assert not gap["ok"] and why in gap["detail"]


def test_an_ordinary_user_gets_a_true_count_or_a_reason(laggard, program):
    require(os.getuid() != 0 or shutil.which("setpriv"), "setpriv")
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    drop = nobody if os.getuid() == 0 else []
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        copy = shutil.copy(program, directory)
        shutil.copy(laggard.prefix / "lib" / "liblaggard.so", directory)
        laggard.output = Path(directory) / "run"
        events = ["context-switches", "cycles", "task-clock"]
        variables = {"LAGGARD_COUNTERS": ",".join(events), "LD_LIBRARY_PATH": directory}
        laggard.record(*drop, copy, "stacks", **variables)
        reasons = " ".join(laggard.report()["warnings"])
        for event in events:
            count = counts(laggard, event)["asleep"]
            assert event in reasons if count is None else count > 0


def test_a_misspelt_event_gets_its_nearest_name(laggard, program):
    assert "did you mean cycles?" in laggard.cli("run", "--counters=cylces", "x", status=2).stderr
    laggard.run(program, "regions", LAGGARD_COUNTERS="cylces,page-faults")
    assert "did you mean cycles?" in laggard.text() and counts(laggard)["touch"] == about(2000)


def test_stacks_follow_cpu_time_and_outlive_the_program(laggard, program):
    copy = shutil.copy(program, laggard.directory)
    laggard.record(copy, "stacks", LAGGARD_STACKS=1)
    os.unlink(copy)
    samples = Counter()
    for stack in laggard.report()["stacks"]:
        samples[stack["region"], *stack["functions"][:3]] += stack["samples"]
    with timing():
        assert samples["long", "spin", "heavy", "stacks"] == pytest.approx(60, rel=0.3)
        assert samples["short", "spin", "light", "stacks"] == pytest.approx(20, rel=0.4)
        assert sum(count for key, count in samples.items() if key[0] == "asleep") <= 1
    assert "Sampled functions samples share spin in long" in laggard.text()
