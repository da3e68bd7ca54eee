"""Past its budget, `auto` keeps counts exact, marks its estimates, and still finds a long delay."""

import pytest

from harness import MS, line_of, near
from stalls import timing

LOOPS, EVENTS, TASKS = 200_000, 4_000_000, 1_000_000


def flood(laggard, scenario, delay_ms=0, *options, **variables):
    program = laggard.build("floods.c", "-fopenmp", linked=True)
    command = ["run", "-o", laggard.output, *options, "--", program, scenario, delay_ms]
    laggard.cli(*command, OMP_WAIT_POLICY="active", OMP_PROC_BIND="true", **variables)
    report = laggard.report()
    assert report["dropped"] == 0
    return report


def at(report, marker, kind):
    """The compiler may have made several copies of a call."""
    site = line_of("floods.c", marker)
    return [it for it in report["regions"] if site in it["name"] and it["kind"] == kind]


def longest_delay_ns(report):
    return max((origin["worst"]["delay_ns"] for origin in report["origins"]), default=0)


@pytest.mark.parametrize(
    ("scenario", "kind", "count"),
    [("forks", "parallel", LOOPS), ("barriers", "barrier", 5 * LOOPS)],
)
def test_one_delay_among_a_flood_of_barriers_is_found(openmp, scenario, kind, count):
    report = flood(openmp, scenario, 300)
    regions, first = at(report, scenario, kind), report["origins"][0]
    assert (sum(it["count"] for it in regions), regions[0]["estimated"]) == (2 * count, True)
    with timing():
        assert (
            count / 2 < report["waiting"]["skipped_slices"] < count <= report["waiting"]["slices"]
        )
    assert report["waiting"]["unknown_slices"] == 0
    with timing():
        assert line_of("floods.c", scenario) in first["site"]
        assert (first["thread"], first["cause"]) == (1, "blocked")
        assert near(first["worst"]["delay_ns"], 300)


@pytest.mark.parametrize("scenario", ["forks", "barriers", "tasks"])
def test_a_flood_alone_has_no_long_delay(laggard, scenario):
    report = flood(laggard, scenario)
    with timing():
        assert report["run"]["skipped"] > 0 and longest_delay_ns(report) < 100 * MS


def test_a_lasting_imbalance_is_estimated_from_the_sample(openmp):
    report = flood(openmp, "lasting", 0, "--budget", "0.5%")
    first = report["origins"][0]
    with timing():
        assert (first["thread"], first["pattern"], first["estimated"]) == (1, "lasting", True)
    assert first["executions"] == LOOPS // 2
    with timing():
        assert 0.8 * first["executions"] < first["count"] <= first["executions"]
    # The plant overshoots, so the waiting is set against the loops' own time.
    (loops,) = at(report, "lasting", "parallel")
    with timing():
        assert 320 * MS < first["wait_ns"] < loops["total_ns"] / 2 - 320 * MS


def test_one_long_region_among_millions_is_in_the_trace_and_rare_ones_are_whole(laggard):
    report = flood(laggard, "regions", 300)
    regions = {it["name"]: it for it in report["regions"]}
    assert {name: (it["count"], it["estimated"]) for name, it in regions.items()} == {
        "outer": (EVENTS, True),
        "inner": (EVENTS, True),
        "rare": (100, False),
    }
    spans = laggard.table("spans")
    assert len(spans) + report["run"]["skipped"] == 2 * EVENTS + 100
    with timing():
        assert [near(it["duration_ns"], 300) for it in spans if it["duration_ns"] > 100 * MS] == [
            True
        ] * 2
    assert "times marked ~ are estimates" in laggard.text()
    assert "--mode trace" in laggard.cli("report", laggard.output, "--replay", status=1).stderr


def test_a_program_with_a_period_does_not_bias_the_sample(laggard):
    report = flood(laggard, "periodic")
    (step,) = report["regions"]
    with timing():
        assert step["estimated"] and near(step["total_ns"], report["run"]["duration_ns"] / MS)
        assert step["p50_ns"] < 1000 and step["p99_ns"] > 4000


def test_a_site_that_slows_down_is_whole_again(laggard):
    with timing():
        assert flood(laggard, "calming")["run"]["skipped"] > 0
    last = sorted(laggard.table("spans"), key=lambda span: span["start_ns"])[-500:]
    with timing():
        assert all(span["duration_ns"] >= 500_000 for span in last)


def test_one_long_hold_among_millions_of_locks_is_found(openmp):
    report = flood(openmp, "locks", 300)
    (held,) = at(report, "locks", "critical")
    assert (held["count"], held["estimated"]) == (2 * TASKS, True)
    with timing():
        assert near(held["max_ns"], 300)


def test_one_long_task_among_a_million_is_found(openmp):
    report = flood(openmp, "tasks", 300)
    (graph,), first = report["tasks"], report["origins"][0]
    assert (graph["tasks"], graph["thinned"], graph["critical_ns"]) == (TASKS, 1, None)
    with timing():
        assert first["level"] == "task" and line_of("floods.c", "tasks") in first["site"]
        assert near(first["worst"]["delay_ns"], 300)
    assert sum(path.stat().st_size for path in openmp.output.rglob("*")) < 20e6


def test_tiny_tasks_are_called_that(openmp):
    flood(openmp, "tasks")
    assert "The tasks are too small" in openmp.text()


def test_a_trace_keeps_every_event_and_says_that_it_distorted_the_run(laggard):
    report = flood(laggard, "regions", 0, "--mode", "trace", LAGGARD_ON_FULL="wait")
    assert (report["run"]["skipped"], report["run"]["records"] > 2 * EVENTS) == (0, True)
    assert not any(region["estimated"] for region in report["regions"])
    with timing():
        assert report["run"]["overhead_share"] > 0.5
    assert laggard.text().startswith("Laggard distorted this run")


def test_what_fits_the_budget_is_whole_and_undistorted(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "lasting")
    run, text = laggard.report()["run"], laggard.text()
    with timing():
        assert run["skipped"] == 0 and 0 < run["overhead_share"] < 0.05
    assert "overhead ~" in text and "distorted" not in text and "estimates" not in text
    laggard.cli("report", laggard.output, "--replay")
