"""`LAGGARD=triggered`: planted anomalies are kept with their lead-up, and little else is."""

import csv
import time

import pyarrow.ipc
import pytest

import pages
import powercap
from harness import MS
from stalls import timing

# Other work on the machine is a real anomaly, so only what is far above it counts here.
CALM = "region.least=200ms,lateness.least=200ms,mpi.least=200ms,change=off,efficiency=off,"
CALM += "quantile.metrics=power,"


@pytest.fixture
def program(laggard):
    laggard.environment |= {"LAGGARD_TRIGGERS": CALM}
    return laggard.build("long_run.c", "-fopenmp", linked=True)


def run(laggard, *command, triggers=""):
    words = ["run", "--mode", "triggered", "-o", laggard.output, "--", *command]
    laggard.cli(*words, LAGGARD_TRIGGERS=CALM + triggers)
    return laggard.report()["triggered"]


def kept_steps(laggard, rank=0):
    """The steps whose span of `solve` is in the trace, by the attribute that was in force."""
    own = {it: [r for r in laggard.table(it) if r["rank"] == rank] for it in ["names", "spans"]}
    solve = {it["context"] for it in own["names"] if it["name"] == "solve"}
    rows = [it for it in laggard.table("attributes") if it["rank"] == rank]
    steps = [
        max(it["int_value"] for it in rows if it["time_ns"] <= span["start_ns"])
        for span in own["spans"]
        if span["context"] in solve
    ]
    assert len(steps) == len(set(steps))
    return set(steps)


def test_a_steady_program_keeps_no_span(laggard, program):
    found = run(laggard, program, "steady")
    with timing():
        assert (found["incidents"], found["kept_spans"], found["spans"]) == ([], 0, 2000)
    assert not (laggard.output / "spans").exists()
    with timing():
        assert "No anomalies: 0.0% of 2000 spans kept" in laggard.text()


def test_a_slow_step_and_a_request_are_kept_with_their_lead_up(laggard, program):
    found = run(laggard, program, "slow")
    assert laggard.counts() == {"step": 3000, "solve": 3000}
    asked, slow = found["incidents"]
    assert (asked["detector"], asked["reason"]) == ("application", "residual  [2J grew")
    assert (slow["detector"], slow["name"], slow["state"]) == ("region", "solve", "bad")
    assert slow["reason"].startswith("took 4")
    assert {999, 1000, 1999, 2000} <= kept_steps(laggard)
    with timing():
        assert found["kept_spans"] == len(laggard.table("spans")) <= 0.02 * found["spans"]
    windows = laggard.table("windows")
    for span in laggard.table("spans"):
        with timing():
            assert any(
                span["start_ns"] <= it["start_ns"] + it["duration_ns"]
                and it["start_ns"] <= span["start_ns"] + span["duration_ns"]
                for it in windows
            )

    lines = laggard.cli("report", laggard.output).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80 and "solve took 4" in laggard.text()
    assert "anomalies" in [it["id"] for it in pages.data(pages.write(laggard))["sections"]]
    assert "no whole trace" in laggard.cli("report", laggard.output, "--replay", status=1).stderr
    exported = laggard.cli("export", laggard.output, "--format", "perfetto", "-o", "trace")
    assert "only the spans around anomalies" in exported.stderr


def test_an_energy_spike_is_kept_with_its_lead_up(laggard, program):
    powercap.plant(laggard)
    triggers = CALM + "period=20ms,margin=20"
    result = laggard.record(program, "spike", LAGGARD="triggered", LAGGARD_TRIGGERS=triggers)
    first, found = int(result.stdout), laggard.report()["triggered"]
    with timing():
        assert any(
            (it["detector"], it["state"], it["reason"][:10]) == ("quantile", "bad", "power rose")
            for it in found["incidents"]
        )
    assert {first - 1, first} <= kept_steps(laggard)
    with timing():
        assert found["kept_spans"] <= 0.02 * found["spans"]


def test_a_late_thread_is_named_and_its_slices_are_whole(laggard, program):
    (incident,) = run(laggard, program, "late")["incidents"]
    with timing():
        assert (incident["detector"], incident["thread"]) == ("lateness", 2)
    slices = laggard.table("slices")
    members = [(it["step"], it["thread"]) for it in slices]
    steps = {step for step, _ in members}
    assert sorted(members) == [(step, thread) for step in sorted(steps) for thread in range(3)]
    worst = max(slices, key=lambda it: it["lateness_ns"])
    with timing():
        assert worst["lateness_ns"] > 300 * MS and 64 <= len(steps) < 120
        assert laggard.report()["origins"][0]["thread"] == 2


def test_no_burst_spans_the_gap_between_two_windows(laggard, program):
    run(laggard, program, "twice", triggers="before=20ms,after=20ms")
    first, second = sorted(it["start_ns"] for it in laggard.table("anomalies"))
    middle = (first + second) / 2
    rows = csv.DictReader(laggard.cli("bursts", laggard.output, "--csv").stdout.splitlines())
    bursts = [(int(it["start_ns"]), int(it["duration_ns"])) for it in rows]
    sides = {(start > middle, start + length > middle) for start, length in bursts}
    assert sides == {(False, False), (True, True)}


def test_a_late_rank_triggers_its_partner_and_the_rest_of_its_host(mpi):
    found = run(mpi, *mpi.mpirun(3), mpi.build("mpi_long.c", linked=True))
    with timing():
        assert (found["incidents"][0]["rank"], found["incidents"][0]["name"]) == (1, "solve")
    rows = {(it["rank"], it["detector"], it["peer"]) for it in mpi.table("anomalies")}
    assert {(1, "region", None), (0, "mpi", 1), (2, "node", None)} <= rows
    assert {999, 1000} <= kept_steps(mpi, 0) & kept_steps(mpi, 1) and kept_steps(mpi, 2)
    with timing():
        assert sum(it["rank"] < 2 for it in mpi.table("spans")) <= 0.02 * 8000
        assert mpi.report()["origins"][0]["rank"] == 1


def test_the_budget_bounds_a_noisy_run_and_the_report_says_so(laggard, program):
    found = run(laggard, program, "noisy", triggers="budget=500,budget.share=0,before=0,after=1")
    with timing():
        assert 100 < found["kept_spans"] < 2000 and found["spans"] == 40000
        assert len(laggard.table("anomalies")) < 2100 < found["unkept_anomalies"]
    assert "raise budget" in laggard.text()


def test_the_report_names_the_size_limit_if_that_ended_the_windows(laggard, program):
    laggard.record(program, "noisy", LAGGARD="triggered", LAGGARD_TRACE_LIMIT="1K")
    assert "LAGGARD_TRACE_LIMIT sets it" in laggard.text("--all")


@pytest.mark.parametrize("staged", [False, pytest.param(True, marks=pytest.mark.full)])
def test_the_user_triggers_from_outside_past_the_budget(laggard, program, staged):
    variables = {"LAGGARD": "triggered", "LAGGARD_OUTPUT": laggard.output}
    variables |= {"LAGGARD_TRIGGERS": CALM + "budget=0", "LAGGARD_STAGING": staged and "stage"}
    with laggard.start(program, "endless", **variables) as job:
        try:
            wait_for(lambda: any(laggard.output.glob("profile/*.arrow")))
            laggard.cli("trigger", laggard.output, "--reason", "looks stuck", "--after", "10ms")
            wait_for(lambda: any(laggard.output.glob("anomalies/*.arrow")))
        finally:
            (laggard.directory / "stop").touch()
            job.communicate()
    found = laggard.report()["triggered"]
    with timing():
        assert (found["incidents"][0]["reason"], found["kept_spans"] > 100) == ("looks stuck", True)
    assert "no process" in laggard.cli("trigger", laggard.output, status=1).stderr


def test_a_request_reaches_back_from_when_it_was_made_though_it_is_heard_late(laggard, program):
    variables = {"LAGGARD": "triggered", "LAGGARD_OUTPUT": laggard.output}
    with laggard.start(
        program, "endless", **variables, LAGGARD_TRIGGERS=CALM + "period=30s"
    ) as job:
        try:
            wait_for(lambda: any(laggard.output.glob("profile/*.arrow")))
            laggard.cli("trigger", laggard.output, "--before", "10ms")
            asked_ns = time.monotonic_ns()
            time.sleep(1.5)
        finally:
            (laggard.directory / "stop").touch()
            job.communicate()
    (request,) = [it for it in laggard.table("anomalies") if it["detector"] == "user"]
    with timing():
        assert request["kept_from_ns"] < asked_ns


def test_another_process_listens_and_samples_once_the_first_is_killed(laggard, program):
    script = f"""{program} endless & first=$!
    until ls run/profile/*.arrow; do sleep 0.1; done
    {program} endless &
    until [ $(ls run/profile/*.arrow | wc -l) = 2 ]; do sleep 0.1; done
    kill -9 $first; touch killed; wait"""
    words = [laggard.command, "run", "--mode", "triggered", "-o", laggard.output, "--", "sh", "-c"]

    def is_heard():
        laggard.cli("trigger", laggard.output)
        return any(it["detector"] == "user" for it in laggard.report()["triggered"]["incidents"])

    with laggard.start(*words, script, LAGGARD_METRICS_PERIOD="100ms") as job:
        try:
            wait_for((laggard.directory / "killed").exists)
            wait_for(is_heard)
            wait_for(lambda: len(list(laggard.output.glob("metrics/*.arrow"))) == 2)
        finally:
            (laggard.directory / "stop").touch()
            job.communicate()
    laggard.cli("repair", laggard.output)
    laggard.cli("pack", laggard.output)
    assert not list(laggard.output.glob("topology/.*"))


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        with timing():
            assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_bad_setting_gets_one_warning_and_the_rest_apply(laggard, program):
    triggers = CALM + "befor=2s,application=off,region=off"
    result = laggard.record(program, "slow", LAGGARD="Triggered", LAGGARD_TRIGGERS=triggers)
    assert result.stderr.count("did you mean before?") == 1
    with timing():
        assert laggard.report()["triggered"]["incidents"] == []


def test_fortran_triggers_with_its_reason(laggard):
    laggard.record(laggard.build("names.f90", linked=True), LAGGARD="triggered")
    assert [it["reason"] for it in laggard.table("anomalies")] == [" two words"]


def planted(laggard, program, *rows):
    """The incidents of a run whose anomalies are these: a detector, a start, a length in ms."""
    laggard.record(program, "misuse", LAGGARD="triggered")
    (path,) = laggard.output.glob("anomalies/*.arrow")
    table = pyarrow.ipc.open_file(path.read_bytes()).read_all()
    (like,) = table.to_pylist()
    with pyarrow.ipc.new_file(str(path), table.schema) as writer:
        for detector, start, length, *copies in rows:
            row = like | {"detector": detector, "reason": f"{detector} {start}", "context": 0}
            row |= {"reason": "again"} if detector == "application" else {}
            row |= {"start_ns": like["start_ns"] + start * MS, "duration_ns": length * MS}
            row |= {"value": length * MS, "usual": 0}
            one = pyarrow.Table.from_pylist([row], table.schema)
            writer.write_table(one.take([0] * (copies or [1])[0]))
    return [it["reason"] for it in laggard.report()["triggered"]["incidents"]]


def test_an_incident_is_told_by_what_lost_the_time_and_not_by_what_coincided(laggard, program):
    slight = [("region", 0, 5000), ("region", 100, 11), ("lateness", 4990, 12)]
    inner = [("region", 10_000, 4000), ("region", 10_001, 11), ("region", 10_100, 3800)]
    many = [("mpi", 20_000, 3000), *[("region", 20_000 + 300 * it, 299 - it) for it in range(10)]]
    told = planted(laggard, program, *slight, *inner, *many)
    assert told == ["region 0", "region 10100", "region 20000"]


def test_the_worst_anomaly_is_listed_however_many_came_before(laggard, program):
    rows = [("region", 0, 11, 1 << 19), ("region", 1000, 500), ("user", 2000, 1)]
    assert planted(laggard, program, *rows) == ["user 2000", "region 1000", "region 0"]


def test_repeated_requests_hide_no_anomaly(laggard, program):
    rows = [("application", start, 0) for start in range(1100)] + [("region", 2000, 500)]
    assert planted(laggard, program, *rows)[:3] == ["again", "region 2000", "again"]


def test_the_report_says_when_the_recorder_had_forgotten_the_start(laggard, program):
    for size, is_whole in [("64K", False), ("16M", True)]:
        laggard.output = laggard.directory / size
        (incident,) = run(laggard, program, "crowded", triggers=f"recorder={size}")["incidents"]
        with timing():
            assert (incident["name"], incident["kept"]) == ("outer", True)
        text = laggard.text()
        with timing():
            assert incident["kept_from_start"] == is_whole == ("only its end" not in text)
        assert ("raise recorder" in text) != is_whole
