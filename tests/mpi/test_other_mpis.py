"""Open MPI 5, MPICH 5, Intel MPI and the standard ABI, from their own launchers."""

import re
from pathlib import Path

import pytest

from conftest import require
from harness import MPIRUN, PROGRAMS
from mpi_headers import wrong_constants
from stalls import timing

pytestmark = pytest.mark.full
OPEN_MPI = "mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,sm"
HYDRA = MPIRUN["mpich"].replace(".mpich", "")
INTEL = "mpiexec.hydra -bootstrap fork -hosts 127.0.0.1 -iface lo"
# Open MPI 5 keeps to the loopback interface only where there is no other.
ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
# The directory, the launcher and the ABI.
MPIS = {
    "openmpi5": ("openmpi", OPEN_MPI, "OPEN_MPI"),
    "mpich5": ("mpich", HYDRA, "MPICH"),
    "mpich5-abi": ("mpich", HYDRA, "STANDARD"),
    "intel": ("intel", INTEL, "MPICH"),
    "intel-abi": ("intel", INTEL, "STANDARD"),
}


class Other:
    def __init__(self, laggard, home, launcher, abi):
        self.laggard, self.home, self.abi = laggard, home, abi
        program, *options = launcher.split()
        self.launcher = [*ALONE, home / "bin" / program, *options, "-n"]

    def build(self, source):
        lib, is_standard = self.home / "lib", self.abi == "STANDARD"
        header = ["-DMPI_ABI", "-include", "mpi_abi.h"] * is_standard
        link = [f"-L{lib}", "-lmpi_abi" if is_standard else "-lmpi", f"-Wl,-rpath,{lib}"]
        return self.laggard.build(source, "-isystem", self.home / "include", *header, *link)


@pytest.fixture(params=MPIS)
def other(request, laggard):
    directory, launcher, abi = MPIS[request.param]
    home = Path(request.config.getoption("--newest")) / directory
    require((home / "include/mpi.h").exists(), request.param)
    laggard.environment |= {"I_MPI_ROOT": str(home), "I_MPI_FABRICS": "shm", "FI_PROVIDER": "shm"}
    return Other(laggard, home, launcher, abi)


def assert_rank_1_is_late(laggard, ranks, messages):
    report = laggard.report()
    (job,) = report["mpi"]
    assert (job["ranks"], job["missing_ranks"], job["messages"]) == (ranks, [], messages)
    with timing():
        assert report["origins"][0]["rank"] == 1
    return report


def test_the_constants_are_those_of_its_header(laggard, other):
    assert wrong_constants(laggard, other.abi, other.build) == ""


def test_run_around_its_launcher_finds_the_late_rank(laggard, other):
    program = other.build("mpi_exchange.c")
    laggard.run(*other.launcher, 2, program)
    assert assert_rank_1_is_late(laggard, 2, 20)["mpi"][0]["unmatched_messages"] == 0
    assert re.search(r"ok +mpi +it uses", laggard.cli("doctor", program).stdout)


def test_run_under_its_launcher_makes_one_run(laggard, other):
    laggard.execute(*other.launcher, 2, laggard.command, "run", other.build("mpi_exchange.c"))
    (laggard.output,) = laggard.directory.glob("laggard-*")
    assert_rank_1_is_late(laggard, 2, 20)


@pytest.mark.parametrize("way", ["overlap", "nested", "outlive"])
def test_sessions_may_overlap_and_outlive_the_world(laggard, other, way):
    laggard.run(*other.launcher, 2, other.build("mpi_sessions.c"), way)
    assert assert_rank_1_is_late(laggard, 2, 20)["warnings"] == []


def test_no_message_is_invented_from_a_status_that_was_not_filled(laggard, other):
    laggard.run(*other.launcher, 2, other.build("mpi_exchange.c"), "exchange")
    is_filled = other.abi == "OPEN_MPI"
    assert_rank_1_is_late(laggard, 2, 22 if is_filled else 20)
    tags = [row["tag"] for row in laggard.table("communications") if row["operation"] == 4]
    assert sorted(tags) == sorted(2 * [*range(10), *[61] * is_filled])
    assert ("does not say which message" in laggard.text()) != is_filled


@pytest.mark.parametrize("other", ["openmpi5"], indirect=True)
def test_the_layout_of_open_mpi_6_is_recognised(laggard, other):
    here, lib = laggard.directory, other.home / "lib"
    shared = ["gcc", "-shared", "-fPIC", f"-Wl,--no-as-needed,-rpath,{here}:{lib}", f"-L{here}"]
    laggard.execute(*shared, "-x", "c", "/dev/null", "-o", "libopen_mpi.so")
    laggard.execute(*shared, PROGRAMS / "mpi_front.c", "-lopen_mpi", "-o", "libfront.so")
    # The real library is loaded under the new name, before the program asks for it by its own.
    (here / "libopen_mpi.so").unlink()
    (here / "libopen_mpi.so").symlink_to(lib / "libmpi.so")
    preload = f"LD_PRELOAD={here}/libfront.so {here}/libopen_mpi.so"
    program = other.build("mpi_exchange.c")
    command = ["env", f"LD_LIBRARY_PATH={lib}", preload, laggard.command, "run", "-o", "run"]
    laggard.execute(*other.launcher, 2, *command, program)
    assert_rank_1_is_late(laggard, 2, 20)
