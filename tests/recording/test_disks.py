"""Full and stalled file systems, and staging on node-local storage."""

import errno
import signal

import polars
import pytest

from disks import mounted
from obedient import Obedient, eventually

FLOOD = 3_000_000


@pytest.fixture
def disk(laggard):
    """A real file system of 4 MiB, which holds the run. The trace may take more than its share."""
    with mounted(laggard.directory / "disk", 4) as root:
        laggard.output = root / "run"
        laggard.environment["LAGGARD_TRACE_LIMIT"] = "1G"
        yield root


def fill(disk):
    with pytest.raises(OSError) as error, open(disk / "others", "ab", buffering=0) as file:
        while True:
            file.write(b"x" * 4096)
    assert error.value.errno == errno.ENOSPC
    return disk / "others"


@pytest.fixture
def freeze(laggard):
    """While this file exists, the run's file system does not answer."""
    flag = laggard.directory / "freeze"
    laggard.environment |= {"FROZEN": str(laggard.output), "FREEZE": str(flag)}
    return flag


def freezable(laggard, **variables):
    shim = laggard.build("freeze.c", "-shared", "-fPIC")
    return {"LD_PRELOAD": shim, "LAGGARD_PATIENCE": "1s"} | variables


def written(laggard):
    """The spans in the trace, by name."""
    spans, names = (polars.read_ipc(laggard.output / t / "*.arrow") for t in ["spans", "names"])
    return dict(spans.join(names, on=["process", "context"])["name"].value_counts().iter_rows())


def is_accounted(laggard, produced):
    """A few of the lost rows are the collector's own."""
    return 0 <= sum(written(laggard).values()) + laggard.report()["dropped"] - produced < 2000


def test_the_trace_leaves_the_application_room(laggard, disk):
    with Obedient(laggard, LAGGARD_ON_FULL="wait") as program:
        program.do("flood", FLOOD), program.do("flush")
        (disk / "result").write_bytes(b"x" * 200_000)
        assert sum("nearly full" in line for line in program.end()) == 1
    assert laggard.report()["complete"] and laggard.counts() == {"flood": FLOOD}
    assert 0 < written(laggard)["flood"] < FLOOD and is_accounted(laggard, FLOOD)
    assert "could not be written" in laggard.text()


def test_recording_resumes_when_there_is_room_again(laggard, disk):
    with Obedient(laggard, LAGGARD_ON_FULL="wait") as program:
        program.do("early", 10), program.do("flush")
        others = fill(disk)
        program.do("flood", FLOOD), program.do("flush")
        others.unlink()
        program.do("flush"), program.do("late", 20), program.end()
    assert laggard.counts() == {"early": 10, "flood": FLOOD, "late": 20}
    assert {"early": 10, "late": 20}.items() <= written(laggard).items()
    assert laggard.report()["dropped"] > FLOOD / 2 and is_accounted(laggard, FLOOD + 30)


def test_a_disk_that_is_full_at_the_start_for_a_while_loses_nothing(laggard, disk):
    others = fill(disk)
    with Obedient(laggard) as program:
        program.do("early", 10), program.do("flush")
        others.unlink()
        program.do("late", 20), program.end()
    assert written(laggard) == laggard.counts() == {"early": 10, "late": 20}
    assert laggard.report()["complete"] and laggard.report()["dropped"] == 0


def test_a_disk_that_others_fill_still_gets_the_summaries_and_the_loss(laggard, disk):
    with Obedient(laggard) as program:
        program.do("early", 10), program.do("flush")
        fill(disk)
        program.do("late", 20_000), program.end()
    assert laggard.report()["complete"] and laggard.counts() == {"early": 10, "late": 20_000}
    assert laggard.report()["dropped"] >= 20_000 and is_accounted(laggard, 20_010)


def test_a_disk_that_is_always_full_is_not_silent_even_when_quiet(laggard, disk):
    fill(disk)
    with Obedient(laggard, LAGGARD_QUIET=1) as program:
        program.do("early", 10)
        (line,) = program.end()
    assert "No space left" in line


def test_run_starts_the_program_although_it_cannot_record(laggard, disk):
    fill(disk)
    result = laggard.run("sh", "-c", "echo $LAGGARD$LD_PRELOAD; exit 3", status=3)
    assert result.stdout == "\n" and "No space left" in result.stderr
    assert "runs unrecorded" in result.stderr


def test_a_limit_on_file_size_kills_nobody(laggard):
    with Obedient(laggard, "prlimit", "--fsize=1000000", LAGGARD_ON_FULL="wait") as program:
        program.do("flood", FLOOD)
        assert any("too large" in line for line in program.end())
    assert laggard.counts() == {"flood": FLOOD} and laggard.report()["dropped"] > FLOOD / 2


@pytest.mark.parametrize("limit", [0, 600, 5000, 50_000])
def test_a_tiny_limit_on_file_size_does_not_stop_the_launch(laggard, limit):
    program = laggard.build("habits.c", "-fopenmp")
    limited = ["prlimit", f"--fsize={limit}", laggard.command, "run", "--"]
    assert (
        laggard.execute(*limited, program, "team").stdout == laggard.execute(program, "team").stdout
    )
    laggard.execute(*limited, "sh", "-c", "printf %99999s > big", status=-signal.SIGXFSZ)


def test_a_stall_costs_records_and_recording_resumes(laggard, freeze):
    with Obedient(laggard, **freezable(laggard)) as program:
        program.do("early", 10), program.do("flush")
        freeze.touch()
        # If each of these waited, the test would take a day.
        program.do("flush", 100_000), program.do("flood", FLOOD)
        freeze.unlink()
        eventually(lambda: laggard.report()["dropped"] > 0)
        program.do("late", 20), program.end()
    counts, dropped = laggard.counts(), laggard.report()["dropped"]
    assert written(laggard) == counts == {"early": 10, "flood": FLOOD - dropped, "late": 20}


@pytest.mark.parametrize("how", ["linked", "run"])
def test_a_program_ends_although_the_stall_does_not(laggard, freeze, how):
    before = [laggard.command, "run", "-o", laggard.output] if how == "run" else []
    with Obedient(laggard, *before, **freezable(laggard)) as program:
        program.do("early", 10), program.do("flush")
        freeze.touch()
        (line,) = program.end()
    assert "does not answer" in line
    assert laggard.counts() == {"early": 10} and not laggard.report()["complete"]


def used(directory):
    return sum(path.stat().st_blocks * 512 for path in directory.rglob("*.arrow"))


def test_a_stage_is_copied_in_the_background_and_freed(laggard):
    stage = laggard.directory / "stage"
    with Obedient(laggard, LAGGARD_STAGING=stage, LAGGARD_ON_FULL="wait") as program:
        program.do("flood", FLOOD)
        eventually(lambda: list(laggard.output.glob("profile/*.arrow")))
        eventually(lambda: laggard.counts() == {"flood": FLOOD})
        program.do("flood", FLOOD), program.do("flush")
        eventually(lambda: laggard.counts() == {"flood": 2 * FLOOD} and used(stage) < 2 << 20)
        program.do("late", 20)
        assert program.end() == ["laggard: recorded; see the findings with `laggard report run`"]
    assert written(laggard) == {"flood": 2 * FLOOD, "late": 20} and laggard.report()["complete"]
    assert list(stage.iterdir()) == []


def test_with_a_stage_a_stall_loses_nothing(laggard, freeze):
    freeze.touch()
    variables = freezable(laggard, LAGGARD_STAGING="stage", LAGGARD_PATIENCE="30s")
    with Obedient(laggard, **variables, LAGGARD_ON_FULL="wait") as program:
        program.do("flood", FLOOD), program.do("flush")
        assert not laggard.output.exists()
        freeze.unlink()
        program.end()
    assert written(laggard) == {"flood": FLOOD} and laggard.report()["dropped"] == 0


@pytest.mark.parametrize("amount", [10, FLOOD])
def test_repair_fetches_what_a_kill_left_staged(laggard, freeze, amount):
    stage = laggard.directory / "stage"
    variables = freezable(laggard, LAGGARD_STAGING=stage, LAGGARD_PATIENCE="30s")
    with Obedient(laggard, **variables, LAGGARD_ON_FULL="wait") as program:
        for total in [amount, 2 * amount]:
            program.do("flood", amount), program.do("flush")
            eventually((laggard.output / "laggard.job").exists)
            eventually(lambda total=total: laggard.counts() == {"flood": total})
        freeze.touch()
        program.do("late", 20), program.do("flush")
        program.process.send_signal(signal.SIGKILL)
    assert "late" not in laggard.counts() and "laggard repair" in laggard.text()
    # As a repair on another host would, which cannot see this stage.
    hidden = stage.rename(laggard.directory / "hidden")
    laggard.cli("repair", laggard.output)
    hidden.rename(stage)

    laggard.cli("repair", laggard.output)
    assert written(laggard) == laggard.counts() == {"flood": 2 * amount, "late": 20}
    assert list(stage.iterdir()) == [] and not laggard.report()["complete"]


def test_a_copy_that_fails_keeps_the_stage_and_says_how_to_fetch_it(laggard):
    laggard.output.touch()
    with Obedient(laggard, LAGGARD_STAGING="stage") as program:
        program.do("early", 10)
        (line,) = program.end()
    laggard.output.unlink()
    laggard.cli(*line.split("`")[1].split()[1:])
    assert written(laggard) == {"early": 10} and laggard.report()["complete"]


def test_an_unusable_stage_is_done_without(laggard):
    with Obedient(laggard, LAGGARD_STAGING="/dev/null/stage") as program:
        program.do("early", 10)
        assert "cannot stage in /dev/null/stage" in program.end()[0]
    assert written(laggard) == {"early": 10}


def test_staged_ranks_make_one_run(mpi):
    program = mpi.build("mpi_life.c", linked=True)
    mpi.cli("run", "--staging", "stage", "-o", "run", "--", *mpi.mpirun(2), program)
    assert mpi.report()["complete"] and mpi.counts()["MPI_Allreduce"] == 20
    assert len(list(mpi.output.glob("topology/*.arrow"))) == 1
    assert list((mpi.directory / "stage").iterdir()) == []
