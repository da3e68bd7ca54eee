"""Planted delays are named and sized, on libgomp and on each libomp, beside controls."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from harness import MS, line_of, near, rewrite
from stalls import timing


def run(laggard, scenario, **options):
    laggard.run(laggard.build("teams.c", "-fopenmp"), scenario, **options)
    report = laggard.report()
    assert report["complete"] and report["dropped"] == 0
    assert laggard.report("--all", "--replay") == laggard.report("--all")
    return report


def of_kind(report, kind):
    return [region for region in report["regions"] if region["kind"] == kind]


def worst_wait(report):
    return max((origin["wait_ns"] for origin in report["origins"]), default=0)


def test_a_sporadic_delay_is_the_first_origin(openmp):
    first = run(openmp, "sporadic")["origins"][0]
    with timing():
        assert (first["rank"], first["thread"], first["region"]) == (0, 2, None)
        assert first["site"] == f"relax {line_of('teams.c', 'relax')}"
        assert near(first["delay_ns"], 4 * 80) and near(first["wait_ns"], 3 * 4 * 80)
        assert (first["pattern"], first["executions"]) == ("sporadic", 16)
        assert 4 <= first["count"] <= 6
        assert openmp.text().startswith(f"Thread 2 was late in {first['site']}.")


def test_lasting_imbalance_is_told_from_sporadic_delay(openmp):
    first = run(openmp, "lasting")["origins"][0]
    with timing():
        assert (first["thread"], first["count"], first["pattern"]) == (2, 8, "lasting")
        assert near(first["delay_ns"], 8 * 50) and near(first["cost_ns"], 8 * 50 * 3 / 4)
    assert "in 8 of 8 executions: a lasting imbalance" in openmp.text()


def test_imbalance_that_moves_names_every_thread(laggard):
    origins = run(laggard, "shifting")["origins"]
    with timing():
        assert {(o["thread"], o["pattern"]) for o in origins} == {(n, "shifting") for n in range(4)}
        assert laggard.text().startswith("Threads 0, 1, 2 and 3 were late")


def test_a_thread_whose_cause_is_unknown_shares_the_others_finding(laggard):
    run(laggard, "shifting")

    def hide_the_first(row):
        if row["thread"] != 0:
            return {}
        causes = ["worked_ns", "preempted_ns", "blocked_ns", "faults_ns"]
        return dict.fromkeys(causes, 0) | {"wait_ns": 2 * row["wait_ns"]}

    rewrite(laggard.output / "origins", hide_the_first)
    with timing():
        assert laggard.report()["origins"][0]["cause"] == "unknown"
        assert laggard.text().startswith("Threads 0, 1, 2 and 3 were late")


def test_a_serial_gap_blames_nobody(openmp):
    report = run(openmp, "serial_gap")
    with timing():
        # A worker's late report of its join would read as 400 ms of waiting.
        assert worst_wait(report) < 100 * MS
    (team,) = of_kind(report, "parallel")
    assert team["count"] == 3 * 4
    with timing():
        assert team["max_ns"] < 200 * MS
        assert all(barrier["max_ns"] < 150 * MS for barrier in of_kind(report, "barrier"))


def test_sites_survive_shared_lines_and_tail_calls(openmp):
    report = run(openmp, "three")
    site = {mark: f"three {line_of('teams.c', mark)}" for mark in ["first", "second", "third"]}
    site["tail"] = f"tail {line_of('teams.c', 'tail')}"
    assert {team["name"] for team in of_kind(report, "parallel")} == set(site.values())
    late = {(origin["site"], origin["thread"]) for origin in report["origins"][:2]}
    with timing():
        assert late == {(site["second"], 0), (site["tail"], 1)}


def test_loops_have_their_iterations_and_the_late_one_is_named(openmp):
    report = run(openmp, "loops")
    # GCC runs a static loop without calling the runtime.
    expected = {3 * 7} if openmp.compiler == "gcc" else {3 * 7, 3 * 10}
    assert {loop["iterations"] for loop in of_kind(report, "loop")} == expected
    assert all(team["iterations"] is None for team in of_kind(report, "parallel"))
    lines = [line_of("teams.c", mark) for mark in ["dynamic", "dynamic-for"]]
    with timing():
        assert report["origins"][0]["construct"] in [f"loops {line} (loop)" for line in lines]
        assert near(sum(origin["delay_ns"] for origin in report["origins"]), 3 * 100)


def test_a_barrier_that_regions_share_is_named_with_each(openmp):
    origins = run(openmp, "shared_barrier")["origins"][:2]
    with timing():
        assert {origin["site"] for origin in origins} == {f"meet {line_of('teams.c', 'meet')}"}
        assert [(origin["thread"], origin["parallel"]) for origin in origins] == [
            (1, f"shared_barrier {line_of('teams.c', 'pair')}"),
            (0, f"shared_barrier {line_of('teams.c', 'bond')}"),
        ]


def test_steps_advance_at_each_barrier(openmp):
    run(openmp, "loops")
    steps = defaultdict(list)
    for row in openmp.table("slices"):
        steps[row["step"]].append(row)
    # The fork is step 1. Nine barriers and the join follow, each after its stretch.
    assert sorted(steps) == list(range(2, 21, 2))
    assert all(min(row["lateness_ns"] for row in rows) == 0 for rows in steps.values())
    late = [s for s, rows in steps.items() if max(r["differential_ns"] for r in rows) > 70 * MS]
    with timing():
        assert late == [4, 10, 16]


def test_a_delay_in_a_nested_team_is_passed_on_to_the_outer_one(openmp):
    first, *others = run(openmp, "nested")["origins"]
    with timing():
        assert (first["outer_thread"], first["thread"]) == (1, 2)
        assert first["site"] == f"nested {line_of('teams.c', 'inner')}"
        # Two threads of its own team waited, and one of the outer team.
        assert near(first["delay_ns"], 200) and near(first["wait_ns"], 3 * 200)
        assert all(origin["wait_ns"] < 80 * MS for origin in others)


def test_tasks_run_inside_a_barrier_are_work(openmp):
    report = run(openmp, "tasks")
    with timing():
        assert worst_wait(report) < 80 * MS
        assert sum(task["total_ns"] for task in of_kind(report, "task")) > 100 * 5 * MS


def test_a_long_task_inside_a_barrier_is_a_delay(openmp):
    with timing():
        assert near(run(openmp, "long_task")["origins"][0]["delay_ns"], 200)


def test_recursive_tasks_each_have_an_id_and_add_no_paths(openmp):
    run(openmp, "recursive_tasks")
    assert len({span["task"] for span in openmp.table("spans")} - {None}) == 1972
    assert len(openmp.table("names")) < 40


def test_a_long_single_is_named_although_gcc_never_ends_it(openmp):
    first = run(openmp, "single")["origins"][0]
    with timing():
        assert first["construct"].endswith("(single)") and near(first["delay_ns"], 200)
    assert "nowait" in openmp.text()


def test_waiting_for_a_critical_section_is_the_cause(openmp):
    report = run(openmp, "critical")
    with timing():
        assert report["origins"][0]["cause"] == "lock"
    total = {
        kind: [
            sum(region[key] for region in of_kind(report, kind)) for key in ["count", "total_ns"]
        ]
        for kind in ["critical", "critical-wait", "lock"]
    }
    with timing():
        assert near(total["critical"][1], 300) and near(total["critical-wait"][1], 150)
    # The test that failed is no acquisition.
    assert total["lock"][0] == 2
    assert report["findings"][0]["kind"] == "locks" and "waiting for a lock" in openmp.text()


def test_a_team_of_one_says_so(openmp):
    with timing():
        assert run(openmp, "alone")["origins"] == []
    assert "every team had one thread" in openmp.text()


def test_exit_inside_a_parallel_region_keeps_the_status_and_the_findings(openmp):
    report = run(openmp, "leave", status=3)
    with timing():
        assert report["origins"][0]["thread"] == 2
    assert report["waiting"]["unknown_slices"] == 1


def test_a_long_stream_of_teams_is_whole(openmp):
    report = run(openmp, "many", LAGGARD="trace", LAGGARD_ON_FULL="wait")
    assert sum(team["count"] for team in of_kind(report, "parallel")) == 2 * 30000
    with timing():
        assert report["waiting"]["slices"] >= 30000 and report["waiting"]["unknown_slices"] == 0


@pytest.mark.parametrize(
    ("scenario", "region"), [("inside", "pack"), ("straddling", "phase"), ("around", "solve")]
)
def test_the_region_is_where_the_time_was_lost(openmp, scenario, region):
    openmp.run(openmp.build("mixed.c", "-fopenmp", linked=True), scenario)
    first = openmp.report()["origins"][0]
    with timing():
        assert (first["thread"], first["region"]) == (1, region)
        assert first["worst"]["attributes"] == ("step=2" if scenario == "inside" else None)
    assert openmp.report("--replay") == openmp.report()


def test_the_adapters_constants_are_those_of_the_header(laggard, libomp):
    header = dict(re.findall(r"ompt_(\w+)[\w ]*= *(\w+)", (libomp / "omp-tools.h").read_text()))
    source = (Path(__file__).parents[2] / "adapters/ompt/src/abi.rs").read_text()
    ours = {
        name.lower(): int(n, 0) for name, n in re.findall(r"const (\w+): c_int = (\w+)", source)
    }
    newer = {name for name in ours if name.startswith("work_loop_") or name.endswith("all_memory")}
    newer = newer if libomp.name == "14" else set()
    assert len(ours) > 30
    assert all(int(header[name], 0) == ours[name] for name in ours.keys() - newer)
