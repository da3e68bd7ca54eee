"""Secrets in command lines reach no run, store, report or export."""

import importlib
import json
import sys

import pyarrow.parquet
import pytest

import pages
import stored
from darshan_logs import Log
from harness import rewrite

WORDS = "--keys 100 --password=hunter2 --db postgres://bob:hunter2@db/x"
MASKED = WORDS.replace("hunter2", "***")


def record(laggard, **variables):
    program = laggard.build("retitles.c", linked=True)
    result = laggard.run(program, *WORDS.split(), **variables)
    assert result.stdout.split() == WORDS.split() and "hunter2" not in result.stderr
    return program


def commands(store):
    parts = store.glob("jobs/*/*.parquet")
    return [it for part in parts for it in pyarrow.parquet.read_table(part)["command"].to_pylist()]


def test_a_run_has_the_command_as_it_began_and_without_its_secrets(laggard):
    program = record(laggard)
    assert laggard.table("processes")[0]["command"] == f"{program} {MASKED}"
    assert "hunter2" not in str(stored.tables(laggard.output))


@pytest.mark.parametrize("value", ["off", "of"])
def test_one_setting_leaves_the_arguments_out(laggard, value):
    program = record(laggard, LAGGARD_ARGUMENTS=value)
    assert laggard.table("processes")[0]["command"] == str(program)


def test_an_older_run_is_masked_wherever_it_is_shown(laggard, package):
    run, masked = stored.restore(laggard, "threads"), f"./app {MASKED}"
    rewrite(run / "processes", lambda _: {"command": f"./app {WORDS}"})
    assert laggard.report()["run"]["command"] == masked
    assert package.open(run).arrow("processes")["command"].to_pylist() == [masked]
    hidden = laggard.cli("report", run, "--json", LAGGARD_ARGUMENTS="off").stdout
    assert json.loads(hidden)["run"]["command"] == "./app"

    laggard.cli("report", run, "--html", "page.html")
    page = str(pages.data(laggard.directory / "page.html"))
    assert masked in page and "hunter2" not in page
    laggard.cli("export", run, "--format", "perfetto", "-o", "trace")
    assert masked.encode() in (laggard.directory / "trace").read_bytes()
    laggard.cli("export", run, "--format", "parquet", "-o", "tables")
    exported = pyarrow.parquet.read_table(laggard.directory / "tables/processes")
    assert exported["command"].to_pylist() == [masked]
    laggard.cli("io", "ingest", run, "-o", "store")
    assert commands(laggard.directory / "store") == [masked]

    laggard.cli("pack", run)
    assert laggard.table("processes")[0]["command"] == masked
    laggard.cli("pack", run, LAGGARD_ARGUMENTS="off")
    assert laggard.table("processes")[0]["command"] == "./app"


def test_python_shows_no_arguments_if_it_cannot_mask_them(laggard, package, monkeypatch):
    record(laggard)
    monkeypatch.setattr(importlib.import_module("laggard._secrets"), "_function", lambda: None)
    (command,) = package.open(laggard.output).arrow("processes")["command"].to_pylist()
    assert command.endswith("retitles")


def test_a_darshan_log_and_an_older_store_are_masked(laggard, package):
    fleet, store = importlib.import_module("laggard.fleet"), laggard.directory / "store"
    (laggard.directory / "a.darshan").write_bytes(Log([], command=f"./app {WORDS}").encode())
    assert laggard.io("summary", "a.darshan")["command"] == f"./app {MASKED}"
    laggard.cli("io", "ingest", "a.darshan", "-o", store)
    assert commands(store) == [f"./app {MASKED}"]

    (part,) = store.glob("jobs/*/*.parquet")
    table = pyarrow.parquet.ParquetFile(part).read()
    at = table.schema.get_field_index("command")
    table = table.set_column(at, "command", [[f"./app `it's` {WORDS}"]])
    pyarrow.parquet.write_table(table, part, compression="zstd")
    assert fleet.Fleet(store).jobs.select("command").rows() == [
        {"command": f"./app `it's` {MASKED}"}
    ]
    laggard.cli("io", "ingest", "a.darshan", "-o", store)
    assert commands(store) == [f"./app `it's` {MASKED}"]


def test_masking_does_not_start_the_library_in_a_script_that_drives_runs(laggard, package):
    script = """import laggard, os
os.environ["LAGGARD"] = "1"
laggard.open("run")
os.system("echo $LAGGARD,$LAGGARD_JOB")"""
    record(laggard)
    result = laggard.execute(sys.executable, "-Bc", script)
    assert (result.stdout, result.stderr) == ("1,\n", "")
