"""Has the command `laggard` bring a run's derived tables up to date, and give its findings."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from . import _files
from ._errors import RunError

# For each table of a run, those that are derived where it is present.
DERIVED = {
    "names": ["labels"],
    "data_objects": ["object_labels"],
    "communications": ["clocks", "waits", "rank_origins"],
}


class Analysis:
    """A run's derived tables. Where they are not stored, they last as long as this does."""

    def __init__(self, run: Path, *, may_store: bool) -> None:
        directory, command = run, _command()
        if command and not (may_store and _ask(command, "analyse", run).returncode == 0):
            self._spare = tempfile.TemporaryDirectory(prefix="laggard-")
            directory = Path(self._spare.name)
            _answer(_ask(command, "analyse", run, "--output", directory))
        found = _files.tables(directory)
        if "labels" not in found:
            raise RunError(f"{run} has not been analysed, and the command laggard was not found")
        self.files = found


def resolve(run: Path) -> None:
    """Stores the source locations that a run lacks, as far as that can be done."""
    if command := _command():
        _ask(command, "resolve", run)


def findings(run: Path) -> list[dict[str, Any]]:
    """Those of `laggard report --json`."""
    command = _command()
    if not command:
        raise RunError(f"the findings of {run} need the command laggard, which was not found")
    return list(json.loads(_answer(_ask(command, "report", run, "--json")))["findings"])


def _answer(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode != 0:
        raise RunError(done.stderr.strip().removeprefix("laggard: "))
    return done.stdout


def _ask(*words: str | Path) -> subprocess.CompletedProcess[str]:
    # Python may itself be recorded, and this is no part of that.
    environment = {**os.environ, "LAGGARD": "0"}
    return subprocess.run(words, capture_output=True, text=True, errors="replace", env=environment)


def _command() -> str | None:
    """The one that was installed with this package, or else any."""
    # The package is in PREFIX/lib/python, or in PREFIX/lib/pythonX.Y/site-packages.
    above = list(Path(__file__).resolve().parents)[2:4]
    own = [str(it.with_name("bin")) for it in above if it.name in ("lib", "lib64")]
    path = os.pathsep.join([*own, sysconfig.get_path("scripts"), *os.get_exec_path()])
    return shutil.which("laggard", path=path)
