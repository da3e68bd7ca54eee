"""What `laggard report --html` writes, and where. test_page_browser.py opens it."""

import itertools
import re

import pytest

import pages
from harness import MS
from stored import restore


def rows(scene):
    """The events of a scene, by rank and step."""
    events = scene["events"]
    places = zip(*(itertools.accumulate(events[it]) for it in ["lane_by", "step_by"]), strict=True)
    return {place: row for row, place in enumerate(places)}


def test_the_events_have_the_steps_and_messages_of_laggard_steps(laggard):
    pages.imported(laggard, "ring", ranks=6, iterations=20, late=4, when=7, delay=500_000)
    timelines = pages.data(pages.write(laggard))["timelines"]
    (scene,), (anchor,) = timelines["scenes"], timelines["anchors"]
    steps, _ = laggard.steps(laggard.output)
    assert list(rows(scene)) == sorted((row["rank"], row["step"]) for row in steps)
    ranks = [rank for rank, _ in rows(scene)]
    sends = itertools.accumulate(scene["events"]["send_by"])
    ends = zip(sends, scene["events"]["receive"], strict=True)
    assert [(ranks[at + by] - ranks[at]) % 6 for at, by in ends] == [1] * 6 * 20
    assert ranks[anchor["row"]] == 4 and scene["events"]["own"][anchor["row"]] == 500_000


def delay_of(timelines):
    """That of the first finding's worst event."""
    anchor = timelines["anchors"][0]
    delays = timelines["scenes"][anchor["scene"]]["events"]["delays"]
    (delay,) = [it for it in delays if it["row"] == anchor["row"]]
    return delay


def test_a_delay_holds_up_as_many_ranks_for_as_long_as_its_finding_says(laggard):
    pages.imported(
        laggard, "ring", ranks=64, iterations=100, work=MS, late=37, when=10, delay=5 * MS
    )
    delay = delay_of(pages.data(pages.write(laggard))["timelines"])
    assert (delay["lane"], delay["ns"], delay["held"]) == (37, 5 * MS, 63)
    assert delay["held_ns"] == laggard.report()["origins"][0]["wait_ns"] == 63 * (5 * MS - 100)


def test_a_threads_worst_delay_has_one_size_and_one_time(laggard):
    restore(laggard, "threads")
    timelines, worst = (
        pages.data(pages.write(laggard))["timelines"],
        laggard.report()["origins"][0]["worst"],
    )
    assert (delay_of(timelines)["ns"], timelines["anchors"][0]["time"]) == (
        worst["delay_ns"],
        worst["at_ns"],
    )


def test_each_ranks_bar_is_as_long_as_its_run(laggard):
    restore(laggard, "ranks")
    (section,) = [it for it in pages.data(pages.write(laggard))["sections"] if it["id"] == "ranks"]
    (bars,) = [it for it in section["blocks"] if it["kind"] == "bars"]
    lengths = [sum(rank) for rank in zip(*(ns for _, ns in bars["series"]), strict=True)]
    assert max(lengths) == laggard.report()["mpi"][0]["elapsed_ns"]


def test_a_long_run_is_summed_but_keeps_its_worst_delay(laggard):
    pages.imported(laggard, "ring", ranks=8, iterations=12_000, late=3, when=9000, delay=50_000_000)
    timelines = pages.data(pages.write(laggard))["timelines"]
    (scene,), (anchor,) = timelines["scenes"], timelines["anchors"]
    kept = list(rows(scene))
    assert len(kept) < scene["total_events"] == 8 * 12_000 * 2 and scene["grids"]
    rank, step = kept[anchor["row"]]
    assert rank == 3 and scene["events"]["own"][anchor["row"]] == 50_000_000
    assert sum(abs(other - step) <= 200 for _, other in kept) == 8 * 201


def test_a_page_replaces_only_an_earlier_page(laggard):
    pages.imported(laggard, "ring")
    path = pages.write(laggard)
    whole = path.read_bytes()
    assert pages.write(laggard).read_bytes() == whole
    limited = f"ulimit -f 100; exec {laggard.command} report run --html {path}"
    assert "cannot write" in laggard.execute("sh", "-c", limited, status=1).stderr
    assert path.read_bytes() == whole and not list(laggard.directory.glob(".laggard-*"))
    path.write_text("my notes")
    refusal = laggard.cli("report", "run", "--html", path, status=1).stderr
    assert "is not an earlier report" in refusal and path.read_text() == "my notes"


@pytest.mark.parametrize(("name", "why"), [("no/such.html", "not found"), (".", "directory")])
def test_a_wrong_path_is_named(laggard, name, why):
    pages.imported(laggard, "ring")
    refusal = laggard.cli("report", "run", "--html", name, status=1).stderr
    assert re.search(f"cannot write {name}: .*{why}", refusal)


def test_a_damaged_table_costs_only_its_view(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "lasting")
    (path,) = (laggard.output / "spans").iterdir()
    path.write_bytes(b"not a table" * 100)
    data = pages.data(pages.write(laggard))
    assert data["findings"][0]["headline"].startswith("Thread 2 was late")
    assert any("the page lacks" in it and "spans" in it for it in data["warnings"])
