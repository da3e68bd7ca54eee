"""A run opens in other people's readers, and outlives its program."""

import shutil
import signal
import time

import polars
import pyarrow.ipc
import pytest

from harness import line_of
from stalls import timing

RELAX = f"relax {line_of('teams.c', 'relax')}"


def test_pyarrow_and_polars_agree_on_every_table(laggard):
    laggard.run(laggard.build("mixed.c", "-fopenmp", linked=True), "straddling")
    tables = [path for path in laggard.output.iterdir() if path.is_dir()]
    assert {"spans", "slices", "profile", "names", "sites", "modules"} <= {t.name for t in tables}
    for table in tables:
        assert polars.scan_ipc(table / "*.arrow").collect().to_dicts() == laggard.table(table.name)
        reader = pyarrow.ipc.open_file(next(table.glob("*.arrow")))
        reader.read_all().validate(full=True)
        assert reader.schema.metadata[b"laggard.format"] == b"1"
        assert all(field.metadata[b"unit"] for field in reader.schema)


def test_the_report_is_what_polars_computes_from_the_spans(laggard):
    laggard.record(laggard.build("regions.c", linked=True), "flood", 50_000)
    spans, names = (polars.read_ipc(laggard.output / t / "*.arrow") for t in ["spans", "names"])
    times = spans.join(names, on=["process", "context"]).filter(name="empty")["duration_ns"]
    region = laggard.regions()["empty"]
    assert (region["count"], region["total_ns"]) == (len(times), times.sum())
    assert region["p50_ns"] == pytest.approx(times.median(), rel=0.02, abs=1)


def test_metadata_describes_the_run_and_keeps_no_secret(laggard):
    program = laggard.build("teams.c", "-fopenmp")
    laggard.run(program, "alone", "two words", OMP_NUM_THREADS=3, API_TOKEN="hunter2")
    assert laggard.table("processes")[0]["command"] == f"{program} alone 'two words'"
    settings = {row["name"]: row["value"] for row in laggard.table("settings")}
    assert (settings["LAGGARD"], settings["OMP_NUM_THREADS"]) == ("auto", "3")
    assert "hunter2" not in settings.values()
    (module,) = [row for row in laggard.table("modules") if row["path"] == str(program)]
    assert f"Build ID: {module['build_id']}" in laggard.execute("readelf", "-n", program).stdout


def test_summary_mode_keeps_the_worst_slices(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "many", LAGGARD="summary")
    assert len(laggard.table("slices")) == 64 * 2
    assert not (laggard.output / "spans").exists()


@pytest.mark.parametrize("how", ["run", "linked"])
def test_sites_outlive_the_binary_and_the_directory(laggard, how):
    laggard.compiler = "clang"
    built = laggard.build("teams.c", "-fopenmp", linked=how == "linked")
    program = shutil.copy(built, laggard.directory)
    (laggard.run if how == "run" else laggard.record)(program, "lasting")
    shutil.copy(laggard.build("regions.c", linked=True), program)
    laggard.output = laggard.output.rename(laggard.directory / "moved")
    with timing():
        assert laggard.report()["origins"][0]["site"] == RELAX


def test_a_rebuilt_binary_is_never_asked_for_lines(laggard):
    laggard.compiler = "clang"
    program = shutil.copy(laggard.build("teams.c", "-fopenmp", linked=True), laggard.directory)
    laggard.record(program, "lasting", LAGGARD_RESOLVE=0)
    shutil.copy(laggard.build("teams.c", "-fopenmp", "-O0"), program)
    report = laggard.report()
    with timing():
        assert report["origins"][0]["site"].startswith("teams+0x")
    assert any("rebuilt" in warning for warning in report["warnings"])


@pytest.mark.parametrize(
    ("flags", "site"), [(["-g0"], "relax"), (["-s"], "teams+0x"), (["-no-pie", "-fno-pie"], RELAX)]
)
def test_sites_say_what_the_binary_allows(laggard, flags, site):
    laggard.run(laggard.build("teams.c", "-fopenmp", *flags), "lasting")
    report = laggard.report()
    with timing():
        assert report["origins"][0]["site"].startswith(site)
    assert any("build with -g" in text for text in report["warnings"]) == (site != RELAX)


def test_a_separate_debug_file_is_found(laggard):
    program = shutil.copy(laggard.build("teams.c", "-fopenmp"), laggard.directory)
    laggard.execute("objcopy", "--only-keep-debug", program, "teams.debug")
    laggard.execute("objcopy", "--strip-all", "--add-gnu-debuglink=teams.debug", program)
    laggard.run(program, "lasting")
    with timing():
        assert laggard.report()["origins"][0]["site"] == RELAX


def test_findings_are_on_disk_without_any_call_or_exit(laggard):
    laggard.compiler = "clang"
    program = laggard.build("teams.c", "-fopenmp", linked=True)
    with laggard.start(program, "endless", LAGGARD=1, LAGGARD_OUTPUT=laggard.output) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(2.5)
        process.send_signal(signal.SIGKILL)
    report = laggard.report()
    assert not report["complete"] and "incomplete" in report["warnings"][0]
    with timing():
        assert (report["origins"][0]["thread"], report["origins"][0]["site"]) == (2, RELAX)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[: len(data) // 2], "is cut short"),
        (lambda data: b"", "is cut short"),
        (lambda data: b"name,count\n" * 20, "not an Arrow file"),
        (
            lambda data: data.replace(b"\x01\0\0\0001\0", b"\x01\0\0\0009\0"),
            "a checksum does not match",
        ),
    ],
)
def test_a_damaged_table_is_named(laggard, spoil, cause):
    laggard.record(laggard.build("regions.c", linked=True), "flood")
    (path,) = (laggard.output / "profile").iterdir()
    path.write_bytes(spoil(path.read_bytes()))
    stderr = laggard.cli("report", laggard.output, status=1).stderr
    assert str(path) in stderr and cause in stderr and stderr.count("\n") == 1


def test_a_later_format_is_refused_by_name(laggard):
    laggard.record(laggard.build("regions.c", linked=True), "flood")
    (path,) = (laggard.output / "profile").iterdir()
    table = pyarrow.ipc.open_file(path.read_bytes()).read_all()
    with pyarrow.ipc.new_file(path, table.schema.with_metadata({"laggard.format": "9"})) as writer:
        writer.write_table(table)
    assert "format version 9" in laggard.cli("report", laggard.output, status=1).stderr
