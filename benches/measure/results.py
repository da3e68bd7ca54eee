"""Tables: as benchmarks return them, as JSON in results/, and as Markdown in the manual."""

import json
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parents[1] / "results"
PAGE = Path(__file__).parents[2] / "docs/performance.md"
MARKED = re.compile(r"^<!-- results: (\w+) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Figure:
    text: str
    median: float
    low: float
    high: float
    # The turns that counted.
    count: int


Cell = str | Figure


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    turns: int = 1

    def stored(self) -> dict[str, Any]:
        def plain(cell: Cell) -> Any:
            if isinstance(cell, str):
                return cell
            low, median, high = (float(f"{it:.5g}") for it in [cell.low, cell.median, cell.high])
            return dict(text=cell.text, median=median, quartiles=[low, high], count=cell.count)

        rows = [[*map(plain, row)] for row in self.rows]
        return dict(title=self.title, turns=self.turns, columns=[*self.columns], rows=rows)


def machine() -> str:
    """Nothing that would identify the host."""
    cpus = Path("/proc/cpuinfo").read_text()
    named = re.search(r"^model name\s*: (.*)", cpus, re.MULTILINE)
    model = re.sub(r"\((R|TM)\)| Processor", "", named[1]) if named else platform.machine()
    # A virtual machine may give one name to every generation.
    family = re.search(r"^cpu family\s*: (.*)", cpus, re.MULTILINE)
    model += f" family {family[1]}" if family else ""
    virtual = " VM" if re.search(r"\bhypervisor\b", cpus) else ""
    return f"{len(os.sched_getaffinity(0))}-core {' '.join(model.split())}{virtual}"


def markdown(table: dict[str, Any], machine: str) -> str:
    def line(cells: list[Any]) -> str:
        texts = (cell if isinstance(cell, str) else cell["text"] for cell in cells)
        return "".join(f"| {text} " if text else "| " for text in texts) + "|\n"

    turns = f"; {table['turns']} turns" if table["turns"] > 1 else ""
    head = line(table["columns"]) + "|---" * len(table["columns"]) + "|\n"
    return f"{table['title']} *({machine}{turns})*:\n\n{head}{''.join(map(line, table['rows']))}"


def as_json(value: Any, depth: int = 0) -> str:
    """A row to a line, so that a diff reads like the table."""
    inside, end = "\n" + "  " * (depth + 1), "\n" + "  " * depth
    if isinstance(value, dict):
        items = (f'"{key}": {as_json(item, depth + 1)}' for key, item in value.items())
        return "{" + inside + f",{inside}".join(items) + end + "}"
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return "[" + inside + f",{inside}".join(as_json(it, depth + 1) for it in value) + end + "]"
    return json.dumps(value, ensure_ascii=False)


def store(name: str, tables: list[dict[str, Any]]) -> None:
    text = as_json({"machine": machine(), "tables": tables})
    (RESULTS / f"{name}.json").write_text(text + "\n")


def with_results(page: str) -> str:
    """The page, with each benchmark's stored tables between its markers."""

    def fill(marked: re.Match[str]) -> str:
        path = RESULTS / f"{marked[1]}.json"
        tables = [f"Not measured yet: `make bench ONLY={marked[1]}`.\n"]
        if path.exists():
            stored = json.loads(path.read_text())
            tables = [markdown(table, stored["machine"]) for table in stored["tables"]]
        return "\n".join([f"<!-- results: {marked[1]} -->", *tables, "<!-- end -->"])

    return MARKED.sub(fill, page)


def update_page() -> None:
    PAGE.write_text(with_results(PAGE.read_text()))
