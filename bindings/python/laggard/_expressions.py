"""Expressions over a query's columns.

They are kept as Spark's SQL, which DuckDB reads with a few macros. Names are checked and strings
are spelt in hexadecimal, so no text of a user's is ever part of it.
"""

from __future__ import annotations

import datetime
import math
import numbers
import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

Operand: TypeAlias = "Expression | str | float | datetime.date"

DUCKDB_MACROS = [
    "string(bytes) AS decode(bytes)",
    "percentile(x, share) AS quantile_cont(x, share)",
    "try_divide(a, b) AS a / nullif(b, 0)",
]


def quoted(name: str) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
        raise ValueError(f"a column's name is of small letters, digits and _, unlike {name!r}")
    return f"`{name}`"


def _sql(value: object) -> str:
    if isinstance(value, Expression):
        return value.sql
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, numbers.Integral):
        return f"CAST({int(value)} AS BIGINT)"
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return f"CAST('{float(value)!r}' AS DOUBLE)"
    if isinstance(value, str):
        return f"string(unhex('{value.encode().hex()}'))"
    if type(value) is datetime.date:
        return f"DATE '{value}'"
    raise TypeError(f"{value!r} is no text, finite number or date; for nulls there is is_null()")


def formula(template: str, *operands: Operand) -> Expression:
    """Each `{}` in the template stands for an operand."""
    names = [it.names for it in operands if isinstance(it, Expression)]
    return Expression(f"({template.format(*map(_sql, operands))})", frozenset().union(*names))


class Expression:
    """A value for each row or each group. Combine conditions with `&`, `|` and `~`."""

    def __init__(self, sql: str, names: frozenset[str]) -> None:
        self.sql, self.names = sql, names

    def _like(self, value: Operand) -> Operand:
        """Spark would take text for a date by itself, and DuckDB would not."""
        is_date = isinstance(value, str) and self.sql == quoted("date")
        return datetime.date.fromisoformat(str(value)) if is_date else value

    def __bool__(self) -> bool:
        raise TypeError("join conditions with & and |, each in brackets, and not with and or or")

    def __eq__(self, other: Operand) -> Expression:  # type: ignore[override]
        return formula("{} = {}", self, self._like(other))

    def __ne__(self, other: Operand) -> Expression:  # type: ignore[override]
        return formula("{} <> {}", self, self._like(other))

    def __lt__(self, other: Operand) -> Expression:
        return formula("{} < {}", self, self._like(other))

    def __le__(self, other: Operand) -> Expression:
        return formula("{} <= {}", self, self._like(other))

    def __gt__(self, other: Operand) -> Expression:
        return formula("{} > {}", self, self._like(other))

    def __ge__(self, other: Operand) -> Expression:
        return formula("{} >= {}", self, self._like(other))

    def __and__(self, other: Expression) -> Expression:
        return formula("{} AND {}", self, other)

    def __or__(self, other: Expression) -> Expression:
        return formula("{} OR {}", self, other)

    def __invert__(self) -> Expression:
        return formula("NOT {}", self)

    def __neg__(self) -> Expression:
        return formula("- {}", self)

    def __add__(self, other: Operand) -> Expression:
        return formula("{} + {}", self, other)

    def __sub__(self, other: Operand) -> Expression:
        return formula("{} - {}", self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return formula("{} - {}", other, self)

    def __mul__(self, other: Operand) -> Expression:
        return formula("{} * {}", self, other)

    def __truediv__(self, other: Operand) -> Expression:
        return formula("try_divide({}, {})", self, other)

    def __rtruediv__(self, other: Operand) -> Expression:
        return formula("try_divide({}, {})", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def is_null(self) -> Expression:
        return formula("{} IS NULL", self)

    def is_in(self, values: Iterable[Operand]) -> Expression:
        if isinstance(values, str):
            raise TypeError(f"is_in needs a list, as in [{values!r}]")
        values = [self._like(it) for it in values]
        marks = ", ".join(["{}"] * len(values))
        return formula(f"{{}} IN ({marks})", self, *values) if values else formula("false")

    def contains(self, text: str) -> Expression:
        return formula("contains({}, {})", self, text)

    def where(self, condition: Expression) -> Expression:
        """Null unless the condition holds."""
        return formula("CASE WHEN {} THEN {} END", condition, self)

    def log10(self) -> Expression:
        """Null unless the value is positive."""
        return formula("log10({})", self.where(self > 0))

    def bin(self, edges: Sequence[float]) -> Expression:
        """The greatest edge that the value reaches; null below all."""
        if not edges:
            raise ValueError("there must be an edge")
        cases = [it for edge in sorted(edges, reverse=True) for it in (self >= edge, edge)]
        return formula("CASE" + " WHEN {} THEN {}" * len(edges) + " END", *cases)

    def sum(self) -> Expression:
        return formula("sum({})", self)

    def mean(self) -> Expression:
        """Of a condition, the share of the rows in which it holds."""
        return formula("avg(CAST({} AS DOUBLE))", self)

    def min(self) -> Expression:
        return formula("min({})", self)

    def max(self) -> Expression:
        return formula("max({})", self)

    def count(self) -> Expression:
        """How many values are not null."""
        return formula("count({})", self)

    def count_distinct(self) -> Expression:
        return formula("count(DISTINCT {})", self)

    def percentile(self, percent: float) -> Expression:
        """Exact, and interpolated between neighbours."""
        if not 0 <= percent <= 100:
            raise ValueError(f"a percentile is from 0 to 100, unlike {percent}")
        return formula("percentile(CAST({} AS DOUBLE), {})", self, percent / 100)

    def correlation(self, other: Expression) -> Expression:
        """Pearson's, over the rows that have both. Null if either is constant."""
        both = self.where(~other.is_null()), other.where(~self.is_null())
        return formula("try_divide(covar_pop({0}, {1}), stddev_pop({0}) * stddev_pop({1}))", *both)


def col(name: str) -> Expression:
    """A column."""
    return Expression(quoted(name), frozenset([name]))


def count() -> Expression:
    """The number of rows in a group."""
    return formula("count(*)")
