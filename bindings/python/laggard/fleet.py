"""Questions about many jobs, over a store of `laggard io ingest`, on DuckDB or on Apache Spark.

from laggard.fleet import Fleet, col, count

fleet = Fleet("store")
fleet.low_bandwidth().pandas()
fleet.jobs.filter(col("nprocs") >= 64).group("program", jobs=count()).pandas()
"""

from __future__ import annotations

import copy
import os
from pathlib import Path
from typing import TYPE_CHECKING

from . import _engines
from ._expressions import Expression, col, count
from ._query import Query

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["FACTORS", "Expression", "Fleet", "Query", "col", "count"]

FACTORS = (
    "nprocs",
    "bytes",
    "ranks_per_target",
    "small_share",
    "nonconsecutive_share",
    "collective_share",
    "metadata_share",
    "busiest_share",
    "oss_cpu",
    "mds_cpu",
)
# These span orders of magnitude, as bandwidth does.
_LOGARITHMIC = ("nprocs", "bytes", "ranks_per_target")


class Fleet:
    """A store as it is now. Its tables `jobs`, `files` and `origins` are joined by `key`.

    With a `spark` session, queries run there; its executors must see the store at the same path.
    """

    def __init__(self, store: str | os.PathLike[str], spark: SparkSession | None = None) -> None:
        engine = _engines.DuckDB() if spark is None else _engines.Spark(spark)
        tables = _engines.tables(Path(store).expanduser().resolve(), engine)
        self.jobs, self.files, self.origins = tables["jobs"], tables["files"], tables["origins"]

    def where(self, condition: Expression) -> Fleet:
        """Only the jobs for which a condition holds, with their files and origins."""
        fleet = copy.copy(self)
        fleet.jobs = self.jobs.filter(condition)
        keys = fleet.jobs.select("key")
        fleet.files, fleet.origins = self.files.join(keys, "key"), self.origins.join(keys, "key")
        return fleet

    def top_consumers(self, by: str = "program", limit: int = 10) -> Query:
        """Those that moved most, by any column of `jobs`, such as `user` or `account`."""
        sums = {it: col(it).sum() for it in ["bytes_read", "bytes_written", "io_time_s"]}
        hours = (col("nprocs") * col("run_time_s")).sum() / 3600
        return self._shares(self._with_io(), by, **sums, rank_hours=hours).limit(limit)

    def low_bandwidth(
        self, percentile: float = 10, least_bytes: int = 1 << 30, limit: int = 100
    ) -> Query:
        """Of the jobs that moved enough, those up to a percentile, the slowest first."""
        jobs = self.jobs.filter(col("bytes") >= least_bytes)
        bound = jobs.group(bound=col("bandwidth").percentile(percentile))
        slow = jobs.join(bound, on=[]).filter(col("bandwidth") <= col("bound"))
        names = ["key", "job_id", "user", "program", "bandwidth", "io_time_s", "pattern", "cause"]
        return slow.select(*names, "slow_target", *FACTORS).sort("bandwidth").limit(limit)

    def read_write_shares(self) -> Query:
        """Jobs by the share of their bytes that they read, in quarters."""
        quarter = (col("bytes_read") / col("bytes")).bin([0.0, 0.25, 0.5, 0.75])
        sums = {it: col(it).sum() for it in ["bytes_read", "bytes_written"]}
        jobs = self._with_io().add(read_share=quarter)
        return self._shares(jobs, "read_share", **sums).sort("read_share")

    def patterns(self) -> Query:
        """Jobs by how their ranks share files: `N-1`, `N-N`, `N-M` or `1-1`."""
        return self._shares(self._with_io(), "pattern")

    def mpiio_adoption(self) -> Query:
        """Jobs of several ranks by their use of MPI-IO, and of its collective calls."""
        jobs = self._with_io().filter(col("nprocs") > 1)
        is_collective = (col("collective_share") > 0).mean()
        return self._shares(jobs, "uses_mpiio", with_collectives=is_collective)

    def custom_striping(self, default_count: int = 1, default_size: int = 1 << 20) -> Query:
        """Jobs on Lustre by whether any of their `files` is striped other than by default."""
        differs = (col("stripe_count") != default_count) | (col("stripe_size") != default_size)
        custom = self.files.filter(col("stripe_count") > 0).group("key", custom=differs.max())
        return self._shares(self._with_io().join(custom, "key"), "custom")

    def correlations(self) -> Query:
        """Each factor's correlation with the logarithm of bandwidth, the most harmful first."""
        bandwidth, rows = col("bandwidth").log10(), []
        for name in FACTORS:
            factor = col(name).log10() if name in _LOGARITHMIC else col(name)
            jobs = self.jobs.filter(~factor.is_null() & ~bandwidth.is_null())
            row = jobs.group(correlation=factor.correlation(bandwidth), jobs=count())
            rows.append(row.select(factor=name, correlation=col("correlation"), jobs=col("jobs")))
        return rows[0].union(*rows[1:]).sort("correlation")

    def waiting_sites(self, limit: int = 10) -> Query:
        """Over Laggard's runs, the sites and causes that made others wait longest."""
        origins = self.origins.join(self.jobs.select("key", "program"), "key")
        sums = {it: col(it).sum() for it in ["wait_ns", "delay_ns"]}
        sites = origins.group("program", "site", "cause", runs=col("key").count_distinct(), **sums)
        return sites.sort("wait_ns", descending=True).limit(limit)

    def _with_io(self) -> Query:
        return self.jobs.filter(col("bytes") > 0)

    @staticmethod
    def _shares(jobs: Query, by: str, **more: Expression) -> Query:
        """Each group's part of the jobs and of the bytes, with most bytes first."""
        groups = jobs.group(
            by,
            jobs=count(),
            bytes=col("bytes").sum(),
            median_bandwidth=col("bandwidth").percentile(50),
            **more,
        )
        whole = jobs.group(all_jobs=count(), all_bytes=col("bytes").sum())
        shares = groups.join(whole, on=[]).select(
            *groups.columns,
            share_of_jobs=col("jobs") / col("all_jobs"),
            share_of_bytes=col("bytes") / col("all_bytes"),
        )
        return shares.sort("bytes", descending=True)
