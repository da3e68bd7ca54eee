"""The Python package, as installed."""

import shutil
import sys

import pytest

from harness import EXAMPLES, MS, PROGRAMS
from stalls import timing

SCRIPT = (sys.executable, "-B", PROGRAMS / "annotated.py")


@pytest.fixture(autouse=True)
def installed(laggard):
    laggard.environment["PYTHONPATH"] = str(laggard.prefix / "lib/python")


@pytest.fixture(params=["builtins", "ctypes"])
def way(request, laggard):
    """Both ways in which the package reaches the library."""
    if request.param == "ctypes":
        laggard.environment["WITHOUT_PYTHONAPI"] = "1"
    return request.param


def counts(laggard):
    return {name: region["count"] for name, region in laggard.regions().items()}


def took(region, planted_ms):
    """Short of the 200 ms or more that the code is also suspended for."""
    return planted_ms * MS <= region["total_ns"] < (planted_ms + 150) * MS


def misuses(laggard):
    return [warning for warning in laggard.report()["warnings"] if "region" in warning]


@pytest.mark.parametrize("start", ["run", "record"])
def test_functions_and_blocks_are_regions(laggard, start, way):
    assert getattr(laggard, start)(*SCRIPT, "functions").stdout.endswith("True True\n")
    assert counts(laggard) == {
        "work": 2,
        "Mesh.method": 1,
        "Mesh.static": 1,
        "of a class": 1,
        "nul\\x00 café \\udc80": 2,
    }
    assert took(laggard.regions()["work"], 40)
    assert (laggard.report()["run"]["processes"], misuses(laggard)) == (1, [])


@pytest.mark.parametrize(
    "scenario", ["functions", "callables", "operators", "generators", "coroutines"]
)
def test_a_program_behaves_alike_when_off_and_loads_nothing(laggard, scenario):
    off = laggard.execute(*SCRIPT, scenario)
    assert (off.stderr, list(laggard.directory.iterdir())) == ("", [])
    on = laggard.record(*SCRIPT, scenario, LAGGARD_QUIET=1)
    assert (on.stdout.replace("True True", "False False"), on.stderr) == (off.stdout, "")


def test_a_callable_that_is_no_function_is_a_region_and_stays_itself(laggard):
    laggard.record(*SCRIPT, "callables")
    assert counts(laggard) == {"cached": 2, "model": 3, "builtin": 1, "cached method": 1}


def test_a_decorated_function_recurses_as_deep_as_before_and_no_further(laggard, way):
    off = laggard.execute(*SCRIPT, "recursion").stdout
    assert off.startswith("980 450 [0] 1000\nstopped 1000\n")
    assert laggard.record(*SCRIPT, "recursion").stdout == off
    assert counts(laggard)["down"] > 100


def test_a_region_may_be_entered_and_left_by_hand(laggard, way):
    assert laggard.record(*SCRIPT, "by_hand").stdout == "refused\n" * 3 + "1000\n"
    assert counts(laggard) == {"kept": 2, "careless": 40, "left open": 40, "limit": 1}


def test_regions_neither_leak_nor_lose_references(laggard, way):
    assert laggard.record(*SCRIPT, "references").stdout == f"{[True] * 7}\n{way == 'builtins'}\n"


def test_attributes_keep_their_types(laggard):
    laggard.record(*SCRIPT, "attributes")
    expected = {"int": -(2**63), "bool": 1, "float": 0.5, "text": "é", "big": 2.0**64}
    assert laggard.attributes() == expected | {"huge": "(too large)", "other": "[1]"}


def test_a_flush_outlives_the_process(laggard):
    laggard.record(*SCRIPT, "flush", status=-9)
    assert (counts(laggard), laggard.report()["complete"]) == ({"work": 1}, False)


def test_each_thread_has_its_own_regions(laggard, way):
    laggard.record(*SCRIPT, "threads")
    assert len({span["thread"] for span in laggard.table("spans")}) == 4
    main = laggard.regions()["main"]
    assert (main["exclusive_ns"], misuses(laggard)) == (main["total_ns"], [])


def test_a_generator_is_timed_only_while_it_runs(laggard, way):
    laggard.record(*SCRIPT, "generators")
    regions = laggard.regions()
    assert counts(laggard) == {"produce": 6, "inner": 6, "work": 1}
    assert took(regions["produce"], 100) and took(regions["inner"], 100)
    assert not misuses(laggard)


def test_coroutines_that_take_turns_keep_their_own_time(laggard):
    assert laggard.record(*SCRIPT, "coroutines").stdout == "closed\nclosed\n"
    regions = laggard.regions()
    planted = {"a": 50, "b": 50, "cancelled": 50, "fetch": 150, "chunks": 200}
    assert [name for name, ms in planted.items() if not took(regions[name], ms)] == []
    assert not misuses(laggard)


def test_a_block_that_is_suspended_unseen_is_left_out_and_named(laggard, way):
    laggard.record(*SCRIPT, "undecorated")
    regions = laggard.regions()
    assert regions.keys() == {
        "all",
        "between",
        "managed work",
        "decorated",
        "beneath",
        "managed wait",
    }
    assert took(regions["between"], 60) and took(regions["managed work"], 60)
    assert took(regions["beneath"], 20) and took(regions["managed wait"], 0)
    named = [warning.split('"')[1] for warning in misuses(laggard) if "decorate" in warning]
    assert named == ["short", "managed wait", "left"] and len(misuses(laggard)) == 3


def test_children_join_the_run_and_close_their_files(laggard):
    laggard.record(*SCRIPT, "children")
    assert (counts(laggard), laggard.report()["complete"]) == ({"work": 5}, True)


def test_the_library_is_found_in_a_moved_tree_or_else_missed_aloud(laggard):
    moved = laggard.directory / "my tools"
    packages = moved / "lib/python3.99/site-packages"
    shutil.copytree(laggard.prefix / "lib/python", packages)
    result = laggard.record(*SCRIPT, "child", PYTHONPATH=packages, PATH="/nowhere")
    assert "nothing is recorded" in result.stderr and "LD_LIBRARY_PATH" in result.stderr

    shutil.copy(laggard.prefix / "lib/liblaggard.so", moved / "lib")
    laggard.record(*SCRIPT, "child", PYTHONPATH=packages, PATH="/nowhere")
    assert counts(laggard) == {"work": 1}

    # The copy must not start beside the one that is preloaded.
    shutil.rmtree(laggard.output)
    laggard.run(*SCRIPT, "child", PYTHONPATH=packages)
    assert (counts(laggard), laggard.report()["run"]["processes"]) == ({"work": 1}, 1)


@pytest.mark.parametrize("start", ["run", "record"])
def test_the_example_finds_the_late_rank(mpi, start):
    # Debian's MPICH does not go by the name that mpi4py's wheel is linked to.
    found = mpi.execute("cc", "-print-file-name=libmpich.so.12").stdout.strip()
    (mpi.directory / "libmpi.so.12").symlink_to(found)
    mpi.environment["LD_LIBRARY_PATH"] = str(mpi.directory)
    library = {"openmpi": "libmpi.so.40", "mpich": "libmpi.so.12"}[mpi.mpi]
    command = (*mpi.mpirun(3), sys.executable, "-B", EXAMPLES / "primes.py")
    assert getattr(mpi, start)(*command, MPI4PY_LIBMPI=library).stdout == "1438 primes\n"
    first = mpi.report()["origins"][0]
    with timing():
        assert (first["rank"], first["region"]) == (2, "load")
    assert counts(mpi)["load"] == 3 * 8


def test_an_import_after_mpi4py_says_what_is_lost(laggard):
    code = "import mpi4py; mpi4py.rc.initialize = False; import mpi4py.MPI, laggard"
    result = laggard.record(sys.executable, "-Bc", code)
    assert "import laggard first" in result.stderr


def test_a_pause_is_left_out(laggard, way):
    laggard.run(*SCRIPT, "pause")
    assert counts(laggard) == {"work": 2}
