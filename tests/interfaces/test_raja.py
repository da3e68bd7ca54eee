"""A host with RAJA's plugin ABI, old and new; and the real RAJA in each prefix of RAJA_ROOT, which
must have OpenMP and runtime plugins."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import EXAMPLES, PROGRAMS, Laggard, line_of
from stalls import timing

SOURCE = "raja_loops.cpp"
HOST = PROGRAMS / "raja"
ROOTS = [root for root in os.environ.get("RAJA_ROOT", "").split(":") if root]


@dataclass
class Raja:
    laggard: Laggard
    flags: list
    has_names: bool

    def build(self, *flags, source=SOURCE, **options):
        return self.laggard.build(source, "-fopenmp", *self.flags, *flags, **options)

    def with_header(self, *flags):
        return self.build("-DHEADER", *flags, linked=True)


@pytest.fixture(params=["new", pytest.param("old", marks=pytest.mark.full), *ROOTS])
def raja(request, laggard):
    laggard.environment["OMP_NUM_THREADS"] = "2"
    if request.param in ROOTS:
        root = Path(request.param)
        flags = ["-std=c++17", f"-isystem{root}/include", f"-L{root}/lib", "-lRAJA", "-lcamp"]
        context = (root / "include/RAJA/util/PluginContext.hpp").read_text()
        return Raja(laggard, [*flags, "-ldl"], "kernel_name" in context)
    is_old = request.param == "old"
    flags = [f"-I{HOST}", HOST / "host.cpp", "-ldl", *["-DHOST_IS_OLD"] * is_old]
    return Raja(laggard, flags, not is_old)


def site(function, marker):
    return f"{function} {line_of(SOURCE, marker)}"


def counts(laggard):
    return {name: region["count"] for name, region in laggard.regions().items()}


def late(laggard):
    first = laggard.report()["origins"][0]
    return first["thread"], first["region"], first["site"]


def check_unnamed(laggard):
    assert counts(laggard) == {site("unnamed", it): 4 for it in ["even", "uneven", "serial"]}
    with timing():
        assert late(laggard) == (1, site("unnamed", "uneven"), site("unnamed", "uneven"))
    assert ".hpp" not in laggard.text("--all")


@pytest.mark.parametrize(
    "build",
    [
        "gcc",
        *(pytest.param(it, marks=pytest.mark.full) for it in ["gcc -O0", "clang", "clang -O0"]),
    ],
)
def test_unnamed_loops_are_told_apart_by_their_lines(laggard, raja, build):
    laggard.compiler, *flags = build.split()
    laggard.run(raja.build(*flags), "unnamed")
    check_unnamed(laggard)


@pytest.mark.full
@pytest.mark.parametrize("flag", ["-g0", "-s"])
def test_they_stay_apart_without_debug_information_or_symbols(laggard, raja, flag):
    # Without symbols, only code that RAJA was inlined into is known to be the program's.
    laggard.run(raja.build(flag, "-Wno-attributes", "-finline-limit=100000"), "unnamed")
    assert list(counts(laggard).values()) == [4, 4, 4]
    with timing():
        assert late(laggard)[1] == laggard.report()["regions"][0]["name"]


@pytest.mark.parametrize("way", ["plugin", "header", "both"])
def test_a_named_loop_is_recorded_once_by_any_way_in(laggard, raja, way):
    program = raja.build() if way == "plugin" else raja.with_header()
    if way == "header":
        laggard.run("env", "-u", "RAJA_PLUGINS", program, "named")
    else:
        laggard.run(program, "named")
    sites = [site("named", "relax"), site("named", "long")]
    names = ["relax", "a name too long to fit in a string"] if raja.has_names else sites
    found = [(it["name"], it["count"], *it["sites"]) for it in laggard.report()["regions"]]
    assert found == [(name, 4, line) for name, line in zip(names, sites, strict=True)]
    with timing():
        assert late(laggard) == (1, names[0], sites[0])
    first = laggard.report()["origins"][0]
    assert (first["executions"], first["construct"]) == (4, None)
    with timing():
        assert first["count"] == 4


def test_the_plugin_starts_when_named_and_is_otherwise_inert(laggard, raja):
    plugin = {"RAJA_PLUGINS": laggard.prefix / "lib/liblaggard.so"}
    assert laggard.execute(raja.build(), "unnamed", **plugin).stderr == ""
    assert list(laggard.directory.iterdir()) == []
    laggard.record(raja.build(), "unnamed", **plugin)
    assert counts(laggard)[site("unnamed", "uneven")] == 4


def test_loops_that_each_thread_of_a_team_launches_are_compared(laggard, raja):
    laggard.run(raja.build(), "team")
    with timing():
        assert late(laggard) == (1, site("in_team", "shared"), site("in_team", "shared"))
    assert counts(laggard)[site("in_team", "shared")] == 8


def test_the_programs_own_openmp_and_exceptions_inside_a_loop(laggard, raja):
    laggard.run(raja.build(), "unusual")
    with timing():
        assert late(laggard)[2] == site("own_team", "own")
    assert counts(laggard)[site("unusual", "throws")] == 3


@pytest.mark.parametrize("flags", [[], pytest.param(["-g0"], marks=pytest.mark.full)])
def test_the_wrapper_adds_source_count_and_policy(laggard, raja, flags):
    laggard.run(raja.with_header(*flags), "wrapped")
    regions = laggard.regions()
    relax, bare = regions["relax"], regions[site("wrapped", "bare")]
    assert (relax["count"], relax["iterations"]) == (4, 8)
    assert relax["sites"] == [site("wrapped", "wrapped")]
    assert relax["policies"] == ["omp_parallel_for_exec"]
    assert (bare["count"], bare["iterations"], bare["policies"]) == (4, 12, ["seq_exec"])
    assert (regions["each"]["count"], regions["each"]["iterations"]) == (2, 20)
    kernels = sorted(it["count"] for it in regions.values() if it["kind"] == "region")
    assert kernels == [2, 4, 4, 12]
    with timing():
        assert late(laggard) == (1, "relax", site("wrapped", "wrapped"))


def test_the_example_finds_the_late_thread_when_linked_statically(laggard, raja):
    archive = laggard.prefix / "lib/liblaggard.a"
    laggard.run(raja.build(archive, source=EXAMPLES / "raja.cpp"))
    with timing():
        assert late(laggard) == (1, "age", "main raja.cpp:22")
    assert counts(laggard) == {"age": 8, "main raja.cpp:17": 1}


def test_a_users_own_plugin_is_left_in_place(laggard):
    result = laggard.run("printenv", "RAJA_PLUGINS", RAJA_PLUGINS="/their/plugin.so")
    assert result.stdout == "/their/plugin.so\n"
    assert "RAJA_PLUGINS names another plugin" in " ".join(result.stderr.split())


def test_another_librarys_get_plugin_is_not_hidden(laggard):
    library = laggard.build("other_tool.c", "-shared", "-fPIC")
    assert laggard.run(laggard.build("other_tool.c", "-DHOST", library)).stdout == "its own\n"
