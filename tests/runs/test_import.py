"""Whole Score-P traces, with planted causes; and runs that go through OTF2 and back."""

import json

import pytest
from otf2.enums import CollectiveOp, LocationType, MeasurementMode, RegionRole

from consumers import export, otf2
from harness import MS
from scorep import NO_ROOT, imported


def blamed(report):
    return [(it["rank"], it["thread"], it["delay_ns"] // MS) for it in report["origins"]]


def in_steps(trace, step, extra):
    """Twenty steps of 11 ms, in which rank 1 works `extra` longer than the others' 1 ms."""
    for rank, thread in enumerate(trace.mains):
        thread.collective("MPI_Init", thread.now + 1000, CollectiveOp.CREATE_HANDLE)
        for number in range(20):
            end = thread.now + 1010 + extra
            thread.spend("work", thread.now + 1000 + extra * (rank == 1))
            step(thread, number, end)
        thread.spend("MPI_Finalize", thread.now + 10)


def blocking(thread, _, end):
    thread.collective("MPI_Allreduce", end)


def nonblocking(thread, request, end):
    with thread.inside("MPI_Iallreduce"):
        thread.events.non_blocking_collective_request(thread.now, request)
        thread.now += 1
    with thread.inside("MPI_Wait"):
        thread.now = end
        details = [CollectiveOp.ALLREDUCE, thread.trace.world, NO_ROOT, 8, 8, request]
        thread.events.non_blocking_collective_complete(end, *details)


@pytest.mark.parametrize("hosts", [1, 2, 4])
@pytest.mark.parametrize("step", [blocking, nonblocking])
@pytest.mark.parametrize("extra", [0, 9000])
def test_a_late_rank_is_found_on_any_number_of_hosts(laggard, hosts, step, extra):
    with imported(laggard, hosts=hosts) as trace:
        in_steps(trace, step, extra)
    report = laggard.report()
    assert [(rank, ms) for rank, _, ms in blamed(report)] == [(1, 180)] * (extra > 0)
    assert report["warnings"] == []


def test_a_request_is_followed_past_any_number_of_events(laggard):
    def slowly(thread, request, end):
        with thread.inside("MPI_Iallreduce"):
            thread.events.non_blocking_collective_request(thread.now, request)
        for _ in range(9000 * (request == 3)):
            thread.spend("nothing", thread.now)
        with thread.inside("MPI_Wait"):
            thread.now = end
            details = [CollectiveOp.ALLREDUCE, thread.trace.world, NO_ROOT, 8, 8, request]
            thread.events.non_blocking_collective_complete(end, *details)

    with imported(laggard, ranks=2) as trace:
        in_steps(trace, slowly, 9000)
    assert laggard.report()["origins"][0]["count"] == 20


def test_a_clock_that_its_messages_contradict_is_corrected(laggard):
    with imported(laggard, hosts=2) as trace:
        trace.mains[2].now = trace.mains[3].now = 500_000
        in_steps(trace, blocking, 0)
    assert blamed(laggard.report()) == []


def test_a_call_before_mpi_init_does_not_start_the_job(laggard):
    with imported(laggard) as trace:
        for thread in trace.mains:
            thread.spend("MPI_Initialized", 1)
            thread.spend("MPI_Init", 2_000_000)
            for _ in range(10):
                thread.spend("work", thread.now + 10_000)
                thread.collective("MPI_Allreduce", thread.now + 10)
    assert laggard.report()["mpi"][0]["elapsed_ns"] == pytest.approx(100 * MS, rel=0.01)


@pytest.mark.parametrize("place", ["in work", "at the entry", "in the call", "at the exit"])
def test_the_tracer_s_flush_is_nobody_s_delay(laggard, place):
    def flush(thread, here):
        if here == place and thread is trace.mains[2] and number == 10:
            thread.events.buffer_flush(thread.now, thread.now + 200_000)
            return 200_000
        return 0

    with imported(laggard) as trace:
        for thread in trace.mains:
            end = 0
            for number in range(20):
                end += 1010 + 200_000 * (number == 10 + (place == "at the exit"))
                with thread.inside("work"):
                    thread.now += 1000 + flush(thread, "in work")
                late = flush(thread, "at the entry")
                with thread.inside("MPI_Allreduce"):
                    thread.events.mpi_collective_begin(thread.now)
                    thread.now = max(end, thread.now + late + flush(thread, "in the call"))
                    details = [CollectiveOp.ALLREDUCE, trace.world, NO_ROOT, 8, 8]
                    thread.events.mpi_collective_end(thread.now, *details)
                    thread.now += flush(thread, "at the exit")
    report = laggard.report()
    assert blamed(report) == [] and report["ledger"]["tool_ns"] == pytest.approx(600 * MS, rel=0.01)
    assert "the tracer wrote its buffer" in laggard.text()


def test_an_intercommunicator_names_the_other_group(laggard):
    trace = laggard.simulate("inter")
    laggard.cli("import", trace, "-o", laggard.output)
    rows = [row for row in laggard.table("communications") if row["tag"] == 0]
    pairs = {(0, other) for other in [1, 2, 3]} | {(other, 0) for other in [1, 2, 3]}
    assert {(row["rank"], row["peer"]) for row in rows} == pairs
    assert "over 30 messages" in laggard.text() and laggard.report()["warnings"] == []


def loops(trace, late):
    """Twenty parallel loops, in which the thread `late` takes 9 ms longer."""
    for rank, own in enumerate(trace.threads):
        team = trace.team(own)
        own[0].spend("MPI_Init" if len(trace.mains) > 1 else "start", 0)
        for number, thread in enumerate(own):
            for step in range(20):
                start = thread.now = step * (10_100 if late else 1100)
                end = start + (10_010 if late and late[0] == rank else 1010)
                with thread.in_team(team, "a.c:1"):
                    with thread.inside("!$omp for @a.c:2", RegionRole.LOOP):
                        thread.spend("work", start + (10_000 if (rank, number) == late else 1000))
                        thread.barrier("a.c:5", end)
                    thread.barrier("a.c:6", end + 5)
                if number == 0 and len(trace.mains) > 1:
                    thread.collective("MPI_Allreduce", start + (10_050 if late else 1050))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_late_thread_is_found_with_or_without_mpi(laggard, ranks, is_late):
    with imported(laggard, ranks=ranks, threads=4, has_mpi=ranks > 1) as trace:
        loops(trace, (ranks - 1, 2) if is_late else None)
    report = laggard.report()
    assert blamed(report) == [(ranks - 1, 2, 180)] * is_late and report["warnings"] == []
    assert all((it["region"], it["count"]) == ("work", 20) for it in report["origins"])
    # A loop ends where its barrier begins.
    loop = laggard.regions()["!$omp for @a.c:2 (loop)"]
    assert loop["total_ns"] == (ranks * 80 + 180 * is_late) * MS


def test_a_nested_team_is_told_from_its_outer_one(laggard):
    with imported(laggard, ranks=1, threads=4, has_mpi=False) as trace:
        (own,) = trace.threads
        outer, inner = trace.team(own[:2]), [trace.team(own[0::2]), trace.team(own[1::2])]

        def work(number, start):
            thread = own[number]
            with thread.in_team(inner[number % 2], "inner"):
                thread.spend("work", start + (10_000 if number == 3 else 1000))
                thread.barrier("inner", start + (10_010 if number % 2 else 1010))

        for start in range(0, 20 * 10_100, 10_100):
            for number, thread in enumerate(own):
                thread.now = start
                if number >= 2:
                    work(number, start)
                    continue
                with thread.in_team(outer, "outer"):
                    work(number, start)
                    thread.barrier("outer", start + 10_020)
    (origin,) = laggard.report()["origins"]
    assert (origin["thread"], origin["delay_ns"]) == (1, 180 * MS) and "inner" in origin["site"]


def test_what_is_skipped_is_said_in_the_report(laggard):
    with imported(laggard, ranks=2) as trace:
        first = trace.mains[0]
        window = trace.define.rma_win("window", trace.world)
        group, kind = first.location.group, LocationType.ACCELERATOR_STREAM
        device = trace.define.location("stream", type=kind, group=group)
        trace.archive.event_writer_from_location(device).enter(0, trace.region("kernel", None))
        with first.inside("MPI_Put"):
            first.events.rma_put(0, window, 1, 8, 0)
            first.events.non_blocking_collective_request(0, 99)
        first.spend("!$omp parallel @a.c:1", 0, RegionRole.PARALLEL)
        first.events.measurement_on_off(0, MeasurementMode.OFF)
        in_steps(trace, blocking, 0)
    text = laggard.text()
    for words in [
        "1 accelerator stream",
        "1 one-sided record",
        "switched off 1 time",
        "no team for",
    ]:
        assert words in text
    assert "does not complete 1 non-blocking collective" in text


def there_and_back(laggard):
    directory, _ = export(laggard, "otf2")
    laggard.cli("import", directory / "traces.otf2", "-o", "again")
    return otf2(directory), json.loads(laggard.cli("report", "again", "--json").stdout)


def test_a_hybrid_run_survives_the_round_trip(laggard):
    laggard.mpi = "openmpi"
    program = laggard.build("mpi_late.c", "-fopenmp")
    command = [*laggard.mpirun(4), program, "hybrid"]
    laggard.cli("run", "-o", "run", "--mode", "trace", "--", *command, LAGGARD_CAUSES="off")
    events, again = there_and_back(laggard)
    assert {"THREAD_FORK", "THREAD_TEAM_BEGIN", "THREAD_JOIN"} <= {it[0] for it in events}
    report = laggard.report()
    keys = ["rank", "thread", "level", "site"]
    first, second = (it["origins"][0] for it in [report, again])
    assert [second[key] for key in keys] == [first[key] for key in keys]
    for key in ["delay_ns", "wait_ns"]:
        assert second[key] == pytest.approx(first[key], rel=0.05)


@pytest.mark.parametrize("step", [blocking, nonblocking])
def test_an_imported_trace_survives_it_exactly(laggard, step):
    with imported(laggard, hosts=2) as trace:
        in_steps(trace, step, 9000)
    events, again = there_and_back(laggard)
    assert again["findings"] == laggard.report()["findings"]
    requests = [it for it in events if it[0] == "NON_BLOCKING_COLLECTIVE_REQUEST"]
    assert len(requests) == 80 * (step is nonblocking)


def test_threads_that_follow_one_another_share_a_location(laggard):
    laggard.record(laggard.build("short_threads.c", linked=True))
    events, again = there_and_back(laggard)
    assert len({location for _, location, *_ in events}) <= 5
    assert [it["count"] for it in again["regions"] if it["name"] == "brief"] == [2000]
