"""A real Slurm, whose three nodes are network namespaces of this machine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import require
from harness import PROGRAMS
from stalls import timing

pytestmark = pytest.mark.full
# Over TCP, Debian's MPICH often hangs in MPI_Finalize by itself, so it keeps to one node.
only_open_mpi = pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
SPACES = ["--mount", "--net", "--uts"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """What puts a command on the head node."""
    require(shutil.which("slurmctld") and shutil.which("ip"), "Slurm")
    require(os.getuid() == 0, "root, for Slurm's daemons")
    directory = tmp_path_factory.mktemp("slurm")
    unshare = ["unshare", *SPACES, "--pid", "--fork", "--mount-proc", "--kill-child"]
    command = [*unshare, PROGRAMS / "slurm_cluster", directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as head:
        try:
            assert head.stdout.readline() == "ready\n", head.stdout.read()
            first = Path(f"/proc/{head.pid}/task/{head.pid}/children").read_text().strip()
            enter = ["nsenter", "--target", first, *SPACES, "--pid"]
            yield [*enter, "env", f"SLURM_CONF={directory}/slurm.conf"]
        finally:
            head.kill()


@pytest.fixture
def slurm(mpi, cluster):
    mpi.environment |= {
        "SLURM_MPI_TYPE": {"openmpi": "pmix", "mpich": "pmi2"}[mpi.mpi],
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "UCX_TLS": "self,sm",
        "PATH": f"{mpi.prefix}/bin:{mpi.environment['PATH']}",
    }
    shutil.copy(mpi.build("mpi_exchange.c"), mpi.directory / "app")
    inside = [*cluster[:-1], "-C", mpi.directory, cluster[-1]]
    yield lambda command: mpi.execute(*inside, "sh", "-c", command)
    mpi.execute(*inside, "scancel", "--partition=all", "--signal=KILL")


def to_the_steps_end(command):
    """Waits until the report is printed and the controller knows of no step, and not for `srun`.

    Slurm 22.05 starts PMIx for each component of a heterogeneous step without a lock. About one
    `srun true : true` in fifty then never exits, though all its tasks have.
    """
    return f"""
        {command} >step.out 2>&1 &
        while [ -e /proc/$!/cwd ] && ! grep -qs "Read this again" step.out; do sleep 0.1; done
        grep -q "Read this again" step.out || {{ cat step.out >&2; exit 1; }}
        while squeue --steps --noheader | grep -q .; do sleep 0.1; done
    """


def assert_whole(mpi, output, ranks, hosts):
    mpi.output = output
    report = mpi.report()
    (job,) = report["mpi"]
    assert (job["ranks"], job["missing_ranks"], job["messages"]) == (ranks, [], 10 * ranks)
    assert len({row["host"] for row in job["by_rank"]}) == hosts and report["complete"]
    with timing():
        assert report["origins"][0]["rank"] == 1


@pytest.mark.parametrize("command", ["laggard run -- {} ./app", "{} laggard run -- ./app"])
def test_a_step_is_one_run(mpi, slurm, command):
    nodes, ranks = (3, 3) if mpi.mpi == "openmpi" else (1, 2)
    stderr = slurm(command.format(f"srun -N {nodes} -n {ranks}")).stderr
    assert stderr.count("Read this again") == 1
    (output,) = mpi.directory.glob("laggard-*")
    assert_whole(mpi, output, ranks, nodes)


@only_open_mpi
def test_a_heterogeneous_step_of_two_programs_is_one_run(mpi, slurm):
    shutil.copy(mpi.directory / "app", mpi.directory / "other")
    slurm(to_the_steps_end("srun -N 2 -n 2 laggard run -- ./app : -n 1 laggard run -- ./other"))
    (output,) = mpi.directory.glob("laggard-*")
    assert_whole(mpi, output, 3, 3)


@only_open_mpi
def test_a_heterogeneous_step_within_one_allocation_is_one_run(mpi, slurm):
    task = "laggard run -o run -- ./app"
    slurm(to_the_steps_end(f"salloc -N 3 srun -N 1 -n 1 {task} : -N 2 -n 2 {task}"))
    assert not (mpi.directory / "run-2").exists()
    assert_whole(mpi, mpi.directory / "run", 3, 3)


@only_open_mpi
def test_each_job_of_an_array_is_a_run(mpi, slurm):
    slurm("sbatch --wait --array=1-2%1 -N 2 --wrap 'srun laggard run -- ./app'")
    first, second = mpi.directory.glob("laggard-*")
    assert_whole(mpi, first, 2, 2)
    assert_whole(mpi, second, 2, 2)


@only_open_mpi
def test_the_manuals_commands_lead_from_sbatch_to_findings(mpi, slurm):
    page = (PROGRAMS.parents[1] / "docs/guides/clusters.md").read_text()
    job, afterwards = re.findall(r"```sh\n(.*?)```", page, re.S)
    (mpi.directory / "job.sh").write_text(job)
    slurm("sbatch --wait -o job.out job.sh")
    printed = slurm(f"set -e; {afterwards}").stdout
    assert_whole(mpi, mpi.directory / "run", 3, 3)
    with timing():
        assert "Rank 1 was late" in printed
        assert "Rank 1 was late" in (mpi.directory / "job.out").read_text()
