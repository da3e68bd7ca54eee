"""An empty region with call stacks, and with counters."""

from collections.abc import Iterator

from measure import pairs
from measure.bench import Bench, switched_on
from measure.command import Command
from measure.needs import Need
from measure.results import Table

NEEDS: list[Need] = []
SETTINGS = {
    "Nothing more": {},
    "Call stacks": {"LAGGARD_STACKS": "1"},
    "One software counter": {"LAGGARD_COUNTERS": "task-clock"},
    "Four": {"LAGGARD_COUNTERS": "task-clock,page-faults,minor-faults,major-faults"},
}


def tables(bench: Bench) -> Iterator[Table]:
    command = switched_on(Command([pairs.with_laggard(bench), 1, 50, 2000]), "summary")
    turns = bench.compare({name: command.setting(**it) for name, it in SETTINGS.items()}, 5)
    rows = [
        [name, turns.of(name, lambda it: pairs.times(it).median).cell(",.0f")] for name in SETTINGS
    ]
    title = "An empty region's begin and end in `summary`"
    yield Table(title, ["With", "Nanoseconds on the thread"], rows, len(turns))
