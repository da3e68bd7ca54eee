"""OpenMP task graphs with known answers, on libgomp and on each libomp."""

import re
from collections import Counter

import pytest

from harness import EXAMPLES, MS, line_of, near
from stalls import timing
from task_graphs import edges, record, steps, structure, waits


def run(laggard, scenario, amount=0, threads=4, **variables):
    program = laggard.build("tasks.c", "-fopenmp")
    return record(laggard, program, scenario, amount, OMP_NUM_THREADS=threads, **variables)


def site(function, marker):
    return f"{function} {line_of('tasks.c', marker)}"


def test_a_late_task_is_named_by_its_site(openmp):
    report = run(openmp, "rounds", 200)
    late = site("rounds", "round")
    with timing():
        assert (report["origins"][0]["site"], report["origins"][0]["level"]) == (late, "task")
        # Twice, three threads waited for it.
        assert near(waits(report).pop(late), 2 * 3 * 200)
    (row,) = report["tasks"][0]["sites"]
    with timing():
        assert (row["site"], row["tasks"]) == (late, 24) and near(row["lateness_ns"], 2 * 200)
        assert near(sum(waits(report).values()), 2 * 3 * 200)
    text = openmp.text()
    with timing():
        assert text.startswith(f"Tasks were late in {late}.")
    assert re.search("in [2-4] of 24 executions: a sporadic delay", text)


def test_even_tasks_blame_nobody(openmp):
    report = run(openmp, "rounds")
    with timing():
        assert sum(waits(report).values()) < 200 * MS
        assert 2.8 < report["tasks"][0]["parallelism"] <= 4


def test_a_long_task_that_nobody_waits_for_is_late_but_no_origin(laggard):
    report = run(laggard, "hidden")
    with timing():
        assert max(row["lateness_ns"] for row in laggard.table("tasks")) > 250 * MS
        assert sum(waits(report).values()) < 100 * MS


@pytest.mark.parametrize("threads", [1, 3])
def test_the_critical_path_and_parallelism_of_a_diamond(openmp, threads):
    (graph,) = run(openmp, "diamond", threads=threads)["tasks"]
    with timing():
        assert near(graph["work_ns"], 700) and near(graph["critical_ns"], 500)
        assert graph["parallelism"] == pytest.approx(1.4, abs=0.1)
    path = {it["site"]: it["work_ns"] for it in graph["critical_path"] if it["kind"] == "task"}
    planted = {"top": 100, "left": 300, "bottom": 100}
    assert path.keys() == {site("diamond", name) for name in planted}
    with timing():
        assert all(near(path[site("diamond", name)], ms) for name, ms in planted.items())

    top, left, right, bottom = [((n,), 0) for n in range(4)]
    assert [steps(openmp)[it] for it in [top, left, right, bottom]] == [1, 2, 2, 3]
    assert edges(openmp, "dependence") == {
        (top, left),
        (top, right),
        (left, bottom),
        (right, bottom),
    }


def test_a_chain_has_no_parallelism_and_nobody_to_blame(laggard):
    report = run(laggard, "chain")
    with timing():
        assert report["tasks"][0]["parallelism"] == pytest.approx(1, abs=0.05)
        assert report["tasks"][0]["steps"] == 10 and sum(waits(report).values()) < 150 * MS
    text = laggard.text()
    assert "can keep only 1.0 of 4 threads busy" in text
    with timing():
        assert f"critical path is in {site('chain', 'link')}" in text


def test_waiting_for_a_lock_is_not_work(laggard):
    (graph,) = run(laggard, "locked")["tasks"]
    with timing():
        assert near(graph["work_ns"], 4 * 200) and near(graph["sites"][0]["work_ns"], 4 * 200)
        assert graph["critical_ns"] < 350 * MS
    assert "share evenly" not in " ".join(laggard.text().split())


def test_the_work_of_threads_that_create_no_task_counts(openmp):
    (graph,) = run(openmp, "after_loop")["tasks"]
    with timing():
        assert near(graph["work_ns"], 4 * 500) and near(graph["critical_ns"], 500)
    assert "can keep only" not in openmp.text()


def test_tasks_too_few_to_share_evenly_get_a_note_of_their_own(laggard):
    run(laggard, "ragged")
    text = " ".join(laggard.text().split())
    assert "too few to share evenly" in text and "longer parallel regions" not in text


def test_tasks_in_a_barrier_are_work(openmp):
    report = run(openmp, "in_barrier", threads=2)
    with timing():
        # One thread is in the barrier throughout, and runs half of the tasks there.
        assert near(report["tasks"][0]["work_ns"], 4 * 200)
    works = [row["work_ns"] for row in openmp.table("slices") if row["step"] == 2]
    with timing():
        assert len(works) == 2 and all(near(work, 2 * 200) for work in works)
        assert report["waiting"]["barrier_ns"] < 150 * MS and sum(waits(report).values()) < 100 * MS


def test_a_team_that_a_task_forks_in_a_barrier_is_work(laggard):
    report = run(laggard, "forking", threads=2, OMP_MAX_ACTIVE_LEVELS=2)
    with timing():
        assert near(report["tasks"][0]["work_ns"], 2 * 200)
        assert report["waiting"]["barrier_ns"] < 150 * MS


def test_a_thread_whose_own_code_is_late_is_named_and_not_its_tasks(laggard):
    first = run(laggard, "own_code")["origins"][0]
    with timing():
        assert (first["level"], first["thread"]) == ("thread", 2) and near(
            first["delay_ns"], 3 * 100
        )
    assert "can keep only" not in laggard.text()


def test_a_taskloop_has_its_own_line(openmp):
    report = run(openmp, "looped")
    first = report["origins"][0]
    lines = [site("looped", marker) for marker in ["taskloop", "taskloop-for"]]
    with timing():
        assert first["site"] in lines and near(first["delay_ns"], 200)
    assert Counter(edge["kind"] for edge in openmp.table("task_edges")) == {
        "create": 4,
        "taskgroup": 4,
    }


def test_a_taskwait_awaits_children_and_a_taskgroup_descendants(openmp):
    (graph,) = run(openmp, "family")["tasks"]
    with timing():
        assert near(graph["work_ns"], 400) and near(graph["critical_ns"], 300)
    child, grandchild = ((0,), 0), ((0, 0), 0)
    assert edges(openmp, "taskwait") == {(child, ((), 1))}
    assert edges(openmp, "taskgroup") == {(child, ((), 2)), (grandchild, ((), 2))}


def test_the_structure_does_not_depend_on_the_schedule(openmp):
    shapes, orders = [], set()
    for seed, threads in [(0, 1), (1, 2), (2, 4), (3, 7)]:
        report = run(openmp, "medley", seed, threads)
        assert report["tasks"][0]["approximate"] == 0
        shapes.append(Counter(structure(openmp)))
        orders.add(tuple(name for name, *_ in structure(openmp)))
    assert len(orders) == 4, "the schedules should differ"
    assert shapes[0].total() > 200 and all(shape == shapes[0] for shape in shapes)
    kinds = {edge["kind"] for edge in openmp.table("task_edges")}
    assert kinds == {"create", "dependence", "taskwait", "taskgroup", "undeferred"}


def test_a_detached_task_is_complete_when_it_is_fulfilled(openmp):
    run(openmp, "detached")
    (first,) = [row for row in openmp.table("tasks") if row["task"] and row["ordinal"] == 0]
    (edge,) = [edge for edge in openmp.table("task_edges") if edge["kind"] == "dependence"]
    with timing():
        assert (
            edge["source"] == first["execution"] and edge["sent_ns"] - first["start_ns"] > 80 * MS
        )


def test_a_task_may_be_fulfilled_before_it_ends(openmp):
    (graph,) = run(openmp, "fulfilled_early")["tasks"]
    with timing():
        assert (graph["approximate"], graph["steps"]) == (0, 2) and near(graph["critical_ns"], 200)


def test_a_creator_that_libgomp_holds_back_is_not_working(laggard):
    # Past 64 tasks a thread, the creator waits for each new one's dependences, and then runs it.
    (graph,) = run(laggard, "throttled", threads=2)["tasks"]
    with timing():
        assert (graph["tasks"], graph["approximate"]) == (201, 0) and near(graph["work_ns"], 400)


@pytest.mark.parametrize(("amount", "tasks"), [(1, 1000), (7, 142), (300, 3)])
def test_each_task_of_a_taskloop_counts_once(laggard, amount, tasks):
    (graph,) = run(laggard, "grains", amount)["tasks"]
    assert (graph["tasks"], graph["approximate"]) == (tasks, 0)
    assert len({row["task"] for row in laggard.table("tasks")} - {None}) == tasks


@pytest.mark.parametrize("mode", ["trace", "auto"])
def test_recursive_tasks_take_no_more_time_than_their_threads_had(openmp, mode):
    program = openmp.build("tasks.c", "-fopenmp")
    openmp.run(program, "abyss", 200, OMP_NUM_THREADS=2, LAGGARD=mode)
    report = openmp.report()
    (team,) = [it for it in report["regions"] if it["kind"] == "parallel"]
    tasks = [it for it in report["regions"] if it["kind"] in ["task", "taskwait"]]
    assert tasks and all(0 < it["total_ns"] <= team["total_ns"] for it in tasks)


def test_a_recursion_that_fills_most_of_the_stack_still_fits(laggard):
    command = [
        "prlimit",
        f"--stack={8 << 20}",
        laggard.build("tasks.c", "-fopenmp"),
        "abyss",
        12000,
    ]
    laggard.execute(*command, OMP_NUM_THREADS=1)
    laggard.run(*command, OMP_NUM_THREADS=1)
    assert laggard.report()["tasks"][0]["unknown"] == 1 and "nested more than" in laggard.text()


def test_cancelled_tasks_leave_the_graph_whole(openmp):
    report = run(openmp, "cancelled", OMP_CANCELLATION="true")
    (graph,) = report["tasks"]
    assert 4 <= graph["tasks"] < 200 and (graph["graphs"], graph["approximate"]) == (1, 0)


def flood(laggard, scenario, amount, **variables):
    """The graph, and the program's peak memory in KiB."""
    program = laggard.build("tasks.c", "-fopenmp")
    laggard.output = laggard.directory / f"{scenario}-{amount}"
    variables = {"OMP_NUM_THREADS": 2, "LAGGARD": "trace", "LAGGARD_ON_FULL": "wait"} | variables
    count, peak = map(int, laggard.run(program, scenario, amount, **variables).stdout.split())
    assert count == amount
    return laggard.report()["tasks"][0], peak


def test_millions_of_tasks_stream_in_bounded_memory(laggard):
    count = 3_000_000
    (_, few_kib), (graph, many_kib) = (flood(laggard, "flood", it) for it in [1000, count])
    assert (graph["tasks"], graph["graphs"], graph["approximate"]) == (count, 1, 0)
    # Keeping even one word of each task would take more.
    assert (many_kib - few_kib) * 1024 < 8 * count


def test_more_pending_tasks_than_the_limit_are_counted_and_called_approximate(laggard):
    graph, _ = flood(laggard, "backlog", 100_000)
    assert (graph["tasks"], graph["approximate"]) == (100_001, 1)
    assert "too many tasks, addresses or messages were pending at once" in laggard.text()


def test_a_graph_that_lost_records_is_unknown(laggard):
    stall = laggard.build("stall.c", "-shared", "-fPIC")
    graph, _ = flood(laggard, "flood", 200_000, LAGGARD_ON_FULL="drop", LD_PRELOAD=stall)
    assert laggard.report()["dropped"] > 0
    assert (graph["unknown"], graph["parallelism"], graph["critical_path"]) == (1, None, [])
    assert "Parallelism and the critical path are unknown" in laggard.text()
    assert "Nothing worth fixing" not in laggard.text()


def test_summary_mode_has_the_findings_without_the_rows(laggard):
    laggard.run(laggard.build("tasks.c", "-fopenmp"), "rounds", 200, LAGGARD="summary")
    with timing():
        assert laggard.report()["origins"][0]["site"] == site("rounds", "round")
    assert not (laggard.output / "tasks").exists()


def test_a_program_without_tasks_has_none_of_their_tables(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "alone")
    assert laggard.report()["tasks"] == [] and not list(laggard.output.glob("task*"))


def test_the_wavefront_example_has_its_slow_tile_found(openmp):
    source = EXAMPLES / "wavefront.c"
    report = record(openmp, openmp.build(source, "-fopenmp"), OMP_NUM_THREADS=2)
    (line,) = [n for n, it in enumerate(source.read_text().splitlines(), 1) if "omp task" in it]
    first = report["origins"][0]
    with timing():
        assert first["site"] == f"main wavefront.c:{line}" and first["cause"] == "blocked"
        assert near(first["worst"]["delay_ns"], 300)
    assert (report["tasks"][0]["tasks"], report["tasks"][0]["steps"]) == (144, 23)


def test_the_report_says_when_it_counts_a_task_more_than_once(openmp):
    note = "counted and timed anew"
    run(openmp, "medley")
    # GCC never suspends an untied task.
    assert (note in openmp.text()) == (openmp.compiler == "clang")
