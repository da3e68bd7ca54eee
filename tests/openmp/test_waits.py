"""Waits that are easy to mistake: for work, for a lock, or for the join."""

import pytest

from harness import MS, near
from stalls import timing


def run(laggard, scenario, **options):
    laggard.run(laggard.build("waits.c", "-fopenmp"), scenario, **options)
    report = laggard.report()
    assert laggard.report("--all", "--replay") == laggard.report("--all")
    names = [region["name"] for region in report["regions"]]
    assert len(set(names)) == len(names)
    return report


@pytest.mark.parametrize("scenario", ["tail_barrier", "tail_single", "tail_loop", "cancellable"])
def test_a_barrier_without_an_address_is_not_the_join(openmp, scenario):
    first = run(openmp, scenario)["origins"][0]
    with timing():
        assert (first["thread"], first["pattern"]) == (2, "lasting")
    assert first["executions"] == 6


@pytest.mark.parametrize("scenario", ["cancelled", "copied", "skipped_turns"])
def test_a_wait_inside_another_call_of_libgomp_is_not_work(laggard, scenario):
    report = run(laggard, scenario, OMP_CANCELLATION="true")
    with timing():
        assert near(sum(origin["wait_ns"] for origin in report["origins"]), 6 * 2 * 40)
    assert report["waiting"]["unknown_slices"] == 0


def test_what_follows_a_single_is_not_blamed_on_it(openmp):
    first = run(openmp, "after_single")["origins"][0]
    with timing():
        assert first["thread"] == 0 and "(single)" not in (first["construct"] or "")


def test_a_thread_that_is_late_twice_in_one_place_is_one_thread(laggard):
    with timing():
        assert [origin["thread"] for origin in run(laggard, "twice")["origins"][:2]] == [1, 1]
        assert laggard.text().startswith("Thread 1 was late")


def test_the_end_of_a_taskgroup_is_waiting(openmp):
    first = run(openmp, "taskgroup")["origins"][0]
    with timing():
        assert first["thread"] == 1 and near(first["delay_ns"], 6 * 120)


def test_threads_that_wait_their_turn_are_not_late(openmp):
    report = run(openmp, "ordered")
    first, *others = report["origins"]
    with timing():
        assert (first["thread"], first["cause"]) == (1, "blocked")
        assert near(first["wait_ns"], 6 * 3 * 40) and all(o["wait_ns"] < 100 * MS for o in others)
    (wait,) = [region for region in report["regions"] if region["kind"] == "ordered-wait"]
    assert "waits.c:" in wait["name"] and " lock" not in openmp.text()


def test_long_ordered_sections_get_their_own_advice(openmp):
    run(openmp, "in_turn")
    assert "while ordered sections ran in turn" in openmp.text()


def test_a_doacross_loop_blames_nobody_and_says_why(openmp):
    report = run(openmp, "doacross")
    with timing():
        assert report["origins"] == [] and report["waiting"]["unknown_slices"] == 6
    assert report["dropped"] == 0 and "doacross" in openmp.text()


@pytest.mark.parametrize("threads", [2, 4])
def test_a_league_has_a_site_and_each_span_counts_once(openmp, threads):
    report = run(openmp, "league", KMP_TEAMS_THREAD_LIMIT=threads)
    teams = [region for region in report["regions"] if region["kind"] == "parallel"]
    # libgomp runs the teams in turn on one thread, and has no limit on their threads.
    expected = [6, 6 * 4] if openmp.compiler == "gcc" else [6 * 2, 6 * threads]
    assert sorted(team["count"] for team in teams) == expected
    assert all(team["name"].startswith("league waits.c:") for team in teams)
    with timing():
        assert report["waiting"]["slices"] >= 6 and report["waiting"]["unknown_slices"] == 0


def test_the_text_spells_a_pattern_as_the_json_does(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "three")
    with timing():
        assert laggard.report()["origins"][1]["pattern"] == "unknown"
    assert " unknown " in laggard.text() and " rare " not in laggard.text()
