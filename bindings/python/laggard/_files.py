"""A run's Arrow files: closed, shared, packed, or cut short by a kill."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow
import pyarrow.ipc

from . import _checksums, _shared
from ._errors import RunError
from ._secrets import presentable

FORMAT = 1
MAGIC = b"ARROW1"
# An Arrow file holds a stream, after its magic and padding.
STREAM_OFFSET = 8

Stream = tuple[pyarrow.Schema, Iterator[pyarrow.RecordBatch]]


def tables(run: Path) -> dict[str, list[Path]]:
    """Each table's files."""
    found: dict[str, list[Path]] = {}
    for directory in sorted(run.iterdir()):
        # An interrupted `laggard pack` can leave a table aside.
        aside = re.fullmatch(r"\.(.+)\.unpacked", directory.name)
        name = aside[1] if aside and not (run / aside[1]).exists() else directory.name
        if not name.startswith(".") and directory.is_dir():
            paths = sorted(it for it in directory.glob("*.arrow") if it.name[0] != ".")
            found |= {name: paths} if paths else {}
    return found


def has_lost_process(run: Path) -> bool:
    """Whether one reserved its name, `.HOST-PID`, or joined a group, and then wrote nothing."""
    names = {path.name for path in run.glob("processes/*")}
    reserved = {name[1:] for name in names if re.fullmatch(r"\..*-\d+", name)}
    written = {name.removesuffix(".arrow") for name in names}
    for roll in filter(Path.is_file, run.glob(f"processes/.*{_shared.GROUP_END}")):
        rows = roll.with_name(f"{roll.name[1:]}.arrow")
        if not rows.is_file():
            reserved |= _shared.names(roll)
        elif _shared.is_shared(rows):
            reserved |= _shared.names(roll) - _shared.names(rows)
    return "packed.arrow" not in names and not reserved <= written


def _files(path: Path) -> Iterator[io.BufferedIOBase]:
    """The file itself, or that of each process that shares it."""
    # Opening a FIFO would wait for a writer.
    if path.exists() and not path.is_file():
        raise RunError(f"cannot read {path}: it is not a regular file")
    if _shared.is_shared(path):
        yield from _shared.files(path)
    else:
        with path.open("rb") as file:
            yield file


def _ends_closed(file: io.BufferedIOBase) -> bool:
    file.seek(max(file.seek(0, 2) - len(MAGIC), STREAM_OFFSET))
    return file.read() == MAGIC


def is_closed(path: Path) -> bool:
    if path.is_file():
        with path.open("rb") as file:
            return _ends_closed(file)
    raise RunError(f"cannot read {path}: it is not a regular file")


def _open(path: Path, file: io.BufferedIOBase, closed: bool) -> Stream:
    if not _checksums.is_sealed(file, STREAM_OFFSET):
        file.seek(STREAM_OFFSET)
        reader = pyarrow.ipc.open_stream(file)
        return reader.schema, reader
    messages = map(pyarrow.py_buffer, _checksums.messages(path, file, STREAM_OFFSET, closed))
    found = pyarrow.ipc.read_schema(next(messages, pyarrow.py_buffer(b"")))
    return found, (pyarrow.ipc.read_record_batch(message, found) for message in messages)


@contextmanager
def _stream(path: Path, file: io.BufferedIOBase) -> Iterator[Stream | None]:
    """Gives `None`, or ends the block quietly, where a file that was never closed breaks off."""
    closed, reader = _ends_closed(file), None
    try:
        reader = _open(path, file, closed)
        version = (reader[0].metadata or {}).get(b"laggard.format", b"0")
        if not version.isdigit() or int(version) > FORMAT:
            raise RunError(f"cannot read {path}: it needs a later release of Laggard")
        yield reader
    except (pyarrow.ArrowInvalid, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        if closed:
            raise RunError(f"cannot read {path}: it is damaged ({error})") from None
        if reader is None:
            yield None


def schema(path: Path) -> pyarrow.Schema | None:
    for file in _files(path):
        with _stream(path, file) as reader:
            if reader:
                return reader[0]
    return None


def batches(path: Path) -> Iterator[pyarrow.RecordBatch]:
    """Up to each process's last whole one."""
    for file in _files(path):
        with _stream(path, file) as reader:
            for batch in reader[1] if reader else []:
                batch.validate(full=True)
                yield batch


def masked(batch: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
    """A batch of `processes` without the secrets that an earlier release stored."""
    at = batch.schema.get_field_index("command")
    if at < 0:
        return batch
    lines = [line and presentable(line) for line in batch.column(at).to_pylist()]
    field = batch.schema.field(at)
    return batch.set_column(at, field, pyarrow.array(lines, field.type))
