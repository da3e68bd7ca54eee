"""`laggard run --io --tune`: what is applied, and that nothing else changes."""

import os
import random

import pytest

from stalls import timing


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("tune") / "data"
    with path.open("wb") as file:
        file.write(random.Random(1).randbytes(64 << 20))
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with path.open("rb") as file:
        try:
            os.preadv(file.fileno(), [bytearray(1)], 32 << 20, os.RWF_NOWAIT)
        except BlockingIOError:
            return path
        except OSError:
            pass
    pytest.skip("temporary files are not on a disk whose cache can be emptied")


def tuned(laggard, *command, name="run", **variables):
    laggard.output = laggard.directory / name
    return laggard.cli("run", "--io", "--tune", "store", "-o", name, "--", *command, **variables)


@pytest.mark.parametrize("pattern", ["strided", "backwards", "seeking", "sequential", "random"])
def test_regular_reads_are_read_ahead_of(laggard, data, pattern):
    size = 256 << 10 if pattern == "sequential" else 4096
    command = [laggard.build("reader.c"), data, pattern, 256, size, 300]
    result = tuned(laggard, *command)
    assert result.stdout.split()[0] == laggard.execute(*command).stdout.split()[0]
    found = laggard.report().get("tuned", [])
    if pattern == "random":
        assert found == []
        return
    with timing():
        assert [it["path"] for it in found] == [str(data)] and "read ahead of" in result.stderr


@pytest.mark.parametrize("pattern", ["strided", "sequential"])
def test_a_programs_own_advice_stands(laggard, data, pattern):
    tuned(laggard, laggard.build("reader.c"), data, pattern, 256, 128 << 10, 0, "advised")
    assert "tuned" not in laggard.report()


def test_reads_from_memory_are_left_alone_and_nothing_is_tuned_unasked(laggard, data):
    command = [laggard.build("reader.c"), data, "strided", 256, 64, 0]
    laggard.cli("run", "--io", "-o", "run", "--", *command)
    assert "tuned" not in laggard.report()
    tuned(laggard, *command, "cached", name="cached")
    with timing():
        assert "tuned" not in laggard.report()
    assert "--io" in laggard.cli("run", "--tune", "store", "--", "true", status=2).stderr


def hints(laggard):
    """Those that the ranks' files had, and those of them that Laggard added."""
    rows = [it for it in laggard.table("io_files") if it["interface"] == "mpiio"]
    assert len(rows) == 2
    (both,) = {(it["hints"], it["added_hints"]) for it in rows}
    return both


def test_a_second_run_tries_hints_and_writes_the_same_file(mpi):
    command = [*mpi.mpirun(2), mpi.build("mpi_strided.c")]
    tuned(mpi, *command, name="first")
    assert hints(mpi) == (None, None)
    written = (mpi.directory / "field.dat").read_bytes()
    (mpi.directory / "field.dat").unlink()
    said = tuned(mpi, *command, name="second").stderr
    assert hints(mpi) == ("cb_buffer_size=4194304",) * 2
    assert "gave it cb_buffer_size=4194304, which" in " ".join(said.split())
    assert (mpi.directory / "field.dat").read_bytes() == written
    assert mpi.io("ingest", "first", "second", "-o", "store")["jobs"] == 2
    assert not list(mpi.output.glob(".tuning*"))


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
@pytest.mark.parametrize("size", [65536, 4194304])
def test_the_program_s_own_hints_win(mpi, size):
    command = [*mpi.mpirun(2), mpi.build("mpi_hints.c")]
    tuned(mpi, *command, size, name="first")
    tuned(mpi, *command, size, name="second")
    own = f"cb_buffer_size={size}\ncb_config_list=*:*\nromio_cb_write=enable"
    assert hints(mpi) == (own, "cb_config_list=*:*")
    (mpi.directory / "theirs").write_text("cb_nodes 1\n")
    tuned(mpi, *command, size, name="third", ROMIO_HINTS="theirs")
    assert hints(mpi)[1] is None


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_ranks_with_a_launcher_each_choose_alike(mpi):
    program = mpi.build("mpi_strided.c")
    for name in ["first", "second"]:
        run = [mpi.command, "run", "--io", "--tune", "store", "-o", name, "--"]
        mpi.execute(*mpi.mpirun(2), *run, program)
    mpi.output = mpi.directory / "second"
    assert hints(mpi)[1] == "cb_buffer_size=4194304"


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_ranks_that_know_a_file_by_two_names_choose_alike(mpi):
    (mpi.directory / "link").symlink_to("field.dat")
    for name in ["first", "second"]:
        tuned(mpi, *mpi.mpirun(2), mpi.build("mpi_strided.c"), name=name, ALIAS="link")
    assert hints(mpi)[1] == "cb_buffer_size=4194304"


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_writes_with_gaps_get_no_hints_since_those_would_fill_them_differently(mpi):
    for name in ["first", "second"]:
        tuned(mpi, *mpi.mpirun(2), mpi.build("mpi_strided.c"), name=name, GAPS=1)
    assert hints(mpi) == (None, None)


def test_jobs_that_begin_and_end_together_all_reach_a_new_store(laggard, data):
    (laggard.directory / "store").mkdir()
    (laggard.directory / "store/.lock").touch()
    run = [laggard.command, "run", "--io", "--tune", "store", "-o"]
    reader = [laggard.build("reader.c"), data, "strided", 4, 64, 0, "cached"]
    jobs = [laggard.start(*run, f"run{number}", "--", *reader) for number in range(4)]
    said = [job.communicate(timeout=60)[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 4
    with timing():
        assert not any("cannot add" in text for text in said)
