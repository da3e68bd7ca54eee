"""An empty region in Laggard and in other tracers, against the floor in the same process."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from measure import needs, pairs, servers
from measure.bench import Bench, switched_on
from measure.command import OUTPUT, Command, Failed, bytes_under, scratch
from measure.results import Cell, Table

NEEDS = [
    *needs.OTF2,
    *needs.programs("cargo", "c++", "lttng", "lttng-sessiond"),
    needs.header("lttng/tracepoint.h"),
]
PAIRS = 50_000


class Tool(NamedTuple):
    name: str
    program: str = "laggard"
    mode: str | None = None
    variables: dict[str, str] = {}
    threads: int = 1
    rounds: int = 200


class Cost(NamedTuple):
    floor_ns: float
    on_thread: float
    all_threads: float
    bytes_an_event: float


TOOLS = [
    Tool("Laggard, off"),
    Tool("Laggard, `auto`", mode="auto"),
    Tool("Laggard, `summary`", mode="summary"),
    Tool("Laggard, `trace`", mode="trace"),
    Tool("Laggard, `trace`, on two threads", mode="trace", threads=2),
    Tool("Laggard, `trace`, with `laggard_begin(name)`", "by-name", "trace"),
    Tool("Laggard, `trace`, through NVTX", "nvtx", "trace"),
    Tool(
        "Laggard, `trace`, without the cycle counter",
        mode="trace",
        variables={"LAGGARD_CLOCK": "monotonic"},
    ),
    Tool("Tracy, inline C++, streamed, without its viewer's CPU", "tracy"),
    Tool("The OTF2 writer", "otf2"),
    Tool("`tracing`, with a registry", "tracing", rounds=60),
    Tool("LTTng-UST, with its daemons", "lttng", rounds=60),
]


def tracy_sources(bench: Bench) -> Path:
    printed = bench.build("cargo", "metadata", "--locked", "--format-version=1", "--all-features")
    (crate,) = (it for it in json.loads(printed)["packages"] if it["name"] == "tracy-client-sys")
    return Path(crate["manifest_path"]).parent / "tracy"


def build(bench: Bench, program: str) -> Path:
    flags = {"laggard": bench.linked, "by-name": ["-DBY_NAME", *bench.linked]}.get(program)
    if flags:
        return pairs.driver(bench, program, "laggard.c", *flags)
    if program == "nvtx":
        (header,) = (it for it in metadata.files("nvidia-nvtx") or [] if it.name == "nvToolsExt.h")
        headers = ["-isystem", str(Path(header.locate()).parent.parent)]
        return pairs.driver(bench, program, "nvtx.c", *headers, "-ldl", *bench.linked)
    if program == "otf2":
        otf2 = bench.build("pkg-config", "--cflags", "--libs", "otf2").split()
        return pairs.driver(bench, program, "otf2.c", *otf2)
    if program == "lttng":
        return pairs.driver(bench, program, "lttng.c", "-llttng-ust", "-ldl")
    release = bench.cargo("-p", "laggard-peers", "--features", "tracy")
    crates = [str(release / "liblaggard_peers.a"), "-ldl", "-lm"]
    if program == "tracing":
        return pairs.driver(bench, program, "tracing.c", *crates)
    headers = ["-DTRACY_ENABLE", "-isystem", str(tracy_sources(bench))]
    return pairs.driver(bench, program, "tracy.cpp", *crates, *headers)


def cost(bench: Bench, tool: Tool, program: Path) -> Cost:
    count = tool.threads * tool.rounds * PAIRS
    daemon_ns: list[float] = []
    streamed: list[int] = []
    with scratch() as directory:
        server: AbstractContextManager[dict[str, str]] = nullcontext({})
        if tool.program == "nvtx":
            server = nullcontext({"NVTX_INJECTION64_PATH": "liblaggard.so"})
        elif tool.program == "lttng":
            server = servers.lttng(directory, daemon_ns)
        elif tool.program == "tracy":
            protocol = (tracy_sources(bench) / "common/TracyProtocol.hpp").read_text()
            server = servers.tracy(
                int(re.findall(r"ProtocolVersion = (\d+)", protocol)[0]), streamed
            )
        with server as variables:
            command = Command(
                [program, tool.threads, tool.rounds, PAIRS], variables | tool.variables
            )
            outcome = bench.run(
                switched_on(command, tool.mode) if tool.mode else command, directory
            )
        # LTTng's daemons write the last of it as they stop.
        size = bytes_under(directory / OUTPUT) + sum(streamed)
    if tool.mode and outcome.report["regions"][0]["count"] != count:
        raise Failed(f"{tool.name} did not count every region")
    floor_median, median, floor_mean, mean = pairs.times(outcome)
    mean += sum(daemon_ns) / count
    return Cost(floor_median, median / floor_median, mean / floor_mean, size / (2 * count))


def tables(bench: Bench) -> Iterator[Table]:
    chosen = [it for it in TOOLS if bench.wants(it.name) and it.mode in [None, *bench.modes]]
    built = {name: build(bench, name) for name in {it.program for it in chosen}}
    turns = bench.interleave(
        {it.name: partial(cost, bench, it, built[it.program]) for it in chosen}, 5
    )
    rows: list[list[Cell]] = [
        [
            name,
            turns.of(name, lambda it: it.on_thread).cell(".2f"),
            turns.of(name, lambda it: it.all_threads).cell(".2f"),
            turns.of(name, lambda it: it.bytes_an_event).cell(".1f"),
            turns.of(name, lambda it: it.floor_ns).cell(".0f"),
        ]
        for name in (tool.name for tool in chosen)
    ]
    columns = ["Tool", "On the thread", "CPU of all threads", "Bytes an event", "The floor, ns"]
    yield Table("An empty region's begin and end, against the floor", columns, rows, len(turns))
