"""`liblaggard_state`: every restart has the bits of an undisturbed run, or a clear error."""

import os
import random
import shutil
import struct
import sys
import tempfile
import time
import zlib
from pathlib import Path

import pytest

import disks
from harness import EXAMPLES, PROGRAMS

# Over a slice of 1 MiB, and no multiple of anything.
WORDS = 150_001


def linking(laggard):
    lib = laggard.prefix / "lib"
    return [f"-L{lib}", "-llaggard_state", f"-Wl,-rpath,{lib}"]


class Solver:
    def __init__(self, laggard, words=WORDS):
        self.laggard, self.words, self.root = laggard, words, laggard.directory
        self.program = laggard.build(
            "state.c", *[] if laggard.mpi else ["-DALONE"], *linking(laggard)
        )

    def command(self, steps, hosts, when="always"):
        launcher = self.laggard.mpirun(len(hosts)) if self.laggard.mpi else []
        return [*launcher, self.program, steps, self.words, when]

    def run(self, steps, hosts="a", when="always", **variables):
        """What it printed, by each line's first word."""
        result = self.laggard.execute(*self.command(steps, hosts, when), HOSTS=hosts, **variables)
        self.said = result.stderr
        return self.parse(result.stdout)

    def parse(self, printed):
        lines = {"restored": {}, "reached": {}, "saved": {}, "failed": []}
        for what, _, rest in (line.partition(" ") for line in printed.splitlines()):
            if what == "failed":
                lines[what].append(rest)
            elif what in lines:
                lines[what][int(rest.split()[0])] = rest.split()[1]
        return lines

    def undisturbed(self, steps, ranks):
        with tempfile.TemporaryDirectory() as empty:
            command = self.command(steps, "a" * ranks, "never")
            return self.parse(self.laggard.execute(*command, LAGGARD_STATE_LOCAL=empty).stdout)[
                "reached"
            ]

    def goes_on_from(self, step, hosts="a", **variables):
        lines = self.run(step + 1, hosts, **variables)
        assert (list(lines["restored"]), lines["failed"]) == ([step], [])
        assert lines["reached"] == {step + 1: self.undisturbed(step + 1, len(hosts))[step + 1]}

    def fails(self, words, hosts="a", **variables):
        lines = self.run(9, hosts, **variables)
        assert len(lines["failed"]) == len(hosts) and len(set(lines["failed"])) == 1
        assert words in lines["failed"][0] and self.said.count("laggard_state: ") == 1
        return lines

    def lose(self, hosts):
        for host in hosts:
            shutil.rmtree(self.root / "hosts" / host, ignore_errors=True)

    def files(self, pattern):
        return sorted(self.root.glob(pattern))


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 16
    path.write_bytes(data)


def test_one_process_needs_no_settings(laggard):
    solver = Solver(laggard)
    assert list(solver.parse(laggard.execute(*solver.command(5, "a")).stdout)["restored"]) == [-1]
    assert len(solver.files("laggard-state/solver/*.data")) == 2
    lines = solver.parse(laggard.execute(*solver.command(6, "a")).stdout)
    assert lines["reached"] == {6: solver.undisturbed(6, 1)[6]}


def test_a_checkpoint_of_version_1_is_restored(laggard):
    shutil.copytree(PROGRAMS.parent / "fixtures/state-1", laggard.directory / "hosts/a/solver")
    Solver(laggard, words=10).goes_on_from(3)


@pytest.mark.parametrize("at", [0, 9, 13, 30, 5000, -1])
def test_a_damaged_checkpoint_gives_way_to_the_one_before_and_then_to_an_error(laggard, at):
    solver = Solver(laggard)
    solver.run(5)
    flip(solver.files("hosts/a/solver/*.data")[-1], at)
    solver.goes_on_from(4)
    assert "going back to step 4" in solver.said
    for path in solver.files("hosts/a/solver/*.data"):
        path.write_bytes(path.read_bytes()[:at])
    before = solver.files("hosts/a/solver/*")
    solver.fails("none can be recovered")
    assert solver.files("hosts/a/solver/*") == before


def test_a_later_format_is_refused(laggard):
    solver = Solver(laggard)
    solver.run(2)
    path = solver.files("hosts/a/solver/*.data")[-1]
    data = bytearray(path.read_bytes())
    data[8], end = 2, 16 + struct.unpack_from("<I", data, 12)[0]
    struct.pack_into("<I", data, end, zlib.crc32(data[:end]))
    path.write_bytes(data)
    solver.fails("version 2 of the format")


@pytest.mark.parametrize(
    ("before", "lost", "after"),
    [
        ("ab", "a", "cb"),
        ("aabb", "b", "aabb"),
        ("abcd", "c", "dabe"),
        ("aaab", "a", "bccc"),
        ("aaab", "b", "aaac"),
        ("aabc", "", "cbaa"),
    ],
)
def test_a_lost_host_is_rebuilt_wherever_the_ranks_land(mpi, before, lost, after):
    solver = Solver(mpi)
    solver.run(3, before)
    solver.lose(lost)
    assert list(solver.run(3, after)["restored"]) == [3]
    # The restart alone has made it safe again.
    solver.lose(after[-1])
    solver.goes_on_from(3, after)


def test_shared_storage_survives_the_loss_of_every_host(mpi):
    solver, shared = Solver(mpi), {"LAGGARD_STATE_SHARED": "shared"}
    solver.run(9, "abc", **shared)
    assert 1 <= len(solver.files("shared/solver/*")) <= 3
    solver.lose("abc")
    solver.goes_on_from(9, "def", **shared)
    solver.lose("def")
    for path in solver.files("shared/solver/*/1.data"):
        flip(path, 999)
    solver.fails("the part of rank 1 is at no level", "abc", **shared)


def test_what_cannot_be_restored_is_an_error_on_every_rank(mpi):
    solver = Solver(mpi)
    solver.run(2, "abc")
    solver.fails("saved by 3 ranks, and the job has 4", "abcc")
    solver.fails("saved by 3 ranks, and the job has 2", "ab")
    Solver(mpi, WORDS + 1).fails(f'"field" was saved with {8 * WORDS} bytes', "abc")
    solver.fails("LAGGARD_STATE_MTBF", "abc", LAGGARD_STATE_MTBF="often")
    solver.goes_on_from(2, "abc")
    solver.lose("ab")
    solver.fails("none can be recovered", "abc")


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_full_disk_is_an_error_that_keeps_the_last_checkpoint(mpi):
    solver = Solver(mpi)
    (solver.root / "hosts").mkdir()
    # Room for two of rank 1's parts with their parity, and not for three.
    with disks.mounted(solver.root / "small", 8) as small:
        (solver.root / "hosts/b").symlink_to(small)
        assert list(solver.fails("No space left on device", "ab")["saved"]) == [1, 2]
        assert list(solver.run(2, "ab")["restored"]) == [2]
        variables = {"LAGGARD_STATE_SHARED": small}
        solver.lose("a")
        Solver(mpi, 8 * WORDS).fails("cannot copy a checkpoint", "cd", **variables)


def test_all_ranks_are_told_when_one_is_due(mpi):
    solver = Solver(mpi, words=10)
    # The first measures its cost, and a day between failures then makes none due for seconds.
    assert list(solver.run(20, "ab", "due", LAGGARD_STATE_MTBF="1000d")["saved"]) == [1]
    solver.lose("ab")
    assert len(solver.run(20, "ab", "due", LAGGARD_STATE_MTBF="1ns")["saved"]) == 20


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_warning_of_the_end_makes_one_due_that_waits_for_its_copy(mpi):
    solver = Solver(mpi)
    variables = {"LAGGARD_STATE_MTBF": "1000d", "LAGGARD_STATE_SHARED": "shared"}
    lines = solver.run(9, "ab", "signal", LAGGARD_STATE_SIGNAL="USR1", ABANDON=1, **variables)
    assert list(lines["saved"]) == [1, 7]
    solver.lose("ab")
    solver.goes_on_from(7, "ab", **variables)
    solver.lose("ab")
    soon = {"SLURM_JOB_END_TIME": int(time.time()) + 5, "LAGGARD_STATE_SHARED": "other"}
    assert list(solver.run(1, "ab", "due", ABANDON=1, **soon)["saved"]) == [1]
    assert len(solver.files("other/solver/*/*.data")) == 2


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_the_report_has_each_level(mpi):
    solver = Solver(mpi)
    mpi.run(*solver.command(3, "ab"), HOSTS="ab", LAGGARD_STATE_SHARED="shared")
    report = mpi.report()
    parity, shared = report["checkpoints"]
    assert (parity["level"], parity["count"], parity["bytes"]) == (2, 3, 3 * 8 * WORDS + 16)
    assert shared["level"] == 3 and shared["latency_s"] > 0 and report["warnings"] == []


def test_shared_storage_has_room_for_a_third_copy_when_one_ends(laggard):
    solver = Solver(laggard)
    for steps in range(1, 5):
        solver.run(steps, LAGGARD_STATE_SHARED="shared")
    assert len(solver.files("shared/solver/*/0.data")) == 2


def test_an_mpi_that_a_plug_in_loads_is_found(mpi):
    plugin = mpi.build("state.c", "-shared", "-fPIC", *linking(mpi))
    solver = Solver(mpi)
    host = f"""import ctypes, sys
words = (ctypes.c_char_p * 4)(*map(str.encode, sys.argv))
ctypes.CDLL("{plugin}").main(4, words)"""
    mpi.execute(*mpi.mpirun(2), sys.executable, "-c", host, 3, WORDS, "always", HOSTS="ab")
    solver.goes_on_from(3, "ab")


def test_ranks_whose_mpi_cannot_be_seen_do_not_each_take_the_checkpoint_for_their_own(laggard):
    solver, launched = Solver(laggard), {"PMI_RANK": 1, "PMI_SIZE": 2}
    solver.fails("one of several ranks", **launched)
    solver.fails("one of several ranks", LAGGARD_STATE_ALONE="off", **launched)
    assert list(solver.run(2, LAGGARD_STATE_ALONE="on", **launched)["saved"]) == [1, 2]


def test_fortran(laggard):
    program = laggard.build("state.f90", *linking(laggard))
    assert [laggard.execute(program).stdout for _ in range(2)] == ["303\n", "606\n"]


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_the_example_finishes_after_it_is_killed_and_loses_a_host(mpi):
    program = mpi.build(EXAMPLES / "survivor.c", *linking(mpi), "-lm")
    printed = mpi.execute(EXAMPLES / "survivor.sh", program, *mpi.mpirun(4)).stdout
    assert "going on from step" in printed and printed.endswith("the same answer\n")


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
@pytest.mark.parametrize("kills", [25, pytest.param(500, marks=pytest.mark.full)])
def test_kills_at_random_moments_with_storage_spoilt_in_between(mpi, kills):
    solver, dice, hosts = Solver(mpi, words=2001), random.Random(kills), "aabc"
    shared = {"LAGGARD_STATE_SHARED": "shared"}
    seen, newest, harms = solver.run(1, hosts, **shared)["reached"], 1, 0
    for number in range(kills):
        # Half die around their restore. The rest get four saves further, however slow the machine.
        micros = dice.randrange(1, dice.choice([20_000, 120_000]))
        kill = {"KILL_US": micros, "KILL_AFTER": 4 * (number % 2)}
        with mpi.start(*solver.command(10**9, hosts), HOSTS=hosts, **kill, **shared) as job:
            lines = solver.parse(job.communicate(timeout=120)[0])
        assert not lines["failed"]
        for step, digest in [*lines["restored"].items(), *lines["reached"].items()]:
            assert seen.setdefault(step, digest) == digest
        for step in lines["restored"]:
            # After two losses with no restart between them, only shared storage may be left.
            assert step >= (newest if harms <= 1 else 1)
            newest, harms = max([step, *lines["saved"]]), 0

        host = dice.choice(hosts)
        files = [it for it in solver.files(f"hosts/{host}/solver/0*") if it.stat().st_size]
        harm = dice.choice(["lose", "replace", "cut", "flip", "move", "none"])
        harms += harm not in ["move", "none"]
        if harm in ["lose", "replace"]:
            solver.lose(host)
            spare = min(set("abcd") - set(hosts))
            hosts = hosts.replace(host, spare) if harm == "replace" else hosts
        elif harm == "move":
            hosts = "".join(dice.sample(hosts, len(hosts)))
        for path in dice.sample(files, min(len(files), 3)) if harm in ["cut", "flip"] else []:
            at = dice.randrange(path.stat().st_size)
            flip(path, at) if harm == "flip" else path.write_bytes(path.read_bytes()[:at])
    last = max(seen) + 1
    seen |= solver.run(last, hosts, **shared)["reached"]
    assert last > kills and seen.items() <= solver.undisturbed(last, 4).items()
    assert len(list(Path(solver.root, "shared/solver").iterdir())) <= 3


def test_old_files_are_written_over_unless_somebody_has_linked_to_them(laggard):
    solver = Solver(laggard)
    solver.run(2)
    linked, other = solver.files("hosts/a/solver/*.data")
    backup, before = solver.root / "backup", linked.read_bytes()
    backup.hardlink_to(linked)
    with other.open("rb") as held:
        solver.run(6)
        inodes = [it.stat().st_ino for it in solver.files("hosts/a/solver/*.data")]
        assert os.fstat(held.fileno()).st_ino in inodes
    assert backup.read_bytes() == before and not solver.files("hosts/a/solver/.spare*")
    solver.goes_on_from(6)
