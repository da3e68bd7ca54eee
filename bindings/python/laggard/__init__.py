"""Tells a parallel program who was late, where, and why.

    import laggard

    @laggard.region
    def relax(grid): ...

    with laggard.region("solve"):
        for sweep in range(100):
            laggard.set_attribute("sweep", sweep)
            relax(grid)

Nothing is recorded unless the program is started by `laggard run`, or with `LAGGARD=1`. For the
second, import this package before `mpi4py.MPI`. `laggard.open` reads what was recorded, and
`laggard.fleet` answers questions about many jobs.
"""

from __future__ import annotations

import os

from ._annotations import Region, flush, is_enabled, pause, region, resume, set_attribute
from ._errors import RunError
from ._marks import (
    checkpoint_begin,
    checkpoint_durable,
    checkpoint_end,
    restart_begin,
    restart_end,
    trigger,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._runs import Runs

# Without `open`, so that `from laggard import *` leaves the builtin alone.
__all__ = [
    "Region",
    "RunError",
    "checkpoint_begin",
    "checkpoint_durable",
    "checkpoint_end",
    "flush",
    "is_enabled",
    "pause",
    "region",
    "restart_begin",
    "restart_end",
    "resume",
    "set_attribute",
    "trigger",
]


def open(*runs: str | os.PathLike[str]) -> Runs:
    """Opens run directories, or patterns such as `"laggard-app-*"`. It needs pyarrow."""
    from ._runs import Runs

    return Runs(runs)
