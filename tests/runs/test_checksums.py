"""A flipped bit is refused or warned of, by the commands and by the Python package."""

import importlib
import random
import warnings

import pyarrow.parquet
import pytest

import stored
from harness import rewrite


def flips(path, count):
    """Damages a file in place, at seeded places all over it, and then restores it."""
    whole, chance = path.read_bytes(), random.Random(1)
    # Rows are a small part of a small file, and lie in its middle.
    seals = [at for at in range(len(whole)) if whole.startswith(b"LCRC", at)]
    rows = range(seals[1], seals[-1] - 12) if len(seals) > 2 else range(8, len(whole))
    for at in [*chance.sample(range(8, len(whole)), count), *chance.sample(rows, count), *seals]:
        path.write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]
        )
        yield at
    path.write_bytes(whole)


def record(laggard, kind):
    staging = ["--staging", "stage"] if kind == "staged" else []
    laggard.cli(
        "run",
        *staging,
        "-o",
        "run",
        laggard.build("mixed.c", "-fopenmp", linked=True),
        "straddling",
    )
    if kind == "packed":
        laggard.cli("pack", "run")
    assert laggard.report()["origins"] and laggard.report()["complete"]


@pytest.mark.parametrize("kind", ["direct", "staged", "packed"])
def test_the_report_notices_every_flip(laggard, kind):
    record(laggard, kind)
    for table in ["origins", "processes", "sites"]:
        path = stored.first(laggard.output, table)
        for at in flips(path, 10):
            with laggard.start(laggard.command, "report", laggard.output) as report:
                text, error = report.communicate(timeout=60)
            assert path.name in error or "incomplete" in text, (table, at)


@pytest.mark.parametrize("kind", ["direct", "packed"])
def test_python_notices_every_flip(laggard, package, kind):
    record(laggard, kind)
    for table in ["origins", "spans"]:
        assert package.open(laggard.output).arrow(table).num_rows == len(laggard.table(table)) > 0
        for _ in flips(stored.first(laggard.output, table), 60):
            with warnings.catch_warnings(), pytest.raises((package.RunError, UserWarning)):
                warnings.simplefilter("error", UserWarning)
                package.open(laggard.output).arrow(table)


def test_python_reads_a_checked_file_up_to_a_cut_and_not_past_damage(laggard, package):
    laggard.record(laggard.build("regions.c", linked=True), "flood", 20_000)
    runs, path = package.open(laggard.output), stored.first(laggard.output, "spans")
    whole, starts, lengths = path.read_bytes(), runs.arrow("spans")["start_ns"].to_pylist(), set()
    for size in [*range(40), *range(40, len(whole), len(whole) // 40)]:
        for padding in [0, 4096]:
            path.write_bytes(whole[:size] + bytes(padding))
            rows = runs.arrow("spans").to_pydict().get("start_ns", [])
            assert rows == starts[: len(rows)]
            lengths.add(len(rows))
    assert len(lengths) > 2
    at = len(whole) // 3
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 : -20])
    with pytest.raises(package.RunError, match="checksum"):
        runs.arrow("spans")


def test_a_file_that_pyarrow_rewrote_is_read_and_packing_checks_it_again(laggard, package):
    record(laggard, "direct")
    rewrite(laggard.output / "processes", lambda _: {"host": "elsewhere"})
    assert laggard.report()["run"]["host"] == "elsewhere"
    assert package.open(laggard.output).arrow("processes")["host"].to_pylist() == ["elsewhere"]
    laggard.cli("pack", "run")
    path = stored.first(laggard.output, "processes")
    path.write_bytes(path.read_bytes().replace(b"elsewhere", b"elsewherd"))
    assert "checksum" in laggard.cli("report", "run", status=1).stderr


def test_repair_replaces_a_damaged_footer_and_not_a_damaged_batch(laggard):
    record(laggard, "direct")
    path = stored.first(laggard.output, "spans")
    whole = path.read_bytes()
    for at, status in [(len(whole) - 12, 0), (whole.rindex(b"LCRC") - 40, 1)]:
        path.write_bytes(damaged := whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        laggard.cli("repair", "run", status=status)
        assert (path.read_bytes() == damaged) == bool(status)
        laggard.cli("report", "run", "--replay", status=status)


def test_a_stores_files_are_checked(laggard, package):
    fleet = importlib.import_module("laggard.fleet")
    record(laggard, "direct")
    laggard.cli("io", "ingest", "run", "-o", "store")
    store = laggard.directory / "store"
    (jobs,), (sources,) = store.glob("jobs/*/*.parquet"), store.glob("sources/*.parquet")
    good = fleet.Fleet(store).jobs.rows()
    for _ in flips(jobs, 10):
        with pytest.raises(package.RunError, match="checksum"):
            fleet.Fleet(store)
    for _ in flips(sources, 3):
        assert "checksum" in laggard.cli("io", "ingest", "run", "-o", "store", status=1).stderr
    pyarrow.parquet.write_table(pyarrow.parquet.ParquetFile(jobs).read(), jobs)
    assert fleet.Fleet(store).jobs.rows() == good != []
