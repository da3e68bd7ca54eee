"""Runs benchmarks, stores their tables in results/, and rewrites docs/performance.md from those.

A benchmark is a module in suite/, with its prerequisites in `NEEDS` and a function `tables`.
"""

import argparse
import ast
import importlib
import os
import sys
import time
from pathlib import Path

from measure import needs, results
from measure.bench import MODES, TARGET, Bench
from measure.command import Failed

SUITE = {path.stem: path for path in sorted(Path(__file__).parent.glob("suite/[a-z]*.py"))}
EVERY_ONE_NEEDS = needs.programs("cc", "time")


def options() -> argparse.Namespace:
    def commas(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="?", type=commas, default=[*SUITE], help="benchmarks, or `list`")
    add("--stage", type=Path, default=TARGET / "stage", help="the installed Laggard to measure")
    add("--turns", type=int, help="instead of each benchmark's own number")
    add("--no-store", action="store_true", help="only print the tables")
    add("--modes", type=commas, default=MODES, help="compare only these; stores nothing")
    add("--rows", default="", help="only programs that match this pattern; stores nothing")
    add("--doc", action="store_true", help="run nothing, and rewrite the page from results/")
    chosen = parser.parse_args()
    if chosen.turns is not None and chosen.turns < 1:
        parser.error("--turns must be at least 1")
    return chosen


def list_names() -> None:
    for name, path in SUITE.items():
        # Read and not imported, since the packages that it needs may be missing.
        about = ast.get_docstring(ast.parse(path.read_text())) or ""
        print(f"{name:<13} {about.splitlines()[0]}")


def run(name: str, bench: Bench, stores: bool) -> str:
    """Says how it went. Only a benchmark that ends well replaces its stored result."""
    try:
        module = importlib.import_module(f"suite.{name}")
    except ModuleNotFoundError as error:
        return f"skipped, needs the Python package {error.name}"
    if missing := [need.what for need in [*EVERY_ONE_NEEDS, *module.NEEDS] if not need.is_met()]:
        return f"skipped, needs {'; '.join(missing)}"
    start, tables = time.monotonic(), []
    print(f"\n## {name}", flush=True)
    for table in module.tables(bench):
        tables.append(table.stored())
        print("\n" + results.markdown(tables[-1], results.machine()), flush=True)
    if stores:
        results.store(name, tables)
        results.update_page()
    return f"{'stored' if stores else 'not stored'}, took {time.monotonic() - start:.0f} s"


def main() -> int:
    chosen = options()
    if chosen.doc:
        results.update_page()
        return 0
    if unknown := [name for name in chosen.names if name not in SUITE]:
        list_names()
        if unknown != ["list"]:
            sys.exit(f"no such benchmark: {', '.join(unknown)}")
        return 0
    stage = chosen.stage.resolve()
    if not (stage / "bin/laggard").exists():
        sys.exit(f"Laggard is not installed in {stage}; `make stage` does that")
    has_settings = any(name.startswith("LAGGARD_") for name in os.environ)
    stores = not (chosen.no_store or chosen.rows or chosen.modes != MODES or has_settings)
    endings = {}
    for name in chosen.names:
        bench = Bench(stage, TARGET / "bench" / name, chosen.turns, chosen.modes, chosen.rows)
        try:
            endings[name] = run(name, bench, stores)
        except Failed as failure:
            print(failure, file=sys.stderr)
            endings[name] = "failed"
    print("", *(f"{name}: {ending}" for name, ending in endings.items()), sep="\n")
    return int("failed" in endings.values())


if __name__ == "__main__":
    sys.exit(main())
