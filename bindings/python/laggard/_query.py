"""Queries that DuckDB and Spark answer alike."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

from ._expressions import Expression, Operand, col, count, formula, quoted
from ._optional import need, to_pandas

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


@dataclasses.dataclass(frozen=True)
class Query:
    """A table that is computed when it is asked for. Each method gives a new query."""

    _run: Callable[[str], pyarrow.Table] = dataclasses.field(repr=False)
    _sql: str = dataclasses.field(repr=False)
    columns: tuple[str, ...]
    # Each column, and whether it descends. SQL forgets the order of a subquery. A column that
    # has since been dropped or replaced is kept under a name that is not among `columns`.
    _order: tuple[tuple[str, bool], ...] = dataclasses.field(default=(), repr=False)

    def filter(self, condition: Expression) -> Query:
        """The rows for which the condition holds."""
        if not isinstance(condition, Expression):
            raise TypeError(f'a condition is like col("nprocs") > 4, and not {condition!r}')
        self._check(condition.names)
        return dataclasses.replace(self, _sql=f"SELECT * FROM ({self._sql}) WHERE {condition.sql}")

    def select(self, /, *names: str, **computed: Operand) -> Query:
        """Only these columns."""
        if not names and not computed:
            raise ValueError("there must be a column")
        self._check(names)
        all_ = {it: col(it) for it in names} | {k: formula("{}", v) for k, v in computed.items()}
        self._check(name for it in all_.values() for name in it.names)
        columns, order = tuple(all_), []
        for name, down in self._order:
            kept = name
            if name not in names or name in computed:
                while kept in all_ or kept in self.columns:
                    kept += "_order"
                all_[kept] = col(name)
            order.append((kept, down))
        cells = ", ".join(f"{it.sql} AS {quoted(name)}" for name, it in all_.items())
        return Query(self._run, f"SELECT {cells} FROM ({self._sql})", columns, tuple(order))

    def add(self, /, **computed: Operand) -> Query:
        """These columns too."""
        return self.select(*self.columns, **computed)

    def group(self, /, *keys: str, **aggregates: Expression) -> Query:
        """A row for each value of the keys, in their order; without keys, one row."""
        if both := set(keys) & set(aggregates):
            raise ValueError(f"{both.pop()!r} is both a key and a result")
        query = self.sort().select(*keys, **aggregates)
        by = f" GROUP BY {', '.join(map(quoted, keys))}" if keys else ""
        return Query(self._run, query._sql + by, query.columns).sort(*keys)

    def join(
        self, other: Query, on: str | Sequence[str], how: Literal["inner", "left"] = "inner"
    ) -> Query:
        """With no keys, every pair of rows. A name that both have gets `_right` for the other's."""
        keys = [on] if isinstance(on, str) else list(on)
        self._check(keys)
        other._check(keys)
        if how not in ("inner", "left"):
            raise ValueError(f"a join is inner or left, and not {how!r}")
        if self._run != other._run:
            raise ValueError("the two queries are of different fleets")
        hidden = [name for name, _ in self._order if name not in self.columns]
        cells = {name: f"a.{quoted(name)}" for name in [*self.columns, *hidden]}
        for name in (it for it in other.columns if it not in keys):
            alias = name
            while alias in cells:
                alias += "_right"
            cells[alias] = f"b.{quoted(name)}"
        listed = ", ".join(f"{cell} AS {quoted(name)}" for name, cell in cells.items())
        equal = " AND ".join(f"a.{it} = b.{it}" for it in map(quoted, keys)) or "true"
        sql = f"SELECT {listed} FROM ({self._sql}) a {how} JOIN ({other._sql}) b ON {equal}"
        return Query(self._run, sql, tuple(it for it in cells if it not in hidden), self._order)

    def sort(self, *names: str, descending: bool = False) -> Query:
        """Nulls come last, and the other columns break ties."""
        self._check(names)
        return dataclasses.replace(self, _order=tuple((it, descending) for it in names))

    def limit(self, rows: int) -> Query:
        """The first rows."""
        if rows < 0:
            raise ValueError(f"there cannot be {rows} rows")
        return dataclasses.replace(self, _sql=f"{self._sorted('*')} LIMIT {int(rows)}")

    def percentile(self, name: str, *percents: float, by: Sequence[str] = ()) -> Query:
        """A column for each, named like `p50` and `p99_9`."""
        names = {f"p{it:g}".replace(".", "_"): col(name).percentile(it) for it in percents}
        return self.group(*([by] if isinstance(by, str) else by), **names)

    def bin(self, name: str, edges: Sequence[float], /, **aggregates: Expression) -> Query:
        """A row for each `bin` that is not empty, with its lower edge and its `count`."""
        return self.add(bin=col(name).bin(edges)).group("bin", **{"count": count()} | aggregates)

    def union(self, *others: Query) -> Query:
        """The rows of all, which have at least this one's columns."""
        if any(it._run != self._run for it in others):
            raise ValueError("the queries are of different fleets")
        parts = [f"({it.sort().select(*self.columns)._sql})" for it in (self, *others)]
        return Query(self._run, f"SELECT * FROM ({' UNION ALL '.join(parts)})", self.columns)

    def arrow(self) -> pyarrow.Table:
        """The answer in Arrow."""
        return self._run(self._sorted(", ".join(map(quoted, self.columns))))

    def rows(self) -> list[dict[str, Any]]:
        """The answer as a dictionary for each row."""
        return cast("list[dict[str, Any]]", self.arrow().to_pylist())

    def pandas(self) -> pandas.DataFrame:
        """The answer in pandas."""
        return to_pandas(self.arrow())

    def polars(self) -> polars.DataFrame:
        """The answer in polars."""
        return cast("polars.DataFrame", need("polars").from_arrow(self.arrow()))

    def _sorted(self, cells: str) -> str:
        order = dict(self._order)
        order |= {it: False for it in self.columns if order and it not in order}
        terms = [
            f"{quoted(it)} {'DESC' if down else 'ASC'} NULLS LAST" for it, down in order.items()
        ]
        by = f" ORDER BY {', '.join(terms)}" if terms else ""
        return f"SELECT {cells} FROM ({self._sql}){by}"

    def _check(self, names: Iterable[str]) -> None:
        for name in names:
            if not isinstance(name, str):
                raise TypeError('give each column by its name, as in sort("user", "bytes")')
            if name not in self.columns:
                near = difflib.get_close_matches(name, self.columns, 1)
                hint = f"did you mean {near[0]!r}?" if near else f"only {', '.join(self.columns)}"
                raise KeyError(f"there is no column {name!r}; {hint}")
