"""The installed tree, moved elsewhere and used by each kind of build."""

import shutil

import pytest

from conftest import require
from harness import PROGRAMS
from stalls import timing

pytestmark = pytest.mark.full


@pytest.fixture
def moved(laggard):
    laggard.prefix = shutil.copytree(laggard.prefix, laggard.directory / "moved")
    laggard.command = laggard.prefix / "bin/laggard"
    return laggard


def finds_the_delay(laggard):
    first = laggard.report()["origins"][0]
    return first["thread"] == 2 and first["site"].startswith("relax teams.c:")


def test_a_prefix_with_a_space_works(moved):
    moved.command = moved.prefix.rename(moved.directory / "my tools") / "bin/laggard"
    moved.run(moved.build("teams.c", "-fopenmp"), "lasting")
    with timing():
        assert finds_the_delay(moved)


def test_pkg_config_links_a_program_without_annotations(moved):
    require(shutil.which("pkg-config"), "pkg-config")
    path = moved.prefix / "lib/pkgconfig"
    flags = moved.execute(
        "pkg-config", "--cflags", "--libs", "laggard", PKG_CONFIG_PATH=path
    ).stdout
    moved.compiler = "clang"
    program = moved.build("teams.c", "-fopenmp", "-Wl,--as-needed", *flags.split())
    moved.record(program, "lasting", LD_LIBRARY_PATH=path.parent)
    with timing():
        assert finds_the_delay(moved)


@pytest.mark.parametrize("target", ["laggard", "static"])
def test_cmake_finds_the_package(moved, target):
    require(shutil.which("cmake"), "cmake")
    (moved.directory / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nfind_package(laggard 0.1 REQUIRED)\n"
        f"add_executable(app {PROGRAMS}/teams.c)\ntarget_link_libraries(app laggard::{target})\n"
    )
    moved.execute(
        "cmake", "-B", "build", CMAKE_PREFIX_PATH=moved.prefix, CC="clang", CFLAGS="-g -fopenmp"
    )
    moved.execute("cmake", "--build", "build")
    moved.record("build/app", "lasting")
    with timing():
        assert finds_the_delay(moved)


def test_a_static_link_spans_the_programs_constructors_and_destructors(moved):
    moved.compiler = "clang"
    moved.record(moved.build("scopes.cpp", "-fopenmp", moved.prefix / "lib/liblaggard.a"))
    assert {"constructor", "destructor"} <= moved.regions().keys()
    with timing():
        assert moved.report()["origins"][0]["thread"] == 1


@pytest.mark.parametrize("variable", ["LD_PRELOAD", "OMP_TOOL_LIBRARIES"])
def test_the_library_starts_however_it_is_loaded(moved, variable):
    moved.compiler = "clang"
    library = {variable: moved.prefix / "lib/liblaggard.so"}
    moved.record(moved.build("teams.c", "-fopenmp"), "lasting", **library)
    with timing():
        assert finds_the_delay(moved)
