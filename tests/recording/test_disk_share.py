"""A job takes at most a tenth of the space that was free when it began."""

import os
import threading
import time

import pytest

import stored
from disks import mounted
from obedient import Obedient, eventually
from stalls import timing

MIB = 1 << 20
TENTH = 64 * MIB // 10
FLOOD = 3_000_000


class Disk:
    """Watches the most that is ever in use, beside the application's `result`."""

    def __init__(self, root):
        self.root, self.peak, self.is_watched = root, 0, True

    def used(self):
        found, result = os.statvfs(self.root), self.root / "result"
        own = result.stat().st_blocks * 512 if result.exists() else 0
        return (found.f_blocks - found.f_bfree) * found.f_frsize - own

    def watch(self):
        while self.is_watched:
            self.peak = max(self.peak, self.used())
            time.sleep(0.002)

    def most(self):
        return max(self.peak, self.used())


@pytest.fixture
def disk(laggard):
    with mounted(laggard.directory / "disk", 64) as root:
        laggard.output, disk = root / "run", Disk(root)
        watcher = threading.Thread(target=disk.watch)
        watcher.start()
        yield disk
        disk.is_watched = False
        watcher.join()


def exchange(mpi, disk, ranks, messages, **variables):
    command = [*mpi.mpirun(ranks), mpi.build("fills_the_disk.c"), messages, disk.root / "result"]
    assert mpi.run(*command, LAGGARD_ON_FULL="wait", **variables).stdout == "wrote 16 of 16 MiB\n"
    assert mpi.counts()["MPI_Sendrecv_replace"] == ranks * messages
    assert mpi.report()["complete"] and mpi.report()["dropped"] == 0


@pytest.mark.parametrize("staging", ["off", "stage"])
def test_the_application_keeps_its_room_and_the_report_claims_no_more_than_it_knows(
    mpi, disk, staging
):
    exchange(mpi, disk, 2, 400_000, LAGGARD_STAGING=staging)
    # Windows stop short of the share, so as to have room for a longer job.
    assert TENTH / 3 < disk.most() <= TENTH
    (job,), text = mpi.report()["mpi"], mpi.text()
    assert 0 < job["covered_ns"] < job["elapsed_ns"] and not job["is_cut"]
    assert "windows spread over the run" in text and "LAGGARD_DISK_SHARE" in text
    with timing():
        assert mpi.report()["origins"][0]["rank"] == 1
    assert not any(it in text for it in ["Nothing worth", "No single", "no more work", "unmatched"])
    assert stored.tables(mpi.output)["communications"]


def test_a_job_that_fits_loses_nothing(mpi, disk):
    exchange(mpi, disk, 2, 1000)
    with timing():
        assert mpi.report()["origins"][0]["rank"] == 1 and "LAGGARD_DISK_SHARE" not in mpi.text()
    assert not mpi.report()["mpi"][0]["is_cut"] and "ranks were compared only" not in mpi.text()


def test_children_share_it_and_those_without_room_are_told_of(laggard, disk, package):
    stderr = laggard.record(laggard.build("faults.c", linked=True), "workers", 150).stderr
    assert disk.most() <= TENTH and stderr.count("share of the disk, which") == 1
    assert 10 < laggard.counts()["child"] < 150
    for _ in ["as it is", "packed"]:
        assert not laggard.report()["complete"] and "were not recorded" in laggard.text()
        with pytest.warns(UserWarning, match="incomplete"):
            package.open(laggard.output)
        laggard.cli("pack", laggard.output)


def test_summaries_go_on_after_the_trace(laggard, disk):
    (disk.root / "result").write_bytes(bytes(32 * MIB))
    with Obedient(laggard, LAGGARD_ON_FULL="wait") as program:
        program.do("flood", FLOOD), program.do("flush"), program.do("late", 20)
        assert sum("LAGGARD_DISK_SHARE" in line for line in program.end()) == 1
    assert laggard.counts() == {"flood": FLOOD, "late": 20} and disk.most() <= TENTH / 2
    assert 0 < len(laggard.table("spans")) < FLOOD and laggard.report()["dropped"] == 0
    assert "no whole trace" in laggard.cli("report", laggard.output, "--replay", status=1).stderr


@pytest.mark.parametrize("setting", ["TRACE_LIMIT=50M", "DISK_SHARE=80%", "DISK_SHARE=off"])
def test_the_users_own_limit_wins(laggard, disk, setting):
    name, value = f"LAGGARD_{setting}".split("=")
    with Obedient(laggard, LAGGARD_ON_FULL="wait", **{name: value}) as program:
        program.do("flood", FLOOD), program.end()
    laggard.cli("report", laggard.output, "--replay")
    assert disk.used() > TENTH


def test_a_stage_has_a_share_too_and_uses_again_what_was_copied(laggard, disk):
    laggard.output, produced = laggard.directory / "run", 0
    with Obedient(laggard, LAGGARD_ON_FULL="wait", LAGGARD_STAGING=disk.root) as program:
        while sum(it.stat().st_size for it in laggard.output.glob("spans/*.arrow")) <= TENTH:
            program.do("flood", 100_000), program.do("flush")
            produced += 100_000
            eventually(lambda: list(laggard.output.glob("profile/*.arrow")))
            eventually(lambda total=produced: laggard.counts() == {"flood": total})
            assert "LAGGARD_DISK_SHARE" not in laggard.text()
        program.do("flood", 2 * FLOOD)
        assert sum("LAGGARD_DISK_SHARE" in line for line in program.end()) == 1
    assert laggard.counts() == {"flood": produced + 2 * FLOOD} and disk.most() <= TENTH
