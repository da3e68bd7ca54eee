"""The programs whose time is compared under each tool. Each prints its own time, in seconds."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from measure.bench import BENCHES, Bench
from measure.command import Command, Words

INPUTS = BENCHES / "inputs"
LOOP_TIME = r"Loop time of (\S+)"
LOOPBACK = "--mca pml ob1 --mca btl self,vader --mca osc sm --mca oob_tcp_if_include lo"
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", *LOOPBACK.split()]
COMPILERS = {"Clang": "clang", "GCC": "gcc"}
BOUND = {"OMP_PROC_BIND": "true"}
HPCC_EXAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
WATER_BOX = Path("/usr/share/gromacs/top/spc216.gro")
# Many short runs tell more than a few long ones, on a machine whose speed drifts.
RUN_US = 400_000


@dataclass(frozen=True)
class Program:
    name: str
    # Sizing a command takes runs of its own, so that is put off until it is wanted.
    prepare: Callable[[], Command]
    # Whether its OpenMP runtime has OMPT, which the empty tool needs.
    has_ompt: bool = False
    # EZTrace's module, if EZTrace is compared.
    eztrace: str | None = None
    # How many loops, calls or tasks its time is for, and what one is called.
    units: tuple[int, str] | None = None


def on_two_ranks(*words: str | int | Path, figure: str = LOOP_TIME) -> Command:
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return Command(words, one_thread, launcher=[*MPIRUN, "-n", 2], figure=figure)


def sized(bench: Bench, command: Command, micros: float) -> Command:
    """For a command that ends in a count of steps: adds the size at which a step takes that long.

    A step's time is taken to be linear in its size. Noise only adds, so the least time counts.
    """
    *start, _ = command.words

    def step_us(size: int) -> float:
        steps = round(10_000 / micros)
        short = replace(command, words=[*start, steps, size])
        return min(bench.run(short).figure for _ in range(5)) / steps * 1e6

    least, size = step_us(1), round(20 * micros)
    # The first guess may be far off, and the second is measured near the answer.
    for _ in range(2):
        spent = step_us(size)
        if min(spent, micros) <= least:
            print(f"the machine is too busy to size steps of {micros} µs", file=sys.stderr)
            break
        size = round(1 + (size - 1) * (micros - least) / (spent - least))
    return replace(command, words=[*command.words, size])


def loops(bench: Bench, compiler: str, micros: int, shape: str = "forks") -> Program:
    count = RUN_US // micros

    def prepare() -> Command:
        path = bench.compile(f"forks-{compiler}", COMPILERS[compiler], "-fopenmp", "c/forks.c")
        return sized(bench, Command([path, shape, count], BOUND, figure=LOOP_TIME), micros)

    what = "Parallel loops of" if shape == "forks" else "One region, with a barrier every"
    is_clang = compiler == "Clang"
    eztrace = "ompt" if is_clang and shape == "forks" else None
    return Program(f"{what} {micros} µs, {compiler}", prepare, is_clang, eztrace, (count, "loop"))


def lulesh(compiler: str) -> Program:
    is_clang = compiler == "Clang"
    path = os.path.abspath(os.environ["LULESH" if is_clang else "LULESH_GCC"])
    command = Command([path, "-s", 20], BOUND, figure=r"Grind time .*\( *(\S+) overall")
    name = f"LULESH `-s 20`, {compiler}"
    return Program(name, lambda: command, is_clang, "ompt" if is_clang else None)


def lammps(steps: int = 100) -> Program:
    command = on_two_ranks("lmp", "-in", INPUTS / "in.melt", "-log", "none", "-var", "steps", steps)
    return Program("LAMMPS, two ranks", lambda: command, eztrace="openmpi")


def gromacs(bench: Bench, steps: int = 300) -> Program:
    def prepare() -> Command:
        shutil.rmtree(bench.built / "water", ignore_errors=True)
        (water := bench.built / "water").mkdir(parents=True)
        tools: list[Words] = [
            ["genconf", "-f", WATER_BOX, "-nbox", 2, 2, 2, "-o", "water.gro"],
            ["grompp", "-f", INPUTS / "water.mdp", "-p", INPUTS / "water.top", "-c", "water.gro"],
        ]
        for words in tools:
            bench.run(Command(["gmx", *words]), water)
        fixed = ["-ntmpi", "1", "-ntomp", "2", "-pin", "off", "-notunepme", "-noconfout"]
        mdrun: Words = ["gmx", "mdrun", "-s", water / "topol.tpr", "-nsteps", steps, *fixed]
        return Command(mdrun, BOUND, figure=r" Time: +\S+ +(\S+)")

    return Program("GROMACS, two threads", prepare)


def cloverleaf(bench: Bench, cells: int = 320, steps: int = 50) -> Program:
    def prepare() -> Command:
        bench.built.mkdir(parents=True, exist_ok=True)
        deck = (INPUTS / "clover.in").read_text().format(cells=cells, steps=steps)
        (path := bench.built / "clover.in").write_text(deck)
        return Command(
            [os.path.abspath(os.environ["CLOVERLEAF"])],
            BOUND,
            launcher=[*MPIRUN, "--bind-to", "none", "-n", 1],
            inputs=[path],
            figure=r"Wall clock +(\S+)",
        )

    return Program("CloverLeaf, two threads", prepare)


def empty_tasks(bench: Bench, compiler: str, shape: str, count: int = 2_000_000) -> Program:
    def prepare() -> Command:
        path = bench.compile(f"tasks-{compiler}", COMPILERS[compiler], "-fopenmp", "c/tasks.c")
        return Command([path, shape, count], figure=LOOP_TIME)

    name = f"{count:,} empty tasks, {'recursive' if shape == 'tree' else shape}, {compiler}"
    return Program(name, prepare, compiler == "Clang")


def bots(name: str, compiler: str) -> Program:
    directory = Path(os.environ["BOTS"]).resolve()
    size: Words = ["-f", directory / "small.input"] if name == "health" else ["-n", 11]
    words = [directory / f"{name}-{COMPILERS[compiler]}", *size]
    command = Command(words, figure=r"Time Program *= (\S+)")
    return Program(f"BOTS {name}, {compiler}", lambda: command, compiler == "Clang")


def halo(bench: Bench) -> Program:
    step_us, calls_a_step = 10, 4
    steps = RUN_US // step_us

    def prepare() -> Command:
        path = bench.compile("halo", "mpicc.openmpi", "c/halo.c")
        return sized(bench, on_two_ranks(path, steps), step_us)

    return Program("A halo exchange", prepare, units=(steps * calls_a_step, "call"))


def waitany(bench: Bench, requests: int = 20_000) -> Program:
    def prepare() -> Command:
        return on_two_ranks(bench.compile("waitany", "mpicc.openmpi", "c/waitany.c"), requests)

    return Program(f"`MPI_Waitany` over {requests:,} requests", prepare, units=(requests, "call"))


def random_access(bench: Bench) -> Program:
    def prepare() -> Command:
        lines = HPCC_EXAMPLE.read_text().splitlines()
        # HPCC has no way to run one test. HPL's matrix sizes them all, and its grid is 1 by 2.
        lines[5], lines[10], lines[11] = "1024 Ns", "1 Ps", "2 Qs"
        bench.built.mkdir(parents=True, exist_ok=True)
        (small := bench.built / "hpccinf.txt").write_text("\n".join(lines) + "\n")
        command = on_two_ranks("hpcc", figure=r"MPIRandomAccess_time=(\S+)")
        return replace(command, inputs=[small], log="hpccoutf.txt")

    return Program("HPCC's RandomAccess", prepare)
