"""A store's files, and the two engines that read them."""

from __future__ import annotations

import glob
import json
import re
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from ._checksums import check_parquet
from ._errors import RunError
from ._expressions import DUCKDB_MACROS, formula, quoted
from ._optional import need
from ._query import Query
from ._secrets import presentable

if TYPE_CHECKING:
    import pyarrow
    from pyspark.sql import SparkSession

VERSION = 1
TYPES = {it: it for it in ["STRING", "BIGINT", "DOUBLE", "BOOLEAN", "DATE"]}


class DuckDB:
    def __init__(self) -> None:
        self._connection = need("duckdb").connect()
        for macro in DUCKDB_MACROS:
            self._connection.execute(f"CREATE MACRO {macro}")

    def view(self, name: str, directory: Path, files: list[Path]) -> None:
        patterns = [glob.escape(str(it)) for it in files]
        self._connection.read_parquet(patterns, hive_partitioning=True).create_view(name)

    def run(self, sql: str) -> pyarrow.Table:
        arrow = need("pyarrow")
        rows = arrow.table(self._connection.sql(sql.replace("`", '"')))
        # DuckDB widens a sum of integers, and Spark does not.
        narrow = {arrow.decimal128(38, 0): arrow.int64()}
        return rows.cast(
            arrow.schema((it.name, narrow.get(it.type, it.type)) for it in rows.schema)
        )


class Spark:
    def __init__(self, session: SparkSession) -> None:
        self._session = session

    def view(self, name: str, directory: Path, files: list[Path]) -> None:
        patterns = ["file:" + re.sub(r"[][{}*?\\]", r"\\\g<0>", str(it)) for it in files]
        reader = self._session.read.option("basePath", f"file:{directory}")
        reader.parquet(*patterns).createOrReplaceTempView(name)

    def run(self, sql: str) -> pyarrow.Table:
        return self._session.sql(sql).toArrow()


def _masked_commands(files: list[Path]) -> str:
    """SQL for the column `command`. It picks jobs by their keys, and so holds no secret itself."""
    need("pyarrow")
    import pyarrow.parquet

    keys: dict[str, list[str]] = {}
    for path in files:
        for job in pyarrow.parquet.ParquetFile(path).read(["key", "command"]).to_pylist():
            if job["command"] and (line := presentable(job["command"])) != job["command"]:
                keys.setdefault(line, []).append(formula("{}", job["key"]).sql)
    cases = " ".join(
        f"WHEN {quoted('key')} IN ({', '.join(jobs)}) THEN {formula('{}', line).sql}"
        for line, jobs in keys.items()
    )
    return f"CASE {cases} ELSE {quoted('command')} END" if cases else quoted("command")


def tables(store: Path, engine: DuckDB | Spark) -> dict[str, Query]:
    """Each table, with the batches that were whole when this was called."""
    try:
        marker = json.loads((store / "laggard.store").read_bytes())
        version = marker["version"]
        described = {
            table: {
                name: TYPES[kind] for name, kind in [*marker["tables"][table], ["date", "DATE"]]
            }
            for table in (["jobs", "files", "origins"] if version == VERSION else [])
        }
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RunError(f"{store} is not a store of `laggard io ingest`: {error}") from None
    if version != VERSION:
        raise RunError(f"{store} has format {version}, not {VERSION}")
    batches = {it.name for it in store.glob("sources/part-*.parquet")}
    queries = {}
    for table, types in described.items():
        files = sorted(it for it in store.glob(f"{table}/date=*/*") if it.name in batches)
        view = f"laggard_{table}_{uuid.uuid4().hex}"
        # An earlier release, which wrote no checksums, also stored secrets.
        older = [it for it in files if not check_parquet(it)]
        values = {name: quoted(name) if files else "NULL" for name in types}
        if files:
            engine.view(view, store / table, files)
        if older and "command" in types:
            values["command"] = _masked_commands(older)
        cells = ", ".join(f"CAST({values[it]} AS {types[it]}) AS {quoted(it)}" for it in types)
        sql = f"SELECT {cells} FROM {view if files else '(SELECT 1) WHERE false'}"
        queries[table] = Query(engine.run, sql, tuple(types))
    return queries
