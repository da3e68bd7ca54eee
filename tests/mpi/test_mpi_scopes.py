"""With the wrappers loaded, each library still gets the MPI that it would have had, or none."""

import sys

import pytest

SHARED = ["-shared", "-fPIC"]


@pytest.fixture
def build(laggard):
    """Builds a part of `mpi_scopes.c`. Only the real one is linked with an MPI."""

    def part(*flags):
        mpi = laggard.mpi
        laggard.mpi = mpi if "-DREAL" in flags else None
        built = laggard.build("mpi_scopes.c", *flags)
        laggard.mpi = mpi
        return built

    return part


def serial(build, *flags):
    return build("-DSERIAL", *SHARED, *flags, build("-DSTUB", *SHARED))


def unchanged(laggard, program, *steps):
    """The lines that it prints, which are the same recorded, with idle wrappers, and alone."""
    command = [*(laggard.mpirun(1) if laggard.mpi else []), program, *steps]
    alone = laggard.execute(*command).stdout
    wrappers = laggard.prefix / "lib/liblaggard_mpi.so"
    assert laggard.execute(*command, LD_PRELOAD=wrappers).stdout == alone
    assert laggard.run(*command).stdout == alone
    return alone.splitlines()


REAL_CALLS = dict.fromkeys(["MPI_Init", "MPI_Allreduce", "MPI_Barrier", "MPI_Finalize"], 1)


@pytest.mark.parametrize(
    "steps",
    [
        "now:{serial} run now:{real} run",
        "lazy:{real} lazy:{serial} run run",
        "now:{serial} now:{real} run run",
        "now:{serial} global:{real} run run",
        "now:{inside} now:{real} run run",
    ],
)
def test_a_stub_and_a_real_mpi_each_serve_their_own_library(mpi, build, steps):
    inside = build("-DSERIAL", "-DSTUB", *SHARED)
    steps = steps.format(serial=serial(build), real=build("-DREAL", *SHARED), inside=inside)
    assert sorted(unchanged(mpi, build(), *steps.split())) == ["stub 11", "sum 1"]
    assert mpi.counts() == REAL_CALLS
    assert sum("ran untouched" in warning for warning in mpi.report()["warnings"]) == 1


def test_an_mpi_that_is_loaded_and_never_called_does_not_take_the_recording(laggard, build):
    libraries = []
    for laggard.mpi in ["openmpi", "mpich"]:
        libraries.append(f"now:{build('-DREAL', *SHARED)}")
    assert unchanged(laggard, build(), *libraries, "run") == ["sum 1"]
    assert laggard.counts() == REAL_CALLS


def test_a_library_gets_the_stub_of_the_one_that_brought_it(laggard, build):
    needs = ["-Wl,--no-as-needed", build("-DSERIAL", *SHARED), build("-DSTUB", *SHARED)]
    steps = [f"now:{serial(build, '-DOTHER')}", "run", f"now:{build(*SHARED, *needs)}", "run"]
    # Both have the same stub, which has counted the first one's calls too.
    assert unchanged(laggard, build(), *steps) == ["stub 11", "stub 22"]


def test_a_library_may_be_closed_and_opened_more_often_than_there_are_aliases(laggard, build):
    (laggard.directory / "s").symlink_to(serial(build))
    assert unchanged(laggard, build(), *["now:./s", "run", "close"] * 3000) == ["stub 11"] * 3000
    assert not any("too many" in warning for warning in laggard.report()["warnings"])


@pytest.mark.parametrize("how", ["now", "lazy"])
def test_a_weak_function_is_null_unless_the_library_can_see_an_mpi(laggard, build, how):
    optional, stub = build("-DOPTIONAL", *SHARED), build("-DSTUB", *SHARED)
    for before, found in [([], 0), ([f"now:{stub}"], 0), ([f"global:{stub}"], 1)]:
        printed = unchanged(laggard, build(), *before, f"{how}:{optional}", "run")
        assert printed == [f"at first {found}", f"has {found} {found}"]


def test_a_weak_function_is_null_in_a_constructor_that_runs_before_ours(laggard, build):
    program = build("-Wl,--no-as-needed", build("-DOPTIONAL", *SHARED))
    assert unchanged(laggard, program) == ["at first 0"]


def test_dlsym_finds_only_the_functions_that_an_mpi_has(laggard, build):
    names = ["find:MPI_Init", "find:PMPI_Init", "find:MPI_Send", "find:mpi_init_"]
    printed = unchanged(laggard, build(), *names, f"global:{build('-DSTUB', *SHARED)}", *names)
    assert [line[-1] for line in printed] == list("00001000")


def test_a_call_through_dlsym_is_recorded(mpi, build):
    script = (
        f"import ctypes as c; c.CDLL('{build('-DREAL', *SHARED)}', c.RTLD_GLOBAL);"
        "c.CDLL(None).MPI_Init(None, None); c.CDLL(None).MPI_Finalize()"
    )
    mpi.run(*mpi.mpirun(1), sys.executable, "-c", script)
    assert mpi.counts() == {"MPI_Init": 1, "MPI_Finalize": 1}


def test_imports_with_versions_are_recorded(mpi, build):
    (mpi.directory / "versions").write_text("LAYER_1 { global: *; };")
    flags = [*SHARED, f"-Wl,--version-script={mpi.directory / 'versions'}"]
    user = build("-DREAL", *SHARED, mpi.build("mpi_tool.c", *flags))
    assert unchanged(mpi, build(), f"now:{user}", "run") == ["sum 1", "1"]
    sites = [row for row in mpi.table("names") if row["name"] == "MPI_Barrier"]
    paths = {row["module"]: row["path"] for row in mpi.table("modules")}
    assert (mpi.counts(), [paths[row["module"]] for row in sites]) == (REAL_CALLS, [str(user)])
