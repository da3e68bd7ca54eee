"""A sample belongs to the library that was there when it was taken."""

from collections import Counter

import pytest

from conftest import require
from stalls import timing
from test_memory import TIMER, memory_check

# The loader puts a library at the address that it was linked for, if that is free.
SAME_PLACE = "-Wl,-Ttext-segment=0x200000000000"
OWN = {("early", "early"), ("later", "later")}


@pytest.fixture
def run(laggard):
    require(memory_check(laggard)["ok"], "permission for perf events")
    flags = [[f"-DWORK={name}", "-shared", "-fPIC", SAME_PLACE] for name in ["early", "later"]]
    libraries = [laggard.build("replaced.c", *it) for it in flags]
    command = [laggard.build("replaced.c", linked=True), *libraries, *libraries]

    def run(table, **variables):
        """The table's rows, and the name of each library by its number."""
        laggard.record(*command, **variables)
        names = dict(zip(map(str, libraries), ["early", "later"], strict=True))
        modules = {row["module"]: names.get(row["path"]) for row in laggard.table("modules")}
        regions = {row["context"]: row["name"] for row in laggard.table("names")}
        rows = [row | {"region": regions.get(row["context"])} for row in laggard.table(table)]
        return [row for row in rows if row["region"] in names.values()], modules

    return run


def test_stacks(run):
    rows, modules = run("stacks", LAGGARD_STACKS=1)
    assert {(r["region"], modules[m]) for r in rows for m in r["modules"] if modules[m]} == OWN


def test_timed_samples(run):
    rows, modules = run("samples", LAGGARD_SAMPLES=1)
    found = Counter((row["region"], modules.get(row["module"])) for row in rows)
    with timing():
        assert {pair for pair in found if pair[1]} == OWN and min(found[it] for it in OWN) > 80


def test_address_samples_and_variables(laggard, run):
    rows, modules = run("address_samples", **TIMER)
    assert {(r["region"], modules[r["module"]]) for r in rows if modules.get(r["module"])} == OWN
    objects = {row["object"]: row["name"] for row in laggard.table("data_objects")}
    arrays = {"early_data": "early", "later_data": "later"}
    found = {(row["region"], arrays.get(objects.get(row["object"]))) for row in rows}
    assert {pair for pair in found if pair[1]} == OWN
