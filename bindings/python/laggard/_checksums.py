"""The checksums of a run's Arrow files and of a store's Parquet."""

from __future__ import annotations

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from ._errors import RunError

SEAL = b"LCRC"
# A message's marker and length, and its description's root offset, come before the seal.
HEAD = struct.Struct("<4sI4x4sII")
CONTINUATION = b"\xff" * 4
END_OF_STREAM = CONTINUATION + bytes(4)
SCANNED = 1 << 20
PARQUET_MARK, BLANK = b"(build crc32:", b"00000000"


def _damaged(path: Path, where: str) -> RunError:
    return RunError(f"cannot read {path}: it is damaged ({where}a checksum does not match)")


def _holds(description: bytes, offset: int) -> bool:
    checksum = zlib.crc32(description[:16] + description[20:], offset & 0xFFFFFFFF)
    return description[16:20] == checksum.to_bytes(4, "little")


def is_sealed(file: io.BufferedIOBase, start: int) -> bool:
    """Whether either of its first two messages has checksums, so that one flip cannot hide them."""
    for _ in range(2):
        file.seek(start)
        _, length, seal, _, _ = HEAD.unpack(file.read(HEAD.size).ljust(HEAD.size, b"\0"))
        if seal == SEAL:
            return True
        start += 8 + length
    return False


def messages(path: Path, file: io.BufferedIOBase, offset: int, is_closed: bool) -> Iterator[bytes]:
    """Each message of a sealed file, checked. An unclosed file's last may be unfinished."""
    # The file may be growing.
    size = file.seek(0, 2)
    while True:
        file.seek(offset)
        head = file.read(HEAD.size)
        if head.startswith(END_OF_STREAM) and is_closed:
            ending = head[8:] + file.read()
            footer, length = ending[:-10], int.from_bytes(ending[-10:-6], "little")
            if length != len(footer) or not _holds(footer, offset + 8):
                raise _damaged(path, "in its footer, ")
            return
        marker, length, _, body_length, checksum = HEAD.unpack(head.ljust(HEAD.size, b"\0"))
        file.seek(offset + 8)
        description = file.read(min(length, 1 << 20))
        if marker != CONTINUATION or not _holds(description, offset + 8):
            break
        body = file.read(body_length)
        if len(body) < body_length or zlib.crc32(body) != checksum:
            break
        yield head[:8] + description + body
        offset += 8 + length + body_length
    if is_closed or _has_seal(file, offset + HEAD.size, size):
        raise _damaged(path, f"at byte {offset}, ")


def _has_seal(file: io.BufferedIOBase, start: int, end: int) -> bool:
    for at in range(start, end, SCANNED):
        file.seek(at)
        if SEAL in file.read(min(SCANNED + len(SEAL), end - at)):
            return True
    return False


def check_parquet(path: Path) -> bool:
    """Returns whether it has a checksum."""
    data = bytearray(path.read_bytes())
    mark = data.rfind(PARQUET_MARK, max(len(data) - 1024, 0))
    if mark < 0:
        return False
    digits = slice(mark + len(PARQUET_MARK), mark + len(PARQUET_MARK) + len(BLANK))
    stored, data[digits] = data[digits], BLANK
    if stored != b"%08x" % zlib.crc32(data):
        raise _damaged(path, "")
    return True
