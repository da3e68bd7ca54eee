"""The runs in `fixtures/`, and what readers make of a run."""

import os
import shutil
import tarfile
from pathlib import Path

import polars
import pyarrow.dataset

ARCHIVE = Path(__file__).parent / "fixtures" / "format-1.tar.xz"
DERIVED = {"labels", "object_labels", "clocks", "waits", "rank_origins", ".analysis"}
READERS = [["report"], ["report", "--replay"], ["top"], ["steps"], ["resolve"]]


def unpacked(laggard):
    directory = laggard.builds / ARCHIVE.name
    if not directory.exists():
        with tarfile.open(ARCHIVE) as archive:
            archive.extraction_filter = lambda member, path: member
            archive.extractall(directory)
    return directory


def restore(laggard, name):
    """Makes a copy of a stored run the test's own."""
    shutil.rmtree(laggard.output, ignore_errors=True)
    shutil.copytree(unpacked(laggard) / name, laggard.output)
    # Whatever today's date, its host has long been silent.
    for path in laggard.output.glob("processes/*"):
        os.utime(path, (0, 0))
    return laggard.output


def first(run, table):
    return min((run / table).glob("*.arrow"))


def contents(run):
    """What was recorded, without what any command may derive from it."""
    paths = [it for it in run.rglob("*") if it.relative_to(run).parts[0] not in DERIVED]
    return {it.relative_to(run): it.is_file() and it.read_bytes() for it in paths}


def tables(run, derived=False):
    """Every recorded or derived table's rows, on which pyarrow and polars agree."""
    found = {}
    folders = {path.parent for path in run.glob("[!.]*/*.arrow")}
    for table in sorted(it for it in folders if (it.name in DERIVED) == derived):
        found[table.name] = pyarrow.dataset.dataset(table, format="arrow").to_table().to_pylist()
        assert polars.scan_ipc(table / "*.arrow").collect().to_dicts() == found[table.name]
    return found


def results(laggard, run):
    """What each command prints, wherever the run is."""
    printed = []
    for command in [*READERS, ["report", "--json", "--all"]]:
        with laggard.start(laggard.command, *command, run) as process:
            streams = process.communicate(timeout=120)
        printed.append((process.returncode, *(s.replace(str(run), "RUN") for s in streams)))
    return printed
