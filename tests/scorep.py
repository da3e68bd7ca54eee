"""Writes OTF2 traces with the records that Score-P has, through OTF2's own Python package.

Times are in microseconds.
"""

from contextlib import contextmanager

import otf2
from otf2.enums import CollectiveOp, GroupType, Paradigm, RegionRole

NO_ROOT = 0xFFFFFFFF


class Thread:
    def __init__(self, trace, location):
        self.trace, self.location, self.now = trace, location, 0
        self.events = trace.archive.event_writer_from_location(location)

    @contextmanager
    def inside(self, name, role=None):
        """With a role it is one of OpenMP's constructs."""
        region = self.trace.region(name, role)
        self.events.enter(self.now, region)
        yield
        self.events.leave(self.now, region)

    def spend(self, name, until, role=None):
        with self.inside(name, role):
            self.now = until

    def collective(self, name, until, operation=CollectiveOp.ALLREDUCE, among=None):
        with self.inside(name):
            self.events.mpi_collective_begin(self.now)
            self.now = until
            among = among or self.trace.world
            self.events.mpi_collective_end(until, operation, among, NO_ROOT, 8, 8)

    @contextmanager
    def in_team(self, team, name):
        members = team.group.members
        forks = members[0] is self.location
        if forks:
            self.events.thread_fork(self.now, Paradigm.OPENMP, len(members))
        self.events.thread_team_begin(self.now, team)
        with self.inside(f"!$omp parallel @{name}", RegionRole.PARALLEL):
            yield
        self.events.thread_team_end(self.now, team)
        if forks:
            self.events.thread_join(self.now, Paradigm.OPENMP)

    def barrier(self, name, until):
        self.spend(f"!$omp implicit barrier @{name}", until, RegionRole.IMPLICIT_BARRIER)


class Trace:
    """`threads[rank][number]` are its threads."""

    def __init__(self, archive, ranks, threads, hosts, has_mpi):
        self.archive, self.define, self.regions = archive, archive.definitions, {}
        nodes = [self.define.system_tree_node(f"node{host}") for host in range(hosts)]
        self.threads = []
        for rank in range(ranks):
            node = nodes[rank * hosts // ranks]
            group = self.define.location_group(f"MPI Rank {rank}", system_tree_parent=node)
            own = [self.define.location(f"Thread {it}", group=group) for it in range(threads)]
            self.threads.append([Thread(self, it) for it in own])
        self.mains = [own[0] for own in self.threads]
        self.group(sum(self.threads, []), Paradigm.OPENMP, GroupType.COMM_LOCATIONS)
        if has_mpi:
            self.group(self.mains, Paradigm.MPI, GroupType.COMM_LOCATIONS)
            self.world = self.define.comm("MPI_COMM_WORLD", self.group(self.mains))

    def group(self, threads, paradigm=Paradigm.MPI, kind=GroupType.COMM_GROUP):
        members, name = [it.location for it in threads], f"{len(self.define.groups)}"
        return self.define.group(name, group_type=kind, paradigm=paradigm, members=members)

    def team(self, threads):
        return self.define.comm("Thread team", self.group(threads, Paradigm.OPENMP))

    def region(self, name, role):
        if name not in self.regions:
            construct = {"region_role": role, "paradigm": Paradigm.OPENMP} if role else {}
            self.regions[name] = self.define.region(name, **construct)
        return self.regions[name]


@contextmanager
def imported(laggard, ranks=4, threads=1, hosts=1, has_mpi=True):
    """A trace to fill, which then becomes the run."""
    with otf2.writer.open(str(laggard.directory / "trace"), timer_resolution=1_000_000) as archive:
        yield Trace(archive, ranks, threads, hosts, has_mpi)
    laggard.cli("import", "trace/traces.otf2", "-o", laggard.output)
