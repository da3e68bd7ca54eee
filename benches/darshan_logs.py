"""Writes Darshan logs with known contents, for tests, benchmarks and the fuzzer's seeds.

Usage: darshan_logs.py DIRECTORY
"""

import bisect
import bz2
import struct
import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MIB = 1 << 20
# 2024-03-01 12:00:00 UTC.
NOON = 1_709_294_400
BUCKETS = [100, 1 << 10, 10 << 10, 100 << 10, MIB, 4 * MIB, 10 * MIB, 100 * MIB, 1 << 30]
SLOTS = {"POSIX": 1, "MPI-IO": 2, "H5D": 4, "LUSTRE": 7, "STDIO": 8, "DXT_POSIX": 9}
SLOTS |= {"MDHIM": 11, "HEATMAP": 14, "DFS": 15}
VERSIONS = {"POSIX": 4, "MPI-IO": 3, "STDIO": 2, "H5D": 2}
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "zlib": zlib.compress,
    "bzip2": bz2.compress,
    "none": bytes,
}


@dataclass
class Use:
    """Requests of one size to one file, from one rank or, with -1, from all."""

    path: str
    rank: int = 0
    module: str = "POSIX"
    reads: bool = False
    requests: int = 16
    size: int = 4 * MIB
    start: float = 1.0
    time: float = 1.0
    metadata: float = 0.001
    consecutive: bool = True
    collective: bool = False
    targets: Sequence[int] = ()
    # Of a shared record: the rank, and its share of the bytes.
    slowest: tuple[int, float] | None = None
    traced: bool = False

    def counters(self, ranks: int) -> tuple[list[int], list[float]]:
        side, total, ranks = (
            int(not self.reads),
            self.requests * self.size,
            ranks if self.rank < 0 else 1,
        )
        times = {"first": self.start, "last": self.start + self.time, "sum": self.time * ranks}
        if self.module == "STDIO":
            ints, floats = [0] * 14, [0.0] * 15
            ints[0], ints[2 + side], ints[7 - side] = ranks, self.requests, total
            floats[0] = self.metadata
            floats[6 - side], floats[10 - side], floats[2 - side] = times.values()
            return ints, floats
        count, bytes_at = {"POSIX": (69, 14), "H5D": (94, 4), "DFS": (52, 14)}.get(
            self.module, (51, 14)
        )
        ints, floats = [0] * count, [0.0] * (15 if self.module == "DFS" else 17)
        ints[0], ints[bytes_at + side], floats[10] = ranks, total, self.metadata
        floats[1 + side], floats[5 + side], floats[8 + side] = times.values()
        if self.module == "POSIX":
            ints[3 + side] = ints[29 + 10 * side + bisect.bisect_left(BUCKETS, self.size)] = (
                self.requests
            )
            ints[18 + side] = ints[20 + side] = max(0, self.requests - ranks) * self.consecutive
        else:
            places = {"H5D": 1 + side, "DFS": 4 + 2 * side}
            ints[places.get(self.module, 2 + 2 * self.collective + side)] = self.requests
        if self.rank < 0:
            rank, share = self.slowest or (0, 1 / ranks)
            ints[-2:], floats[14] = [rank, int(total * share)], self.time
        return ints, floats


@dataclass
class Log:
    uses: Sequence[Use]
    nprocs: int = 4
    job: int = 1
    uid: int = 1000
    start: int = NOON
    seconds: int = 20
    command: str = "./app"
    # Formats 3.21 and 3.41.
    version: str = "3.41"
    order: str = "<"
    compression: str = "zlib"
    partial: Sequence[str] = ()
    # Bytes in place of a module's own.
    raw: Mapping[str, bytes] = field(default_factory=dict)

    def pack(self, layout: str, *values: object) -> bytes:
        return struct.pack(self.order + layout, *values)

    def modules(self, ids: Mapping[str, int]) -> dict[str, bytes]:
        parts: dict[str, list[bytes]] = {name: [] for name in SLOTS}
        for use in self.uses:
            base, (ints, floats) = (
                self.pack("Qq", ids[use.path], use.rank),
                use.counters(self.nprocs),
            )
            # A dataset names its file, and a file in DAOS its pool and container.
            before = self.pack("Q", ids[use.path]) if use.module == "H5D" else b""
            after = bytes(32 if use.module == "DFS" else 0)
            counters = self.pack(f"{len(ints)}q{len(floats)}d", *ints, *floats)
            parts[use.module] += [base, before, counters, after]
            if width := len(use.targets):
                parts["LUSTRE"] += [
                    base,
                    self.pack(f"{5 + width}q", 248, 1, 0, MIB, width, *use.targets),
                ]
            if use.traced:
                counts = [0, use.requests] if use.reads else [use.requests, 0]
                parts["DXT_POSIX"] += [base, self.pack("q64s2q", 0, b"node", *counts)]
                each = use.time / use.requests
                for at in range(use.requests):
                    start = use.start + at * each
                    parts["DXT_POSIX"].append(
                        self.pack("2q2d", at * use.size, use.size, start, start + each)
                    )
        return {name: b"".join(it) for name, it in parts.items() if it} | dict(self.raw)

    def encode(self) -> bytes:
        is_new, squeeze = self.version == "3.41", COMPRESSORS[self.compression]
        ids = {path: at for at, path in enumerate(dict.fromkeys(it.path for it in self.uses), 1)}
        end = self.start + self.seconds
        times = [self.start, 0, end, 0] if is_new else [self.start, end - 1]
        job = self.pack(
            f"{len(times) + 3}q1024s", self.uid, *times, self.nprocs, self.job, b"lib_ver=3.4.0\n"
        )
        body = squeeze(job + self.command.encode() + b"\nlustre\t/scratch")
        names = b"".join(self.pack("Q", at) + path.encode() + b"\0" for path, at in ids.items())
        size, slots = (1328, 64) if is_new else (360, 16)
        places, versions, flags = [0] * (2 + 2 * slots), [0] * slots, 0
        for name, data in ({"names": names} | self.modules(ids)).items():
            slot = SLOTS[name] + (is_new and SLOTS[name] > 5) if name in SLOTS else -1
            packed = squeeze(data) if data else b""
            places[2 + 2 * slot : 4 + 2 * slot] = size + len(body), len(packed)
            body += packed
            if slot >= 0:
                versions[slot] = VERSIONS.get(name, 1)
                flags |= (name in self.partial) << slot
        kind = list(COMPRESSORS).index(self.compression)
        header = self.pack(
            "8sqB" + ("7xQ" if is_new else "3xI"), self.version.encode(), 6567223, kind, flags
        )
        return header + self.pack(f"{len(places)}Q{slots}I", *places, *versions) + body

    def write(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.encode())
        return path


def file_per_rank(ranks: int, slow_target: int | None = None) -> list[Use]:
    """On eight targets in turn, of which one may take ten times as long."""
    return [
        Use(
            f"/scratch/out.{rank}",
            rank,
            targets=[rank % 8],
            time=10 if rank % 8 == slow_target else 1,
        )
        for rank in range(ranks)
    ]


EVERY_MODULE = [
    Use("/scratch/in", 1, reads=True, requests=3, size=100, traced=True),
    Use("/scratch/out", -1, start=3, targets=[4, 5]),
    Use("/scratch/out", -1, "MPI-IO", start=3, requests=4, size=16 * MIB, collective=True),
    Use("<STDOUT>", 0, "STDIO", requests=5, size=20, time=0.001),
]

if __name__ == "__main__":
    # Without compression, a change to one byte reaches the records.
    for number, log in enumerate(
        [
            Log(EVERY_MODULE, compression="none"),
            Log(EVERY_MODULE, compression="none", version="3.21", order=">"),
            Log(file_per_rank(16, 3), nprocs=16, compression="none", version="3.21"),
            Log(EVERY_MODULE),
            Log(EVERY_MODULE, compression="bzip2"),
        ]
    ):
        log.write(Path(sys.argv[1]) / f"seed-{number}")
