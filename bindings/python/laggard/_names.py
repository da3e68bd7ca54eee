"""Joins names to the ids in a run's tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow
import pyarrow.compute

Row = dict[str, Any]
# A process, and ids within it.
Key = tuple[int, ...]

# Each distinct text is held once, however many rows have it.
TEXT = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
# For each column of ids, the columns that are added and the fact that each holds.
JOINS = {
    "context": {fact: fact for fact in ["kind", "name", "path", "function", "file", "line"]},
    "region": {"region_name": "name"},
    "workshare": {"workshare_name": "name"},
    "parallel": {"parallel_name": "name"},
    "barrier": {"barrier_name": "name"},
    "holder": {"holder_name": "name"},
    "around": {"around_name": "name"},
    "file": {"file_name": "name"},
    "object": {"object_name": "name"},
}
SOURCE = ["function", "file", "line"]
# For each table of samples: its column of instructions, and the table that has their source.
SAMPLED = {
    "samples": ("address", "frames"),
    "stacks": ("addresses", "frames"),
    "hot_spots": ("address", "spot_frames"),
    "address_samples": ("instruction", "instructions"),
    "first_touches": ("instruction", "instructions"),
}
# A deep recursion would otherwise take memory by the square of its depth.
LONGEST_PATH = 2000


def added_fields(table: str, schema: pyarrow.Schema) -> list[pyarrow.Field]:
    """A table's own columns are never replaced."""
    # Elsewhere `file` is a source file, or a row of `io_files`.
    ids = [it.name for it in schema if it.name != "file" or it.type == pyarrow.int64()]
    names = [name for column in JOINS if column in ids for name in JOINS[column]]
    names += [it for it in SOURCE if table in SAMPLED and it not in names]
    kind = {"line": pyarrow.int32()}
    return [pyarrow.field(it, kind.get(it, TEXT)) for it in names if it not in schema.names]


class Names:
    """One run's contexts and data objects."""

    def __init__(self, rows: Callable[[str], Iterable[Row]]) -> None:
        # Making these may add to the others.
        labels = {(row["process"], row["context"]): row["name"] for row in rows("labels")}
        sites = {(row["process"], row["context"]): row for row in rows("sites")}
        self._contexts: dict[Key, Row] = {}
        # Ranks mostly have the same contexts.
        shared: dict[tuple[Any, ...], Row] = {}
        for row in rows("names"):
            process = row["process"]
            facts = _describe(
                row,
                labels.get((process, row["context"])),
                sites.get((process, row["context"]), {}),
                self._contexts.get((process, row["parent"]), {}),
            )
            self._contexts[process, row["context"]] = shared.setdefault((*facts.values(),), facts)

        self._objects: dict[Key, Row] = {
            (row["process"], row["object"]): row for row in rows("object_labels")
        }

    def join(self, columns: dict[str, pyarrow.Array], schema: pyarrow.Schema) -> None:
        """Adds those of `schema` that are joined, and that `columns` lacks."""
        for column, added in JOINS.items():
            wanted = [name for name in added if name in schema.names and name not in columns]
            if not wanted or column not in columns:
                continue
            keys, indices = _distinct(columns["process"], columns[column])
            known = self._objects if column == "object" else self._contexts
            for name in wanted:
                values = [known.get(key, {}).get(added[name]) for key in keys]
                columns[name] = pyarrow.array(values, schema.field(name).type).take(indices)


class Code:
    """Where one run's sampled instructions are in the source."""

    def __init__(self, table: str, rows: Callable[[str], Iterable[Row]]) -> None:
        self._column, places = SAMPLED[table]
        key = "instruction" if places == "instructions" else "address"
        # Of the functions that are inlined at an address, the innermost comes last.
        self._known: dict[Key, Row] = {
            (row["process"], row["module"], row[key]): row for row in rows(places)
        }

    def join(self, columns: dict[str, pyarrow.Array], schema: pyarrow.Schema) -> None:
        """Adds the columns of `SOURCE`."""
        if self._column == "addresses":
            code = [_innermost(columns[it]) for it in ["modules", "addresses"]]
        else:
            code = [columns["module"], columns[self._column]]
        keys, indices = _distinct(columns["process"], *code)
        for name in SOURCE:
            values = [self._known.get(key, {}).get(name) for key in keys]
            columns[name] = pyarrow.array(values, schema.field(name).type).take(indices)


def _innermost(stacks: pyarrow.Array) -> pyarrow.Array:
    return pyarrow.array([it[0] if it else None for it in stacks.to_pylist()], pyarrow.int64())


def _distinct(*columns: pyarrow.Array) -> tuple[list[Key], pyarrow.Array]:
    """The distinct rows of some columns, and which of them each row is."""
    first = columns[0].dictionary_encode()
    keys: list[Key] = [(it,) for it in first.dictionary.to_pylist()]
    indices = first.indices
    for column in (it.dictionary_encode() for it in columns[1:]):
        values = column.dictionary.to_pylist()
        scaled = pyarrow.compute.multiply(indices.cast("int64"), len(values))
        pairs = pyarrow.compute.add(scaled, column.indices).dictionary_encode()
        places = [divmod(pair, len(values)) for pair in pairs.dictionary.to_pylist()]
        keys, indices = [(*keys[before], values[at]) for before, at in places], pairs.indices
    return keys, indices


def _describe(row: Row, label: str | None, site: Row, parent: Row) -> Row:
    kind, team = row["kind"], dict(parent.get("team", ()))
    facts = {fact: site.get(fact) for fact in SOURCE}
    if kind == "io":
        facts = dict.fromkeys(facts)
    elif row["module"] is not None:
        # Older Clang names a parallel region's body after nothing.
        facts["function"] = facts["function"] or team.get("function")
    elif team and row["name"] is None:
        # A construct with no address of its own is at its parallel region's site.
        facts = dict(team)
    name = None if kind == "root" else label
    path = f"{parent['path']}/{name}" if parent.get("path") else name
    if path and len(path) > LONGEST_PATH:
        path = "..." + path[-LONGEST_PATH:]
    inner = tuple((facts if kind == "parallel" else team).items())
    return facts | {"kind": kind, "name": name, "path": path, "team": inner}
