"""Other runtimes describe themselves through the adapter interface, rightly and wrongly."""

import pytest

from harness import EXAMPLES, MS, near
from stalls import timing
from task_graphs import edges, record, steps, waits


def run(laggard, scenario, amount=0, **variables):
    return record(laggard, laggard.build("adapter.c", linked=True), scenario, amount, **variables)


def test_the_pipeline_example_has_its_slow_stage_found(laggard):
    report = record(laggard, laggard.build(EXAMPLES / "pipeline.c", linked=True))
    first = report["origins"][0]
    with timing():
        assert (first["site"], first["level"], first["cause"]) == ("filter", "task", "blocked")
        assert near(first["delay_ns"], 4 * 100) and first["wait_ns"] > 4 * 100 * MS
        assert first["worst"]["attributes"] in [f"item={n}" for n in [5, 15, 25, 35]]
        assert sum(waits(report).values()) < 1.2 * first["wait_ns"] and report["warnings"] == []
    assert len(edges(laggard, "message")) == 2 * 40
    with timing():
        assert laggard.text().startswith('Tasks were late in "filter".')


def test_an_even_pipeline_blames_nobody(laggard):
    report = record(laggard, laggard.build(EXAMPLES / "pipeline.c", linked=True), 0)
    with timing():
        assert sum(waits(report).values()) < 80 * MS
        assert 2 < report["tasks"][0]["parallelism"] < 3


@pytest.mark.parametrize("how", ["off", "static"])
def test_the_pipeline_runs_switched_off_and_linked_statically(laggard, how):
    archive = [laggard.prefix / "lib/liblaggard.a", "-ldl", "-lm"]
    program = laggard.build(EXAMPLES / "pipeline.c", *archive)
    assert laggard.record(program, LAGGARD=int(how != "off")).stdout == "40 items passed\n"
    assert laggard.output.exists() == (how != "off")
    with timing():
        assert how == "off" or laggard.report()["origins"][0]["site"] == "filter"


def test_a_pools_long_job_is_found(laggard):
    report = run(laggard, "pool", 200)
    first, (graph,) = report["origins"][0], report["tasks"]
    with timing():
        assert first["site"] == "job" and near(first["delay_ns"], 200)
        assert near(graph["work_ns"], 12 * 30 + 200) and near(graph["critical_ns"], 230)
        assert sum(waits(run(laggard, "pool")).values()) < 50 * MS


def test_a_declared_teams_late_member_and_loop_are_found(laggard):
    report = run(laggard, "team", 60)
    first = report["origins"][0]
    with timing():
        assert (first["thread"], first["site"], first["parallel"]) == (1, "sweep", "crew")
        assert (first["construct"], first["pattern"]) == ("rows (loop)", "lasting")
        assert near(first["delay_ns"], 5 * 60) and near(first["wait_ns"], 2 * 5 * 60)
    assert laggard.regions()["rows (loop)"]["iterations"] == 5 * 300
    with timing():
        assert sum(waits(run(laggard, "team")).values()) < 80 * MS


def test_threads_may_go_between_teams_and_be_replaced(laggard):
    report = run(laggard, "two_teams")
    first = report["origins"][0]
    with timing():
        assert (first["thread"], first["parallel"]) == (1, "crew") and near(
            first["delay_ns"], 2 * 300
        )
    assert len(laggard.table("slices")) == 2 * 10 * 3


def test_a_barrier_orders_declared_tasks_and_its_waiting_is_charged_once(laggard):
    report = run(laggard, "team_of_tasks")
    with timing():
        assert near(sum(waits(report).values()), 2 * 3 * 200)
    (graph,) = report["tasks"]
    with timing():
        assert near(graph["work_ns"], 3 * 500) and near(graph["critical_ns"], 3 * 300)


def test_a_task_that_is_suspended_and_moved_is_one_execution(laggard):
    report = run(laggard, "fibres")
    (graph,) = report["tasks"]
    work = {site["site"]: site["work_ns"] for site in graph["sites"]}
    with timing():
        assert near(work["ping"], 200) and near(work["pong"], 100) and near(work["sum"], 100)
        assert near(graph["critical_ns"], 300) and report["warnings"] == []
    ping, pong, total = [((n,), 0) for n in range(3)]
    assert steps(laggard) == {ping: 1, pong: 1, total: 2}
    assert edges(laggard, "dependence") == {(ping, total), (pong, total)}


def test_each_mistake_is_named_once_and_recording_goes_on(laggard):
    warnings = " ".join(run(laggard, "mistakes")["warnings"])
    for words in [
        "laggard_task_create had not returned",
        "was not the innermost",
        "laggard_wait_end was called outside a wait",
        "laggard_loop_end was called outside a loop",
        "was called outside a team",
        "were not in pairs",
        "laggard_team_create had not returned",
        "a member that is not from 0 to size - 1",
        "1 task never ended",
        "1 call named a task that had ended",
        "1 receive had no send",
        "1 send had no receive",
    ]:
        assert warnings.count(words) == 1, words
    assert laggard.counts()["after"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_calls_at_random_hurt_neither_the_program_nor_the_recording(laggard, seed):
    laggard.run(laggard.build("adapter.c", linked=True), "nonsense", seed, LAGGARD_ON_FULL="wait")
    report = laggard.report("--all")
    assert report["complete"] and laggard.counts()["after"] == 1
    assert not [warning for warning in report["warnings"] if "internal" in warning]


def test_what_is_never_ended_takes_bounded_memory(laggard):
    program = laggard.build("adapter.c", linked=True)
    few, many = (
        int(laggard.record(program, "leaks", n, LAGGARD="summary", LAGGARD_ON_FULL="wait").stdout)
        for n in [200_000, 800_000]
    )
    assert many - few < 6 * 1024 and many < 96 * 1024, (few, many)
