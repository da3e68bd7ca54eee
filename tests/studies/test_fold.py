"""`laggard fold`, on a region in which page faults begin at a known point."""

import csv

import pytest

import pages
from conftest import require
from harness import line_of, rewrite
from stalls import timing
from test_bursts import phases, result
from test_counters import check

CALM, TOUCHING = (line_of("phases.c", marker) for marker in ["calm", "touching"])


def record(laggard, scenario, *flags, size=1):
    require(check(laggard, LAGGARD_SAMPLES=1)["ok"], "perf_event_open")
    program = phases(laggard, "gcc")
    laggard.cli("run", "-o", laggard.output, "--samples", *flags, program, scenario, size, 120)


def faults(laggard, *flags):
    (fold,) = result(laggard, "fold", laggard.output, *flags)["folds"]
    return fold, next(it for it in fold["counters"] if it["counter"] == "page-faults")


def test_folding_finds_a_change_inside_a_region_or_a_cluster(laggard):
    record(laggard, "changing", "--counters=page-faults,task-clock")
    for flags, name in [([], "step"), (["--region=step"], "step"), (["--cluster=0"], "cluster 0")]:
        fold, counter = faults(laggard, *flags)
        with timing():
            assert len(counter["phases"]) == 2
        calm, touching = counter["phases"]
        with timing():
            assert fold["name"] == name and calm["to"] == pytest.approx(0.6, abs=0.08)
            assert calm["relative"] < 0.15 and CALM in calm["line"] and TOUCHING in touching["line"]
            assert counter["per_second"] * fold["mean_ns"] / 1e9 == pytest.approx(100, abs=2)
        assert CALM in fold["lines"][0]["line"] and TOUCHING in fold["lines"][-1]["line"]
    lines = result(laggard, "bursts", laggard.output)["clusters"][0]["lines"]
    assert CALM in lines[0]["name"] and TOUCHING in lines[1]["name"]

    printed = laggard.cli("fold", laggard.output, "--csv").stdout.splitlines()
    curve = [float(it["y"]) for it in csv.DictReader(printed) if it["counter"] == "page-faults"]
    with timing():
        assert (
            len(curve) == 1000 and curve[400] < 0.05 and curve[800] == pytest.approx(0.5, abs=0.15)
        )
    sections = {it["id"]: it["blocks"] for it in pages.data(pages.write(laggard))["sections"]}
    titles = ["step: rates", "step: folded samples", "step: source lines"]
    assert [it["title"] for it in sections["folding"] if it["kind"] == "plot"] == titles

    assert '"step"' in laggard.cli("fold", laggard.output, "--region=stop", status=1).stderr
    assert "no cluster 99" in laggard.cli("fold", laggard.output, "--cluster=99", status=1).stderr
    before = laggard.cli("fold", laggard.output).stdout
    laggard.cli("pack", laggard.output)
    assert laggard.cli("fold", laggard.output).stdout == before


def test_a_steady_region_has_one_phase(laggard):
    record(laggard, "steady", "--counters=page-faults")
    (phase,) = faults(laggard)[1]["phases"]
    with timing():
        assert phase["relative"] == pytest.approx(1, abs=0.05) and TOUCHING in phase["line"]

    rewrite(laggard.output / "sampled_instances", lambda _: {"before": None, "count": None})
    (fold,) = result(laggard, "fold", laggard.output)["folds"]
    assert fold["counters"] == [] and "page-faults has no curve" in fold["notes"][0]


def test_stray_events_do_not_shape_the_curve(laggard):
    """Of 4,080 faults, 120 begin an instance. The rest are in the last 40% of some."""
    record(laggard, "strays", "--counters=page-faults", size=3)
    printed = laggard.cli("fold", laggard.output, "--csv").stdout.splitlines()
    with timing():
        assert float(list(csv.DictReader(printed))[300]["y"]) == pytest.approx(0.03, abs=0.1)


def test_time_that_has_no_samples_is_told(laggard):
    record(laggard, "steady")
    rewrite(laggard.output / "samples", lambda row: {"time_ns": 10 * row["time_ns"]})
    rewrite(
        laggard.output / "sampled_instances",
        lambda row: {it: 10 * row[it] for it in ["start_ns", "duration_ns"]},
    )
    (fold,) = result(laggard, "fold", laggard.output)["folds"]
    assert "Samples cover about" in fold["notes"][-1]


def test_without_counters_there_are_still_lines(laggard):
    record(laggard, "changing")
    text = laggard.cli("fold", laggard.output).stdout
    assert text.index(CALM) < text.index(TOUCHING) < text.index("record with --counters")


def test_in_python_a_samples_function_is_the_sampled_one(laggard, package):
    record(laggard, "changing", "--stacks")
    runs = package.open(laggard.output)
    for table in ["samples", "stacks", "hot_spots"]:
        functions = set(runs.arrow(table)["function"].to_pylist())
        assert {"calm", "touching"} <= functions, table
    lines = runs.sql("select distinct name, line from samples where function = 'calm'").fetchall()
    assert ("step", int(CALM.partition(":")[2])) in lines
