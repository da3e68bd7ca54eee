"""`laggard export`: what all formats share, and Parquet and Hatchet."""

import shutil
import signal
import sys
import time
from collections import Counter

import pytest

import stored
from consumers import LATEST_TASK, export, hatchet, otf2, parquet, perfetto
from harness import EXAMPLES, near
from stalls import timing
from stored import first, restore

FORMATS = ["parquet", "perfetto", "otf2", "hatchet"]


def leftovers(laggard):
    return sorted(path.name for path in laggard.directory.iterdir() if path != laggard.output)


def counts(kind, path):
    """How often each name was entered, according to the format's own reader."""
    if kind == "parquet":
        return dict(parquet(path).sql("select name, count(*) from spans group by all").fetchall())
    if kind == "perfetto":
        query = "select name, count(*) n from slice where category is not null group by name"
        return dict(*perfetto(path, query))
    if kind == "otf2":
        return Counter(rest.split('"')[1] for record, _, _, rest in otf2(path) if record == "ENTER")
    return hatchet(path).dataframe.groupby("name")["count"].sum().to_dict()


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "name", ["threads", "ranks-packed", "threads-killed", "ranks-killed-packed"]
)
def test_each_reader_counts_what_the_report_does(laggard, kind, name):
    restore(laggard, name)
    path, said = export(laggard, kind)
    assert ("incomplete" in said) == ("killed" in name)
    assert counts(kind, path) == laggard.counts()


@pytest.mark.parametrize("kind", FORMATS)
def test_awkward_names_arrive_unchanged(laggard, kind):
    laggard.record(laggard.build("faults.c", linked=True), "awkward_names")
    assert counts(kind, export(laggard, kind)[0]) == laggard.counts()


def test_control_characters_and_quotes_arrive_unchanged(laggard):
    names = ["two\nlines", "\033[2J", 'a "b" \\', "'); drop table spans; --", "é漢🙂"]
    script = f"import laggard\nfor it in {names!r}:\n with laggard.region(it): pass"
    laggard.record(sys.executable, "-Bc", script, PYTHONPATH=laggard.prefix / "lib/python")
    recorded = {row["name"]: 1 for row in laggard.table("names") if row["name"]}
    assert len(recorded) == 5 and set(names[2:]) < recorded.keys()
    for kind in ["parquet", "perfetto", "hatchet"]:
        assert counts(kind, export(laggard, kind)[0]) == recorded
    trace = export(laggard, "otf2")[0] / "traces.otf2"
    printed = laggard.execute("otf2-print", trace).stdout
    assert all(f'Region: "{name}"' in printed for name in recorded)


def test_a_summary_gives_what_it_has(laggard):
    laggard.record(laggard.build("regions.c", linked=True), "flood", 1000, LAGGARD="summary")
    assert counts("hatchet", export(laggard, "hatchet")[0]) == laggard.counts()
    profile = parquet(export(laggard, "parquet")[0]).sql('select name, "count" from profile')
    assert dict(profile.fetchall()) == laggard.counts()
    path, said = export(laggard, "perfetto")
    assert "summary mode" in said and counts("perfetto", path) == {}
    path, said = export(laggard, "otf2", status=1)
    assert "summary mode" in said and not path.exists()


def test_an_empty_run_gives_an_empty_export_where_its_reader_takes_one(laggard):
    laggard.output.mkdir()
    (laggard.output / "laggard.job").write_text("job\n")
    for kind in ["otf2", "hatchet"]:
        assert "cannot read an empty" in export(laggard, kind, status=1)[1]
    assert leftovers(laggard) == []
    path, said = export(laggard, "parquet")
    assert "nothing was recorded" in said and list(path.iterdir()) == []
    assert counts("perfetto", export(laggard, "perfetto")[0]) == {}


@pytest.mark.parametrize("name", ["threads", "ranks-packed"])
def test_parquet_has_every_row_of_every_table(laggard, name):
    expected = stored.tables(restore(laggard, name))
    database = parquet(export(laggard, "parquet")[0])
    for table, rows in expected.items():
        found = database.sql(f'from "{table}"')
        found = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
        assert [
            {key: row[key] for key in own} for row, own in zip(found, rows, strict=True)
        ] == rows


def test_parquet_has_the_analysis_of_a_run_that_lacked_it(laggard):
    assert not (restore(laggard, "ranks") / "waits").exists()
    database = parquet(export(laggard, "parquet")[0])
    named = "rank_origins o join labels using (process, context)"
    first = database.sql(f"select o.rank, name from {named} order by wait_ns desc").fetchall()[0]
    origin = laggard.report()["origins"][0]
    assert first == (1, origin["call"])


def test_parquet_is_partitioned_by_run(laggard):
    places = {"ranks": "a/x", "threads": "b/x", "ranks-packed": "it's 50%=*"}
    for name, place in places.items():
        shutil.copytree(stored.unpacked(laggard) / name, laggard.directory / place)
    laggard.cli("export", *places.values(), "--format", "parquet", "-o", "all")
    database = parquet(laggard.directory / "all")
    solves = database.sql("select run, count(*) from spans where name = 'solve' group by run")
    assert dict(solves.fetchall()) == {"a/x": 18, "b/x": 6, "it's 50%=*": 18}
    origin = database.sql("select run, thread, region_name from origins order by wait_ns desc")
    with timing():
        assert origin.fetchall()[0] == ("b/x", 1, "solve")
    twice = ["export", "a/x", "b/../a/x", "--format", "parquet", "-o", "twice"]
    assert "given twice" in laggard.cli(*twice, status=1).stderr


@pytest.mark.parametrize("example", ["pipeline.c", "wavefront.c"])
def test_tasks_are_in_every_format(laggard, example):
    laggard.run(laggard.build(EXAMPLES / example, "-fopenmp", linked=True), OMP_NUM_THREADS=3)
    paths = {kind: export(laggard, kind)[0] for kind in FORMATS}
    assert all(counts(kind, path) == laggard.counts() for kind, path in paths.items())
    edges = Counter(row["kind"] for row in laggard.table("task_edges"))
    arrows = "select name, count(*) as n from flow join slice on slice.id = slice_in group by name"
    assert dict(*perfetto(paths["perfetto"], arrows)) == edges != {}
    if example == "pipeline.c":
        assert parquet(paths["parquet"]).sql(LATEST_TASK).fetchall() == [("filter (task)", 40)]


def test_hatchet_finds_the_late_rank_and_agrees_with_the_sums(laggard):
    restore(laggard, "ranks")
    frame = hatchet(export(laggard, "hatchet")[0])
    solve = frame.dataframe[frame.dataframe["name"] == "solve"].droplevel("node")["time"]
    assert solve.idxmax() == 1 and near((solve[1] - solve[0]) * 1e9, 240)
    given = frame.dataframe["time (inc)"].to_dict()
    frame.dataframe = frame.dataframe.sort_index()
    frame.exc_metrics = ["time"]
    frame.update_inclusive_columns()
    assert frame.dataframe["time (inc)"].to_dict() == pytest.approx(given)
    assert "MPI_Allreduce" in frame.tree()


def test_hatchet_has_the_time_for_which_locks_were_held(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "critical")
    times = hatchet(export(laggard, "hatchet")[0]).dataframe.groupby("name")["time (inc)"].sum()
    held = [it for it in laggard.report()["regions"] if it["kind"] in ["lock", "critical"]]
    assert len(held) == 2
    assert all(times[it["name"]] * 1e9 == pytest.approx(it["total_ns"]) for it in held)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_failure_leaves_nothing_and_nothing_is_overwritten(laggard, kind):
    restore(laggard, "ranks")
    words = [laggard.command, "export", laggard.output, "--format", kind, "-o", "out"]
    assert "too large" in laggard.execute("prlimit", "--fsize=300", *words, status=1).stderr
    assert leftovers(laggard) == []
    (laggard.directory / "out").write_text("mine")
    assert "exists already" in laggard.execute(*words, status=1).stderr
    assert (laggard.directory / "out").read_text() == "mine"
    path = first(laggard.output, "names")
    path.write_bytes(path.read_bytes()[:8] + b"\xff" * 200 + path.read_bytes()[208:])
    assert str(path) in export(laggard, kind, status=1)[1]
    assert leftovers(laggard) == ["out"]


def test_a_wrong_call_has_status_2(laggard):
    assert "only --format parquet" in export(laggard, "otf2", "another", status=2)[1]
    assert "only --format otf2" in export(laggard, "hatchet", "--world", 1, status=2)[1]


def test_an_interruption_leaves_nothing(laggard):
    laggard.record(
        laggard.build("regions.c", linked=True), "flood", 5_000_000, LAGGARD_ON_FULL="wait"
    )
    words = ["export", laggard.output, "--format", "perfetto", "-o", "out"]
    with laggard.start(laggard.command, *words) as process:
        while not leftovers(laggard) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate()[1]
    assert leftovers(laggard) == []


@pytest.mark.full
def test_memory_does_not_grow_with_the_run(laggard):
    """The smaller run already fills what is sorted at once. Reading ahead takes up to 16 MiB."""
    peaks = {kind: [] for kind in FORMATS}
    for iterations in [25_000, 75_000]:
        shutil.rmtree(laggard.output, ignore_errors=True)
        trace = laggard.simulate("halo", ranks=2, iterations=iterations, functions=1)
        laggard.cli("import", trace, "-o", laggard.output)
        for kind, kibibytes in peaks.items():
            words = ["export", laggard.output, "--format", kind, "-o", f"{kind}-{iterations}"]
            timed = laggard.execute("time", "-f", "%M", laggard.command, *words)
            kibibytes.append(int(timed.stderr.split()[-1]))
    assert all(large < small + 16 * 1024 for small, large in peaks.values()), peaks
