"""Debian's LAMMPS and HPC Challenge give the same results, with every message matched."""

import re
import shutil
from pathlib import Path

import pytest

from conftest import require
from stalls import timing

pytestmark = [pytest.mark.full, pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)]

MELT = """
units lj
lattice fcc 0.8
region box block 0 8 0 8 0 16
region half block 0 8 0 8 0 7.9
processors 1 1 4
create_box 1 box
create_atoms 1 region half
mass 1 1.0
velocity all create 0.5 7 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
thermo 50
run 300
"""


def assert_matched(report):
    (job,) = report["mpi"]
    assert report["complete"] and job["ranks"] == 4 and job["messages"] > 1000
    assert (job["unmatched_messages"], job["unmatched_collectives"], job["lost"]) == (0, 0, 0)


def test_lammps_is_unchanged_and_its_full_half_is_late(mpi):
    require(shutil.which("lmp"), "LAMMPS")
    (mpi.directory / "in.melt").write_text(MELT)
    command = [*mpi.mpirun(4), "lmp", "-in", "in.melt", "-log", "none"]
    outputs = [mpi.execute(*command).stdout, mpi.run(*command).stdout]
    plain, recorded = [re.search(r"Step.*?Loop time", text, re.S)[0] for text in outputs]
    assert plain == recorded and plain.count("\n") == 8
    report = mpi.report()
    assert_matched(report)
    with timing():
        assert (
            report["origins"][0]["rank"] in [0, 1] and "LAMMPS_NS::" in report["origins"][0]["site"]
        )


def test_hpcc_is_unchanged(mpi):
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
    require(shutil.which("hpcc"), "HPC Challenge")
    shutil.copy(example, mpi.directory / "hpccinf.txt")
    output, results = mpi.directory / "hpccoutf.txt", []
    for start in [mpi.execute, mpi.run]:
        start(*mpi.mpirun(4), "hpcc", OPENBLAS_NUM_THREADS=1, LAGGARD_ON_FULL="wait")
        wanted = (
            r"^(?:Success|HPL_[AXB]normI|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess_Errors)=.*"
        )
        results.append(re.findall(wanted, output.read_text(), re.M))
        output.unlink()
    assert results[0] == results[1] and "Success=1" in results[0] and len(results[0]) >= 6
    assert_matched(mpi.report())
