"""An empty region in each tracer, against the floor in the same process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import servers
from setting import Row, Setting, bytes_under, output, scratch

CYCLES = 5
PAIRS = 50_000


class Tool(NamedTuple):
    name: str
    program: str
    variables: dict[str, str] = {}
    threads: int = 1
    rounds: int = 200
    targets: tuple[float | None, ...] = (None, None, None)


class Cost(NamedTuple):
    on_thread: float
    all_threads: float
    bytes_an_event: float
    peak_mib: float


SUMMARY, TRACE = {"LAGGARD": "summary"}, {"LAGGARD": "trace"}
TOOLS = [
    Tool("Laggard, off", "laggard"),
    Tool("Laggard, summary", "laggard", SUMMARY, targets=(1.15, 1.6, None)),
    Tool("Laggard, trace", "laggard", TRACE, targets=(1.15, 2.1, 4)),
    Tool("Laggard, trace, 2 threads", "laggard", TRACE, threads=2, targets=(1.15, 2.1, 4)),
    Tool("Laggard, trace, any string", "by-name", TRACE),
    Tool("Laggard, trace, OS clock", "laggard", TRACE | {"LAGGARD_CLOCK": "monotonic"}),
    Tool("Tracy, inline C++", "tracy"),
    Tool("OTF2 writer", "otf2"),
    Tool("tracing", "tracing", rounds=60),
    Tool("LTTng-UST", "lttng", rounds=60),
]


def measure(setting: Setting, tool: Tool) -> Cost:
    pairs = tool.threads * tool.rounds * PAIRS
    daemon_ns: list[float] = []
    streamed: list[int] = []
    with scratch() as directory:
        server: AbstractContextManager[dict[str, str]] = nullcontext({})
        if tool.program == "lttng":
            server = servers.lttng(directory, daemon_ns)
        elif tool.program == "tracy":
            server = servers.tracy(int((setting.programs / "tracy.version").read_text()), streamed)
        sizes = [str(number) for number in (tool.threads, tool.rounds, PAIRS)]
        with server as variables:
            command = [str(setting.programs / tool.program), *sizes]
            printed = output(command, directory, **variables, **tool.variables)
        if tool.variables and setting.report(directory / "run")["regions"][0]["count"] != pairs:
            raise SystemExit(f"{tool.name} did not count every region")
        size = bytes_under(directory / "run") + sum(streamed)
    floor, median, floor_mean, mean, peak_kib = map(float, printed.split())
    mean += sum(daemon_ns) / pairs
    return Cost(median / floor, mean / floor_mean, size / (2 * pairs), peak_kib / 1024)


def rows(setting: Setting) -> Iterator[Row]:
    cycles = [[measure(setting, tool) for tool in TOOLS] for _ in range(CYCLES)]
    titles = ["A pair on its thread, x floor", "CPU of all threads, x floor", "Bytes an event"]
    for column, title in enumerate(titles):
        for at, tool in enumerate(TOOLS):
            values = [cycle[at][column] for cycle in cycles]
            if max(values) > 0.005:
                yield Row(title, tool.name, values, tool.targets[column])
    off = measure(setting, TOOLS[0]._replace(rounds=1)).peak_mib
    for rounds in [100, 10_000]:
        added = measure(setting, Tool("", "laggard", TRACE, rounds=rounds)).peak_mib - off
        yield Row(f"MiB added, {2 * rounds * PAIRS:,} events", "Laggard, trace", [added])
