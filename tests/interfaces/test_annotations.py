"""The regions that a program has already, for NVTX, ROCTx or Caliper."""

import sys
from importlib import metadata

import pytest

from harness import MS
from stalls import timing


@pytest.fixture(scope="module")
def nvtx():
    """The flags for NVIDIA's headers."""
    (header,) = [it for it in metadata.files("nvidia-nvtx") if it.name == "nvToolsExt.h"]
    return ["-isystem", header.locate().parent.parent, "-ldl"]


def paths(laggard):
    """Each region's count, by its path."""
    names = {row["context"]: row for row in laggard.table("names")}

    def path(context):
        row = names[context]
        return [] if row["parent"] is None else [*path(row["parent"]), row["name"]]

    return {"/".join(path(row["context"])): row["count"] for row in laggard.table("profile")}


def runs_unchanged(laggard, *command):
    assert laggard.run(*command).stdout == laggard.execute(*command).stdout
    assert laggard.report()["warnings"] == []


def test_every_kind_of_nvtx_range_is_a_region(laggard, nvtx):
    runs_unchanged(laggard, laggard.build("annotations/nvtx.c", *nvtx))
    nested = {"outer": 1, "outer/widé": 3, "outer/widé/registered": 3}
    assert paths(laggard) == nested | {"outer/first": 1, "second": 1}
    regions = laggard.regions()
    assert 20 * MS <= regions["first"]["total_ns"] <= regions["outer"]["total_ns"]
    assert 20 * MS <= regions["second"]["total_ns"] <= regions["outer"]["total_ns"]


def test_a_finding_names_the_nvtx_range(openmp, nvtx):
    openmp.run(openmp.build("annotations/nvtx.cpp", "-fopenmp", *nvtx))
    assert {"solve": 5, "forces": 15}.items() <= openmp.counts().items()
    origin = openmp.report()["origins"][0]
    with timing():
        assert (origin["thread"], origin["region"]) == (1, "forces")


def test_python_s_nvtx_package(laggard):
    script = """if True:
        import nvtx
        @nvtx.annotate()
        def step():
            with nvtx.annotate("inner", domain="mine"): pass
            nvtx.end_range(nvtx.start_range("started"))
        step(), step()
    """
    laggard.run(sys.executable, "-c", script)
    assert paths(laggard) == {"step": 2, "step/inner": 2, "step/started": 2}


def test_a_tool_that_the_user_named_for_nvtx_stays(laggard, nvtx):
    tool = laggard.build("annotations/other_tool.c", "-shared", "-fPIC")
    result = laggard.run(laggard.build("annotations/nvtx.c", *nvtx), NVTX_INJECTION64_PATH=tool)
    assert result.stdout.startswith("the other tool")
    assert "NVTX_INJECTION64_PATH names another tool" in " ".join(result.stderr.split())


@pytest.mark.parametrize("form", ["lazy", "now", "no-plt", "plugin"])
def test_caliper_s_and_roctx_s_calls_are_recorded_and_passed_on(laggard, form):
    library = laggard.build("annotations/library.cpp", "-shared", "-fPIC")
    flags = {"no-plt": ["-fno-plt"], "plugin": ["-shared", "-fPIC"]}.get(form, [f"-Wl,-z,{form}"])
    command = [laggard.build("annotations/marked.cpp", library, *flags)]
    if form == "plugin":
        command = [sys.executable, "-c", f"import ctypes; ctypes.CDLL('{command[0]}').marked()"]
    runs_unchanged(laggard, *command)
    inner = {"steps": 1, "steps/work": 3, "sweeps": 1, "sweeps/fortran": 1}
    inner |= {"pushed": 1, "pushed/started": 1}
    assert paths(laggard) == {"marked": 1} | {f"marked/{it}": n for it, n in inner.items()}
    assert laggard.attributes() == {"iteration#steps": 2, "iteration#sweeps": 9}


def test_fortran_s_ranges(laggard):
    library = laggard.build("annotations/library.cpp", "-shared", "-fPIC")
    runs_unchanged(laggard, laggard.build("annotations/ranges.f90", library))
    assert paths(laggard) == {"solve": 1}
