"""`laggard.fleet`: known answers on DuckDB, and the same ones on a real Spark."""

import datetime
import json
import math
import re
import shutil
import statistics
import sys
from pathlib import Path

import pytest

from conftest import require
from darshan_logs import MIB, NOON, Log, Use
from suite.fleet import QUESTIONS

GIB = 1 << 30
ODD = "it's\\`${x}\"--é"


def planted():
    """Job N moves N GiB in N * N seconds. The last three make small requests."""
    for job in range(1, 13):
        size = 512 if job > 9 else 4 * MIB
        common = {"size": size, "time": job * job, "reads": job <= 3}
        requests, targets = job * GIB // size, range(4 if job == 4 else 1)
        if job % 2:
            uses = [Use(f"/scratch/{it}", it, requests=requests // 4, **common) for it in range(4)]
        else:
            uses = [Use("/scratch/all", -1, requests=requests, targets=targets, **common)]
        if job in (2, 4):
            uses.append(Use("/scratch/all", -1, "MPI-IO", collective=job == 2))
        command = ODD if job == 1 else "./slow" if job > 9 else "./quick"
        yield Log(uses, job=job, start=NOON + 86400 * (job % 3), seconds=900, command=command)


@pytest.fixture
def store(laggard, package):
    for log in planted():
        log.write(laggard.directory / f"logs/{log.job}.darshan")
    path = laggard.directory / "a store's [1]*"
    laggard.io("ingest", "logs", "-o", path)
    return path


@pytest.fixture
def fleet(store):
    from laggard.fleet import Fleet

    return Fleet(store)


def pick(query, *names):
    return [tuple(row[it] for it in names) for row in query.rows()]


def add_runs(laggard, store):
    """Two runs in which thread 1 is late, from its own writes."""
    program = laggard.build("slow_writer.c", "-fopenmp", linked=True)
    for name in "ab":
        (laggard.directory / "slow.out").unlink(missing_ok=True)
        laggard.cli("run", "--io", "-o", f"runs/{name}", "--", program, "write")
    assert laggard.io("ingest", "runs", "-o", store)["added"] == 2


def test_the_ready_questions_find_what_was_planted(fleet):
    top = pick(fleet.top_consumers(limit=2), "program", "jobs", "bytes", "share_of_bytes")
    assert top == [("quick", 8, 44 * GIB, 44 / 78), ("slow", 3, 33 * GIB, 33 / 78)]
    slow = pick(fleet.low_bandwidth(), "job_id", "bandwidth", "cause", "small_share")
    assert slow == [(job, pytest.approx(GIB / job), "small-requests", 1) for job in (12, 11)]
    assert pick(fleet.read_write_shares(), "read_share", "jobs", "bytes_read") == [
        (0, 9, 0),
        (0.75, 3, 6 * GIB),
    ]
    assert pick(fleet.patterns(), "pattern", "bytes") == [("N-1", 42 * GIB), ("N-N", 36 * GIB)]
    assert pick(fleet.mpiio_adoption(), "uses_mpiio", "jobs", "with_collectives") == [
        (False, 10, None),
        (True, 2, 0.5),
    ]
    assert pick(fleet.custom_striping(), "custom", "jobs") == [(False, 5), (True, 1)]
    found, jobs = dict(pick(fleet.correlations(), "factor", "correlation")), range(1, 13)
    expected = statistics.correlation([job > 9 for job in jobs], [-math.log(job) for job in jobs])
    assert (found["small_share"], found["bytes"]) == pytest.approx((expected, -1))
    assert found["nprocs"] is None and found["oss_cpu"] is None
    assert fleet.waiting_sites().rows() == []


def test_runs_give_the_sites_that_cause_waiting(laggard, store):
    from laggard.fleet import Fleet, col

    add_runs(laggard, store)
    reports = [json.loads(laggard.cli("report", f"runs/{it}", "--json").stdout) for it in "ab"]
    origins, fleet = [it["origins"][0] for it in reports], Fleet(store)
    site = pick(fleet.waiting_sites(), "site", "cause", "runs", "wait_ns")[0]
    assert site[:3] == (origins[0]["site"], "io", 2)
    assert site[3] == pytest.approx(sum(it["wait_ns"] for it in origins), rel=0.2)
    assert fleet.where(col("source") == "darshan").waiting_sites().rows() == []
    laggard.cli("pack", "runs/a")
    assert laggard.io("ingest", "runs", "-o", store)["added"] == 0


def operators(fleet):
    """Each query, with its answer."""
    from laggard.fleet import col, count

    jobs, job = fleet.jobs, col("job_id")
    largest = jobs.filter(job <= 12).sort("bytes", descending=True)
    widest = fleet.files.group("key", stripe_count=col("stripe_count").max())
    joined = jobs.select("key", "job_id", "stripe_count").join(
        widest.filter(col("stripe_count") > 1), "key", "left"
    )
    return [
        (jobs.filter(col("program") == ODD).select("job_id", name=ODD), [(1, ODD)]),
        (
            jobs.filter(job.is_in([3, 5]) & ~col("program").contains("%"))
            .select(half=job / 2, none=1 / (job - job))
            .sort("half"),
            [(1.5, None), (2.5, None)],
        ),
        (
            jobs.filter(job <= 12)
            .sort("job_id", descending=True)
            .limit(3)
            .filter(job != 11)
            .select("job_id"),
            [(12,), (10,)],
        ),
        (
            jobs.filter(col("date") == datetime.date(2024, 3, 2)).group(
                "date", jobs=count(), ids=job.sum()
            ),
            [(datetime.date(2024, 3, 2), 4, 22)],
        ),
        (
            joined.sort("stripe_count_right", "job_id")
            .limit(2)
            .select("job_id", "stripe_count_right"),
            [(4, 4), (1, None)],
        ),
        (jobs.filter(col("date") > "2024-03-02").group(ids=job.sum()), [(26,)]),
        (largest.select("job_id").limit(3), [(12,), (11,), (10,)]),
        (
            largest.add(bytes=-job).limit(2).select("bytes").join(jobs.group(all=job.max()), []),
            [(-12, 12), (-11, 12)],
        ),
        (largest.select("job_id").limit(2).group(ids=job.sum()), [(23,)]),
        (largest.limit(1).select("job_id").union(largest.limit(1)), [(12,), (12,)]),
        (jobs.percentile("job_id", 0, 50, 87.5), [(1, 6.5, 10.625)]),
        (
            jobs.filter(job > 0).bin("job_id", [10, 2, 5], last=job.max()),
            [(2, 3, 4), (5, 5, 9), (10, 3, 12), (None, 1, 1)],
        ),
    ]


def test_each_operator(fleet):
    for query, answer in operators(fleet):
        assert pick(query, *query.columns) == answer
    assert len(fleet.jobs.pandas()) == len(fleet.jobs.polars()) == 12


def test_mistakes_are_named(fleet, laggard, package):
    from laggard.fleet import Fleet, col

    with pytest.raises(KeyError, match="did you mean 'nprocs'"):
        fleet.jobs.filter(col("nproc") > 1)
    with pytest.raises(ValueError, match="small letters"):
        fleet.jobs.select(**{"a` FROM x; --": 1})
    with pytest.raises(TypeError, match="with & and"):
        fleet.jobs.filter(1 < col("nprocs") < 9)
    for mistake, message in [
        (lambda: fleet.jobs.filter("nprocs > 1"), "a condition is like"),
        (lambda: fleet.jobs.sort(col("bytes")), "by its name"),
        (lambda: col("user").is_in("ann"), "needs a list"),
    ]:
        with pytest.raises(TypeError, match=message):
            mistake()
    with pytest.raises(package.RunError, match="is not a store"):
        Fleet(laggard.directory / "logs")


def test_the_manual_s_example_runs(store, laggard):
    manual = (Path(__file__).parents[2] / "docs/guides/fleet.md").read_text()
    (laggard.directory / "store").symlink_to(store)
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    assert "quick" in laggard.execute(sys.executable, "-Bc", example).stdout


@pytest.mark.full
def test_spark_with_two_executors_gives_the_same_answers(laggard, store, monkeypatch):
    require(shutil.which("java"), "Java")
    import pyspark
    from laggard.fleet import Fleet

    add_runs(laggard, store)
    monkeypatch.chdir(laggard.directory)
    home = laggard.directory / "spark"
    home.mkdir()
    # Workers keep their files in Spark's home.
    for part in Path(pyspark.__file__).parent.iterdir():
        (home / part.name).symlink_to(part)
    variables = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LOCAL_DIRS": str(laggard.directory),
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.ui.enabled": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.codegen.wholeStage": "false",
    }
    with pyspark.sql.SparkSession.builder.config(map=settings).getOrCreate() as session:
        here, there = Fleet(store), Fleet(store, session)
        for question in QUESTIONS:
            ours, theirs = (getattr(it, question)().arrow() for it in (here, there))
            assert ours.schema.types == theirs.schema.types and len(ours) > 0
            assert theirs.to_pylist() == [pytest.approx(it) for it in ours.to_pylist()]
        for query, answer in operators(there):
            assert pick(query, *query.columns) == answer
        executors = session.sparkContext._jsc.sc().statusStore().executorList(True)
        tasks = {
            it.id(): it.completedTasks() for it in map(executors.apply, range(executors.size()))
        }
        assert tasks.pop("driver") == 0 and len(tasks) == 2 and min(tasks.values()) > 0
