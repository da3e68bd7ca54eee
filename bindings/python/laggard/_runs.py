"""Recorded runs as Arrow, pandas and polars tables, and through DuckDB."""

from __future__ import annotations

import functools
import glob
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ._errors import RunError
from ._optional import need, to_pandas

if TYPE_CHECKING:
    import duckdb
    import pandas
    import polars
    import pyarrow
else:
    pyarrow = need("pyarrow")

from . import _files
from ._analysis import DERIVED, Analysis, findings, resolve
from ._names import SAMPLED, TEXT, Code, Names, added_fields

# How the warning begins that some processes had no room in the run.
INCOMPLETE = "the run is incomplete"
# A query with one of these words asks which tables there are.
CATALOGUES = {"show", "information_schema", "duckdb_views", "duckdb_columns"}


class _Run:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path.absolute(), name
        if not (path / "laggard.job").is_file() and not (path / "processes").is_dir():
            why = "it has no laggard.job" if path.is_dir() else "it is not a directory"
            raise RunError(f"{path} is not a run: {why if path.exists() else 'it does not exist'}")
        self.files = _files.tables(self.path)
        self._is_resolved = False
        self.derived = [it for source in DERIVED if source in self.files for it in DERIVED[source]]
        finished = [row["complete"] for row in self.rows("processes")]
        recorded = [paths for table, paths in self.files.items() if table not in self.derived]
        self.is_complete = (
            bool(finished and all(finished))
            and "cuts" not in self.files
            and not any(row["text"].startswith(INCOMPLETE) for row in self.rows("warnings"))
            and not _files.has_lost_process(self.path)
            and all(_files.is_closed(it) for paths in recorded for it in paths)
        )

    def paths(self, table: str) -> list[Path]:
        return (self._analysis.files if table in self.derived else self.files).get(table, [])

    @functools.cached_property
    def _analysis(self) -> Analysis:
        analysis = Analysis(self.path, may_store=self.is_complete)
        # It has stored the source locations that the run lacked.
        self.files |= {it: paths for it, paths in _files.tables(self.path).items() if it == "sites"}
        return analysis

    def batches(self, table: str) -> Iterator[pyarrow.RecordBatch]:
        for path in self.paths(table):
            batches = _files.batches(path)
            yield from map(_files.masked, batches) if table == "processes" else batches

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        for batch in self.batches(table):
            yield from batch.to_pylist()

    def code(self, table: str) -> Code:
        """For a table of samples."""
        if self.is_complete and not self._is_resolved:
            resolve(self.path)
            self._is_resolved = True
            places = {places for _, places in SAMPLED.values()}
            self.files |= {
                it: paths for it, paths in _files.tables(self.path).items() if it in places
            }
        try:
            return Code(table, self.rows)
        except (KeyError, TypeError) as error:
            raise RunError(f"cannot read {self.path}: its frames are damaged ({error!r})") from None

    @functools.cached_property
    def names(self) -> Names:
        try:
            return Names(self.rows)
        except (KeyError, TypeError) as error:
            raise RunError(f"cannot read {self.path}: its names are damaged ({error!r})") from None


class Runs:
    """One or more runs, from `laggard.open`. Tables are read when they are asked for.

    Each table has the rows of all the runs, with the column `run`, and names beside its ids.
    """

    def __init__(self, patterns: Iterable[str | os.PathLike[str]]) -> None:
        found = [path for pattern in patterns for path in _expand(os.fspath(pattern))]
        paths = {path.resolve(): path for path in found}
        if not paths:
            raise RunError("no run was given")
        uses = Counter(it.name for it in paths)
        self._runs = [
            _Run(given, it.name if uses[it.name] == 1 else str(given))
            for it, given in paths.items()
        ]
        for run in self._runs:
            if not run.is_complete:
                text = f"the run {run.name} is incomplete; `laggard report` says what it lacks"
                warnings.warn(text, stacklevel=3)

    def __repr__(self) -> str:
        return f"<laggard.Runs {self.names}, with the tables {self.tables}>"

    @property
    def names(self) -> list[str]:
        """The values of the column `run`."""
        return [run.name for run in self._runs]

    @property
    def tables(self) -> list[str]:
        """The tables that any of the runs has."""
        return sorted({table for run in self._runs for table in run.files})

    @property
    def complete(self) -> bool:
        """False if any process was killed, or is still running."""
        return all(run.is_complete for run in self._runs)

    def findings(self) -> list[dict[str, Any]]:
        """What to mend, as in `laggard report --json` with `run` added."""
        return [{"run": run.name} | it for run in self._runs for it in findings(run.path)]

    def batches(self, table: str) -> pyarrow.RecordBatchReader:
        """A table as a stream, for one that would not fit in memory."""
        own = self._schema(table)
        schema = pyarrow.schema([pyarrow.field("run", TEXT), *own, *added_fields(table, own)])
        return pyarrow.RecordBatchReader.from_batches(schema, self._read(table, own, schema))

    def arrow(self, table: str) -> pyarrow.Table:
        """A table in Arrow."""
        return self.batches(table).read_all().unify_dictionaries()

    def pandas(self, table: str) -> pandas.DataFrame:
        """A table in pandas. Integers with nulls stay integers, since floats would round ids."""
        return to_pandas(self.arrow(table))

    def polars(self, table: str) -> polars.DataFrame:
        """A table in polars."""
        return cast("polars.DataFrame", need("polars").from_arrow(self.arrow(table)))

    def sql(self, query: str, *parameters: object) -> duckdb.DuckDBPyRelation:
        """A DuckDB query of the tables, in which each `?` stands for one of `parameters`."""
        connection = need("duckdb").connect()
        # Otherwise a misspelt table could be taken from the caller's variables.
        connection.execute("SET python_enable_replacements = false")
        words = set(re.findall(r"\w+", query.lower()))
        for table in self.tables if words & CATALOGUES else words & self._known():
            connection.register(table, _Scan(self, table))
        return cast("duckdb.DuckDBPyRelation", connection.sql(query, params=parameters or None))

    def _known(self) -> set[str]:
        """The tables, with those that are made when they are asked for."""
        return {*self.tables, *(table for run in self._runs for table in run.derived)}

    def _schema(self, table: str) -> pyarrow.Schema:
        """Every column that any file has."""
        if table not in self._known():
            raise KeyError(f"there is no table {table!r}, only {', '.join(self.tables)}")
        fields: dict[str, pyarrow.Field] = {}
        previous = None
        for path in (path for run in self._runs for path in run.paths(table)):
            schema = _files.schema(path)
            if schema is None or schema == previous:
                continue
            previous = schema
            for field in schema:
                if fields.setdefault(field.name, field.with_nullable(True)).type != field.type:
                    raise RunError(f"cannot read {path}: its column {field.name} has another type")
        return pyarrow.schema(fields.values())

    def _read(
        self, table: str, own: pyarrow.Schema, schema: pyarrow.Schema
    ) -> Iterator[pyarrow.RecordBatch]:
        for run in self._runs:
            code = run.code(table) if table in SAMPLED and run.paths(table) else None
            for batch in run.batches(table):
                columns = {it.name: pyarrow.nulls(len(batch), it.type) for it in own}
                columns.update(zip(batch.schema.names, batch.columns, strict=True))
                first = pyarrow.repeat(pyarrow.scalar(0, pyarrow.int32()), len(batch))
                columns["run"] = pyarrow.DictionaryArray.from_arrays(first, [run.name])
                if code:
                    code.join(columns, schema)
                if len(columns) < len(schema):
                    run.names.join(columns, schema)
                yield pyarrow.record_batch([columns[name] for name in schema.names], schema=schema)


class _Scan:
    """A table that DuckDB can read any number of times, a batch at a time."""

    def __init__(self, runs: Runs, table: str) -> None:
        self._runs, self._table = runs, table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._runs.batches(self._table).__arrow_c_stream__(requested_schema)


def _expand(pattern: str) -> list[Path]:
    pattern = os.path.expanduser(pattern)
    matches = [] if os.path.exists(pattern) else sorted(filter(os.path.isdir, glob.glob(pattern)))
    return [Path(path) for path in matches or [pattern]]
