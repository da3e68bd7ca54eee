"""Debian's Kokkos, which is serial; and the one in KOKKOS_ROOT, which must have OpenMP."""

import os
import sys
from pathlib import Path

import pytest

from conftest import require
from harness import EXAMPLES, line_of
from stalls import timing

DEBIAN = Path("/usr/include/trilinos")
ROOT = os.environ.get("KOKKOS_ROOT")
SOURCE = "kokkos_calls.cpp"


@pytest.fixture(params=["debian", *(["root"] if ROOT else [])])
def kokkos(request, laggard):
    """The flags that build with it."""
    laggard.environment |= {"OMP_NUM_THREADS": "2", "OMP_PROC_BIND": "false"}
    if request.param == "root":
        paths = [f"-isystem{ROOT}/include", f"-L{ROOT}/lib", f"-Wl,-rpath,{ROOT}/lib"]
        return ["-std=c++17", "-fopenmp", *paths, "-lkokkoscore", "-ldl"]
    require((DEBIAN / "Kokkos_Core.hpp").exists(), "Debian's Kokkos")
    return [f"-isystem{DEBIAN}", "-ltrilinos_kokkoscore"]


def has_threads(kokkos):
    return "-fopenmp" in kokkos


def variable(kokkos):
    return "KOKKOS_TOOLS_LIBS" if has_threads(kokkos) else "KOKKOS_PROFILE_LIBRARY"


def site(marker):
    return f"calls {line_of(SOURCE, marker)}"


def other_tool(laggard):
    return laggard.build("other_tool.c", "-shared", "-fPIC")


@pytest.mark.parametrize(
    ("compiler", "level"),
    [
        ("gcc", "-O2"),
        pytest.param("gcc", "-O0", marks=pytest.mark.full),
        pytest.param("clang", "-O2", marks=pytest.mark.full),
    ],
)
def test_each_launch_is_one_entry_under_its_name_and_line(laggard, kokkos, compiler, level):
    laggard.compiler = compiler
    result = laggard.run(laggard.build(SOURCE, *kokkos, *[level][level == "-O2" :]))
    assert "deprecated" not in result.stderr
    regions = laggard.regions()
    expected = {
        "fill": (4, [site("fill"), site("again")]),
        "sum": (3, [site("sum")]),
        "scan": (3, [site("scan")]),
        site("first"): (3, [site("first")]),
        site("second"): (3, [site("second")]),
        "app::Functor": (3, [site("functor")]),
        "Kokkos::deep_copy(copy, grid)": (3, [site("copy")]),
        "halo": (1, [site("fence" if has_threads(kokkos) else "old_fence")]),
        "outer": (1, []),
    }
    found = {name: (it["count"], it.get("sites", [])) for name, it in regions.items()}
    assert {name: found.get(name) for name in expected} == expected
    teams = [name for name, it in regions.items() if it["kind"] != "region"]
    assert [name for name in teams if "OpenMPInternal" not in name] == []
    assert ".hpp" not in laggard.text("--all")
    with timing():
        assert regions["fill"]["exclusive_ns"] > 0.9 * regions["fill"]["total_ns"] > 80e6
        assert regions["outer"]["exclusive_ns"] < regions["fill"]["total_ns"]

    tracked, gone = [
        row for row in laggard.table("objects") if row["address"] == int(result.stdout.split()[0])
    ]
    assert (tracked["name"], tracked["count"], gone["name"]) == ("grid", 8000, None)
    if has_threads(kokkos):
        first = laggard.report()["origins"][0]
        with timing():
            assert (first["thread"], first["region"], first["site"]) == (1, "fill", site("fill"))


def test_laggard_adds_no_fence_where_another_tool_does(laggard, kokkos):
    program = laggard.build(SOURCE, *kokkos)

    def fences(**variables):
        return int(laggard.execute(program, **variables).stdout.split()[1])

    ours = {variable(kokkos): laggard.prefix / "lib/liblaggard.so"}
    alone = fences()
    assert fences(**{variable(kokkos): other_tool(laggard)}) > alone
    assert fences(**ours) == alone
    assert not laggard.output.exists()
    assert fences(**ours, LAGGARD=1, LAGGARD_OUTPUT=laggard.output) == alone
    assert {"unfenced", "launch"} <= laggard.regions().keys()


@pytest.mark.parametrize("how", ["variable", "flag", "script"])
def test_a_users_own_tool_is_left_in_place(laggard, kokkos, how):
    program, tool = laggard.build(SOURCE, *kokkos), other_tool(laggard)
    flag = "--kokkos-tools-" + ("libs" if has_threads(kokkos) else "library")
    command = {
        "variable": [program],
        "flag": [program, f"{flag}={tool}"],
        "script": ["env", f"KOKKOS_PROFILE_LIBRARY={tool}", program],
    }
    result = laggard.run(*command[how], **({variable(kokkos): tool} if how == "variable" else {}))
    assert result.stderr.count("other tool: fill") == 4
    assert result.stderr.count("other tool: scan") == 3
    assert how == "script" or "names a Kokkos tool" in " ".join(result.stderr.split())


def test_only_the_new_variable_is_set_unless_the_program_needs_the_old(laggard):
    lines = laggard.run("env", KOKKOS_TOOLS_LIBS="/elsewhere/liblaggard.so").stdout.splitlines()
    library = (laggard.prefix / "lib/liblaggard.so").resolve()
    assert [line for line in lines if line.startswith("KOKKOS")] == [f"KOKKOS_TOOLS_LIBS={library}"]


def test_the_example_finds_the_late_rank_or_thread(laggard, kokkos):
    if has_threads(kokkos):
        laggard.run(laggard.build(EXAMPLES / "kokkos.cpp", *kokkos))
    else:
        laggard.mpi = "openmpi"
        flags = ["-DWITH_MPI", "-DOMPI_SKIP_MPICXX", *kokkos]
        laggard.run(*laggard.mpirun(2), laggard.build(EXAMPLES / "kokkos.cpp", *flags))
    first = laggard.report()["origins"][0]
    with timing():
        assert (first["rank"] + first["thread"], first["region"]) == (1, "sources")
        assert first["count"] == 8


@pytest.mark.parametrize(("gpu", "header"), [("none", 128), ("AMD_GFX90A", 256)])
def test_an_array_lies_behind_a_header_of_the_builds_size(laggard, gpu, header):
    script = f"""
import ctypes
class Space(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char * 64)]
tool = ctypes.CDLL("{laggard.prefix}/lib/liblaggard.so")
tool.kokkosp_init_library(0, 0, 0, None)
tool.kokkosp_declare_metadata(b"GPU architecture", b"{gpu}")
tool.kokkosp_allocate_data(Space(b"Host"), b"grid", ctypes.c_void_p(4096), ctypes.c_uint64(8))
"""
    laggard.record(sys.executable, "-c", script)
    assert [row["address"] for row in laggard.table("objects")] == [4096 + header]
