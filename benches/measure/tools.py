"""A program with no tool, with an empty one, in each of Laggard's modes, and with EZTrace."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from measure.bench import Bench
from measure.command import Command, Outcome
from measure.programs import Program
from measure.results import Cell, Table
from measure.turns import Turns

BARE, EMPTY, EZTRACE = "No tool", "An empty OMPT tool", "EZTrace"
Compared = list[tuple[Program, Turns[Outcome]]]


def own_time(outcome: Outcome) -> float:
    return outcome.figure


def wall_time(outcome: Outcome) -> float:
    return outcome.wall_s


def cpu_time(outcome: Outcome) -> float:
    return outcome.cpu_s


def peak_mib(outcome: Outcome) -> float:
    return outcome.peak_mib


def with_eztrace(command: Command, module: str) -> Command:
    return replace(command, words=["eztrace", "-t", module, *command.words])


def under_each(bench: Bench, programs: Sequence[Program], turns: int, *flags: str) -> Compared:
    """`flags` are for compiling the empty tool."""
    compared = []
    for program in programs:
        if not bench.wants(program.name):
            continue
        bare = program.prepare()
        commands = {BARE: bare} | {mode: bench.recorded(bare, mode) for mode in bench.modes}
        if program.has_ompt:
            source = ["-shared", "-fPIC", "peers/empty_tool.c", *flags]
            empty = bench.compile("libempty.so", "clang", *source)
            commands[EMPTY] = bare.setting(OMP_TOOL_LIBRARIES=str(empty))
        if program.eztrace:
            commands[EZTRACE] = with_eztrace(bare, program.eztrace)
        compared.append((program, bench.compare(commands, turns)))
    return compared


def ratios(
    bench: Bench,
    title: str,
    compared: Compared,
    time: Callable[[Outcome], float] = own_time,
    form: str = ".3f",
) -> Table:
    """A row for each program, with its bare time and each tool's ratio to that."""

    def is_run(program: Program, tool: str) -> bool:
        return bool({EMPTY: program.has_ompt, EZTRACE: program.eztrace}.get(tool, True))

    def row(program: Program, turns: Turns[Outcome]) -> list[Cell]:
        bare = turns.of(BARE, time).cell(".2f", "s")
        if program.units:
            count, unit = program.units
            bare = turns.of(BARE, lambda it: time(it) / count * 1e6).cell(".1f", f"µs a {unit}")
        return [program.name, bare] + [
            turns.ratio(tool, BARE, time).cell(form, ranged=True) if is_run(program, tool) else ""
            for tool in tools
        ]

    tools = [EMPTY, *bench.modes, EZTRACE]
    tools = [tool for tool in tools if any(is_run(program, tool) for program, _ in compared)]
    columns = ["Program", BARE, *(f"`{it}`" if it in bench.modes else it for it in tools)]
    return Table(title, columns, [row(*it) for it in compared], turns_of(compared))


def by_mode(
    bench: Bench, title: str, compared: Compared, value: Callable[[Outcome], float], form: str
) -> Table:
    rows = [
        [program.name, *(turns.of(mode, value).cell(form) for mode in bench.modes)]
        for program, turns in compared
    ]
    return Table(title, ["Program", *(f"`{it}`" for it in bench.modes)], rows, turns_of(compared))


def turns_of(compared: Compared) -> int:
    return min((len(turns) for _, turns in compared), default=0)
