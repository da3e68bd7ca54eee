"""Small file systems of a test's own."""

import contextlib
import subprocess
from pathlib import Path

import pytest


@contextlib.contextmanager
def mounted(point, mebibytes):
    point.mkdir()
    script = f'mount -t tmpfs -o size={mebibytes}m none "$0" && echo mounted && read end'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("the kernel refuses namespaces")
        yield Path(f"/proc/{holder.pid}/root{point}")
