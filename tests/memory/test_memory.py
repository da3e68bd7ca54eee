"""Address samples land in the right object, place and thread. Remote memory is in test_guest.py."""

import collections
import json
import os
import subprocess

import pytest

from conftest import require
from harness import line_of
from stalls import timing

# So that the results are the same on a CPU that has PEBS or IBS.
TIMER = {"LAGGARD_MEMORY": "timer"}


@pytest.fixture
def program(laggard):
    return laggard.build("memory.c", "-fopenmp", linked=True)


def memory_check(laggard, *before):
    checks = json.loads(laggard.execute(*before, laggard.command, "doctor", "--json").stdout)[
        "checks"
    ]
    return next(check for check in checks if check["name"] == "memory")


@pytest.fixture
def sample(laggard):
    """Runs a command under `--memory`, and gives its objects by name."""
    require(memory_check(laggard)["ok"], "permission for perf events")

    def run(*command):
        laggard.cli("run", "--memory", "-o", laggard.output, "--", *command, **TIMER)
        return {entry["object"]: entry for entry in laggard.report()["locality"]}

    return run


def test_serial_first_touch_is_named_and_each_thread_has_its_half(openmp, sample):
    grid = sample(openmp.build("memory.c", "-fopenmp", linked=True), "serial")["grid"]
    assert (grid["kind"], grid["source"], grid["bytes"]) == ("tracked", "timer", 16 << 20)
    with timing():
        assert grid["samples"] == grid["local"] + grid["remote"] + grid["unknown"] > 300
        assert grid["samples"] > 0.8 * openmp.report()["memory"]["samples"]
    site = f"init {line_of('memory.c', 'init')}"
    assert grid["first_touch"] == {
        "site": site,
        "region": "setup",
        "thread": 0,
        "share": 1,
        "threads": 1,
    }
    busiest = max(grid["places"], key=lambda place: place["samples"])
    assert busiest["name"] == f"relax {line_of('memory.c', 'relax')}"
    assert [thread["thread"] for thread in grid["threads"]] == [0, 1]

    (tracked,) = openmp.table("objects")
    middle = tracked["address"] + (8 << 20)
    rows = [
        row for row in openmp.table("address_samples") if row["team"] and row["source"] == "timer"
    ]
    rows = [row for row in rows if abs(row["address"] - middle) < 8 << 20]
    with timing():
        assert (
            sum((row["address"] >= middle) == row["thread"] for row in rows) > 0.99 * len(rows) > 0
        )
        assert sum(sum(row["samples"]) for row in openmp.table("object_parts")) >= grid["samples"]


def test_parallel_first_touch_is_shared(sample, program):
    grid = sample(program, "parallel")["grid"]
    with timing():
        assert grid["first_touch"]["threads"] == 2 and grid["first_touch"]["share"] < 0.75
    assert "serial-first-touch" not in grid["findings"]


def test_a_storm_of_faults_is_thinned_and_still_names_its_thread(laggard, sample, program):
    objects = sample(program, "storm")
    assert [objects[name]["first_touch"]["share"] for name in ["large", "small"]] == [1, 1]
    ids = {row["name"]: row["object"] for row in laggard.table("data_objects")}
    faults = collections.Counter()
    for row in laggard.table("first_touches"):
        faults[row["object"]] += row["faults"]
    assert faults[ids["small"]] == 16 and 4000 < faults[ids["large"]] < 7000
    assert not any("lost" in it for it in laggard.report()["warnings"])


def test_objects_of_each_kind_and_one_address_with_three_owners(sample, program):
    objects = sample(program, "kinds")
    (block,) = [name for name in objects if name.endswith(line_of("memory.c", "block"))]
    kinds = {
        "early": "tracked",
        "late": "tracked",
        block: "heap",
        "table": "static",
        "stack": "stack",
    }
    for name, kind in kinds.items():
        with timing():
            assert objects[name]["kind"] == kind and 20 < objects[name]["samples"] < 260, name
    for name in ["early", "late"]:
        assert [place["name"] for place in objects[name]["places"]] == [name]
    with timing():
        # 4,096 first touches are not traffic.
        assert objects["idle"]["samples"] < 100 and objects["idle"]["first_touch"]["share"] == 1


@pytest.mark.parametrize(
    "apart, findings", [(0, ["true-sharing"]), (1, ["false-sharing"]), (16, [])]
)
def test_a_cache_line_written_by_two_threads(laggard, sample, program, apart, findings):
    counters = sample(program, "sharing", apart)["counters"]
    assert [it for it in counters["findings"] if it.endswith("sharing")] == findings
    assert counters["shared_page"] > 20
    shared = [it["site"] for it in laggard.report()["findings"] if it["kind"] == "sharing"]
    assert ("counters" in shared) == bool(findings)
    assert ("padding" in laggard.text()) == (apart == 1)


def test_an_unmodified_programs_vector_is_named_by_its_line(laggard, sample):
    objects = sample(laggard.build("vectors.cpp", "-fopenmp"))
    with timing():
        assert objects[f"main {line_of('vectors.cpp', 'field')}"]["samples"] > 100


@pytest.mark.parametrize("flags", [[], ["-fsanitize=address"]])
def test_a_flood_of_allocations_does_no_harm(laggard, sample, flags):
    sample(laggard.build("vectors.cpp", "-fopenmp", *flags), "flood")
    assert laggard.report()["complete"]


def test_a_forked_child_is_sampled_and_a_shell_is_not(laggard, sample, program):
    table = sample("sh", "-c", f"{program} forks; true")["table"]
    assert [place["name"] for place in table["places"]] == ["child"]
    assert laggard.report()["run"]["processes"] == 2


def test_ranks_are_added_up(mpi, sample):
    sample(*mpi.mpirun(2), mpi.build("mpi_steps.c"), 1)
    report = mpi.report()
    assert report["complete"] and len(mpi.table("address_sampling")) == 2


def test_reported_accesses_need_no_perf_events(laggard, program):
    variables = ["LAGGARD=summary", "LAGGARD_MEMORY=1", f"LAGGARD_OUTPUT={laggard.output}"]
    laggard.execute(program, "refuse", "/usr/bin/env", *variables, program, "reported")
    objects = {entry["object"]: entry for entry in laggard.report()["locality"]}
    pages = objects["pages"]
    assert (pages["source"], pages["samples"], pages["writes"]) == ("reported", 100, 10)
    # The second page was never touched, so it is on no node.
    assert pages["unknown"] >= 30 and objects["unused"]["samples"] is None
    assert not (laggard.output / "address_samples").exists()


def test_when_perf_events_are_refused_the_program_runs_and_figures_are_null(laggard, program):
    refuse = [program, "refuse"]
    run = [laggard.command, "run", "--memory", "-o", laggard.output, "--", program, "serial"]
    assert laggard.execute(*refuse, *run).stdout == "done\n"
    report = laggard.report()
    (grid,) = report["locality"]
    for counts in [grid, report["memory"]]:
        assert [counts[key] for key in ["source", "samples", "local", "remote", "unknown"]] == [
            None
        ] * 5
    assert "Memory locality is unknown" in laggard.text()
    check = memory_check(laggard, *refuse)
    assert not check["ok"] and "perf events are refused" in check["detail"]
    assert check["detail"] in report["warnings"]


def test_nothing_is_sampled_or_interposed_unless_asked(laggard, program):
    laggard.run(program, "reported")
    report = laggard.report()
    assert (report["memory"], report["locality"]) == (None, [])
    assert "address_sampling" not in os.listdir(laggard.output)
    assert "heap" not in laggard.run("/usr/bin/printenv", "LD_PRELOAD").stdout
    assert " malloc" not in subprocess.check_output(
        ["nm", "-D", "--defined-only", laggard.prefix / "lib" / "liblaggard.so"], text=True
    )


@pytest.mark.parametrize("pairs", [0, 30000])
def test_arrays_keep_their_names_through_a_flood_of_allocations(laggard, sample, pairs):
    objects = sample(laggard.build("churn.c", "-fopenmp"), pairs)
    for array in ["before", "amid"]:
        (found,) = [it for name, it in objects.items() if line_of("churn.c", array) in name]
        with timing():
            assert found["samples"] > 0.25 * laggard.report()["memory"]["samples"]
