"""Every way of starting an MPI job gives one run, with every rank in it, and one message."""

import json
import shlex
import shutil
import socket
import sys

import pytest

from harness import PROGRAMS, line_of

TWO_HOSTS = {
    "openmpi": "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
    " --mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
    " --mca mpi_yield_when_idle 1 --host 127.0.0.1:1,127.0.0.2:1 --mca plm_rsh_agent",
    "mpich": "mpirun.mpich -hosts 127.0.0.1,127.0.0.2 -iface lo -genv UCX_TLS self,sm"
    " -launcher ssh -launcher-exec",
}
only_open_mpi = pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
only_mpich = pytest.mark.parametrize("mpi", ["mpich"], indirect=True)


@pytest.fixture
def program(mpi):
    home = mpi.directory / "home"
    home.mkdir()
    mpi.environment["HOME"] = str(home)
    return mpi.build("mpi_launch.c", "-fopenmp")


def two_hosts(mpi, *options):
    """Rank 1 starts through a stand-in for ssh, on this machine."""
    return [*TWO_HOSTS[mpi.mpi].split(), PROGRAMS / "ssh", *options, "-n", 2]


def wrappers(mpi):
    return mpi.prefix / "lib/liblaggard_mpi.so"


def passing(mpi, **variables):
    """The options that give variables to the ranks, and not to the launcher."""
    if mpi.mpi == "openmpi":
        return [word for name, value in variables.items() for word in ["-x", f"{name}={value}"]]
    return [word for name, value in variables.items() for word in ["-genv", name, value]]


def script(*commands):
    return ["sh", "-c", " && ".join(shlex.join(map(str, command)) for command in commands)]


def ranks(mpi):
    """The rank of each process in the run, all of which must have closed their files."""
    rows = mpi.table("processes")
    assert all(row["complete"] for row in rows)
    return sorted(row["rank"] for row in rows)


def worlds(mpi):
    found = [row["world"] for row in mpi.table("processes")]
    assert None not in found
    return sorted(found.count(world) for world in set(found))


def ranks_with_teams(mpi):
    return sorted({row["rank"] for row in mpi.table("names") if row["kind"] == "parallel"})


def ranks_with_sites(mpi):
    return sorted({row["rank"] for row in mpi.table("sites")})


def test_run_around_the_launcher_reaches_other_hosts(mpi, program):
    result = mpi.run(*two_hosts(mpi), program, LAGGARD_ON_FULL="wait")
    assert "1 far -" in result.stdout and result.stderr.count("Read this again") == 1
    assert "laggard:" not in result.stderr
    assert ranks(mpi) == ranks_with_teams(mpi) == [0, 1] and worlds(mpi) == [2]
    assert mpi.regions()["MPI_Barrier"]["count"] == 2
    on_full = [row["value"] for row in mpi.table("settings") if row["name"] == "LAGGARD_ON_FULL"]
    assert on_full == ["wait", "wait"]


def test_each_launch_in_a_script_is_a_world_of_one_run(mpi, program):
    mpi.output = mpi.directory / "a run's $name"
    mpi.run(*script([*two_hosts(mpi), program], [*mpi.mpirun(3), program]))
    assert ranks(mpi) == [0, 0, 1, 1, 2] and worlds(mpi) == [2, 3]
    assert mpi.regions()[f"team {line_of('mpi_launch.c', 'team')}"]["count"] == 5 * 2


def test_an_installation_with_an_awkward_path_reaches_other_hosts(mpi, program):
    mpi.command = shutil.copytree(mpi.prefix, mpi.directory / "my tools:2") / "bin/laggard"
    mpi.run(*two_hosts(mpi), program)
    assert ranks(mpi) == [0, 1] and mpi.regions()["MPI_Barrier"]["count"] == 2


@only_open_mpi
@pytest.mark.parametrize("how", ["-x", "option", "variable", "file", "agent", "agent file"])
def test_the_users_own_forwarding_still_works(mpi, program, how):
    options = {"-x": ["-x", "THEIRS=kept"], "option": ["--mca", "mca_base_env_list", "THEIRS=kept"]}
    variables = {
        "variable": {"OMPI_MCA_mca_base_env_list": "THEIRS=kept"},
        "agent": {"OMPI_MCA_orte_launch_agent": "env THEIRS=kept orted"},
    }
    lines = {
        "file": "mca_base_env_list = THEIRS=kept\n",
        "agent file": "orte_launch_agent = env THEIRS=kept orted\n",
    }
    (mpi.directory / "home/.openmpi").mkdir()
    (mpi.directory / "home/.openmpi/mca-params.conf").write_text(lines.get(how, ""))
    result = mpi.run(*two_hosts(mpi, *options.get(how, [])), program, **variables.get(how, {}))
    assert "1 far kept" in result.stdout and ranks(mpi) == ranks_with_teams(mpi) == [0, 1]


@only_open_mpi
@pytest.mark.parametrize("theirs", ["", "{tool} libm.so.6"])
def test_the_other_hosts_own_preloads_are_kept(mpi, program, theirs):
    theirs = theirs.format(tool=mpi.build("other_preload.c", "-shared", "-fPIC"))
    (mpi.directory / "home/.profile").write_text(f"export LD_PRELOAD='{theirs}'\n")
    stdout = mpi.run(*two_hosts(mpi), program).stdout
    assert stdout.count("preloaded into a rank") == bool(theirs)
    assert ranks(mpi) == [0, 1] and mpi.regions()["MPI_Barrier"]["count"] == 2


def test_variables_in_the_launchers_environment_are_enough(mpi, program):
    command = [*two_hosts(mpi), program, "linger"]
    stderr = mpi.execute(*command, LAGGARD=1, LD_PRELOAD=wrappers(mpi)).stderr
    (mpi.output,) = mpi.directory.glob("laggard-*")
    assert stderr.count("laggard: recorded;") == 1 and "nothing was" not in stderr
    assert ranks(mpi) == ranks_with_sites(mpi) == [0, 1]


def test_variables_given_to_the_ranks_are_enough(mpi, program):
    options = passing(mpi, LAGGARD="1", LD_PRELOAD=wrappers(mpi))
    stderr = mpi.execute(*two_hosts(mpi, *options), "env", program, "linger").stderr
    (mpi.output,) = mpi.directory.glob("laggard-*")
    assert stderr.count("laggard: recorded;") == 1 and "nothing was" not in stderr
    assert ranks(mpi) == ranks_with_sites(mpi) == [0, 1] and worlds(mpi) == [2]


def test_a_linked_program_is_recorded_and_a_rerun_never_mixes(mpi):
    program = mpi.build("mpi_launch.c", "-fopenmp", "-llaggard_mpi", linked=True)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        first = free.getsockname()[1]
    # On fixed ports, Hydra gives each launch the same id.
    for size in [2, 2, 3]:
        stderr = mpi.record(*mpi.mpirun(size), program, MPIEXEC_PORT_RANGE=f"{first}:{first + 9}")
        assert stderr.stderr.count("laggard: recorded;") == 1
    for name, size in [("run", 2), ("run-2", 2), ("run-3", 3)]:
        mpi.output = mpi.directory / name
        assert ranks(mpi) == list(range(size))


@only_open_mpi
def test_a_spawned_world_joins_the_run(mpi, program):
    options = passing(mpi, LAGGARD="1", LAGGARD_OUTPUT=mpi.output, LD_PRELOAD=wrappers(mpi))
    # Worlds reach each other only by TCP.
    command = ["self,tcp" if word == "self,vader" else word for word in mpi.mpirun(3)]
    mpi.execute(*command, "--mca", "btl_tcp_if_include", "lo", *options, program, "spawn")
    assert worlds(mpi) == [2, 3]


def test_a_launcher_that_starts_nothing_of_interest_is_silent(mpi):
    assert mpi.record(*mpi.mpirun(2), "true", LD_PRELOAD=wrappers(mpi)).stderr == ""
    assert not mpi.output.exists()


def test_run_under_the_launcher_reports_once_after_the_last_rank(mpi, program):
    stderr = mpi.execute(*two_hosts(mpi), mpi.command, "run", program, "linger").stderr
    (mpi.output,) = mpi.directory.glob("laggard-*")
    assert stderr.count("Read this again") == 1 and "laggard:" not in stderr
    assert "incomplete" not in stderr
    assert ranks(mpi) == ranks_with_teams(mpi) == ranks_with_sites(mpi) == [0, 1]
    assert int(line_of("mpi_launch.c", "epilogue").split(":")[1]) in [
        row["line"] for row in mpi.table("sites")
    ]


def test_run_keeps_the_jobs_exit_status(mpi, program):
    mpi.execute(*mpi.mpirun(3), program, "fail", status=5)
    mpi.run(*mpi.mpirun(3), program, "fail", status=5)
    mpi.execute(*mpi.mpirun(3), mpi.command, "run", program, "fail", status=5)


def test_run_under_the_launcher_lets_a_broken_job_end(mpi, program):
    with mpi.start(*mpi.mpirun(2), mpi.command, "run", program, "desert") as job:
        job.communicate(timeout=120)
    assert job.returncode != 0


def test_ranks_that_record_nothing_leave_nothing_and_say_so_once(mpi):
    stderr = mpi.execute(*mpi.mpirun(4), mpi.command, "run", "true").stderr
    assert stderr.count("laggard:") == 1 and "no MPI call" in stderr
    assert list(mpi.directory.iterdir()) == []


@only_mpich
def test_rank_0_does_not_wait_for_ever(mpi, program):
    command = [*mpi.mpirun(1), mpi.command, "run", program, ":", "-n", 1, program]
    assert "1 other rank had not ended" in mpi.execute(*command).stderr


def test_slurms_tasks_agree_and_a_requeued_job_is_another(laggard):
    program = laggard.build("teams.c", "-fopenmp")
    step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 3}
    for name, again in [("run", {}), ("run-2", {"SLURM_RESTART_COUNT": 1})]:
        command = [laggard.command, "run", "-o", "run", program, "alone"]
        tasks = [laggard.start(*command, **step, **again, SLURM_PROCID=n) for n in range(3)]
        reports = [task.communicate(timeout=120)[1].count("Read this again") for task in tasks]
        laggard.output = laggard.directory / name
        assert reports == [1, 0, 0] and ranks(laggard) == [0, 1, 2] and worlds(laggard) == [3]


# What each gives a rank, by its source or its manual. `{job}` differs between two jobs.
LAUNCHERS = {
    "slurm on over 48 nodes": "SLURM_JOB_ID={job} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3"
    " SLURM_PROCID={rank} SLURM_SRUN_COMM_PORT=4000{rank} PALS_APID=same PALS_RANKID={rank}",
    "pals": "PALS_APID=6f1c-{job} PALS_RANKID={rank} PMI_RANK={rank} PMI_SIZE=3",
    "flux in slurm": "FLUX_JOB_ID=f2{job} FLUX_TASK_RANK={rank} FLUX_JOB_SIZE=3 SLURM_JOB_ID=7"
    " SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0",
    "jsrun": "LSB_JOBID={job} PMIX_NAMESPACE=1 JSM_NAMESPACE_RANK={rank} JSM_NAMESPACE_SIZE=3"
    " OMPI_COMM_WORLD_RANK={rank} OMPI_COMM_WORLD_SIZE=3",
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launchers_tasks_share_a_run_that_no_other_job_does(laggard, launcher):
    command = [laggard.command, "run", "-o", "run", laggard.build("teams.c", "-fopenmp"), "alone"]
    for job, name in enumerate(["run", "run-2"]):
        settings = [LAUNCHERS[launcher].format(job=job, rank=rank).split() for rank in range(3)]
        tasks = [laggard.start("env", *it, *command) for it in settings]
        reports = [task.communicate(timeout=120)[1].count("Read this again") for task in tasks]
        laggard.output = laggard.directory / name
        assert reports == [1, 0, 0] and ranks(laggard) == [0, 1, 2] and worlds(laggard) == [3]


def test_programs_in_an_interactive_slurm_step_are_separate_jobs(laggard):
    program = laggard.build("teams.c", "-fopenmp")
    shell = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 1, "SLURM_PROCID": 0}
    laggard.run(program, "alone", **shell)
    assert "run-2" in laggard.run(program, "alone", **shell).stderr


def test_a_terminal_in_a_step_of_several_tasks_is_interactive_too(laggard):
    run = script(
        [laggard.command, "run", "-o", "run", laggard.build("teams.c", "-fopenmp"), "alone"]
    )
    step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 0}
    terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    shown = [laggard.execute(*terminal, *run, **step, SLURM_PTY_PORT=1).stdout for _ in range(2)]
    assert "had not ended" not in shown[0] and "run-2" in shown[1]


def check(laggard, name, *program):
    checks = json.loads(laggard.cli("doctor", "--json", *program).stdout)["checks"]
    assert all(c["ok"] for c in checks if c["name"] == "program")
    return next((c["ok"], c["detail"]) for c in checks if c["name"] == name)


def test_doctor_recognises_each_mpi(mpi, program):
    ok, detail = check(mpi, "mpi", program)
    assert ok and {"openmpi": "Open MPI's ABI", "mpich": "MPICH's ABI"}[mpi.mpi] in detail
    assert check(mpi, "wrappers") == (True, str(wrappers(mpi).resolve()))


def test_an_mpi_that_cannot_be_recorded_is_explained(laggard):
    library = laggard.build("mpi_unusual.c", "-DLIBRARY", "-shared", "-fPIC")
    ok, detail = check(laggard, "mpi", laggard.build("mpi_unusual.c", library))
    assert not ok and "neither" in detail
    names = ["-DMPI_Init=PMPI_Init"]
    archive = laggard.build("mpi_unusual.c", "-DLIBRARY", "-c", *names)
    static = laggard.build("mpi_unusual.c", archive, *names)
    assert "linked statically" in check(laggard, "mpi", static)[1]
    assert "MPI is linked statically" in laggard.run(static).stderr


@only_mpich
def test_missing_wrappers_are_explained(mpi):
    program = mpi.build("mpi_calls.c")
    prefix = shutil.copytree(mpi.prefix, mpi.directory / "partial")
    (prefix / "lib/liblaggard_mpi.so").unlink()
    mpi.command = prefix / "bin/laggard"
    assert not check(mpi, "wrappers")[0]
    assert "liblaggard_mpi.so is not beside" in mpi.run(*mpi.mpirun(4), program, "blocking").stderr
    options = passing(mpi, LAGGARD="1", LD_PRELOAD=prefix / "lib/liblaggard.so")
    stderr = mpi.execute(*mpi.mpirun(4), *options, program, "blocking").stderr
    assert stderr.count("liblaggard_mpi.so is not loaded") == 1
