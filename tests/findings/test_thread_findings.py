"""Each way in which threads lose time leads the findings, with its function and its saving."""

import os
import re
import subprocess

import pytest

from conftest import require
from harness import MS, PROGRAMS, line_of, near, rewrite
from stalls import timing


def run(laggard, *scenario, before=(), **variables):
    require(len(os.sched_getaffinity(0)) >= 2, "a second CPU")
    bound = {"OMP_NUM_THREADS": 2, "OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    laggard.run(*before, laggard.build("losses.c", "-fopenmp"), *scenario, **bound | variables)
    report = laggard.report()
    parts = dict(report["ledger"])
    assert parts.pop("whole_ns") == sum(parts.values()) > 0
    costs = [it["cost_ns"] for it in report["findings"]]
    assert costs == sorted(costs, reverse=True)
    return report


def names(finding):
    return [it["name"] for it in finding["functions"]]


def test_even_work_is_nearly_all_useful(openmp):
    report = run(openmp, "even")
    with timing():
        assert report["ledger"]["useful_ns"] > 0.85 * report["ledger"]["whole_ns"]
        assert all(it["cost_share"] < 0.1 and not names(it) for it in report["findings"])


@pytest.mark.parametrize("mode", ["auto", "summary"])
def test_serial_code_is_named_with_what_sharing_it_would_save(openmp, mode):
    first = run(openmp, "gaps", LAGGARD=mode)["findings"][0]
    with timing():
        assert first["kind"] == "serial" and first["cost_share"] == pytest.approx(3 / 7, abs=0.1)
        assert first["site"] in openmp.regions() and " losses.c:" in first["site"]
        assert names(first) == ["rebuild_index"]
        function = first["functions"][0]
        assert f"{function['file']}:{function['line']}" == line_of("losses.c", "rebuild")
        assert openmp.text().startswith("Serial code ran for")


def test_serial_code_before_the_first_region_has_its_function(openmp):
    first = run(openmp, "setup")["findings"][0]
    with timing():
        assert (first["kind"], names(first)) == ("serial", ["rebuild_index"])
        assert first["evidence"]["asleep_ns"] < 100 * MS


def test_sampling_comes_back_soon_after_a_restless_start(laggard):
    first = run(laggard, "restless_setup")["findings"][0]
    with timing():
        assert names(first) == ["rebuild_index"] and first["functions"][0]["ns"] > 350 * MS


def test_a_program_that_never_comes_to_its_openmp_is_told_so(laggard):
    said = laggard.run(laggard.build("losses.c", "-fopenmp")).stderr
    assert "uses OpenMP, but none of that was recorded" in said and "Read this" not in said
    assert "uses OpenMP, but none of that was recorded" in laggard.text()
    laggard.cli("run", "--", laggard.build("losses.c", "-fopenmp"))
    assert not list(laggard.directory.glob("laggard-*"))


def test_serial_code_that_sleeps_is_not_said_to_run(openmp):
    first = run(openmp, "asleep")["findings"][0]
    with timing():
        assert first["kind"] == "serial" and openmp.text().startswith("Serial code slept")


def test_handing_out_small_chunks_is_no_useful_work(laggard):
    first = run(laggard, "small_chunks")["findings"][0]
    with timing():
        assert (first["kind"], first["evidence"]["type"]) == ("runtime", "chunks")
        assert first["cost_share"] > 0.5 and first["site"].endswith(line_of("losses.c", "chunks"))
    laggard.output = laggard.directory / "mended"
    mended = run(laggard, "small_chunks", "mended")
    assert "chunks" not in [it["evidence"]["type"] for it in mended["findings"]]


def test_no_schedule_is_advised_for_too_few_iterations(openmp):
    run(openmp, "few_iterations")
    with timing():
        assert "more, shorter iterations" in openmp.text()


def test_time_in_system_calls_has_no_functions_and_says_why(laggard):
    first = run(laggard, "system_calls")["findings"][0]
    with timing():
        assert first["kind"] == "page-faults" and "kernel's own code is not" in laggard.text()


def test_a_region_that_runs_on_one_thread_is_serial_too(openmp):
    first = run(openmp, "serial")["findings"][0]
    with timing():
        assert first["kind"] == "serial" and first["cost_share"] == pytest.approx(3 / 7, abs=0.1)


def test_the_late_thread_has_the_function_that_its_peer_lacks(openmp):
    first = run(openmp, "extra_function")["findings"][0]
    with timing():
        assert (first["kind"], first["thread"], names(first)) == ("imbalance", 1, ["walls"])
        assert first["functions"][0]["ns"] == pytest.approx(2 * first["cost_ns"], rel=0.4)
        assert "% more work" in openmp.text()


def test_a_late_task_has_the_function_that_its_peers_lack(openmp):
    report = run(openmp, "late_task")
    first = report["findings"][0]
    with timing():
        assert (report["origins"][0]["level"], names(first)) == ("task", ["walls"])
        assert first["functions"][0]["ns"] == pytest.approx(20 * 32 * MS, rel=0.3)


def test_functions_outlast_the_program_and_the_packing(laggard):
    program = laggard.directory / "copy"
    program.write_bytes(laggard.build("losses.c", "-fopenmp").read_bytes())
    program.chmod(0o755)
    laggard.run(program, "gaps", OMP_NUM_THREADS=2)
    findings = laggard.report()["findings"]
    program.unlink()
    laggard.cli("pack", laggard.output)
    assert laggard.report()["findings"] == findings
    with timing():
        assert names(findings[0]) == ["rebuild_index"]


def test_without_perf_events_no_function_is_guessed(laggard):
    first = run(laggard, "gaps", LAGGARD_CAUSES="schedstat")["findings"][0]
    with timing():
        assert (first["kind"], first["functions"]) == ("serial", [])


def test_faults_that_all_threads_take_are_a_finding(openmp):
    first = run(openmp, "faults")["findings"][0]
    with timing():
        assert first["kind"] == "page-faults" and first["cost_share"] > 0.4
        assert first["evidence"]["is_repeated"] and first["functions"][0]["file"] == "losses.c"


def test_contention_that_all_threads_share_is_a_finding(openmp):
    first = run(openmp, "locked")["findings"][0]
    with timing():
        assert first["kind"] == "locks" and first["cost_share"] > 0.15


def test_a_dynamic_schedule_is_advised_with_a_chunk_that_does_no_harm(openmp):
    run(openmp, "tiny_iterations")
    with timing():
        chunk = re.search(r"schedule\(dynamic, (\d+)\)", openmp.text())
        assert chunk and 512 <= int(chunk[1]) <= 2**17


def test_cache_misses_are_not_called_more_work_without_evidence(laggard):
    first = run(laggard, "scattered")["findings"][0]
    with timing():
        assert (first["kind"], first["thread"]) == ("imbalance", 1)
        assert "more work, slower work, or spinning" in laggard.text()


def test_a_thread_that_spins_for_another_is_not_the_culprit(openmp):
    report = run(openmp, "spinning")
    with timing():
        first, origin = report["findings"][0], report["origins"][0]
        assert (first["kind"], first["thread"], origin["cause"]) == ("dependence", None, "lock")
        assert origin["spun_in"].endswith(line_of("losses.c", "spin"))
        assert openmp.text().startswith("Thread 1 was held up by another thread")
        assert "schedule" not in openmp.text()


def test_threads_that_spin_for_each_other_lose_that_time(laggard):
    report = run(laggard, "flushing")
    first = report["findings"][0]
    with timing():
        assert (first["kind"], first["evidence"]["type"]) == ("dependence", "spinning")
        assert first["cost_share"] == pytest.approx(0.5, abs=0.12) and names(first) == ["flushing"]
        assert report["ledger"]["useful_ns"] < 0.65 * report["ledger"]["whole_ns"]


def test_a_thread_that_is_late_from_system_calls_is_not_told_to_reuse_memory(laggard):
    first = run(laggard, "late_in_kernel")["findings"][0]
    with timing():
        assert (first["kind"], first["thread"]) == ("page-faults", 1)
        assert "laggard run --io" in laggard.text() and "that memory" not in laggard.text()


def test_faults_on_huge_pages_are_not_work(laggard):
    first = run(laggard, "huge_faults")["findings"][0]
    with timing():
        assert first["kind"] == "page-faults"


def test_regions_that_are_too_short_lose_their_time_to_the_runtime(openmp):
    first = run(openmp, "tiny_regions")["findings"][0]
    with timing():
        assert (first["kind"], first["evidence"]["type"]) == ("runtime", "forks")


def test_threads_on_one_cpu_are_told_so(laggard):
    one = ["taskset", "-c", min(os.sched_getaffinity(0))]
    first = run(laggard, "even", before=one, OMP_PROC_BIND="false")["findings"][0]
    with timing():
        assert first["kind"] == "preempted" and first["cost_share"] > 0.25


def test_plain_threads_have_their_time_and_their_imbalance(laggard):
    report = run(laggard, "plain", OMP_PROC_BIND="false")
    assert {it["thread"] for it in report["threads"]} == {0, 1}
    busy, idle = report["threads"]
    with timing():
        assert (busy["thread"], names(busy)[0], names(idle)) == (1, "walls", ["forces"])
        assert idle["idle_ns"] > 1.5 * idle["busy_ns"] and busy["idle_ns"] < busy["busy_ns"] / 3
        first = report["findings"][0]
        assert (first["kind"], first["thread"], names(first)[0]) == ("imbalance", 1, "walls")
        assert first["cost_share"] == pytest.approx(0.375, abs=0.12)


def test_a_plain_thread_is_idle_while_it_spins(laggard):
    report = run(laggard, "plain_spinning", OMP_PROC_BIND="false")
    with timing():
        first = report["findings"][0]
        assert (first["kind"], first["thread"]) == ("imbalance", 2)
        assert first["cost_share"] == pytest.approx(0.375, abs=0.12)


@pytest.mark.parametrize("language", ["cpp", "rs"])
def test_threads_of_other_languages_are_plain_threads(laggard, language):
    require(len(os.sched_getaffinity(0)) >= 2, "a second CPU")
    source, program = f"uneven_threads.{language}", laggard.directory / "program"
    if language == "rs":
        subprocess.run(["rustc", "-O", "-g", PROGRAMS / source, "-o", program], check=True)
    laggard.run(program if language == "rs" else laggard.build(source))
    with timing():
        first = laggard.report()["findings"][0]
        assert (first["kind"], first["thread"]) == ("imbalance", 1) and "forces" in names(first)[0]


def test_even_plain_threads_are_not_blamed(laggard):
    report = run(laggard, "plain", "mended", OMP_PROC_BIND="false")
    with timing():
        assert all(it["cost_share"] < 0.1 for it in report["findings"] if it["kind"] == "imbalance")


def test_plain_threads_that_start_anew_in_each_step_count_as_one(laggard):
    first = run(laggard, "plain_brief", OMP_PROC_BIND="false")["findings"][0]
    with timing():
        assert first["kind"] == "imbalance" and near(first["cost_ns"], 200)
    laggard.output = laggard.directory / "mended"
    report = run(laggard, "plain_brief", "mended", OMP_PROC_BIND="false")
    with timing():
        assert all(it["cost_share"] < 0.1 for it in report["findings"] if it["kind"] == "imbalance")
        assert near(report["ledger"]["useful_ns"], 800)


def test_work_beside_threads_that_were_not_recorded_is_not_blamed(laggard):
    findings = run(laggard, "plain_stream", OMP_PROC_BIND="false")["findings"]
    with timing():
        assert all(
            it["cost_share"] < 0.1 for it in findings if it["kind"] in ["serial", "imbalance"]
        )
        assert laggard.text().startswith("Unknown")


def test_work_before_any_plain_thread_is_serial(laggard):
    first = run(laggard, "plain_setup", OMP_PROC_BIND="false")["findings"][0]
    with timing():
        assert first["kind"] == "serial" and first["cost_ns"] == pytest.approx(300 * MS, rel=0.25)


def test_only_the_program_itself_has_its_plain_threads_recorded(laggard):
    program = laggard.build("losses.c", "-fopenmp")
    result = laggard.run("sh", "-c", f"{program} plain; true")
    assert "nothing was recorded" in result.stderr


def test_one_thread_that_is_late_under_three_regions_is_a_lasting_imbalance(laggard):
    laggard.run(laggard.build("regions_in_turn.c", "-fopenmp", linked=True))
    with timing():
        found = {(it["thread"], it["region"], it["pattern"]) for it in laggard.report()["origins"]}
        assert found == {(1, name, "lasting") for name in "abc"}


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_a_pause_is_left_out(openmp, mode):
    openmp.run(openmp.build("pauses.c", "-fopenmp", linked=True), LAGGARD=mode)
    report, counts = openmp.report(), openmp.counts()
    assert "left out" not in counts and report["waiting"]["unknown_slices"] == 0
    assert [counts[it] for it in ["around", "before", "after", "last"]] == [1, 2, 8, 2]
    assert "inside a parallel region" in openmp.text()
    assert mode == "summary" or openmp.report("--replay") == report
    with timing():
        assert near(report["run"]["paused_ns"], 600) and report["ledger"]["serial_ns"] < 100 * MS
        first = report["findings"][0]
        assert (first["kind"], first["thread"]) == ("imbalance", 0) and first["cost_share"] > 0.3


def test_no_region_is_on_the_wrong_side_of_a_pause(laggard):
    laggard.run(
        laggard.build("many_pauses.c", linked=True), LAGGARD="trace", LAGGARD_ON_FULL="wait"
    )
    assert laggard.counts() == {"kept": 20000}


def test_python_and_compare_lead_with_the_findings(laggard, package):
    report = run(laggard, "gaps")
    assert package.open(laggard.output).findings() == [
        {"run": "run"} | it for it in report["findings"]
    ]
    before = laggard.output.rename(laggard.directory / "before")
    run(laggard, "gaps", "mended")
    text = laggard.cli("compare", "--gate=time", before, laggard.output).stdout
    with timing():
        assert re.search(r"What mending would save +before +after\n +serial +\d+ ms +-\n", text)


@pytest.mark.parametrize("openmp", ["clang-libomp14", "clang-libomp19"], indirect=True)
def test_the_helpers_of_target_nowait_are_no_team(openmp):
    openmp.run(openmp.build("target_nowait.c", "-fopenmp"))
    report = openmp.report()
    assert (report["run"]["threads"], report["dropped"]) == (2, 0)
    assert sum(it["kind"] == "parallel" for it in report["regions"]) == 1
    assert "task graphs lack them" in openmp.text()


@pytest.mark.parametrize("is_more_work", [True, False])
def test_instructions_tell_more_work_from_slower_work(laggard, is_more_work):
    run(laggard, "extra_function", LAGGARD_COUNTERS="task-clock")

    def planted(row):
        ns = 3000 if row["thread"] == 1 else 1000
        count = 2 * ns if is_more_work else 2000
        return {"event": "instructions", "count": count, "enabled_ns": ns, "running_ns": ns}

    rewrite(laggard.output / "burst_counters", planted)
    with timing():
        found = laggard.report()["findings"][0]["instructions"]
        assert found["is_more_work"] == is_more_work
        assert found["ratio"] == pytest.approx(3 if is_more_work else 1, rel=0.1)
        assert ("slower work, as by" in laggard.text()) != is_more_work
