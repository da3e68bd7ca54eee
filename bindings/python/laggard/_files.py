"""A run's Arrow files: closed, packed, or cut short by a kill."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow
import pyarrow.ipc

from . import _checksums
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
    """Whether one reserved its name, `.HOST-PID`, and then wrote nothing."""
    names = {path.name for path in run.glob("processes/*")}
    reserved = [name[1:] for name in names if re.fullmatch(r"\..*-\d+", name)]
    return "packed.arrow" not in names and any(f"{it}.arrow" not in names for it in reserved)


def is_closed(path: Path) -> bool:
    # Opening a FIFO would wait for a writer.
    if path.exists() and not path.is_file():
        raise RunError(f"cannot read {path}: it is not a regular file")
    with path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(max(size - len(MAGIC), STREAM_OFFSET))
        return file.read() == MAGIC


def _open(path: Path, file: pyarrow.NativeFile, closed: bool) -> Stream:
    if not _checksums.is_sealed(path, STREAM_OFFSET):
        file.seek(STREAM_OFFSET)
        reader = pyarrow.ipc.open_stream(file)
        return reader.schema, reader
    messages = map(pyarrow.py_buffer, _checksums.messages(path, STREAM_OFFSET, closed))
    found = pyarrow.ipc.read_schema(next(messages, pyarrow.py_buffer(b"")))
    return found, (pyarrow.ipc.read_record_batch(message, found) for message in messages)


@contextmanager
def _stream(path: Path) -> Iterator[Stream | None]:
    """Gives `None`, or ends the block quietly, where a file that was never closed breaks off."""
    closed, reader = is_closed(path), None
    with pyarrow.OSFile(str(path)) as file:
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
    with _stream(path) as reader:
        return reader[0] if reader else None


def batches(path: Path) -> Iterator[pyarrow.RecordBatch]:
    """Up to the last whole one."""
    with _stream(path) as reader:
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
