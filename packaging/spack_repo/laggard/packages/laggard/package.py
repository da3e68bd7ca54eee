# ruff: noqa: F403, F405, I001
import pathlib

from spack_repo.builtin.build_systems.makefile import MakefilePackage

from spack.package import *


class Laggard(MakefilePackage):
    """Tells you which rank or thread of a parallel program was late, where, and why."""

    # The checkout that holds this recipe.
    git = pathlib.Path(__file__).resolve().parents[5].as_uri()

    version("main", branch="main")

    variant("hwloc", default=True, description="Take the topology from hwloc, not from sysfs")
    variant("otf2", default=True, description="Read and write OTF2 traces")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("binutils", type="build")
    depends_on("rust@1.88:", type="build")
    depends_on("pkgconfig", type="build", when="+hwloc")
    depends_on("hwloc@2:", when="+hwloc")
    depends_on("otf2@2.3:", type="run", when="+otf2")

    sanity_check_is_file = [
        "bin/laggard",
        "include/laggard.h",
        "include/laggard/tool.h",
        "lib/liblaggard.so",
    ]

    @property
    def build_targets(self) -> list:
        # A Fortran module suits only one compiler.
        return ["build", "FORTRAN=", "HWLOC=laggard-hwloc" if "+hwloc" in self.spec else "HWLOC="]

    @property
    def install_targets(self) -> list:
        return ["install", f"PREFIX={self.prefix}", *self.build_targets[1:]]

    def check(self) -> None:
        """`make test` would install system packages, so `--test` only starts the command."""
        Executable(join_path(self.build_directory, "target", "release", "laggard"))("--version")

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.prepend_path("PYTHONPATH", self.prefix.lib.python)
        if "+otf2" in self.spec:
            env.set("OTF2_LIBRARY", self.spec["otf2"].libs[0])
