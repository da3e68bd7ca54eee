"""Builds and runs the programs in `programs/` against an installed Laggard, as a user would."""

import csv
import hashlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pyarrow.dataset
import pyarrow.ipc

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLES = Path(__file__).parent.parent / "examples"
MS = 1_000_000
CXX = {"gcc": "g++", "clang": "clang++"}


MPI_COMPILERS = {".c": "mpicc", ".cpp": "mpicxx", ".F90": "mpifort"}
MPIRUN = {
    "openmpi": "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
    " --mca btl self,vader --mca osc sm --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1",
    "mpich": "mpirun.mpich -launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm",
}


class Laggard:
    def __init__(self, prefix, directory, builds):
        self.prefix, self.directory, self.builds = prefix, directory, builds
        self.command = prefix / "bin" / "laggard"
        self.output = directory / "run"
        self.compiler = "gcc"
        self.mpi = None
        ours = ("LAGGARD", "OMP_", "KMP_", "LD_", "COLUMNS")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
        # Planted work is sleep, and idle threads sleep too, so any number of cores will do.
        self.environment["OMP_WAIT_POLICY"] = "passive"

    def link(self):
        lib = self.prefix / "lib"
        return [f"-L{lib}", "-Wl,--no-as-needed", "-llaggard", f"-Wl,-rpath,{lib}"]

    def build(self, source, *flags, linked=False):
        source = PROGRAMS / source
        compiler = {".cpp": CXX[self.compiler], ".f90": "gfortran"}.get(source.suffix)
        command = [compiler or self.compiler, "-O2", "-g", "-Wall", "-Wextra", "-Werror"]
        if self.mpi:
            command[0] = f"{MPI_COMPILERS[source.suffix]}.{self.mpi}"
            # mpif.h has unused constants, and no interfaces.
            command = (
                [*command[:3], "-fallow-argument-mismatch", "-w"]
                if source.suffix == ".F90"
                else command
            )
        command += ["-pthread", f"-I{self.prefix}/include", source, *flags]
        command += self.link() if linked else []
        directory = self.builds / hashlib.sha1(repr(command).encode()).hexdigest()[:12]
        program = directory / source.stem
        if not program.exists():
            directory.mkdir(exist_ok=True)
            subprocess.run([*command, "-o", program], check=True, cwd=directory)
        return program

    def mpirun(self, ranks):
        """The command that starts ranks on this machine alone."""
        return [*MPIRUN[self.mpi].split(), "-n", ranks]

    def simulate(self, pattern, **settings):
        """The anchor file of a new OTF2 trace from `simulate.c`, which lists the settings."""
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "otf2"], text=True)
        directory = Path(tempfile.mkdtemp(dir=self.directory)) / pattern
        words = [f"{name}={value}" for name, value in settings.items()]
        self.execute(self.build("simulate.c", *flags.split()), directory, pattern, *words)
        return directory / "traces.otf2"

    def steps(self, source, *flags):
        """The rows of `laggard steps`, with numbers as numbers, and its standard error."""
        result = self.cli("steps", source, "--csv", *flags)
        rows = csv.DictReader(result.stdout.splitlines())
        text = ["function", "kind"]
        rows = [{k: v if k in text else int(v) for k, v in row.items()} for row in rows]
        return rows, result.stderr

    def start(self, *command, stdin=subprocess.DEVNULL, **variables):
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.directory,
            env=self.environment | {name: str(value) for name, value in variables.items()},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def execute(self, *command, status=0, **variables):
        with self.start(*command, **variables) as process:
            try:
                out, err = process.communicate(timeout=120)
            finally:
                process.kill()
        assert process.returncode == status, err
        return subprocess.CompletedProcess(command, status, out, err)

    def cli(self, *arguments, **options):
        return self.execute(self.command, *arguments, **options)

    def run(self, *command, **options):
        """`laggard run -- COMMAND`."""
        return self.cli("run", "-o", self.output, "--", *command, **options)

    def record(self, *command, **options):
        """A linked program, switched on by the environment."""
        return self.execute(*command, **{"LAGGARD": 1, "LAGGARD_OUTPUT": self.output} | options)

    def report(self, *flags):
        return json.loads(self.cli("report", self.output, "--json", *flags).stdout)

    def io(self, *arguments, **options):
        """The JSON of `laggard io`."""
        return json.loads(self.cli("io", *arguments, "--json", **options).stdout)

    def text(self, *flags):
        """The text report, with its wrapping undone."""
        return " ".join(self.cli("report", self.output, *flags).stdout.split())

    def regions(self):
        return {region["name"]: region for region in self.report()["regions"]}

    def attributes(self):
        """The last value of each."""
        rows = self.table("attributes")
        kinds = ["int_value", "double_value", "string_value"]
        return {row["key"]: row[kind] for row in rows for kind in kinds if row[kind] is not None}

    def counts(self):
        return {name: region["count"] for name, region in self.regions().items()}

    def table(self, name):
        return pyarrow.dataset.dataset(self.output / name, format="arrow").to_table().to_pylist()


def rewrite(directory, change):
    """Plants in a table what this machine cannot produce."""
    for path in directory.glob("*.arrow"):
        table = pyarrow.ipc.open_file(path.read_bytes()).read_all()
        rows = [row | change(row) for row in table.to_pylist()]
        with pyarrow.ipc.new_file(str(path), table.schema) as writer:
            writer.write_table(pyarrow.Table.from_pylist(rows, table.schema))


def remove_rank(run, rank):
    """As if it had been killed before it wrote anything."""
    for path in run.glob("*/*.arrow"):
        table = pyarrow.ipc.open_file(path.read_bytes()).read_all()
        others = table.filter(pyarrow.dataset.field("rank") != rank)
        if others.num_rows < table.num_rows:
            path.unlink()
        if 0 < others.num_rows < table.num_rows:
            with pyarrow.ipc.new_file(str(path), table.schema) as writer:
                writer.write_table(others)


def line_of(source, marker):
    """`FILE:LINE` of the line that carries the comment `marker`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if f"@{marker} " in line + " "]
    return f"{source}:{number}"


def near(measured_ns, planted_ms):
    return abs(measured_ns - planted_ms * MS) <= 0.2 * planted_ms * MS
