"""`laggard.open`, as installed."""

import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pyarrow.feather
import pytest

import stored
from consumers import LATEST_TASK, export, parquet
from harness import EXAMPLES, MS, near
from stalls import timing
from stored import first, restore

MANUAL = Path(__file__).parents[2] / "docs/guides/python.md"


def counts(runs):
    return dict(runs.sql('select name, sum("count") from profile group by name').fetchall())


@pytest.mark.parametrize("name", ["threads", "ranks", "threads-packed", "ranks-packed"])
def test_every_table_has_its_stored_rows_in_each_form(laggard, package, name):
    runs = package.open(restore(laggard, name))
    expected = stored.tables(laggard.output)
    assert runs.complete and runs.tables == list(expected)
    for table, rows in expected.items():
        joined = runs.arrow(table).to_pylist()
        assert [
            {key: row[key] for key in own} for row, own in zip(joined, rows, strict=True)
        ] == rows
        assert runs.polars(table).to_dicts() == joined
        assert runs.sql(f'from "{table}"').fetchall() == [tuple(row.values()) for row in joined]
        assert list(runs.pandas(table).get("process", [])) == [row["process"] for row in rows]


def test_names_are_those_of_the_report(laggard, package):
    runs = package.open(restore(laggard, "threads"))
    assert counts(runs) == laggard.counts()
    origins = runs.pandas("origins")
    origin = origins.nlargest(1, "wait_ns").iloc[0]
    assert (origin["thread"], origin["region_name"], origin["function"]) == (1, "solve", "relax")
    assert re.fullmatch(r"solve/relax keepsake.c:\d+/.*\(barrier\)", origin["path"])
    assert near(origins[origins["name"] == origin["name"]]["delay_ns"].sum(), 240)
    assert "grid" in runs.polars("locality")["object_name"].to_list()
    assert [table for (table,) in runs.sql("show tables").fetchall()] == runs.tables


def test_a_heap_block_has_the_reports_name(laggard, package):
    program = laggard.build(EXAMPLES / "heat.c", "-fopenmp", "-lm", linked=True)
    laggard.cli("run", "--memory", "-o", laggard.output, program, OMP_NUM_THREADS=2)
    blocks = {it["object"] for it in laggard.report()["locality"] if it["kind"] == "heap"}
    assert blocks and blocks <= set(package.open(laggard.output).polars("locality")["object_name"])
    samples = package.open(laggard.output).sql("from address_samples where source = 'timer'")
    functions = samples.aggregate("function, count(distinct line)").fetchall()
    assert dict(functions)["relax"] > 1


def test_an_origin_has_the_name_of_its_file(laggard, package):
    program = laggard.build("slow_writer.c", "-fopenmp", linked=True)
    laggard.cli("run", "--io", "-o", laggard.output, program, "write")
    query = "select file_name from origins order by io_ns desc nulls last limit 1"
    runs, path = package.open(laggard.output), str(laggard.directory / "slow.out")
    for source in [runs, parquet(export(laggard, "parquet")[0])]:
        assert source.sql(query).fetchall() == [(path,)]
    assert path in counts(runs) and "file_name" not in runs.arrow("sites").schema.names


@pytest.mark.parametrize("name", ["ranks-killed", "ranks-killed-packed", "threads-killed"])
def test_a_killed_run_is_read_as_repair_would_leave_it(laggard, package, name):
    run = restore(laggard, name)
    if "packed" not in name:
        spans = first(run, "spans")
        spans.write_bytes(spans.read_bytes()[:-30])
    before = stored.contents(run)
    with pytest.warns(UserWarning, match="incomplete"):
        runs = package.open(run)
    starts = runs.arrow("spans")["start_ns"].to_pylist()
    assert not runs.complete and stored.contents(run) == before
    laggard.cli("repair", run)
    assert starts == [row["start_ns"] for row in laggard.table("spans")] != []


def test_a_file_may_be_cut_at_any_byte(laggard, package):
    path = first(restore(laggard, "threads-killed"), "spans")
    with pytest.warns(UserWarning):
        runs = package.open(laggard.output)
    whole, starts, lengths = path.read_bytes(), runs.arrow("spans")["start_ns"].to_pylist(), []
    for size in [*range(17), *range(17, len(whole), 29), len(whole)]:
        for padding in [0, 4096]:
            path.write_bytes(whole[:size] + bytes(padding))
            rows = runs.arrow("spans").to_pydict().get("start_ns", [])
            assert padding or rows == starts[: len(rows)]
            lengths += [] if padding else [len(rows)]
    with timing():
        assert lengths == sorted(lengths) and len(set(lengths)) > 2


def test_many_runs_are_told_apart_by_a_column(laggard, package):
    for name, place in [("ranks", "a/x"), ("threads", "b/x"), ("ranks-packed", "b/it's [1]")]:
        shutil.copytree(stored.unpacked(laggard) / name, laggard.directory / place)
    runs = package.open(f"{laggard.directory}/?/*", laggard.directory / "b/it's [1]")
    assert runs.names == [f"{laggard.directory}/a/x", "it's [1]", f"{laggard.directory}/b/x"]
    query = "select run, count(*) from spans where name = ? group by run"
    assert dict(runs.sql(query, "solve").fetchall()) == dict(
        zip(runs.names, [18, 18, 6], strict=True)
    )
    twice = "select count(*) from processes a join processes b using (run)"
    assert runs.sql(twice).fetchall() == [(9 + 9 + 1,)]


def test_a_summary_has_a_profile_and_says_that_it_has_no_spans(laggard, package):
    laggard.record(laggard.build("regions.c", linked=True), "flood", 1000, LAGGARD="summary")
    runs = package.open(laggard.output)
    assert counts(runs) == laggard.counts() and sum(counts(runs).values()) == 1000
    with pytest.raises(KeyError, match="no table 'spans', only .*profile"):
        runs.pandas("spans")


def test_tasks_have_their_sites_and_edges(laggard, package):
    laggard.run(laggard.build(EXAMPLES / "pipeline.c", linked=True))
    runs = package.open(laggard.output)
    assert {"tasks", "task_edges", "task_sites", "task_graphs"} < set(runs.tables)
    assert counts(runs) == laggard.counts()
    assert runs.sql(LATEST_TASK).fetchall() == [("filter (task)", 40)]


def test_awkward_names_stay_text(laggard, package):
    laggard.record(laggard.build("faults.c", linked=True), "awkward_names")
    runs = package.open(laggard.output)
    assert Counter(runs.polars("spans")["name"]) == laggard.counts()
    assert runs.sql("from spans where name = ?", "' or 1=1 --").fetchall() == []


def test_an_empty_run_has_no_tables(laggard, package):
    laggard.output.mkdir()
    (laggard.output / "laggard.job").write_text("job\n")
    with pytest.warns(UserWarning, match="incomplete"):
        assert package.open(laggard.output).tables == []


def test_what_cannot_be_read_is_named(laggard, package):
    for path, why in [(laggard.output, "does not exist"), (laggard.directory, "no laggard.job")]:
        with pytest.raises(package.RunError, match=why):
            package.open(path)
    path = first(restore(laggard, "threads"), "spans")
    table, whole = pyarrow.feather.read_table(path, memory_map=False), path.read_bytes()
    path.write_bytes(whole[:8] + b"\xff" * 200 + whole[208:])
    with pytest.raises(package.RunError, match=f"{path}: it is damaged"):
        package.open(laggard.output).arrow("spans")
    pyarrow.feather.write_feather(table.replace_schema_metadata({"laggard.format": "2"}), path)
    with pytest.raises(package.RunError, match="later release"):
        package.open(laggard.output).arrow("spans")


def test_a_missing_package_is_named_and_annotating_needs_none(laggard, package):
    script = "import laggard; laggard.flush(); print('ok'); laggard.open('.')"
    result = laggard.execute(sys.executable, "-BSc", script, status=1)
    assert result.stdout == "ok\n" and "pip install pyarrow" in result.stderr


def test_the_manuals_example_finds_the_late_thread(laggard, package, monkeypatch):
    restore(laggard, "threads").rename(laggard.directory / "laggard-app-1")
    monkeypatch.chdir(laggard.directory)
    names = {}
    exec(re.search("```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], names)
    ((run, thread, _, late_ms), _) = names["late"].fetchall()
    assert (run, thread) == ("laggard-app-1", 1) and near(late_ms * MS, 240)
