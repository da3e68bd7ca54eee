"""Counts primes with mpi4py. The last rank stalls in `load`, as on a slow file system.

laggard run -- mpirun -n 4 python3 primes.py
"""

import time

import laggard  # Before mpi4py, so that LAGGARD=1 alone records MPI too.
from mpi4py import MPI

BATCHES, WIDTH = 8, 500
world = MPI.COMM_WORLD


@laggard.region
def load(batch: int) -> range:
    time.sleep(0.06 if world.rank == world.size - 1 else 0.01)
    first = 2 + (batch * world.size + world.rank) * WIDTH
    return range(first, first + WIDTH)


def is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, int(number**0.5) + 1))


primes = 0
for batch in range(BATCHES):
    laggard.set_attribute("batch", batch)
    numbers = load(batch)
    with laggard.region("count"):
        found = sum(map(is_prime, numbers))
    primes += world.allreduce(found)
if world.rank == 0:
    print(primes, "primes")
