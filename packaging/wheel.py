"""Adds what `make install` gives to the wheel, so that a Python environment becomes a prefix."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InstalledTree(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("make"):
            raise SystemExit("Building Laggard needs make, a C compiler and Rust")
        self._tree = tempfile.TemporaryDirectory()
        prefix = Path(self._tree.name)
        make = ["make", "install", f"PREFIX={prefix}", "DESTDIR="]
        if subprocess.run(make, cwd=self.root, check=False).returncode:
            raise SystemExit("Laggard cannot be built; the cause is above")
        # The package goes to site-packages instead.
        shutil.rmtree(prefix / "lib/python")
        for part in prefix.iterdir():
            if part.name == "bin":
                build_data["shared_scripts"] |= {str(it): it.name for it in part.iterdir()}
            else:
                build_data["shared_data"][str(part)] = part.name
        # The libraries are loaded by `ctypes`, so any Python 3 will do.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._tree.cleanup()
