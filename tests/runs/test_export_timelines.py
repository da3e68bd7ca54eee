"""Perfetto and OTF2: times, nesting, and messages."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from conftest import require
from consumers import export, otf2, perfetto
from harness import MS, near, remove_rank, rewrite
from stalls import timing
from stored import restore
from test_mpi_calls import RECEIVE, SEND, record
from test_mpi_programs import MELT
from test_steps_runs import move, structure

ARROWS = """
    with ends as (
        select slice.id, slice.ts, process.name as process, call.name as call,
            extract_arg(slice.arg_set_id, 'debug.tag') as tag,
            coalesce(extract_arg(slice.arg_set_id, 'debug.to'),
                extract_arg(slice.arg_set_id, 'debug.from')) as peer
        from slice join slice call on call.id = slice.parent_id
        join thread_track on thread_track.id = slice.track_id
        join thread using (utid) join process using (upid))
    select a.process as sender, b.process as receiver, a.peer as goal, b.peer as source,
        a.tag as sent, b.tag as got, a.call as send, b.call as receive, b.ts - a.ts as flight
    from flow join ends a on a.id = slice_out join ends b on b.id = slice_in
"""


def arrows(laggard):
    """Sender, receiver, tag, both calls and the time between, once the ends are seen to agree."""
    found = []
    (rows,) = perfetto(export(laggard, "perfetto")[0], ARROWS)
    for sender, receiver, goal, source, sent, got, *rest in rows:
        assert (int(sender.split()[1]), int(receiver.split()[1]), sent) == (source, goal, got)
        found.append((source, goal, sent, *rest))
    return found


def gives_the_same_steps(laggard, *flags):
    directory, _ = export(laggard, "otf2")
    events, trace = otf2(directory), directory / "traces.otf2"
    again = directory.with_name(f"again-{directory.name}")
    laggard.cli("import", trace, "-o", again)
    rows, _ = laggard.steps(laggard.output, *flags)
    assert rows and laggard.steps(trace, *flags)[0] == rows == laggard.steps(again, *flags)[0]
    return events


def test_perfetto_shows_the_late_thread_inside_its_loop(laggard):
    restore(laggard, "threads")
    loops = """
        select thread.name, sum(loop.dur) as ns, team.category, min(loop.depth) as depth,
            min(extract_arg(loop.arg_set_id, 'source.file_name')) as file
        from slice loop join slice team on team.id = loop.parent_id
        join thread_track on thread_track.id = loop.track_id join thread using (utid)
        where loop.category = 'loop' group by thread.name
    """
    ((early, late),) = perfetto(export(laggard, "perfetto")[0], loops)
    assert (early[0], *early[2:4]) == ("OpenMP thread 0", "parallel", 2)
    assert (late[0], *late[2:4]) == ("OpenMP thread 1", "parallel", 1)
    assert near(late[1] - early[1], 240) and late[4].endswith("keepsake.c")


def test_an_arrow_joins_a_send_to_its_own_receive(laggard):
    restore(laggard, "ranks")
    found = arrows(laggard)
    ring = {(rank, (rank + 1) % 3, 0, "MPI_Send", "MPI_Recv"): 6 for rank in range(3)}
    assert Counter(arrow[:5] for arrow in found) == ring
    rows = laggard.table("communications")
    for rank in range(3):
        sends = [it for it in rows if (it["operation"], it["rank"]) == (SEND, rank)]
        receives = [it for it in rows if (it["operation"], it["peer"]) == (RECEIVE, rank)]
        pairs = zip(sends, receives, strict=True)
        flights = [got["start_ns"] + got["duration_ns"] - sent["start_ns"] for sent, got in pairs]
        assert sorted(ns for sender, *_, ns in found if sender == rank) == sorted(flights)


@pytest.mark.parametrize(
    "scenario", ["blocking", "completions", "persistent", "probes", "collectives", "communicators"]
)
def test_every_sort_of_call_survives(mpi, scenario):
    record(mpi, mpi.build("mpi_calls.c"), scenario)
    rows = [row for row in mpi.table("communications") if row["operation"] == SEND]
    sends = Counter((row["rank"], row["peer"], row["tag"]) for row in rows)
    events = gives_the_same_steps(mpi)
    assert sum(record in ["MPI_SEND", "MPI_ISEND"] for record, *_ in events) == sends.total()
    if mpi.mpi == "openmpi":
        assert Counter(arrow[:3] for arrow in arrows(mpi)) == sends


@pytest.mark.parametrize("name", ["ranks", "ranks-killed", "ranks-packed"])
@pytest.mark.parametrize("flags", [[], ["--caller-merge"]])
def test_a_stored_run_keeps_its_steps(laggard, name, flags):
    restore(laggard, name)
    gives_the_same_steps(laggard, *flags)


@pytest.mark.parametrize("pattern", ["halo", "tree", "pipeline"])
def test_an_imported_trace_keeps_its_steps(laggard, pattern):
    trace = laggard.simulate(pattern, ranks=8, late=5, when=3, delay=50_000, functions=1)
    laggard.cli("import", trace, "-o", laggard.output)
    gives_the_same_steps(laggard, "--caller-merge")
    assert laggard.steps(trace)[0] == laggard.steps(laggard.output)[0]


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_ranks_with_threads_keep_their_steps(laggard, mode):
    laggard.mpi = "openmpi"
    program = laggard.build("mpi_late.c", "-fopenmp")
    laggard.cli(
        "run", "-o", laggard.output, "--mode", mode, "--", *laggard.mpirun(4), program, "hybrid"
    )
    events = gives_the_same_steps(laggard)
    assert (len({location for _, location, *_ in events}) > 4) == (mode == "trace")
    path, said = export(laggard, "perfetto")
    calls = "select count(*) as n from slice where name = 'MPI_Barrier'"
    assert perfetto(path, calls) == [[(laggard.counts()["MPI_Barrier"],)]]
    assert ("summary mode" in said) == (mode == "summary")


@pytest.mark.full
def test_lammps_keeps_its_steps_and_messages(laggard):
    require(shutil.which("lmp"), "LAMMPS")
    laggard.mpi = "openmpi"
    (laggard.directory / "in.melt").write_text(MELT.replace("run 300", "run 20"))
    laggard.run(*laggard.mpirun(4), "lmp", "-in", "in.melt", "-log", "none")
    gives_the_same_steps(laggard)
    assert len(arrows(laggard)) == laggard.report()["mpi"][0]["messages"]


def test_a_host_that_is_a_minute_off_is_moved_back(laggard):
    laggard.mpi = "openmpi"
    record(laggard, laggard.build("mpi_steps.c"), 0)
    truth, _ = laggard.steps(laggard.output)
    shutil.rmtree(laggard.output / "spans")
    move(laggard, 2, 60_000 * MS, 0)
    found = arrows(laggard)
    with timing():
        assert len(found) == 32 and all(0 <= ns < 5000 * MS for *_, ns in found)
    directory, _ = export(laggard, "otf2")
    with timing():
        assert max(ns for _, _, ns, _ in otf2(directory)) < 30_000 * MS
    assert structure(laggard.steps(directory / "traces.otf2")[0]) == structure(truth)


def test_a_rank_that_left_no_files_keeps_its_place(laggard):
    restore(laggard, "ranks")
    remove_rank(laggard.output, 1)
    assert {arrow[:2] for arrow in arrows(laggard)} == {(2, 0)}
    assert {location for _, location, *_ in gives_the_same_steps(laggard)} == {0, 2}


def test_a_lost_send_takes_its_own_arrow_and_moves_no_other(laggard):
    restore(laggard, "ranks")
    whole, sends = arrows(laggard), iter(range(6))

    def lose_second(row):
        # A lost call has no parts, whose codes are from 14.
        if row["rank"] == 0 and row["operation"] >= 14:
            return {"operation": 0, "lost": 1}
        is_send = (row["operation"], row["rank"]) == (SEND, 0)
        return {"lost": 1} if is_send and next(sends) == 1 else {}

    rewrite(laggard.output / "communications", lose_second)
    rewrite(laggard.output / "processes", lambda it: {"dropped": int(it["rank"] == 0)})
    left = arrows(laggard)
    assert len(left) == len(whole) - 1 and not Counter(left) - Counter(whole)
    directory, said = export(laggard, "otf2")
    assert "paired wrongly" in said
    assert sum(record == "MPI_SEND" for record, *_ in otf2(directory)) == len(left)


def test_each_job_of_a_script_is_an_archive_with_nothing_before_its_time_0(laggard):
    alone = laggard.build("regions.c", linked=True)
    laggard.mpi = "openmpi"
    program = laggard.build("mpi_late.c", "-fopenmp")
    first, second = (" ".join(map(str, [*laggard.mpirun(n), program, "ring"])) for n in [2, 3])
    laggard.run("sh", "-c", f"{first} && {alone} nesting && {second}")
    assert "choose with --world" in export(laggard, "otf2", status=1)[1]
    for world, ranks in [(1, 2), (2, 3)]:
        directory, _ = export(laggard, "otf2", "--world", world)
        rows, _ = laggard.steps(directory / "traces.otf2")
        assert {row["rank"] for row in rows} == set(range(ranks))
        assert structure(rows) == structure(laggard.steps(laggard.output, "--world", world)[0])
        definitions = subprocess.check_output(["otf2-print", "-G", directory / "traces.otf2"])
        offset, length = map(int, re.search(rb"Offset: (\d+), Length: (\d+)", definitions).groups())
        assert all(offset <= ns <= offset + length for _, _, ns, _ in otf2(directory))
