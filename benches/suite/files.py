"""What `--io` adds to a call on a file."""

from collections.abc import Iterator

from measure.bench import Bench
from measure.command import Command
from measure.needs import Need
from measure.results import Cell, Table

NEEDS: list[Need] = []
# By the names that c/files.c prints.
CALLS = {
    "write": "`write`",
    "pread": "`pread`",
    "fwrite": "`fwrite`",
    "fprintf": "`fprintf`",
    "write to a pipe": "`write` to a pipe, which is not recorded",
    "stat": "`stat`",
    "open and close": "`open` and `close` together",
    "stat, relative": "`stat` of a relative path",
    "open, relative": "`open` and `close` of a relative path",
}


def tables(bench: Bench) -> Iterator[Table]:
    def cell(name: str) -> Cell:
        return turns.of("--io", lambda it: it.named_figures()[name]).cell(",.0f")

    program = Command([bench.compile("files", "cc", "c/files.c", "-ldl")])
    turns = bench.compare({"--io": bench.recorded(program, "trace", "--io")}, 3)
    rows = [[call, cell(f"{name}, bare"), cell(f"{name}, added")] for name, call in CALLS.items()]
    yield Table("Nanoseconds a call, with a trace", ["Call", "Bare", "Added"], rows, len(turns))
