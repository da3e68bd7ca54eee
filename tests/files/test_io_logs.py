"""`laggard io summary` and `diagnose` on logs with planted causes, and on recorded runs."""

import random
import re
import sqlite3
import struct

import pytest

import pages
from darshan_logs import EVERY_MODULE, MIB, Log, Use, file_per_rank

SHARED = "/scratch/shared"


def write(laggard, uses, **settings):
    return Log(uses, **settings).write(laggard.directory / "job.darshan")


def pick(found, *keys):
    return [found[key] for key in keys]


def causes(found):
    return [it["cause"] for it in found["findings"]]


@pytest.mark.parametrize("version", ["3.21", "3.41"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", ["zlib", "bzip2", "none"])
def test_every_encoding_gives_the_same_totals(laggard, version, order, compression):
    form = {"version": version, "order": order, "compression": compression}
    log = write(laggard, EVERY_MODULE, job=77, partial=["STDIO"], raw={"MDHIM": b"?"}, **form)
    found = laggard.io("summary", log)
    assert (found["jobid"], found["nprocs"], found["run_time_s"]) == (77, 4, 20)
    assert (found["posix"]["bytes_read"], found["posix"]["bytes_written"]) == (300, 64 * MIB)
    assert (found["mpiio"]["coll_writes"], found["stdio"]["bytes_written"]) == (4, 100)
    assert (found["dxt_posix"]["read_segments"], found["lustre"]["distinct_osts"]) == (3, 2)
    assert found["partial"] and found["modules"]["STDIO"]["partial"]
    partial, unknown = found["notes"]
    assert "STDIO module is partial" in partial and "skipped the MDHIM module" in unknown
    # MPI-IO's bytes are not counted again.
    assert laggard.io("diagnose", log)["factors"]["bytes_written"] == 64 * MIB + 100


def test_the_covering_set_follows_the_longest_interval(laggard):
    spans = {"a": (1, 4), "short": (2, 1), "b": (3, 5), "reaches": (4.5, 4), "alone": (12, 2)}
    uses = [
        Use(name, rank, start=start, time=time)
        for rank, (name, (start, time)) in enumerate(spans.items())
    ]
    found = laggard.io("diagnose", write(laggard, uses, nprocs=5))
    assert [it["path"] for it in found["covering_set"]] == ["a", "b", "reaches", "alone"]
    assert [(it["start_s"], it["end_s"]) for it in found["phases"]] == [(1, 8.5), (12, 14)]
    assert (found["io_time_s"], found["bandwidth"]) == (9.5, 5 * 64 * MIB / 9.5)
    assert [(it["path"], it["time_s"]) for it in found["bottlenecks"][:2]] == [("b", 3), ("a", 4)]


def each(ranks=4, **settings):
    return [Use(f"/scratch/out.{rank}", rank, **settings) for rank in range(ranks)]


PLANTED = {
    "nothing": (file_per_rank(64), [], None),
    "slow": (file_per_rank(64, slow_target=5), ["slow-target"], "OST 5"),
    "stripe": ([Use(SHARED, -1, requests=640, targets=[3])], ["striping"], "lfs setstripe -c 16"),
    "striped": ([Use(SHARED, -1, requests=640, targets=range(16))], [], None),
    "one rank": ([Use(SHARED, -1, slowest=(7, 0.99))], ["imbalance"], "collective"),
    "small": (each(64, requests=9000, size=100, reads=True), ["small-requests"], "read-ahead"),
    "small files": (
        [Use(f"/scratch/{n}", n % 64, requests=1, size=900, reads=True) for n in range(640)],
        ["small-requests"],
        "fewer files, and keeping them open: each open moved only 900 B",
    ),
    "jumps": (
        each(64, requests=900, size=MIB // 4, consecutive=False),
        ["nonconsecutive"],
        "aggregation",
    ),
    "alone": (
        [Use(SHARED, -1, requests=900, size=MIB // 4)],
        ["independent"],
        "collective buffering",
    ),
    "metadata": (each(64, metadata=5), ["metadata"], "fewer files"),
    "much": (each(64, time=15), ["volume"], "writing less"),
    "brief": (each(64, requests=9000, size=100, time=0.01), [], None),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_cause_is_the_only_finding(laggard, name):
    uses, expected, remedy = PLANTED[name]
    log = write(laggard, uses, nprocs=64)
    found, text = laggard.io("diagnose", log), laggard.cli("io", "diagnose", log).stdout
    assert causes(found) == expected
    assert (remedy or "No cause of slow I/O stands out") in " ".join(text.split())
    assert [it["target"] for it in found["slow_targets"]] == [5] * (name == "slow")
    assert [it["rank"] for it in found["findings"] if it["rank"]] == [7] * (name == "one rank")


def test_a_job_that_moves_no_data_can_be_slow_through_one_file(laggard):
    uses = [*each(requests=0), Use("/scratch/lock", 2, requests=0, metadata=9)]
    log = write(laggard, uses)
    assert causes(laggard.io("diagnose", log)) == ["metadata"]
    text = " ".join(laggard.cli("io", "diagnose", log).stdout.split())
    assert "It read and wrote nothing." in text and 'The worst was "lock", with 9.00 s' in text
    quick = laggard.cli("io", "diagnose", write(laggard, uses[:-1])).stdout
    assert quick.endswith("It read and wrote nothing.\n")


def test_a_directory_of_logs_is_sent_to_ingest(laggard):
    write(laggard, each())
    assert "laggard io ingest" in laggard.cli("io", "diagnose", ".", status=1).stderr


def lmt_rows(bytes_a_step, cpu):
    """Local times an hour ahead of UTC. Target 3's counters begin again once."""
    for step in range(12):
        for target in [3, 4]:
            written = bytes_a_step * (step if target == 4 or step < 9 else step - 9)
            yield f"2024-03-01 13:00:{5 * step:02}", f"scratch-OST{target:04x}", 0, written, cpu


def lmt_csv(laggard, bytes_a_step=MIB, cpu=10, separator=","):
    rows = [
        ["TIMESTAMP", "OST_NAME", "READ_BYTES", "WRITE_BYTES", "PCT_CPU"],
        *lmt_rows(bytes_a_step, cpu),
    ]
    path = laggard.directory / "ost.csv"
    path.write_text("".join(separator.join(map(str, row)) + "\r\n" for row in rows), "utf-8-sig")
    return path


@pytest.mark.parametrize(
    ("moved", "cpu", "expected"),
    [(MIB, 10, []), (MIB, 95, ["busy-storage"]), (4 << 30, 10, ["traffic"])],
)
def test_the_servers_load_at_the_time(laggard, moved, cpu, expected):
    log, lmt = write(laggard, [Use(SHARED, -1, targets=[4])]), lmt_csv(laggard, moved, cpu, ";")
    found = laggard.io("diagnose", log, "--lmt", lmt, "--time-zone", "Europe/Berlin")
    assert causes(found) == expected
    assert found["server_load"]["bytes_written"] == 4 * moved
    assert found["bottlenecks"][0]["server_load"]["oss_cpu"] == pytest.approx(cpu / 100)
    elsewhere = laggard.io("diagnose", log, "--lmt", lmt, "--time-zone", "UTC")
    assert elsewhere["server_load"] is None and "--time-zone" in elsewhere["notes"][0]


def test_lmt_s_database_reads_like_its_tables(laggard):
    with sqlite3.connect(laggard.directory / "lmt.db") as database:
        database.executescript(
            """create table TIMESTAMP_INFO (TS_ID, TIMESTAMP);
            create table OST_INFO as select 3 OST_ID, 1 OSS_ID, 'scratch-OST0003' OST_NAME
                union select 4, 1, 'scratch-OST0004';
            create table OSS_INFO as select 1 OSS_ID, 'oss1' HOSTNAME;
            create table MDS_INFO as select 1 MDS_ID, 'mds1' MDS_NAME;
            create table OST_DATA (OST_ID, TS_ID, READ_BYTES, WRITE_BYTES);"""
        )
        for at, (time, name, read, written, _) in enumerate(lmt_rows(MIB, 10)):
            database.execute(
                "insert into OST_DATA values (?, ?, ?, ?)", (int(name[-1]), at // 2, read, written)
            )
            database.executemany(
                "insert into TIMESTAMP_INFO values (?, ?)", [(at // 2, time)] * (at % 2)
            )
        for server, cpu in [("OSS", 10), ("MDS", 90)]:
            database.execute(
                f"create table {server}_DATA as select 1 {server}_ID, TS_ID, {cpu} PCT_CPU"
                " from TIMESTAMP_INFO"
            )
    totals = laggard.io("summary", "--lmt", "lmt.db")["lmt"]
    assert (totals["bytes_written"], totals["steps_with_a_decrease"]) == (21 * MIB, 1)
    from_table = laggard.io("summary", "--lmt", lmt_csv(laggard))["lmt"]
    assert totals == pytest.approx(from_table | {"mds_cpu": 0.9})
    log = write(laggard, [Use(SHARED, -1, targets=[4], metadata=1.2)])
    assert causes(laggard.io("diagnose", log, "--lmt", "lmt.db", "--time-zone", "+01:00")) == [
        "busy-metadata"
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3/1/2024 13:00,OST0001,1,1", 'line 2: "3/1/2024 13:00" is neither'),
        ("2024-03-01 13:00:00,OST0001,4.38211E+14,2.74819E+14", "rounded, as by a spreadsheet"),
        ("2024-03-01 13:00:00,disk one,1,1", 'line 2: "disk one" is neither a target\'s name'),
        ("2024-03-01 13:00:00,OST0001,-5,1", "line 2: a count of bytes"),
    ],
)
def test_a_spoilt_lmt_table_is_refused(laggard, row, message):
    (laggard.directory / "ost.csv").write_text(
        f"timestamp,ost,read_bytes,write_bytes\n{row}\n{row}\n"
    )
    assert message in laggard.cli("io", "summary", "--lmt", "ost.csv", status=1).stderr


def test_a_damaged_log_is_refused_with_its_cause(laggard):
    whole = Log(EVERY_MODULE).encode()
    endless = struct.pack("<2q72x2q", 1, 0, 1 << 31, 0)
    cases = [
        (b"", "it is empty"),
        (whole[:700], "it is truncated: it ends inside its header"),
        (whole[:-9], "it is truncated"),
        (whole[:-3] + b"???", "in its DXT_POSIX module: it is corrupt"),
        (b"Name,Size\n" * 9, "it is not a Darshan log"),
        (b"9.99" + whole[4:], 'its format is "9.99"'),
        (Log([Use("a", 9)]).encode(), "rank 9, in a job of 4"),
        (Log([], raw={"DXT_POSIX": endless}).encode(), "needs over 8 MiB"),
        (Log([], raw={"POSIX": bytes(704 * 40_000)}).encode(), "needs over 8 MiB"),
    ]
    for data, message in cases:
        (laggard.directory / "bad").write_bytes(data)
        said = laggard.cli("io", "summary", "bad", "--max-memory", 8, status=1).stderr
        assert said.startswith("laggard: cannot read bad: ") and message in said


def test_no_changed_byte_stops_a_batch(laggard):
    dice, whole = (
        random.Random(9),
        Log([*EVERY_MODULE, *file_per_rank(4)], compression="none").encode(),
    )
    for number in range(600):
        data = bytearray(whole)
        for _ in range(dice.choice([1, 30])):
            data[dice.randrange(len(data))] = dice.choice([0, 1, 0x43, 0x7F, 0x80, 0xFF])
        (laggard.directory / f"{number}.darshan").write_bytes(data)
    outcome = laggard.io("ingest", ".", "-o", "store")
    assert outcome["added"] > 100 and len(outcome["skipped"]) > 100
    assert outcome["added"] + outcome["known"] + len(outcome["skipped"]) == 600
    assert not [it for it in outcome["skipped"] if "internal error" in it]


def test_names_stay_text(laggard):
    log = write(
        laggard, [Use("/a/\x1b[2J<img src=x>", requests=999, size=1)], command="app \x1b]0;x\x07"
    )
    for command in ["summary", "diagnose"]:
        assert "\x1b" not in laggard.cli("io", command, log).stdout
    laggard.cli("io", "diagnose", log, "--html", "page.html")
    assert "<img src=x>" not in (laggard.directory / "page.html").read_text()


def test_a_run_has_the_totals_and_phases_of_what_it_did(laggard):
    script = (
        "for i in 1 2 3; do sleep 0.3; dd if=/dev/zero bs=100 count=4000 status=none >>out; done"
    )
    laggard.cli("run", "--io", "-o", "run", "--", "sh", "-c", script)
    posix = laggard.io("summary", "run")["posix"]
    assert (posix["bytes_written"], posix["writes_up_to_1kib"]) == (1_200_000, 12_000)
    found = laggard.io("diagnose", "run")
    (file,) = [it for it in found["bottlenecks"] if it["path"] == str(laggard.directory / "out")]
    assert file["small_share"] == 1
    starts = [it["start_s"] for it in found["covering_set"] if it["path"] == file["path"]]
    assert sum(b - a > 0.25 for a, b in zip([0, *starts], starts, strict=False)) >= 3
    sections = {it["id"]: it["blocks"] for it in pages.data(pages.write(laggard))["sections"]}
    (plot,) = [it for it in sections["io"] if it["kind"] == "plot"]
    assert {it["name"] for it in plot["series"]} >= {"All I/O", "out"}
    assert "--store" in sections["jobs"][0]["command"]


def test_waiting_for_a_pipe_is_not_slow_io(laggard):
    script = (
        "(sleep 0.5; dd if=/dev/zero bs=10 count=300 status=none) | dd bs=10 of=out status=none"
    )
    laggard.cli("run", "--io", "-o", "run", "--", "sh", "-c", script)
    found = laggard.io("diagnose", "run")
    assert pick(found["factors"], "bytes_read", "bytes_written") == [0, 3000]
    assert [it["path"] for it in found["bottlenecks"]] == [str(laggard.directory / "out")]
    assert "on <stdin>" in found["notes"][0]
    assert laggard.io("summary", "run")["posix"]["bytes_read"] == 6000


@pytest.mark.parametrize(("names", "pattern"), [("a b c", "N-N"), ("a a a", "N-1"), ("a", "1-1")])
def test_without_mpi_processes_make_the_pattern(laggard, names, pattern):
    script = f"for name in {names}; do dd if=/dev/zero of=$name count=9 status=none; done"
    laggard.cli("run", "--io", "-o", "run", "--", "sh", "-c", script)
    assert laggard.io("diagnose", "run")["pattern"] == pattern


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_rank_s_children_are_that_rank(mpi):
    script = """[ $PMI_RANK = 3 ] || exit 0
        for i in 1 2 3 4; do dd if=/dev/zero bs=1k count=300 status=none >>out; done"""
    mpi.cli("run", "--io", "-o", "run", "--", *mpi.mpirun(4), "sh", "-c", script)
    found = mpi.io("diagnose", "run")
    (file,) = found["bottlenecks"]
    assert (found["nprocs"], found["pattern"]) == (4, "1-1")
    assert pick(file, "processes", "busiest_rank", "busiest_share") == [1, 3, 1]


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_bytes_that_mpi_io_moves_unseen_are_said_to_be_missing(mpi):
    mpi.cli("run", "--io", "-o", "run", "--", *mpi.mpirun(2), mpi.build("mpi_posted.c"))
    found = mpi.io("diagnose", "run")
    assert found["partial"] and "posted.dat by calls that are not recorded" in found["notes"][-1]


def test_lmt_is_not_said_to_be_of_another_time_if_nothing_was_on_lustre(laggard):
    found = laggard.io("diagnose", write(laggard, each()), "--lmt", lmt_csv(laggard))
    assert "none of its files is known to be on Lustre" in found["notes"][0]


def test_a_run_without_io_says_how_to_record_it(laggard):
    laggard.record(laggard.build("checkpoints.c", linked=True), "none")
    assert "laggard run --io" in laggard.cli("io", "diagnose", "run", status=1).stderr


def test_a_program_that_uses_no_file_is_told_so(laggard):
    said = laggard.cli("run", "--io", "--", "true").stderr
    assert "opened, read and wrote no file" in said and "-fopenmp" not in said
    assert "use --io" in laggard.cli("run", "--", "true").stderr


def test_one_process_s_checkpoints_are_phases_of_their_own(laggard):
    laggard.cli(
        "run", "--io", "-o", "run", "--", laggard.build("checkpoints.c", linked=True), "out"
    )
    phases = laggard.io("diagnose", "run")["phases"]
    assert [it["bytes"] for it in phases] == [MIB] * 4
    assert all(b["start_s"] - a["end_s"] >= 0.09 for a, b in zip(phases, phases[1:], strict=False))


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_the_hints_that_were_fastest_are_advised(mpi):
    program = mpi.build("mpi_hints.c")
    # A buffer this small takes over 100,000 writes in place of one.
    for name, size in [("fast", 4 * MIB), ("slow", 32)]:
        mpi.cli("run", "--io", "-o", f"runs/{name}", "--", *mpi.mpirun(2), program, size)
    assert mpi.io("ingest", "runs", "-o", "store")["added"] == 2
    slow = mpi.io("diagnose", "runs/slow", "--store", "store")
    assert (slow["nprocs"], slow["pattern"]) == (2, "N-1")
    (advised,) = [it["hints"] for it in slow["findings"] if it["cause"] == "hints"]
    assert advised["hints"] == [f"cb_buffer_size={4 * MIB}", "romio_cb_write=enable"]
    saved = 4 * MIB * (1 / advised["own_bandwidth"] - 1 / advised["bandwidth"])
    assert pytest.approx(saved) in [it["time_s"] for it in slow["findings"]]
    assert "hints" not in causes(mpi.io("diagnose", "runs/fast", "--store", "store"))
    assert (
        "Fastest were cb_buffer_size=32"
        not in mpi.cli("io", "diagnose", "runs/fast", "--store", "store").stdout
    )


def test_lmt_rows_that_lost_their_seconds_are_not_merged_in_silence(laggard):
    path = lmt_csv(laggard)
    assert laggard.io("summary", "--lmt", path, "--lmt", path)["lmt"]["rows_in_conflict"] == 0
    path.write_text(re.sub(r"(13:00):\d\d", r"\1", path.read_text()))
    assert laggard.io("summary", "--lmt", path)["lmt"]["rows_in_conflict"] == 21
    assert "lost their seconds" in laggard.cli("io", "summary", "--lmt", path).stderr


def test_a_row_of_sacct_that_free_text_spoils_is_left_out_with_a_note(laggard):
    (laggard.directory / "jobs").write_text("JobID|JobName|NNodes|WorkDir\n1|a|b|2|c|d\n2|e|2|f\n")
    result = laggard.cli("io", "summary", "--sacct", "jobs")
    assert "1 job" in result.stdout and "left out line 2 of jobs" in result.stderr
