"""Runs of format version 1, which every release must read as the first did."""

import csv
import json

import pytest

import stored

RUNS = ["threads", "threads-killed", "ranks", "ranks-killed"]
# Later releases may add keys, and word their warnings differently.
KEYS = {
    "regions": ["name", "count", "total_ns", "p50_ns", "p99_ns"],
    "origins": ["rank", "thread", "region", "site", "count", "delay_ns", "wait_ns", "cause"],
    "locality": ["object", "samples", "local", "remote", "unknown"],
}


def findings(report):
    lists = {name: [[row[key] for key in KEYS[name]] for row in report[name]] for name in KEYS}
    return report["complete"], report["dropped"], lists


@pytest.mark.parametrize("form", ["", "-packed"])
@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_gives_its_stored_results(laggard, name, form):
    run, home = stored.restore(laggard, name + form), stored.unpacked(laggard)
    expected = json.loads((home / f"{name}.json").read_text())
    top = json.loads(laggard.cli("top", run, "--once", "--json").stdout)
    for report in [laggard.report(), laggard.report("--replay"), top]:
        assert findings(report) == findings(expected)

    late = expected["origins"][0]
    assert (late["rank" if "ranks" in name else "thread"], late["count"]) == (1, 6)
    assert expected["complete"] == ("killed" not in name)
    if "ranks" in name:
        rows = list(csv.DictReader((home / f"{name}.csv").read_text().splitlines()))
        found = csv.DictReader(laggard.cli("steps", run, "--csv").stdout.splitlines())
        assert [{key: row[key] for key in rows[0]} for row in found] == rows
        assert len(rows) == 3 * 6 * 3


@pytest.mark.parametrize("form", ["", "-packed"])
def test_a_stored_graph_of_tasks_gives_its_stored_results(laggard, form):
    stored.restore(laggard, "tasks" + form)
    expected = json.loads((stored.unpacked(laggard) / "tasks.json").read_text())
    for report in [laggard.report(), laggard.report("--replay")]:
        assert findings(report) == findings(expected)
        for graph, kept in zip(report["tasks"], expected["tasks"], strict=True):
            assert all(graph[key] == kept[key] for key in ["work_ns", "critical_ns"])
    assert (expected["origins"][0]["level"], expected["origins"][0]["count"]) == ("task", 2)
