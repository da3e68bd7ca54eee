"""A recording program that does what a test tells it, when it is told."""

import subprocess
import time


class Obedient:
    def __init__(self, laggard, *before, **variables):
        variables = {"LAGGARD": 1, "LAGGARD_OUTPUT": laggard.output} | variables
        program = laggard.build("faults.c", linked=True)
        self.process = laggard.start(*before, program, "obeys", stdin=subprocess.PIPE, **variables)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def do(self, verb, amount=1):
        """Returns the KiB that it has resident afterwards."""
        print(verb, amount, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def end(self):
        """Returns the lines of its standard error."""
        _, stderr = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, stderr
        return stderr.splitlines()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
