"""Killed runs, `laggard repair` and `laggard pack`."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.dataset
import pyarrow.ipc
import pytest

import stored
from conftest import require
from stalls import timing
from stored import contents, first, restore, results, tables

CHANGES = "write,pwrite64,ftruncate,mkdir,rename,renameat2,unlink,rmdir"


def keep_only(run, *names):
    for table in run.iterdir():
        if table.is_dir() and table.name not in names:
            shutil.rmtree(table)


def says_incomplete(laggard):
    assert not laggard.report()["complete"]
    *printed, _ = results(laggard, laggard.output)
    for command, (status, out, err) in zip(stored.READERS, printed, strict=True):
        assert "incomplete" in out + err, command
        assert status == 0 or (command == ["steps"] and "no steps" in err), err


@pytest.mark.parametrize("left", ["job", "empty job", "name", "empty row", "row"])
def test_a_run_killed_at_once_is_incomplete(laggard, left):
    run = restore(laggard, "threads-killed")
    keep_only(run, *([] if "job" in left else ["processes"]))
    if left == "empty job":
        (run / "laggard.job").write_bytes(b"")
    elif left == "name":
        first(run, "processes").unlink()
    elif left == "empty row":
        first(run, "processes").write_bytes(b"")
    # `top` would wait for a job that has only just begun.
    for path in [run / "laggard.job", *run.glob("processes"), *run.glob("processes/*")]:
        os.utime(path, (0, 0))
    says_incomplete(laggard)
    for command in ["repair", "pack"]:
        laggard.cli(command, run)
        assert not laggard.report()["complete"] and len(tables(run)) <= 2


def test_a_process_that_left_only_its_name_is_never_forgotten(laggard):
    run = restore(laggard, "ranks")
    (run / "processes/.node2-7").touch()
    os.utime(run / "processes/.node2-7", (0, 0))
    for command in ["resolve", "repair", "pack"]:
        laggard.cli(command, run)
        assert "1 of 4 processes did not finish" in laggard.text()


@pytest.mark.parametrize("share", [0, 0.4, 0.7, 0.9])
@pytest.mark.parametrize("zeros", [False, True])
def test_a_hosts_crash_spoils_only_the_ends_of_its_files(laggard, share, zeros):
    run = restore(laggard, "ranks-killed")
    process = first(run, "processes").name
    for path in run.glob(f"*/{process}"):
        data = path.read_bytes()
        if path.parent.name not in ["processes", "sites"] or share == 0:
            path.write_bytes(data[: int(share * len(data))].ljust(zeros * len(data), b"\0"))
    says_incomplete(laggard)
    assert any(process in text and "cut short" in text for text in laggard.report()["warnings"])
    before = results(laggard, run)
    laggard.cli("pack", run, "-o", run.with_name("copy"))
    laggard.cli("repair", run)
    assert results(laggard, run) == before == results(laggard, run.with_name("copy"))
    assert tables(run)["spans"] == tables(run.with_name("copy"))["spans"] != []


def test_a_finished_run_whose_trace_was_cut_stays_incomplete(laggard):
    run = restore(laggard, "threads")
    path = first(run, "spans")
    os.truncate(path, path.stat().st_size // 2)
    for command in ["resolve", "repair", "pack"]:
        laggard.cli(command, run)
        report = laggard.report()
        assert not report["complete"] and str(path) in report["warnings"][0]


def test_repair_closes_files_in_place_and_tidies(laggard):
    run = restore(laggard, "ranks-killed")
    spans = {path: (path.stat().st_ino, path.read_bytes()) for path in run.glob("spans/*")}
    rows = sum(len(pyarrow.ipc.open_stream(data[8:]).read_all()) for _, data in spans.values())
    name = first(run, "processes").stem
    draft, reserve = run / f"profile/.{name}.123", run / f"processes/.{name}"
    draft.write_bytes(b"ARROW1"), reserve.write_bytes(bytes(128 << 10))
    before = results(laggard, run)

    assert "closed" in laggard.cli("repair", run).stderr
    assert len(tables(run)["spans"]) == rows > 0 and results(laggard, run) == before
    for path, (inode, data) in spans.items():
        assert path.stat().st_ino == inode and path.read_bytes().startswith(data)
    assert not draft.exists() and reserve.stat().st_size == 0
    repaired = contents(run)
    assert "needs no repair" in laggard.cli("repair", run).stderr and contents(run) == repaired


def test_damage_inside_a_killed_file_is_named_and_kept(laggard):
    run = restore(laggard, "threads-killed")
    path = first(run, "spans")
    data = bytearray(path.read_bytes())
    starts = [found.start() for found in re.finditer(b"\xff{4}..\0\0", data, re.DOTALL)]
    starts = [start for start in starts if start % 8 == 0]
    data[starts[2] : starts[2] + 512] = bytes(512)
    path.write_bytes(data)
    for command in [["report", "--replay"], ["repair"], ["pack"]]:
        stderr = laggard.cli(*command, run, status=1).stderr
        assert f"{path} is damaged: at byte {starts[2]}," in stderr and path.read_bytes() == data
    os.truncate(path, starts[2])
    laggard.cli("repair", run)
    assert tables(run)["spans"]


@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_a_running_process_is_left_alone(laggard, where):
    program = laggard.build("teams.c", "-fopenmp", linked=True)
    apart = ["unshare", "--pid", "--kill-child"] if where == "elsewhere" else []
    if apart and subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("no namespace can be made")
    run = laggard.output
    command = [*apart, laggard.command, "run", "-o", run, "--", program, "endless"]
    with laggard.start("setsid", *command) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            while not list(run.glob("spans/*.arrow")):
                assert process.poll() is None
            for command in ["repair", "pack"]:
                assert "is still running" in laggard.cli(command, run, status=1).stderr
            assert not first(run, "spans").read_bytes().endswith(b"ARROW1")
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
    if where == "here":
        laggard.cli("repair", run)
        assert tables(run)["spans"] and not laggard.report()["complete"]


def kills(laggard, command, prepare, *faults):
    """Kills a command before each change that it makes to the files."""
    require(shutil.which("strace"), "strace")
    log = laggard.directory / "calls"
    strace = ["strace", "-o", log, f"-etrace={CHANGES}", *faults]
    laggard.execute(*strace, laggard.command, command, prepare())
    calls = re.findall(r"^(\w+)\((?!2,)(?!.*INJECTED)", log.read_text(), re.MULTILINE)
    assert len(calls) > 8
    for at, call in enumerate(calls):
        kill = f"-einject={call}:signal=KILL:when={calls[: at + 1].count(call)}"
        laggard.execute(*strace, kill, laggard.command, command, prepare(), status=-signal.SIGKILL)
        yield


def test_repair_may_be_killed_at_any_moment(laggard):
    def prepare():
        run = restore(laggard, "threads-killed")
        os.truncate(first(run, "spans"), first(run, "spans").stat().st_size - 100)
        os.truncate(first(run, "profile"), 100)
        return run

    run, report = prepare(), laggard.report()
    laggard.cli("repair", run)
    repaired = contents(run)
    for _ in kills(laggard, "repair", prepare):
        assert laggard.report() == report
        laggard.cli("repair", run)
        assert contents(run) == repaired


@pytest.mark.parametrize("can_exchange", [True, False])
def test_pack_may_be_killed_at_any_moment(laggard, can_exchange):
    def prepare():
        run = restore(laggard, "ranks")
        keep_only(run, "processes", "names", "sites", "profile")
        (run / "names/_notes.txt").write_text("mine")
        return run

    def names():
        return pyarrow.dataset.dataset(run / "names", format="arrow").to_table()

    run = prepare()
    report, rows = laggard.report(), names()
    laggard.cli("pack", run)
    packed = contents(run)
    assert packed[Path("names/_notes.txt")] == b"mine"
    faults = [] if can_exchange else ["-einject=renameat2:error=EINVAL"]
    for _ in kills(laggard, "pack", prepare, *faults):
        assert laggard.report() == report
        assert (not can_exchange and not (run / "names").exists()) or names() == rows
        laggard.cli("pack", run)
        assert contents(run) == packed


def test_a_copy_is_no_more_public_than_its_run(laggard):
    run, copy = restore(laggard, "threads"), laggard.directory / "copy"
    (run / "script").touch()
    modes = {".": 0o700, "names": 0o700, "script": 0o700, "laggard.job": 0o600}
    for name, mode in modes.items():
        (run / name).chmod(mode)
    laggard.cli("pack", run, "-o", copy)
    assert {name: (copy / name).stat().st_mode & 0o777 for name in modes} == modes


@pytest.mark.parametrize("name", ["threads", "ranks", "ranks-killed"])
def test_a_packed_run_reads_as_it_did(laggard, name):
    run, copy = restore(laggard, name), laggard.directory / "copy"
    before, files = results(laggard, run), contents(run)
    laggard.cli("pack", run, "-o", copy)
    assert contents(run) == files
    assert "exists already" in laggard.cli("pack", run, "-o", copy, status=1).stderr
    laggard.cli("repair", run)
    rows = tables(run)
    for _ in range(2):
        laggard.cli("pack", run)
        assert results(laggard, run) == before and tables(run) == rows
        assert contents(run) == contents(copy)
    names = {path.name for path in run.glob("*/*")}
    assert names <= {"packed.arrow", "repair.arrow", "analysis.arrow"}
    assert {it.name for it in run.rglob(".*")} <= {".analysis"}


def test_long_traces_shrink_and_their_batches_are_regrouped(laggard):
    laggard.cli("import", laggard.simulate("halo", ranks=4, iterations=2000), "-o", laggard.output)
    calls = laggard.output / "communications"

    def state():
        rows = pyarrow.dataset.dataset(calls, format="arrow").to_table()
        return results(laggard, laggard.output), rows

    before, size = state(), sum(path.stat().st_size for path in calls.iterdir())
    laggard.cli("pack", laggard.output)
    assert state() == before and (calls / "packed.arrow").stat().st_size < size / 2


def test_pack_finds_sites_first_and_the_manuals_example_reads_it(laggard):
    program = shutil.copy(laggard.build("keepsake.c", "-fopenmp", linked=True), laggard.directory)
    laggard.run(program)
    shutil.rmtree(laggard.output / "sites")
    run = laggard.output = laggard.output.rename(laggard.directory / "RUN")
    laggard.cli("pack", run)
    os.unlink(program)
    with timing():
        assert laggard.report()["origins"][0]["site"].startswith("relax keepsake.c:")
    manual = (Path(__file__).parents[2] / "docs/reference/run-directory.md").read_text()
    example = manual.split("```python\n")[1].split("```")[0]
    assert "relax" in laggard.execute(sys.executable, "-c", example).stdout


@pytest.mark.parametrize("to", [[], ["-o", "copy"]])
def test_pack_keeps_what_it_does_not_know(laggard, to):
    run = restore(laggard, "ranks")
    shutil.copytree(run / "spans", run / "future")
    path = max((run / "spans").glob("*.arrow"))
    table = pyarrow.ipc.open_file(path.read_bytes()).read_all()
    table = table.append_column("joules", pyarrow.array([1.5] * len(table), pyarrow.float32()))
    with pyarrow.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table)
    (run / "plots").mkdir()
    (run / "plots/mine.arrow").write_text("not Laggard's")
    spans = laggard.table("future")
    laggard.cli("pack", run, *to)
    run = laggard.output = laggard.directory / "copy" if to else run
    assert laggard.table("future") == spans and first(run, "future").name == "packed.arrow"
    added = [None] * (len(spans) - len(table)) + [1.5] * len(table)
    assert laggard.table("spans") == [
        row | {"joules": x} for row, x in zip(spans, added, strict=True)
    ]
    assert (run / "plots/mine.arrow").read_text() == "not Laggard's"


def test_a_process_that_came_later_is_packed_with_the_rest(laggard):
    run, later = restore(laggard, "ranks-packed"), stored.unpacked(laggard) / "threads"
    shutil.copytree(later, run, dirs_exist_ok=True)
    before, spans = results(laggard, run), len(laggard.table("spans"))
    laggard.cli("pack", run)
    assert results(laggard, run) == before and len(laggard.table("spans")) == spans
    assert laggard.report()["run"]["processes"] == 4
    shutil.copy(first(later, "spans"), run / "spans")
    assert "has this process too" in laggard.cli("pack", run, status=1).stderr


def test_a_full_disk_stops_pack_and_loses_nothing(laggard):
    run = restore(laggard, "ranks")
    report, rows = laggard.report(), tables(run)
    for to in [["-o", "copy"], []]:
        limited = ["prlimit", "--fsize=8000", laggard.command, "pack", run, *to]
        assert "File too large" in laggard.execute(*limited, status=1).stderr
        assert laggard.report() == report and tables(run) == rows
    assert os.listdir(laggard.directory) == ["run"] and not list(run.glob(".*packing"))


def test_only_a_terminal_sees_progress(laggard):
    require(shutil.which("strace"), "strace")
    slow = ["strace", "-o", "/dev/null", "-einject=write:delay_enter=1200000:when=4"]
    master, slave = pty.openpty()
    command = [*slow, laggard.command, "pack", restore(laggard, "ranks")]
    subprocess.run(command, stderr=slave, env={"TERM": "xterm", "PATH": os.defpath}, check=True)
    shown = b""
    while b"packed" not in shown:
        shown += os.read(master, 4096)
    os.close(master), os.close(slave)
    assert re.search(rb"packing \w+: \d+% \(\d+ s\)", shown)
    assert b"\r\x1b[2Klaggard: packed " in shown
    piped = laggard.execute(*slow, laggard.command, "pack", restore(laggard, "ranks"))
    assert piped.stderr.startswith("laggard: packed ")


@pytest.mark.parametrize("umask", [0o077, 0o002])
def test_new_files_follow_the_umask(laggard, umask):
    run, trace = restore(laggard, "threads-killed"), laggard.simulate("ring")
    program = laggard.build("keepsake.c", "-fopenmp", linked=True)
    before = os.umask(umask)
    try:
        laggard.cli("pack", run, "-o", "new/copy")
        laggard.cli("import", trace, "-o", "new/imported")
        laggard.cli("monitor", "-o", "new/monitor", "--duration", "20ms")
        laggard.cli("run", "-o", "new/run", program, "killed", status=-signal.SIGKILL)
        laggard.cli("repair", "new/run")
        shutil.copytree(laggard.directory / "new/run", laggard.directory / "new/packed")
        laggard.cli("pack", "new/packed")
    finally:
        os.umask(before)
    for path in (laggard.directory / "new").rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o777 if path.is_dir() else 0o666) & ~umask, path


def test_many_processes_need_few_descriptors(laggard):
    run, ranks = laggard.output, 400
    trace = laggard.simulate("halo", ranks=ranks, iterations=2, late=333, delay=50_000_000)
    laggard.cli("import", trace, "-o", run)
    shutil.rmtree(trace.parent)
    for path in run.glob("communications/*"):
        os.truncate(path, path.stat().st_size - 20)

    def limited(*words):
        limits = ["--nofile=16", f"--as={1 << 30}"]
        result = laggard.execute("prlimit", *limits, laggard.command, *words, run)
        assert result.stderr.count("\n") < 5
        return result.stdout

    report, steps = limited("report"), limited("steps")
    assert "Rank 333 was late" in report and steps.count("\n") == 1 + ranks * 6
    limited("repair"), limited("pack")
    assert (limited("report"), limited("steps")) == (report, steps)
    assert len(laggard.table("processes")) == ranks and len(list(run.glob("*/*"))) < 20
