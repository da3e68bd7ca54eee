"""`laggard bursts`, `track` and `top`, on programs whose phases are planted."""

import csv
import json
import shutil
import time
from collections import Counter

import pytest

import pages
from conftest import require
from harness import line_of, near, rewrite
from stalls import timing
from test_counters import check

SITES = [line_of("phases.c", marker) for marker in ["sparse", "second", "first"]]


def phases(laggard, compiler="clang"):
    """Only Clang gives each barrier its line."""
    require(shutil.which(compiler), compiler)
    laggard.compiler = compiler
    return laggard.build("phases.c", "-fopenmp", linked=True)


def result(laggard, command, *arguments):
    return json.loads(laggard.cli(command, *arguments, "--json").stdout)


def rows(laggard, *flags):
    printed = laggard.cli("bursts", laggard.output, "--csv", *flags).stdout
    return list(csv.DictReader(printed.splitlines()))


def main_clusters(found):
    """A stall of the machine can make a small one."""
    return [it for it in found["clusters"] if it["share"] > 0.08]


def is_recovered(bursts):
    """Whether most of each phase is in a cluster of its own."""
    found = set()
    for site in SITES:
        labels = Counter(it["cluster"] for it in bursts if site in it["site"])
        ((label, count),) = labels.most_common(1)
        found |= {label} if count >= 0.75 * labels.total() and label != "-1" else set()
    return len(found) == len(SITES)


def test_refinement_finds_phases_of_different_density(laggard):
    laggard.run(phases(laggard), "uneven")
    found = result(laggard, "bursts", laggard.output)
    sparse, second, first = main_clusters(found)
    for cluster, site, ms in zip([sparse, second, first], SITES, [24, 6.5, 5], strict=True):
        with timing():
            assert site in cluster["sites"][0]["name"] and near(cluster["mean_ns"], ms)
            assert cluster["score"] > 0.8
    assert found["dimensions"] == ["log duration"]
    assert "Without the hardware counters" in laggard.cli("bursts", laggard.output).stdout

    bursts = rows(laggard)
    assert is_recovered(bursts) and len(bursts) == found["bursts"]
    assert sum(any(site in it["site"] for site in SITES) for it in bursts) == 2 * 3 * 60
    assert not is_recovered(rows(laggard, "--eps=0.001")) and not is_recovered(
        rows(laggard, "--eps=0.5")
    )
    only_long = result(laggard, "bursts", laggard.output, "--keep=duration_ms=15..")
    assert [SITES[0] in it["sites"][0]["name"] for it in main_clusters(only_long)] == [True]

    saved = laggard.directory / "bursts.csv"
    saved.write_text(laggard.cli("bursts", laggard.output, "--csv").stdout)
    again = main_clusters(result(laggard, "bursts", saved, "--keep=duration_ms=1.."))
    assert all(site in it["sites"][0]["name"] for it, site in zip(again, SITES, strict=True))

    sections = {it["id"]: it["blocks"] for it in pages.data(pages.write(laggard))["sections"]}
    (plot,) = [it for it in sections["bursts"] if it["kind"] == "plot"]
    assert {"cluster 0", "cluster 1", "cluster 2"} <= {it["name"] for it in plot["series"]}
    assert "--samples" in sections["folding"][0]["command"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_one_phase_is_one_cluster_and_does_not_move(laggard, compiler):
    laggard.run(phases(laggard, compiler), "even", 1, 80)
    (cluster,) = main_clusters(result(laggard, "bursts", laggard.output))
    with timing():
        assert near(cluster["mean_ns"], 8) and 130 <= cluster["bursts"] <= 160
    assert "(barrier): did not move" in " ".join(
        laggard.cli("track", laggard.output).stdout.split()
    )


def test_counters_give_the_same_bursts_and_hardware_ones_their_ipc(laggard):
    require(check(laggard, LAGGARD_COUNTERS="page-faults")["ok"], "perf_event_open")
    events = "task-clock,page-faults,minor-faults"
    laggard.run(phases(laggard), "uneven", 1, 30, LAGGARD_COUNTERS=events)
    found = result(laggard, "bursts", laggard.output)
    assert found["dimensions"] == ["log duration", "on_cpu", "log page-faults"]
    with timing():
        assert is_recovered(rows(laggard)) and found["clusters"][0]["on_cpu"] < 0.1
    assert "duration and software counters" in found["notes"][0]

    def hardware(row):
        """Long bursts have twice the IPC, and stall a quarter of the time. All had half a turn."""
        is_long = row["duration_ns"] > 15e6
        event, count = {
            "task-clock": ("cycles", row["duration_ns"]),
            "page-faults": ("instructions", row["duration_ns"] * (2 if is_long else 1)),
            "minor-faults": ("stalled-cycles-backend", row["duration_ns"] // 4 * is_long),
        }[row["event"]]
        return {"event": event, "count": count, "enabled_ns": 2, "running_ns": 1}

    rewrite(laggard.output / "burst_counters", hardware)
    found = result(laggard, "bursts", laggard.output)
    assert (found["dimensions"], found["notes"]) == (["log instructions", "ipc"], [])
    sparse = found["clusters"][0]
    assert (sparse["ipc"], sparse["per_second"]["cycles"]) == pytest.approx((2, 2e9))
    assert sparse["cpi_stack"].pop("frontend") is None
    assert sparse["cpi_stack"] == pytest.approx({"backend": 0.125, "other": 0.375}, rel=1e-4)
    assert "back-end stalls 0.1" in laggard.cli("bursts", laggard.output).stdout


def test_the_bursts_of_ranks_end_at_their_calls(laggard):
    pages.imported(laggard, "ring", ranks=8, iterations=50)
    found = result(laggard, "bursts", laggard.output)
    with timing():
        assert found["threads"] == 8 and found["score"] > 0.9
    assert found["clusters"][0]["sites"][0]["name"].startswith("MPI_")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_tracking_pairs_phases_across_sizes(laggard, compiler):
    """The phase that grows passes another, which is then nearer to where it was."""
    for name, size in [("small", 1), ("large", 2)]:
        laggard.output = laggard.directory / name
        laggard.run(phases(laggard, compiler), "uneven", size, 40)
    tracks = result(laggard, "track", "small", "large", "--html", "tracks.html")["tracks"]
    means = [[stage["figures"]["mean_ns"] for stage in it["stages"]] for it in tracks[:3]]
    planted = [(24, 24), (5, 10), (6.5, 6.5)]
    with timing():
        assert all(
            near(*both) for it in zip(means, planted, strict=True) for both in zip(*it, strict=True)
        )
    headlines = " ".join(laggard.cli("track", "small", "large").stdout.split()).split("Track ")
    assert "duration x" in headlines[2] and "did not move" in headlines[3]
    printed = laggard.cli("track", "small", "large", "--csv").stdout.splitlines()
    assert [it["input"] for it in csv.DictReader(printed)][:2] == ["small", "large"]
    blocks = pages.data(laggard.directory / "tracks.html")["sections"][0]["blocks"]
    assert blocks[-1]["series"][1]["x"] == ["1. small", "2. large"]


def test_tracking_follows_a_phase_through_time(laggard):
    laggard.run(phases(laggard), "even", 2, 80)
    track = result(laggard, "track", laggard.output, "--windows=3")["tracks"][0]
    first, _, last = (stage["figures"]["mean_ns"] for stage in track["stages"])
    with timing():
        assert near(first, 8) and near(last, 16)


def test_top_classifies_new_bursts_by_the_clusters_of_earlier_ones(laggard):
    command = [laggard.command, "run", "-o", laggard.output, phases(laggard), "uneven", 1, 130]
    with laggard.start(*command) as job:
        while not laggard.output.joinpath("laggard.job").exists():
            time.sleep(0.01)
        views = [
            json.loads(it)
            for it in laggard.cli("top", "--json", laggard.output).stdout.splitlines()
        ]
        assert job.wait() == 0
    running = [it["bursts"] for it in views if it["bursts"] and not it["complete"]]
    latest = [it for it in running if it["classified"] > 0][-1]
    assert latest["recent"] == latest["sampled"] + latest["classified"]
    with timing():
        assert all(it["sites"][0]["share"] > 0.9 for it in main_clusters(latest))
    assert {site for site in SITES if site in str(main_clusters(latest))} == set(SITES)
    with timing():
        assert views[-1]["bursts"]["recent"] >= 2 * 3 * 130 - 2
    assert "in clusters found among" in laggard.cli("top", laggard.output).stdout


def test_bursts_that_hold_little_of_the_time_say_so(laggard):
    laggard.run(phases(laggard), "even", 1, 20)
    held_ns = sum(int(it["duration_ns"]) for it in rows(laggard))
    rewrite(laggard.output / "processes", lambda _: {"duration_ns": 1000 * held_ns})
    found = result(laggard, "bursts", laggard.output)
    assert found["coverage"] == pytest.approx(0.001, rel=0.05)
    assert "only 0.1% of their threads' time" in found["notes"][-1]


def test_a_run_without_bursts_says_how_to_get_them(laggard):
    laggard.cli("run", "-o", laggard.output, "--mode=summary", phases(laggard), "even", 1, 2)
    for command in ["bursts", "track"]:
        assert "They need a trace" in laggard.cli(command, laggard.output, status=1).stderr
    assert "run --samples" in laggard.cli("fold", laggard.output, status=1).stderr
