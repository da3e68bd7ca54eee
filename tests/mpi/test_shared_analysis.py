"""`mpirun -n K laggard analyse`: the same tables for any K, and each rank reads only its part."""

import re
import shutil
import signal
import time

import pytest

import pages
import stored

HALO = {"ranks": 300, "iterations": 12, "jitter": 900, "late": 151, "when": 3, "delay": 900_000}


def analysed(mpi, ranks, *before, **options):
    (mpi.output / ".analysis").unlink(missing_ok=True)
    launcher = mpi.mpirun(ranks) if ranks else []
    return mpi.execute(*launcher, *before, mpi.command, "analyse", mpi.output, **options)


def result(mpi):
    """Also checks that the report takes the analysis that is stored."""
    tables, voucher = stored.tables(mpi.output, derived=True), mpi.output / ".analysis"
    written = voucher.stat().st_mtime_ns
    report = mpi.report("--all")
    assert voucher.stat().st_mtime_ns == written
    return tables, report


def check_same(mpi, counts):
    analysed(mpi, 0, RAYON_NUM_THREADS=1)
    alone = result(mpi)
    assert alone[0]["waits"]
    for ranks in counts:
        assert analysed(mpi, ranks).stdout.count("Stored in") == 1
        assert result(mpi) == alone
    return alone[1]


@pytest.mark.parametrize(
    ("pattern", "more"),
    [
        ("halo", {"per_node": 50, "skew_node": 2, "offset": 7_000_000, "ppm": 30}),
        ("tree", {"skew_rank": 17, "offset": -400_000}),
        ("overlap", {"dead": 200, "lifetime": 7}),
        ("master", {}),
    ],
)
def test_a_simulated_job_gives_the_same_for_any_number_of_ranks(mpi, pattern, more):
    pages.imported(mpi, pattern, **HALO | more)
    assert check_same(mpi, [0, 2, 5])["origins"][0]["rank"] == 151


def test_a_packed_run_does_too(mpi):
    pages.imported(mpi, "halo", **HALO)
    mpi.cli("pack", mpi.output)
    assert check_same(mpi, [3])["origins"][0]["rank"] == 151


@pytest.mark.parametrize("scenario", ["halo", "dozing", "stalled_reduce", "holding"])
def test_a_recorded_job_does_too_also_with_more_ranks_than_it_had(mpi, scenario):
    mpi.run(*mpi.mpirun(4), mpi.build("mpi_late.c"), scenario)
    check_same(mpi, [2, 5])
    assert mpi.execute(*mpi.mpirun(2), mpi.command, "analyse", mpi.output).stdout.startswith(
        "Up to"
    )


def test_so_do_a_long_jobs_windows_and_a_killed_job(mpi):
    program = mpi.build("mpi_late.c")
    mpi.run(*mpi.mpirun(2), program, "flood", LAGGARD_COMMUNICATION_LIMIT="2M")
    assert check_same(mpi, [2])["mpi"][0]["covered_ns"]
    shutil.rmtree(mpi.output)
    mpi.run(*mpi.mpirun(4), program, "death", status={"openmpi": 137, "mpich": 9}[mpi.mpi])
    assert not check_same(mpi, [3])["complete"]


def test_each_rank_reads_its_own_part(mpi):
    pages.imported(mpi, "halo", **HALO | {"ranks": 1024, "iterations": 100})
    counting = ["sh", "-c", '"$@" && grep rchar /proc/$$/io', "sh"]
    (whole,) = map(int, re.findall(r"rchar: (\d+)", analysed(mpi, 0, *counting).stdout))
    parts = re.findall(r"rchar: (\d+)", analysed(mpi, 4, *counting).stdout)
    assert len(parts) == 4 and max(map(int, parts)) < 0.35 * whole


def test_one_that_fails_says_why_once_and_leaves_the_run_as_it_was(mpi):
    pages.imported(mpi, "halo", **HALO)
    analysed(mpi, 0)
    last = max(mpi.output.glob("names/*.arrow"))
    last.write_bytes(last.read_bytes().replace(b"LCRC", b"junk"))
    before = {it: it.read_bytes() for it in mpi.output.rglob("*") if it.is_file()}
    failed = mpi.execute(*mpi.mpirun(4), mpi.command, "analyse", mpi.output, status=1)
    assert failed.stderr.count("laggard:") == 1 and str(last) in failed.stderr
    assert {it: it.read_bytes() for it in mpi.output.rglob("*") if it.is_file()} == before
    failed = mpi.execute(*mpi.mpirun(4), mpi.command, "analyse", "nowhere", status=1)
    assert failed.stderr.count("laggard:") == 1 and "does not exist" in failed.stderr


def test_one_that_is_killed_leaves_the_earlier_tables(mpi):
    pages.imported(mpi, "halo", **HALO | {"iterations": 600})
    analysed(mpi, 0)
    before, recorded = stored.tables(mpi.output, derived=True), stored.contents(mpi.output)
    (mpi.output / ".analysis").unlink()
    with mpi.start(*mpi.mpirun(2), mpi.command, "analyse", mpi.output) as launcher:
        while launcher.poll() is None and not list(mpi.output.glob(".analysis.*/waits")):
            time.sleep(0.01)
        launcher.send_signal(signal.SIGTERM)
        launcher.communicate(timeout=60)
    assert stored.tables(mpi.output, derived=True) == before
    analysed(mpi, 2)
    assert stored.contents(mpi.output) == recorded


def test_another_mpi_than_the_launchers_is_refused(laggard):
    laggard.mpi = "openmpi"
    pages.imported(laggard, "ring")
    command = [*laggard.mpirun(2), laggard.command, "analyse", laggard.output, "--mpi"]
    failed = laggard.execute(*command, "libmpich.so.12", status=1, UCX_TLS="self,sm")
    assert "started 2 ranks, but this MPI sees 1" in failed.stderr
    assert "cannot load MPI" in laggard.execute(*command, "libnone.so", status=1).stderr
    assert not (laggard.output / ".analysis").exists()


def test_without_a_launcher_no_mpi_is_loaded(laggard):
    pages.imported(laggard, "ring", late=2, delay=50_000)
    # A batch script has these too.
    script = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 64}
    loaded = laggard.cli("analyse", laggard.output, LD_DEBUG="libs", **script).stderr
    assert "libc.so" in loaded and "libmpi" not in loaded
    assert laggard.report()["origins"][0]["rank"] == 2
