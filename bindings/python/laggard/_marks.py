"""Marks for long runs: anomalies, checkpoints and restarts. Levels count from 1, the cheapest."""

from __future__ import annotations

from ._annotations import _library


def trigger(reason: str) -> None:
    """With `LAGGARD=triggered`, keeps the events before and after this moment."""
    if _library is not None:
        _library.trigger(str(reason))


def checkpoint_begin(level: int = 1) -> None:
    """This process stops for a checkpoint."""
    if _library is not None:
        _library.mark("checkpoint_begin", level)


def checkpoint_end(level: int = 1, size: int = 0) -> None:
    """On the same thread, it goes on. `size` is its part of the checkpoint in bytes, if known."""
    if _library is not None:
        _library.mark("checkpoint_end", level, size)


def checkpoint_durable(level: int = 1) -> None:
    """On any thread: the last checkpoint that was written in the background can now be used."""
    if _library is not None:
        _library.mark("checkpoint_durable", level)


def restart_begin(level: int = 1) -> None:
    """This process begins to restart from a checkpoint."""
    if _library is not None:
        _library.mark("restart_begin", level)


def restart_end(level: int = 1, size: int = 0) -> None:
    """On the same thread, it has restarted. `size` is what it read in bytes, if known."""
    if _library is not None:
        _library.mark("restart_end", level, size)
