"""The C interface, switched on by the environment."""

import os
import signal

import pytest

from harness import line_of, near
from stalls import timing


@pytest.fixture
def program(laggard):
    return laggard.build("regions.c", linked=True)


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_the_profile_has_the_planted_times(laggard, program, mode):
    result = laggard.record(program, "nesting", LAGGARD=mode)
    assert result.stderr == "laggard: recorded; see the findings with `laggard report run`\n"
    outer, inner = map(laggard.regions().get, ["outer", "inner"])
    with timing():
        assert near(outer["total_ns"], 600) and near(outer["exclusive_ns"], 300)
        assert inner["count"] == 10 and near(inner["total_ns"], 300)
        assert near(inner["p50_ns"], 20) and near(inner["p99_ns"], 120)
    assert (laggard.output / "spans").exists() == (mode == "trace")


@pytest.mark.parametrize("variables", [{}, {"LAGGARD": "0"}, {"LAGGARD": " Off "}])
def test_switched_off_it_is_inert(laggard, program, variables):
    assert laggard.execute(program, "misuse", **variables).stderr == ""
    assert list(laggard.directory.iterdir()) == []


def test_every_span_has_its_context(laggard, program):
    cpu, grid = map(int, laggard.record(program, "context").stdout.split())
    attributes = laggard.table("attributes")
    for iteration, span in enumerate(laggard.table("spans"), -1):
        held = {a["key"]: a for a in attributes if a["time_ns"] <= span["start_ns"]}
        assert held["iteration"]["int_value"] == iteration
        assert (held["dt"]["double_value"], held["solver"]["string_value"]) == (0.25, "cg")
        assert (span["rank"], span["thread"], span["cpu"], span["team"]) == (0, 0, cpu, None)
    assert iteration == 1
    assert cpu in [row["cpu"] for row in laggard.table("cpus")]
    objects = [
        (o["name"], o["address"], o["element_size"], o["count"]) for o in laggard.table("objects")
    ]
    assert objects == [("grid", grid, 8, 100), (None, grid, None, None)]
    accesses = [(a["address"] - grid, a["is_write"]) for a in laggard.table("accesses")]
    assert accesses == [(0, False), (8, True), (16, False)]


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_times_are_on_the_hosts_raw_monotonic_clock(laggard, program, clock):
    brackets = laggard.record(program, "clocks", LAGGARD_CLOCK=clock).stdout.splitlines()
    for bracket, span in zip(brackets, laggard.table("spans"), strict=True):
        before, after = map(int, bracket.split())
        assert before - 50_000 <= span["start_ns"] <= after + 50_000
    assert clock == "auto" or laggard.table("processes")[0]["clock"] == "monotonic"


def test_waiting_loses_nothing(laggard, program):
    laggard.record(program, "flood", 3_000_000, LAGGARD_ON_FULL="wait")
    assert laggard.counts() == {"empty": 3_000_000} and laggard.report()["dropped"] == 0
    on_disk = sum(path.stat().st_size for path in laggard.output.rglob("*.arrow"))
    assert on_disk <= 6 * 2 * 3_000_000


def test_a_stuck_collector_costs_records_and_never_blocks_the_program(laggard, program):
    variables = {"LAGGARD": 1, "LAGGARD_OUTPUT": laggard.output}
    with laggard.start(program, "blocked", 2_000_000, **variables) as process:
        assert process.stdout.readline() == "ready\n"
        os.waitpid(process.pid, os.WUNTRACED)
        (spans,) = (laggard.output / "spans").iterdir()
        saved = spans.rename(laggard.directory / "saved")
        os.mkfifo(spans)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.readline() == "full\n"
        with open(spans, "rb"):
            saved.replace(spans)
        assert process.wait() == 0
    report = laggard.report()
    (row,) = laggard.table("processes")
    assert row["dropped"] > 1_000_000 and report["dropped"] == row["dropped"] + row["unwritten"]
    # The attribute was dropped too, and sent again once there was room.
    assert laggard.counts() == {"empty": 2_000_002 - row["dropped"], "after": 1}
    assert sum(gap["lost"] for gap in laggard.table("gaps")) == row["dropped"]
    assert [a["int_value"] for a in laggard.table("attributes")] == [2]
    assert len(laggard.table("spans")) == sum(laggard.counts().values()) - row["unwritten"]
    assert "records dropped" in laggard.text()


def test_the_trace_stops_at_its_limit_and_the_summaries_go_on(laggard, program):
    options = {"LAGGARD_TRACE_LIMIT": "1M", "LAGGARD_ON_FULL": "wait"}
    assert "reached its limit" in laggard.record(program, "flood", 3_000_000, **options).stderr
    assert laggard.counts() == {"empty": 3_000_000}
    assert 1 << 20 <= next((laggard.output / "spans").iterdir()).stat().st_size + 50_000 < 3 << 20
    assert "no whole trace" in laggard.cli("report", "--replay", laggard.output, status=1).stderr


def test_misuse_is_named_once_and_spoils_nothing_else(laggard, program):
    stderr = laggard.record(program, "misuse").stderr
    assert [stderr.count(f'"{name}"') for name in ["extra", "forgotten", "open at exit"]] == [1] * 3
    assert laggard.counts() == {
        "outer": 1,
        "forgotten": 1,
        "deep": 1022,
        "empty": 5,
        "open at exit": 1,
    }
    assert laggard.report()["dropped"] == 1100 - 1022
    deep = laggard.regions()["deep"]
    assert deep["total_ns"] == deep["max_ns"]


def test_odd_names_stay_distinct_and_stay_text(laggard, program):
    laggard.record(program, "names")
    assert set(laggard.counts()) == {"(null)", "", "caf\\xe9", "\x1b[2Jclear", "two\nlines"}
    assert "\\u{1b}[2Jclear" in laggard.text() and "\x1b" not in laggard.text()


@pytest.mark.parametrize(
    ("scenario", "amount", "spans"),
    [("flood", 30_000_000, 30_000_000), ("distinct", 100_000, 200_000), ("threads", 2000, 20_000)],
)
def test_memory_stays_within_its_budget(laggard, program, scenario, amount, spans):
    idle = int(laggard.execute(program, scenario, 1, PRINT_PEAK=1).stdout)
    peak = int(
        laggard.record(program, scenario, amount, PRINT_PEAK=1, LAGGARD_ON_FULL="wait").stdout
    )
    assert peak - idle <= (24 + 2) * 1024
    assert sum(laggard.counts().values()) == spans


def test_a_working_child_has_its_own_files_and_an_idle_one_has_none(laggard, program):
    assert laggard.record(program, "forks").stderr.count("\n") == 1
    assert len(laggard.table("processes")) == 2
    assert laggard.counts() == {"empty": 13, "around": 1}


def test_the_collector_does_not_outlive_the_programs_last_thread(laggard, program):
    laggard.record(program, "main_leaves")
    assert laggard.report()["complete"] and laggard.counts() == {"empty": 10}


def test_a_signal_handler_may_record(laggard, program):
    produced = int(laggard.record(program, "signals", LAGGARD_ON_FULL="wait").stdout)
    assert sum(laggard.counts().values()) + laggard.report()["dropped"] == produced
    assert laggard.counts()["empty"] == 2_000_001


def test_errno_is_kept(laggard, program):
    assert laggard.record(program, "keeps_errno").returncode == 0


def test_what_was_flushed_survives_a_kill(laggard, program):
    laggard.record(program, "flush_then_die", status=-signal.SIGKILL)
    assert laggard.counts() == {"empty": 7} and not laggard.report()["complete"]
    assert laggard.report("--replay")["regions"] == laggard.report()["regions"]


def test_cpp_guards_and_names(openmp):
    openmp.run(openmp.build("scopes.cpp", "-fopenmp", linked=True))
    expected = {"constructor": 1, "destructor": 1, "literal": 2, "level 0": 1, "level 1": 1}
    assert expected.items() <= openmp.counts().items()
    site = openmp.report()["origins"][0]["site"]
    assert site == f"mesh::relax<long> {line_of('scopes.cpp', 'relax')}"
