"""Each rank is late at a line of its own."""

import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def diagnostics():
    time.sleep(0.02 if world.rank == 0 else 0.002)
    world.Barrier()  # @diagnostics


def refine():
    time.sleep(0.04 if world.rank == 1 else 0.002)
    world.Barrier()  # @refine


for _ in range(10):
    diagnostics()
    refine()
