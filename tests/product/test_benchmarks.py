"""The benchmarks' harness: its statistics, its runner, and the page that it generates."""

import json
import shutil
import subprocess
import sys
from functools import partial
from itertools import count

import pytest

from conftest import require
from measure import results
from measure.bench import BENCHES
from measure.command import Command, Dropped, Failed, execute, whole_report
from measure.turns import Sample, Turns, interleave

NAMES = {path.stem for path in BENCHES.glob("suite/[a-z]*.py")}


def harness(*words):
    command = [sys.executable, "-B", BENCHES / "run.py", *words]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_page_matches_the_stored_results():
    page = results.PAGE.read_text()
    assert page == results.with_results(page), "run `python3 benches/run.py --doc`"
    assert sorted(results.MARKED.findall(page)) == sorted(NAMES)


def test_stored_results_are_of_known_benchmarks_and_have_whole_rows():
    for path in results.RESULTS.iterdir():
        assert path.stem in NAMES
        for table in json.loads(path.read_text())["tables"]:
            assert {len(row) for row in table["rows"]} == {len(table["columns"])}, path.name


def test_a_stored_table_reaches_the_page_with_its_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "RESULTS", tmp_path)
    page = "Before\n<!-- results: it -->\nstale\n<!-- end -->\nAfter\n"
    assert "Not measured yet" in results.with_results(page)
    cell = Sample([5, 1, 3, 2, 4], 5).cell(".1f", ranged=True)
    results.store("it", [results.Table("Times", ["A", "B", "C"], [["x", "", cell]], 5).stored()])
    assert results.with_results(page) == (
        f"Before\n<!-- results: it -->\nTimes *({results.machine()}; 5 turns)*:\n\n"
        "| A | B | C |\n|---|---|---|\n| x | | 3.0 (2.0 to 4.0) |\n\n<!-- end -->\nAfter\n"
    )


def test_ratios_are_paired_within_a_turn():
    # The machine's speed drifts, and one run is disturbed. A ratio of medians would be 2.2.
    times = [(1, 90), (2, 2.2), (4, 4.4), (8, 8.8), (16, 17.6)]
    turns = Turns([{"bare": bare, "tool": tool} for bare, tool in times])
    assert turns.ratio("tool", "bare", float).quartiles == pytest.approx((1.1, 1.1, 1.1))


def test_each_turn_runs_every_variant_once_in_a_changing_order():
    clock = count()
    turns = interleave({name: partial(next, clock) for name in "abc"}, 200)
    assert all(time // 3 == at for at, turn in enumerate(turns.taken) for time in turn.values())
    assert len({tuple(sorted(turn, key=turn.get)) for turn in turns.taken}) == 6


@pytest.mark.parametrize("drops, expected", [(0, "2.0"), (1, "2.0"), (2, "dropped")])
def test_runs_that_drop_do_not_count(drops, expected):
    runs = count()

    def tool():
        if next(runs) < drops:
            raise Dropped
        return 2

    sample = interleave({"bare": lambda: 1, "tool": tool}, 4).ratio("tool", "bare", float)
    cell = sample.cell(".1f")
    assert len(sample.values) == 4 - drops and getattr(cell, "text", cell) == expected


@pytest.mark.parametrize("dropped, complete", [(1, True), (0, False)])
def test_a_recording_that_is_not_whole_is_refused(tmp_path, dropped, complete):
    require(shutil.which("time"), "GNU time")
    report = json.dumps({"dropped": dropped, "complete": complete, "warnings": []})
    (laggard := tmp_path / "laggard").write_text(f"#!/bin/sh\necho '{report}'\n")
    laggard.chmod(0o755)
    with pytest.raises(Dropped):
        whole_report(laggard, tmp_path)


def test_a_command_gives_its_own_figure_memory_and_bytes(tmp_path):
    require(shutil.which("time"), "GNU time")
    code = "b = b'x' * (64 << 20); open('run', 'w').write('abc'); print('took 1, took 2.5')"
    outcome = execute(Command([sys.executable, "-c", code], figure=r"took ([\d.]+)"), tmp_path)
    assert (outcome.figure, outcome.written_bytes) == (2.5, 3) and 64 < outcome.peak_mib < 100
    for command in [Command(["false"]), Command(["true"], figure="took (.*)")]:
        with pytest.raises(Failed):
            execute(command, tmp_path)


def test_the_names_are_listed_on_request_and_after_a_wrong_one():
    for name, status in [("list", 0), ("loops,lops", 1)]:
        done = harness(name)
        assert {line.split()[0] for line in done.stdout.splitlines()} == NAMES
        assert done.returncode == status


def test_a_benchmark_without_its_programs_is_skipped(tmp_path, monkeypatch):
    monkeypatch.delenv("BOTS", raising=False)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/laggard").touch()
    page = results.PAGE.read_text()
    done = harness("tasks", "--stage", tmp_path)
    assert done.returncode == 0 and "skipped" in done.stdout and "BOTS" in done.stdout
    assert results.PAGE.read_text() == page
