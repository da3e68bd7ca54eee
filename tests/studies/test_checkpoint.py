"""`laggard checkpoint`: published answers, measured costs, and input that cannot be."""

import csv
import json
import math
import os
import sys
from pathlib import Path

import pyarrow.ipc
import pytest
from pytest import approx

import pages
from harness import EXAMPLES
from stalls import timing

YEAR = 365.25 * 86400
ONE = ["--level", "mtbf=1h,cost=5m"]


def advice(laggard, *words):
    def refuse(constant):
        raise AssertionError(constant)

    return json.loads(laggard.cli("checkpoint", *words, "--json").stdout, parse_constant=refuse)


def published(name):
    if not os.environ.get("REFERENCE_DATA"):
        pytest.skip("REFERENCE_DATA is not set")
    with open(Path(os.environ["REFERENCE_DATA"], "checkpoint", name)) as file:
        return list(csv.DictReader(file))


def printed(text):
    """A number, to its printed precision."""
    return approx(float(text), abs=0.51 * 10 ** -len(text.partition(".")[2]))


def levels(row, count):
    fields = [f"rate={row[f'lambda{n}']},cost={row[f'c{n}']}" for n in range(1, count + 1)]
    return [word for it in fields for word in ["--level", it]]


def test_llnls_three_level_regression_and_the_stress_rows(laggard):
    rows, stress = published("llnl_regression.csv"), published("stress.csv")
    assert len(rows) == 78 and stress
    for row in rows + stress:
        schedule = ["--interval", row["t"], "--counts", f"{row['v1']},{row['v2']}"]
        expected = approx(float(row["efficiency"]), abs=1e-9 if row in rows else 5.1e-11)
        assert advice(laggard, *levels(row, 3), *schedule)["efficiency"] == expected, row


def test_the_two_level_table_and_its_optimum(laggard):
    for row in published("two_level.csv"):
        found = advice(laggard, *levels(row, 2), "--interval", row["t"], "--counts", row["v1"])
        assert found["efficiency"] == printed(row["efficiency"])
        assert found["best"]["counts"] == [int(row["v1"])]
        assert found["best"]["interval_s"] == approx(float(row["t"]), abs=1)


def test_the_single_level_table(laggard):
    for row in published("single_level.csv"):
        found = advice(laggard, "--level", "mtbf={mtbf},cost={c},restart={r}".format(**row))
        assert found["interval_s"] == printed(row["best_t"])
        assert found["efficiency"] == printed(row["efficiency_at_best"])
        assert found["young"]["interval_s"] == printed(row["young_t"])
        assert found["young"]["efficiency"] == printed(row["efficiency_at_young"])
        assert found["daly"]["interval_s"] == printed(row["daly_t"])


def test_the_asynchronous_table(laggard):
    for row in published("async_two_level.csv"):
        local = "rate={lambda1},cost={o1},restart={r1}".format(**row)
        flushed = "rate={lambda2},cost={o2},restart={r2},latency={latency2}".format(**row)
        schedule = ["--interval", row["t"], "--counts", int(row["n"]) - 1]
        found = advice(laggard, "--level", local, "--level", flushed, *schedule)
        assert found["efficiency"] == printed(row["efficiency"])


def test_every_spelling_of_one_machine_gives_one_answer(laggard):
    for words in [
        ONE,
        ["--level", f"rate={1 / 3600},cost=300,restart=300"],
        ["--level", " Rate = 24/day , cost=5 MIN,"],
        ["--level", "node_mtbf=100h,cost=3e2s", "--nodes", 100],
        ["--level", "cost=300", "--mtbf", "60m"],
        ["--cost", "4m 60s", "--mtbf", "0-01:00:00"],
        ["--cost", "00:05:00", "--node-mtbf", "2 months", "--nodes", 1461],
    ]:
        found = advice(laggard, *words)
        assert (found["interval_s"], found["counts"]) == (printed("1276.88"), [])
        assert found["efficiency"] == printed("0.593716")
    text = " ".join(laggard.cli("checkpoint", *ONE).stdout.split())
    assert "every 21.3 min of computing. Expect 59.37%" in text and "Young's" in text


def test_sacct_gives_failures_for_each_node_hour(laggard):
    rows = ["JobID|State|Elapsed|NNodes", "1|COMPLETED|2-00:00:00|100", "1.0|NODE_FAIL|01:00:00|9"]
    rows += ["2|NODE_FAIL|1-00:00:00|150", "3|CANCELLED by 5|00:00:00|4", "4|FAILED|12:00:00|100"]
    (laggard.directory / "jobs").write_text("\n".join(rows))
    words = ["--sacct", "jobs", "--nodes", 40, "--level", "share=75%,cost=9"]
    words += ["--level", "share=25%,cost=200"]
    found = advice(laggard, *words)
    assert found["sacct"] == {"jobs": 3, "failures": 1, "node_seconds": 400 * 86400}
    assert [it["rate_per_s"] * 864000 for it in found["levels"]] == approx([0.75, 0.25])
    assert "rests on 1 failure" in found["warnings"][0]
    assert advice(laggard, *words, "--states", "nf,FAILED")["sacct"]["failures"] == 2
    assert "no state" in laggard.cli("checkpoint", *words, "--states", "NODEFAIL", status=1).stderr
    (laggard.directory / "odd").write_text("\n".join([*rows, "5|NODE FAIL|01:00:00|9"]))
    assert "1 job left out" in advice(laggard, "--sacct", "odd", *words[2:])["warnings"][0]
    (laggard.directory / "bare").write_text("\n".join(rows[1:]))
    bare = ["--sacct", "bare", "--sacct-format", rows[0].replace("|", ","), *words[2:]]
    assert advice(laggard, *bare) == found
    none = laggard.cli("checkpoint", *words, "--states", "BOOT_FAIL", status=1)
    assert "the rate is unknown" in none.stderr


def storage(laggard, old="", new=""):
    path = laggard.directory / "machine.toml"
    path.write_text((EXAMPLES / "storage.toml").read_text().replace(old, new, 1))
    return ["--storage", path]


def test_tiers_give_the_times_that_are_worked_out_by_hand(laggard):
    found = advice(laggard, *storage(laggard), "--sweep")
    times = [[it["cost_s"], it["restart_s"], it["latency_s"]] for it in found["levels"]]
    assert times == [[64 + 40, 32, None], [2, approx(819.2), approx(819.2)]]
    assert found["levels"][0]["rate_per_s"] == approx(1024 / 10 / YEAR)
    assert found["synchronous"]["efficiency"] < found["efficiency"]
    for counts, words in [(0, "copy each of level 1"), (3, "copy one in 4 of level 1")]:
        text = laggard.cli("checkpoint", *storage(laggard), "--counts", counts).stdout
        assert words in " ".join(text.split())
    doubled = next(it for it in found["sweeps"]["nodes"] if it["value"] == 2048)
    larger = advice(laggard, *storage(laggard), "--nodes", 2048)
    assert doubled["efficiency"] == larger["efficiency"]
    assert larger["levels"][1]["latency_s"] == approx(2 * 819.2)
    uncoordinated = advice(laggard, *storage(laggard, "# cluster", "cluster"))
    assert uncoordinated["levels"][1]["restart_s"] == approx(25.6)


def test_a_sweep_is_the_answer_for_each_changed_machine_and_is_plotted(laggard):
    found = advice(laggard, *ONE, "--html", "advice.html")
    changed = {"failure_rate": "mtbf=12m,cost=5m", "cost": "mtbf=1h,cost=25m"}
    for name, level in changed.items():
        point = next(it for it in found["sweeps"][name] if it["factor"] == 5)
        assert point["efficiency"] == approx(advice(laggard, "--level", level)["efficiency"])
        assert point["unchanged_efficiency"] < point["efficiency"]
    (section,) = pages.data(laggard.directory / "advice.html")["sections"]
    assert sum(it["kind"] == "plot" for it in section["blocks"]) == 4
    levels, plans, *_ = [it["rows"] for it in section["blocks"] if it["kind"] == "table"]
    assert levels == [["1", "60 min", "5 min", "-", "5 min", "21.3 min"]]
    assert [it[-1] for it in plans[:2]] == ["59.37%", "59.16%"]
    lines = laggard.cli("checkpoint", *storage(laggard), "--sweep").stdout.splitlines()
    assert max(map(len, lines)) <= 80 and any(it.startswith("Nodes") for it in lines)


def test_marks_give_overhead_latency_bandwidth_and_the_present_schedule(laggard):
    laggard.record(laggard.build("long_run.c", linked=True), "marks", LAGGARD="summary")
    local, copied = laggard.report()["checkpoints"]
    with timing():
        assert (local["count"], local["overhead_s"]) == (4, approx(0.1, rel=0.3))
        assert (local["bytes_per_s"], local["latency_s"]) == (approx(80e6, rel=0.3), None)
        assert [copied["latency_s"], copied["restart_s"]] == approx([0.3, 0.4], rel=0.3)
    assert laggard.counts()["checkpoint level 1"] == 4 and "bandwidth" in laggard.text()
    found = advice(laggard, laggard.output, "--level", "mtbf=1h", "--level", "mtbf=1d")
    now = found["current"]
    with timing():
        assert (now["counts"], now["interval_s"]) == ([1], approx(0.2, rel=0.3))
        assert found["gain"] == found["efficiency"] / now["efficiency"] == approx(1.5, rel=0.15)
    assert "checkpoints" in [it["id"] for it in pages.data(pages.write(laggard))["sections"]]


def test_threads_write_one_checkpoint_and_an_abandoned_one_does_not_count(laggard):
    laggard.record(laggard.build("long_run.c", linked=True), "parts")
    (level,) = laggard.report()["checkpoints"]
    with timing():
        assert (level["count"], level["bytes"]) == (2, 2000) and 0.6 <= level["overhead_s"] < 0.8


def test_a_copy_that_outlasts_the_next_checkpoint_has_its_whole_latency(laggard):
    laggard.record(laggard.build("long_run.c", linked=True), "overlapped")
    report = laggard.report()
    with timing():
        assert 0.5 <= report["checkpoints"][0]["latency_s"] < 0.8 and not report["warnings"]


@pytest.mark.parametrize("scenario, flags", [("parts", []), ("named", ["--region", "dump"])])
def test_a_second_start_adds_checkpoints_and_not_their_sizes(laggard, scenario, flags):
    program = laggard.build("long_run.c", linked=True)
    laggard.run("sh", "-c", f"{program} {scenario}; {program} {scenario}")
    found = advice(laggard, laggard.output, "--mtbf", "1d", *flags)
    count, size, interval = {"parts": (4, 2000, 0.5), "named": (6, None, 0.3)}[scenario]
    assert [(it["count"], it["bytes"]) for it in found["measured"]] == [(count, size)]
    with timing():
        assert found["current"]["interval_s"] == approx(interval, rel=0.4)


@pytest.mark.parametrize(
    "third, costs",
    [
        ([("checkpoint", 2, 0, 40)], [10, 40]),
        ([("checkpoint", 1, 0, 10), ("checkpoint", 2, 10, 30)], [10, 40]),
        ([("checkpoint", 1, 5, 10), ("checkpoint", 2, 0, 40)], [10, 40]),
        ([("checkpoint", 1, 0, 10), ("checkpoint", 2, 10, 30), ("flush", 2, 40, 70)], [10, 30]),
        ([("checkpoint", 2, 0, 40), ("flush", 2, 40, 70)], [10, 30]),
    ],
)
def test_every_way_to_mark_one_schedule_gives_that_schedule(laggard, third, costs):
    """After each 100 s the program stops for 10 s, but every third time for 40 s."""
    laggard.record(laggard.build("long_run.c", linked=True), "once")
    (path,) = laggard.output.glob("checkpoints/*.arrow")
    table = pyarrow.ipc.open_file(path.read_bytes()).read_all()
    period = [("checkpoint", 1, -220, 10), ("checkpoint", 1, -110, 10), *third]
    rows = [
        table.to_pylist()[0]
        | {"kind": kind, "level": level}
        | {"start_ns": (360 * turn + start) * 10**9, "duration_ns": length * 10**9}
        for turn in range(1, 5)
        for kind, level, start, length in period
    ]
    with pyarrow.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(pyarrow.Table.from_pylist(rows, table.schema))
    found = advice(laggard, laggard.output, "--level", "mtbf=1d", "--level", "mtbf=1w")
    assert (found["current"]["counts"], found["current"]["interval_s"]) == ([2], approx(100))
    assert [it["cost_s"] for it in found["levels"]] == approx(costs)


def test_python_has_the_same_marks(laggard, package):
    script = """import laggard, time
laggard.restart_begin(2); laggard.restart_end(2, 7)
laggard.checkpoint_begin(); time.sleep(0.1); laggard.checkpoint_end(size=5 << 32)
laggard.checkpoint_begin(2); laggard.checkpoint_end(2); laggard.checkpoint_durable(2)
laggard.checkpoint_begin(2**32 + 1); laggard.trigger("é")"""
    assert laggard.execute(sys.executable, "-Bc", script).stderr == ""
    laggard.record(sys.executable, "-Bc", script, LAGGARD="triggered")
    report = laggard.report()
    local, copied = report["checkpoints"]
    with timing():
        assert (local["count"], local["bytes"]) == (1, 5 << 32) and local["overhead_s"] >= 0.1
        assert (
            None not in (copied["latency_s"], copied["restart_s"]) and len(report["warnings"]) == 1
        )
    assert report["triggered"]["incidents"][0]["reason"] == "é"


def test_an_existing_region_can_be_the_checkpoint(laggard):
    laggard.record(laggard.build("long_run.c", linked=True), "named")
    found = advice(laggard, laggard.output, "--region", "dump", "--mtbf", "1d")
    cost = found["levels"][0]["cost_s"]
    with timing():
        assert [cost, found["current"]["interval_s"]] == approx([0.15, 0.3], rel=0.3)
    assert found["interval_s"] == approx(math.sqrt(2 * cost * 86400), rel=0.01)
    for words, message in [([], "has no checkpoints"), (["--region", "dmp"], "which has dump")]:
        assert message in laggard.cli("checkpoint", laggard.output, *words, status=1).stderr


def test_wrong_marks_get_warnings_and_no_row(laggard):
    laggard.record(laggard.build("long_run.c", linked=True), "misuse")
    report = laggard.report()
    assert report["checkpoints"] == [] and len(report["warnings"]) == 3


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "level is missing"),
        ("--level rate=-1,cost=5", "level 1: rate cannot be negative"),
        ("--level rate=nan,cost=5", "level 1: rate must be"),
        ("--level rate=0,cost=5", "rate is 0 at every level"),
        ("--level mtbf=0,cost=5", "level 1: mtbf must be above 0"),
        ("--level mtbf=3parsecs,cost=5", "level 1: mtbf must be a time"),
        ("--mtbf 1h30 --cost 5", "mtbf must be a time"),
        ("--mtbf 1h --cost 5:00", "cost must be a time"),
        ("--level mtbf=1h,cost=0", "level 1: cost must be above 0"),
        ("--level mtbf=1h", "level 1: cost is missing"),
        ("--level cost=5", "level 1: rate is missing"),
        ("--level mtbf=1h,rate=1,cost=5", "level 1: rate repeats"),
        ("--level mtbf=1h,cots=5", "level 1: cots is not one of"),
        ("--level node-mtbf=1y,cost=5", "--nodes is needed"),
        ("--level mtbf=1h,cost=5 --interval -3", "interval cannot be negative"),
        ("--level mtbf=1h,cost=5 --counts 3", "counts needs a number for each level"),
        ("--level mtbf=1h,cost=5 --level mtbf=1d,cost=50 --counts -1", "counts must be whole"),
        ("--level mtbf=1h,cost=5,latency=9 --level mtbf=1d,cost=50", "level 1: latency is only"),
        ("--mtbf 1h --level share=50%,cost=5 --level share=20%,cost=50", "add up to 100%"),
        ("--mtbf 1h --level share=0.5,cost=5", "a fraction or a percentage"),
        ("--mtbf 1h --level cost=5 --level cost=50", "level 1: share is missing"),
    ],
)
def test_impossible_flags_name_the_field(laggard, words, message):
    assert message in laggard.cli("checkpoint", *words.split(), status=1).stderr


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('write = "8 GB/s"', 'write = "0"', "tier 1: write must be above 0"),
        ('write = "8 GB/s"', "write = 8 GB/s", "line 9, `write = 8 GB/s"),
        ('"8 GB/s"', '"100 Gb/s"', "tier 1: write is 100 Gb/s, a size that may mean bits"),
        ('"16 GB"', "16", "size needs a unit"),
        ("shared_by = 32", "shared_by = 2.5", "tier 1: shared_by must be a whole number"),
        ('tier = "lustre"', 'tier = "gpfs"', 'level 2: tier is "gpfs", but the tiers are buffer,'),
        ("encoding =", "encodng =", "level 1: encodng is not one of"),
        ('size = "16 GB"', "", "size is missing"),
    ],
)
def test_an_impossible_file_names_the_field(laggard, old, new, message):
    assert message in laggard.cli("checkpoint", *storage(laggard, old, new), status=1).stderr


@pytest.mark.parametrize("rate", ["1e-300", "1e-15", "1", "1e90"])
def test_extreme_rates_give_numbers(laggard, rate):
    words = ["--level", f"rate={rate},cost=10", "--level", f"rate={rate},cost=1000", "--sweep"]
    for given in [words, words[2:]]:
        found = advice(laggard, *given)
        assert 0 <= found["efficiency"] <= 1 and found["interval_s"] > 0
        assert "NaN" not in laggard.cli("checkpoint", *given).stdout
