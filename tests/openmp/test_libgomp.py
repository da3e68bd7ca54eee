"""GCC's OpenMP is recorded on whichever libgomp each module has, or the report says why not."""

import shutil
import sys

import pytest

from conftest import require, unpacked_libomp
from harness import PROGRAMS, line_of, near
from stalls import timing

RIGHT = "4953\n"
SITE = line_of("plugin.c", "region")


@pytest.fixture
def host(laggard):
    """A program that has no OpenMP of its own."""
    return laggard.build("plugins.c")


def plugin(laggard, name, *flags, late_ms=0, runtime=("-fopenmp",), compiler="gcc"):
    path = laggard.directory / f"{name}.so"
    defines = [f"-DNAME={name}", f"-DLATE_MS={late_ms}", *flags]
    compile = [compiler, "-O2", "-g", "-fopenmp", "-fPIC", "-c", *defines]
    laggard.execute(*compile, PROGRAMS / "plugin.c", "-o", f"{name}.o")
    laggard.execute(compiler, "-shared", f"{name}.o", *runtime, "-o", path)
    return path


def renamed_libgomp(laggard, tag):
    """The flags that link with a copy under another name, as wheels carry."""
    original = laggard.execute("gcc", "-print-file-name=libgomp.so.1").stdout.strip()
    copy = laggard.directory / f"libgomp-{tag}.so"
    with open(original, "rb") as file:
        copy.write_bytes(file.read().replace(b"libgomp.so.1\0", f"{copy.name}\0".encode()))
    return [copy, f"-Wl,-rpath,{laggard.directory}"]


def teams(laggard):
    regions = laggard.report()["regions"]
    return {it["name"]: it["count"] for it in regions if it["kind"] == "parallel"}


def runtimes(laggard):
    names = {row["path"].rsplit("/")[-1] for row in laggard.table("modules")}
    return {name for name in names if name.startswith(("libgomp", "libomp"))}


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now"], ["-fno-plt"], ["-no-pie", "-fno-pic"]])
def test_a_program_is_recorded_on_libgomp_however_it_is_bound(laggard, flags):
    laggard.run(laggard.build("teams.c", "-fopenmp", *flags), "lasting")
    with timing():
        assert (
            laggard.report()["origins"][0]["thread"] == 2 and "not recorded" not in laggard.text()
        )
    assert all(name.startswith("libgomp") for name in runtimes(laggard))


@pytest.mark.parametrize("link", ["shared", "after libgomp", "archive"])
def test_linking_and_a_variable_are_enough(laggard, link):
    archive = ["-Wl,-u,laggard_flush", laggard.prefix / "lib/liblaggard.a", "-lm", "-ldl"]
    flags = {"shared": [], "after libgomp": ["-lgomp"], "archive": archive}[link]
    laggard.record(
        laggard.build("teams.c", "-fopenmp", *flags, linked=link != "archive"), "lasting"
    )
    first = laggard.report()["origins"][0]
    with timing():
        assert first["thread"] == 2 and near(first["delay_ns"], 8 * 50)


@pytest.mark.parametrize("how", ["now", "lazy", "deep"])
def test_a_library_that_is_loaded_later_is_recorded_from_its_constructor_on(laggard, host, how):
    library = plugin(laggard, "late", "-DAT_LOAD", late_ms=60)
    result = laggard.run(host, f"{how}:{library}", "call:late", "call:offloads")
    assert result.stdout == RIGHT + "4950\n" and teams(laggard)[f"late {SITE}"] == 2 * 2
    first = laggard.report()["origins"][0]
    with timing():
        assert first["thread"] == 1 and near(first["delay_ns"], 2 * 60)


def test_laggard_may_itself_be_loaded_between_two_libraries(laggard, host):
    before, after = plugin(laggard, "before"), plugin(laggard, "after")
    loads = [f"lazy:{it}" for it in [before, laggard.prefix / "lib/liblaggard.so", after]]
    assert laggard.record(host, *loads, "call:before", "call:after").stdout == RIGHT * 2
    assert teams(laggard) == {f"before {SITE}": 2, f"after {SITE}": 2}


@pytest.mark.parametrize("first", ["now", "lazy"])
@pytest.mark.parametrize("second", ["now", "lazy", "global"])
def test_each_library_keeps_its_own_copy_of_libgomp(laggard, host, first, second):
    one, two = (plugin(laggard, it, runtime=renamed_libgomp(laggard, it[1])) for it in ["p1", "p2"])
    command = [host, f"{first}:{one}", f"{second}:{two}", "call:p1", "call:p2", "call:p1"]
    assert laggard.run(*command).stdout == laggard.execute(*command).stdout == RIGHT * 3
    assert teams(laggard) == {f"p1 {SITE}": 4, f"p2 {SITE}": 2}
    assert runtimes(laggard) == {"libgomp-1.so", "libgomp-2.so"}
    assert laggard.report()["waiting"]["unknown_slices"] == 0


@pytest.mark.parametrize(("how", "threads"), [("lazy", 3), ("lazy-deep", 2)])
def test_a_lazy_library_gets_the_runtime_that_the_loader_would_choose(laggard, host, how, threads):
    shared = plugin(laggard, "shared")
    own = plugin(laggard, "own", "-DCOUNTS", runtime=renamed_libgomp(laggard, "1"))
    command = [host, f"global:{shared}", "call:set_three", f"{how}:{own}", "call:count_threads"]
    for run in [laggard.execute, laggard.run]:
        assert run(*command, OMP_NUM_THREADS=2).stdout == f"3\n{threads}\n"
    assert list(teams(laggard).values()) == [threads]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_lazy_library_gets_the_runtime_of_the_one_that_brought_it(laggard, host, compiler):
    require(shutil.which(compiler), compiler)
    # With GCC it names no runtime at all, and with Clang another than its parent's.
    orphan = plugin(laggard, "child", "-DORPHAN", runtime=["-fopenmp"] * (compiler == "clang"))
    parent = plugin(laggard, "top", "-DPARENT", runtime=["-fopenmp", orphan], compiler=compiler)
    command = [host, f"lazy:{parent}", "call:parent"]
    assert laggard.run(*command).stdout == laggard.execute(*command).stdout == "100\n"
    assert [it["count"] for it in laggard.report()["regions"] if it["kind"] == "loop"] == [4]


def test_a_program_at_a_fixed_address_may_take_a_functions_address(laggard):
    program = laggard.build("habits.c", "-fopenmp", "-fno-pie", "-no-pie")
    assert laggard.run(program, "pointers").stdout == "1 1\n"
    assert list(teams(laggard).values()) == [2]


def test_a_taskloop_whose_copies_fill_the_stack_still_fits(laggard):
    command = ["prlimit", f"--stack={8 << 20}", laggard.build("habits.c", "-fopenmp"), "copies"]
    assert laggard.run(*command).stdout == laggard.execute(*command).stdout == "30000\n"


def test_libgomp_and_libomp_are_recorded_side_by_side(request, laggard, host):
    require(shutil.which("clang"), "clang")
    gnu, llvm = plugin(laggard, "gnu"), plugin(laggard, "llvm", compiler="clang")
    command = [host, f"now:{gnu}", f"now:{llvm}", "call:gnu", "call:llvm"]
    assert laggard.run(*command, LD_LIBRARY_PATH=unpacked_libomp(request, "19")).stdout == RIGHT * 2
    assert teams(laggard) == {f"gnu {SITE}": 2, f"llvm {SITE}": 2}


def test_nothing_counts_twice_where_libgomp_is_really_libomp(laggard, libomp):
    (laggard.directory / "libgomp.so.1").symlink_to(libomp / "libomp.so.5")
    laggard.run(laggard.build("teams.c", "-fopenmp"), "lasting", LD_LIBRARY_PATH=laggard.directory)
    assert list(teams(laggard).values()) == [8 * 4] and runtimes(laggard) == {"libomp.so.5"}
    with timing():
        assert (
            laggard.report()["origins"][0]["thread"] == 2 and "not recorded" not in laggard.text()
        )


def test_a_library_that_lies_where_another_did_has_its_own_name(openmp, host):
    compiler = openmp.compiler
    # The runtime is loaded for good, and the two libraries are alike but for a number.
    keeper = plugin(openmp, "keep", compiler=compiler)
    even = plugin(openmp, "even", late_ms=1, compiler=compiler)
    skew = plugin(openmp, "skew", late_ms=100, compiler=compiler)

    def use(path):
        return [f"now:{path}", f"where:{path.stem}", f"call:{path.stem}", "close"]

    result = openmp.run(host, f"now:{keeper}", "call:keep", *(use(even) + use(skew)) * 3)
    places = result.stdout.split()[1::2]
    assert any(len(set(places[at : at + 2])) == 1 for at in range(5)), "none lay where another did"
    assert teams(openmp) == {f"keep {SITE}": 2, f"even {SITE}": 6, f"skew {SITE}": 6}
    first = openmp.report()["origins"][0]
    with timing():
        assert first["site"].startswith("skew ") and first["count"] == 3
    assert first["executions"] == 3


def test_a_stripped_librarys_region_is_named_by_its_exported_function(laggard, host):
    library = plugin(laggard, "exported")
    laggard.execute("strip", library)
    laggard.run(host, f"now:{library}", "call:exported")
    assert teams(laggard) == {"exported": 2}


def test_a_static_libgomp_is_said_to_be_out_of_sight(laggard):
    archive = laggard.execute("gcc", "-print-file-name=libgomp.a").stdout.strip()
    program = laggard.build("teams.c", "-fopenmp", archive, "-Wl,--as-needed,-s")
    said = " ".join(laggard.run(program, "lasting").stderr.split())
    assert "libgomp is linked into it statically" in said and "ran no OpenMP" not in said
    assert "linked into it statically" in laggard.cli("doctor", program).stdout.replace("\n", " ")


@pytest.mark.parametrize("then", [[], ["close"]])
def test_a_library_whose_loading_was_missed_is_named(laggard, then):
    # The profiler's own start takes the notice that each library gives as it is loaded.
    host = laggard.build("plugins.c", "-pg", "-rdynamic")
    library = plugin(laggard, "missed")
    runtime = "global:libgomp.so.1"
    assert laggard.run(host, runtime, f"now:{library}", "call:missed", *then).stdout == RIGHT
    assert f"OpenMP in {library} was not recorded" in laggard.text()


def test_scikit_learn_is_recorded_on_the_libgomp_that_it_carries(laggard):
    script = (
        "import numpy; from sklearn.cluster import KMeans\n"
        "points = numpy.random.default_rng(0).random((20000, 5))\n"
        "print(numpy.bincount(KMeans(4, n_init=1, random_state=0).fit(points).labels_))"
    )
    command = [sys.executable, "-c", script]
    alone = laggard.execute(*command, OMP_NUM_THREADS=2).stdout
    assert laggard.run(*command, OMP_NUM_THREADS=2).stdout == alone
    assert any("lloyd_iter_chunked_dense" in name for name in teams(laggard))
    assert all(name.startswith("libgomp-") for name in runtimes(laggard))


@pytest.mark.parametrize("variable", ["OMP_TOOL_LIBRARIES", "LD_PRELOAD"])
def test_the_users_own_ompt_tool_keeps_its_place(laggard, variable):
    require(shutil.which("clang"), "clang")
    tool = laggard.build("ompt_tool.c", "-shared", "-fPIC")
    laggard.compiler = "clang"
    result = laggard.run(laggard.build("teams.c", "-fopenmp"), "alone", **{variable: tool})
    assert result.stdout == "the other tool runs\n" and "room for one tool" in laggard.text()


def test_a_loop_is_named_after_the_function_that_holds_it_and_not_after_a_helper(laggard):
    laggard.run(laggard.build("helpers.cpp", "-fopenmp"), OMP_NUM_THREADS=2)
    loops = [it["name"] for it in laggard.report()["regions"] if it["kind"] == "loop"]
    assert sorted(name.split()[0] for name in loops) == ["orphan", "rank"]
