"""Tells a parallel program who was late, where, and why.

    import laggard

    @laggard.region
    def relax(grid): ...

    with laggard.region("solve"):
        for sweep in range(100):
            laggard.set_attribute("sweep", sweep)
            relax(grid)

Nothing is recorded unless the program is started by `laggard run`, or with `LAGGARD=1`. For the
second, import this package before `mpi4py.MPI`.
"""

from ._annotations import Region, flush, is_enabled, region, set_attribute

__all__ = ["Region", "flush", "is_enabled", "region", "set_attribute"]
