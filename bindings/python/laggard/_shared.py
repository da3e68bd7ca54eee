"""The files that a host's ranks share. Each process has its own Arrow file in there, in parts."""

from __future__ import annotations

import bisect
import io
import mmap
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ._errors import RunError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

GROUP_END = "@ranks"
MARK = b"ARROW1\0\0LPRT"
PLAIN_MARK = b"ARROW1\0\0\xff\xff\xff\xff"
HEAD = struct.Struct("<12sHHQ4s4sQQ")
ENTRY = struct.Struct("<QQQQ")
PIECE, VERSION, FOOTER = range(3)


@dataclass(frozen=True)
class Part:
    kind: int
    name: str
    number: int
    place: int
    length: int


@dataclass
class Holding:
    """What one process has."""

    # Each one's offset in its own file, its place in the shared one, and its length.
    pieces: list[tuple[int, int, int]] = field(default_factory=list)
    version: int = 0
    # A version is kept here, since a running process writes over it.
    contents: bytes = b""

    @property
    def length(self) -> int:
        return self.pieces[-1][0] + self.pieces[-1][2] if self.pieces else len(self.contents)


class Pieces(io.RawIOBase):
    """A process's file. Damage may leave a gap between two pieces, which reads as zeros."""

    def __init__(self, data: mmap.mmap, holding: Holding) -> None:
        self.data, self.holding, self.offset = data, holding, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.offset = offset + [0, self.offset, self.holding.length][whence]
        return self.offset

    def readinto(self, buffer: WriteableBuffer) -> int:
        pieces, out = self.holding.pieces, memoryview(buffer)
        if self.offset >= self.holding.length:
            return 0
        start, place, length = pieces[max(bisect.bisect(pieces, (self.offset + 1,)) - 1, 0)]
        is_inside = start <= self.offset < start + length
        count = min(len(out), start + length - self.offset if is_inside else 8)
        place += self.offset - start
        out[:count] = self.data[place : place + count] if is_inside else bytes(count)
        self.offset += count
        return count


def is_shared(path: Path) -> bool:
    """Another library may have written it again, as a plain file."""
    with path.open("rb") as file:
        return path.stem.endswith(GROUP_END) and file.read(len(MARK)) != PLAIN_MARK


def _checksum(*parts: bytes) -> bytes:
    return zlib.crc32(b"".join(parts)).to_bytes(4, "little")


def _parts(data: mmap.mmap) -> Iterator[tuple[Part, bytes]]:
    """The whole ones, each with its contents unless it is a piece."""
    at = data.find(MARK, 0)
    while 0 <= at <= len(data) - HEAD.size:
        head = data[at : at + HEAD.size]
        _, kind, name_length, room, fixed, changing, number, length = HEAD.unpack(head)
        name = data[at + HEAD.size : at + HEAD.size + name_length]
        place = at + HEAD.size + name_length + -name_length % 8
        end = place + room + (0 if kind == FOOTER else 8)
        trailer = b"ARROW1" if kind == FOOTER else fixed + b"LEND"
        is_whole = end <= len(data) and data[end - len(trailer) : end] == trailer
        if at % 8 or not is_whole or fixed != _checksum(head[:24], name):
            at = data.find(MARK, at + 1)
            continue
        contents = b"" if kind == PIECE else data[place : place + min(length, room)]
        if changing == _checksum(head[32:], contents):
            yield Part(kind, name.decode(errors="replace"), number, place, length), contents
        at = data.find(MARK, end)


def _listed(footer: bytes) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each process that a footer lists, with its version and length."""
    at = 0
    while at + ENTRY.size <= len(footer) and footer[at : at + 8] != bytes(8):
        name_length, version, length, _ = ENTRY.unpack_from(footer, at)
        at += ENTRY.size
        yield footer[at : at + name_length].decode(errors="replace"), (version, length)
        at += name_length + -name_length % 8


def _mapped(path: Path) -> Iterator[mmap.mmap]:
    """Nothing for an empty file."""
    if path.stat().st_size > 0:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with data:
            yield data


def _holdings(path: Path, data: mmap.mmap) -> dict[str, Holding]:
    holdings: dict[str, Holding] = {}
    footer = b""
    for part, contents in _parts(data):
        if part.kind == FOOTER:
            footer = contents
        elif part.kind == PIECE and part.number < part.place:
            pieces = holdings.setdefault(part.name, Holding()).pieces
            del pieces[bisect.bisect(pieces, (part.number,)) :]
            pieces[-1:] = [(at, place, min(n, part.number - at)) for at, place, n in pieces[-1:]]
            pieces.append((part.number, part.place, part.length))
        elif part.kind == VERSION and part.number > holdings.get(part.name, Holding()).version:
            holdings[part.name] = Holding([], part.number, contents)
    for name, due in _listed(footer):
        holding = holdings.get(name, Holding())
        if (holding.version, holding.length) < due:
            raise RunError(f"cannot read {path}: it is damaged (a part of {name} is gone)")
    return holdings


def files(path: Path) -> Iterator[io.BufferedIOBase]:
    """Each process's own, in order of name. One can be read until the next is asked for."""
    for data in _mapped(path):
        for _, it in sorted(_holdings(path, data).items()):
            yield io.BufferedReader(Pieces(data, it)) if it.pieces else io.BytesIO(it.contents)


def names(path: Path) -> set[str]:
    """The processes in a shared file, or in the roll of their group."""
    return {it.name for data in _mapped(path) for it, _ in _parts(data) if it.name}
