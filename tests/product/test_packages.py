"""The tarball, the wheel, `pip install` and `cargo install`, each used far from the checkout.

They start from copies of what `make build` has compiled, so that none builds everything again.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conftest import require
from harness import EXAMPLES, PROGRAMS
from test_install import finds_the_delay

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]
BARE_PATH = "/nonexistent"


def call(*command, cwd=None, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def built(request):
    return Path(request.config.getoption("--prefix")).parent


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What committing the checkout would give."""
    require(shutil.which("git") and (ROOT / ".git").exists(), "a Git checkout")
    path = tmp_path_factory.mktemp(f"laggard-test-{os.getpid()}-")
    git = ["git", f"--git-dir={path}", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    call("git", "init", "--bare", path)
    call(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    call(*git, f"--work-tree={ROOT}", "commit", "-n", "--no-gpg-sign", "-m", "Snapshot", cwd=ROOT)
    return path


@pytest.fixture(scope="module")
def unoptimised(tmp_path_factory):
    """Unlike a change of profile, a wrapper leaves what is compiled already usable."""
    path = tmp_path_factory.mktemp("wrapper") / "unoptimised"
    path.write_text('#!/bin/sh\nexec "$@" -C opt-level=0\n')
    path.chmod(0o755)
    return path


def copy_artifacts(built, target, *unwanted):
    ignore = shutil.ignore_patterns("incremental", *unwanted)
    shutil.copytree(built / "release", target / "release", symlinks=True, ignore=ignore)


def new_environment(directory):
    """Without pip of its own, which takes seconds to install."""
    call(sys.executable, "-m", "venv", "--without-pip", directory)
    return [sys.executable, "-m", "pip", "--python", directory / "bin/python"]


def does_the_main_job(laggard, prefix):
    """With no Rust, or any other program, on the path."""
    laggard.command = prefix / "bin/laggard"
    laggard.run(laggard.build("teams.c", "-fopenmp"), "lasting", PATH=BARE_PATH)
    return finds_the_delay(laggard)


def loaded_libraries(laggard):
    paths = [Path(row["path"]) for row in laggard.table("modules")]
    return {path for path in paths if path.name.startswith("liblaggard")}


def links_a_program(laggard, prefix):
    flags = call(
        "pkg-config", "--cflags", "--libs", "laggard", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    laggard.prefix, laggard.output, laggard.compiler = prefix, prefix.parent / "linked", "clang"
    headers = ROOT / "bindings/c/include"
    for header in headers.rglob("*.h*"):
        assert (prefix / "include" / header.relative_to(headers)).read_text() == header.read_text()
    laggard.build(EXAMPLES / "plugin.c", "-shared", "-fPIC", *flags.split())
    program = laggard.build("scopes.cpp", "-fopenmp", *flags.split())
    laggard.record(program, LD_LIBRARY_PATH=prefix / "lib")
    return "constructor" in laggard.regions() and laggard.report()["origins"][0]["thread"] == 1


def records_python(laggard, python, **variables):
    laggard.output = laggard.directory / "python"
    laggard.record(
        python, "-B", PROGRAMS / "annotated.py", "functions", PATH=BARE_PATH, **variables
    )
    return laggard.counts()["work"] == 2


def test_the_tarball_works_wherever_it_is_unpacked(laggard, tmp_path):
    call("make", "dist", f"DIST={tmp_path}/dist", cwd=ROOT)
    (tarball,) = (tmp_path / "dist").iterdir()
    call("tar", "-xf", tarball, cwd=tmp_path)
    prefix = (tmp_path / tarball.name.removesuffix(".tar.gz")).rename(tmp_path / "elsewhere")
    assert does_the_main_job(laggard, prefix)
    assert {path.parent for path in loaded_libraries(laggard)} == {prefix / "lib"}
    assert links_a_program(laggard, prefix)
    assert records_python(laggard, sys.executable, PYTHONPATH=prefix / "lib/python")
    assert (prefix / "share/man/man1/laggard.1").exists()
    assert (prefix / "share/doc/laggard/docs/start/installing.md").exists()

    binaries = [prefix / "bin/laggard", *prefix.glob("lib/*.so")]
    lines = call("objdump", "-p", *binaries).splitlines()
    needed = {line.split()[1].split(".")[0] for line in lines if "NEEDED" in line}
    glibc = {"libc", "libm", "libdl", "libpthread", "librt"}
    assert {it for it in needed - glibc if not it.startswith("ld-")} == {
        "libgcc_s",
        "liblaggard",
    }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    call("make", "wheel", f"DIST={directory}", cwd=ROOT, PATH=path)
    (wheel,) = directory.iterdir()
    return wheel


def test_the_wheel_makes_an_environment_a_prefix_and_leaves_it_clean(laggard, wheel, tmp_path):
    prefix = tmp_path / "environment"
    pip = new_environment(prefix)
    call(*pip, "install", "--no-index", wheel, PATH=BARE_PATH)
    assert "-py3-none-linux_" in wheel.name
    assert does_the_main_job(laggard, prefix)
    assert {path.parent for path in loaded_libraries(laggard)} == {prefix / "lib"}
    assert {"hwloc"} < {row["source"] for row in laggard.table("topology")}
    assert links_a_program(laggard, prefix)
    assert records_python(laggard, prefix / "bin/python")
    call(*pip, "uninstall", "--yes", "laggard")
    assert [path for path in prefix.rglob("*laggard*") if path.is_file()] == []


def test_the_wheel_installs_in_a_users_home(laggard, wheel, tmp_path):
    python, prefix = Path(sys.executable).resolve(), tmp_path / "own"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--user"]
    call(*pip, "--ignore-installed", wheel, PIP_BREAK_SYSTEM_PACKAGES=1, PYTHONUSERBASE=prefix)
    assert does_the_main_job(laggard, prefix)
    assert records_python(laggard, python, PYTHONUSERBASE=prefix)


def test_pip_installs_from_a_git_url(laggard, repository, built, unoptimised, tmp_path):
    prefix, target = tmp_path / "environment", tmp_path / "target"
    copy_artifacts(built, target)
    # Cargo then takes them as newer than the clone, whose sources are the same.
    later = time.time() + 3600
    for path in target.rglob("*"):
        os.utime(path, (later, later))
    install = [*new_environment(prefix), "install", f"git+{repository.as_uri()}"]
    call(
        *install, cwd=tmp_path, CARGO_TARGET_DIR=target, TMPDIR=tmp_path, RUSTC_WRAPPER=unoptimised
    )
    shutil.rmtree(target)
    assert does_the_main_job(laggard, prefix)
    assert links_a_program(laggard, prefix)
    assert records_python(laggard, prefix / "bin/python")


@pytest.fixture(scope="module")
def cargo_root(repository, built, unoptimised, tmp_path_factory):
    """Our own crates are compiled from the clone, and then all but the command is removed."""
    directory = tmp_path_factory.mktemp("cargo")
    root, target = directory / "root", directory / "target"
    for each in [target, target / "carried"]:
        copy_artifacts(built, each, "*laggard*")
    install = ["cargo", "install", "--locked", "--git", repository.as_uri(), "laggard-cli"]
    try:
        call(*install, "--root", root, CARGO_TARGET_DIR=target, RUSTC_WRAPPER=unoptimised)
    finally:
        home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for path in [target, *home.glob(f"git/*/{repository.name}-*")]:
            shutil.rmtree(path)
    return root


@pytest.fixture
def carrier(laggard, cargo_root, tmp_path):
    laggard.command = cargo_root / "bin/laggard"
    laggard.environment.pop("XDG_CACHE_HOME", None)
    laggard.environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    return laggard


def test_cargo_installs_a_command_that_carries_its_libraries(carrier, cargo_root, tmp_path):
    assert does_the_main_job(carrier, cargo_root)
    (cache,) = (tmp_path / "home/.cache/laggard").iterdir()
    assert loaded_libraries(carrier) == {cache / "liblaggard.so", cache / "liblaggard_mpi.so"}

    whole = (cache / "liblaggard.so").read_bytes()
    (cache / "liblaggard.so").write_bytes(whole[:1000])
    (cache / "liblaggard_heap.so").unlink()
    carrier.cli("doctor")
    assert (cache / "liblaggard.so").read_bytes() == whole
    assert len(list(cache.iterdir())) == 5


def test_ranks_may_all_unpack_at_once(carrier, tmp_path):
    carrier.mpi = "mpich"
    program = carrier.build("mpi_steps.c")
    run = [carrier.command, "run", "-o", carrier.output, "--", program, 0]
    carrier.execute(*carrier.mpirun(4), *run)
    assert {row["rank"] for row in carrier.table("communications")} == {0, 1, 2, 3}
    assert len(list(tmp_path.glob("home/.cache/laggard/*/*"))) == 5


def test_libraries_are_never_unpacked_where_others_may_write(carrier, cargo_root, tmp_path):
    cache, temporary = tmp_path / "home/.cache/laggard", tmp_path / f"laggard-{os.geteuid()}"
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    assert does_the_main_job(carrier, cargo_root)
    assert {path.parent.parent for path in loaded_libraries(carrier)} == {temporary}
    temporary.chmod(0o777)
    refusal = carrier.run("/bin/true", status=1).stderr
    assert "others may write there" in refusal and "XDG_CACHE_HOME" in refusal
    assert list(cache.iterdir()) == []
