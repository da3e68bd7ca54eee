"""The other processes that LTTng and Tracy need. Neither leaves this host."""

import os
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from measure.command import Failed


@contextmanager
def lttng(directory: Path, cpu_ns: list[float]) -> Iterator[dict[str, str]]:
    """Gives a program's variables. Afterwards `cpu_ns` has the daemons' CPU time."""
    variables = {"LTTNG_HOME": str(directory), "LTTNG_UST_ALLOW_BLOCKING": "1"}
    env = os.environ | variables
    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], env=env)

    def ask(words: str) -> int:
        command = ["lttng", "--no-sessiond", *words.split()]
        return subprocess.run(command, env=env, cwd=directory, capture_output=True).returncode

    try:
        while ask("list"):
            if daemon.poll() is not None:
                raise Failed("lttng-sessiond did not start; is another one running?")
            time.sleep(0.05)
        if (
            ask("create pairs --output run")
            or ask("enable-channel -u --subbuf-size 1M --blocking-timeout inf all")
            or ask("enable-event -u -c all pairs:event")
            or ask("start")
        ):
            raise Failed("LTTng refused the session")
        yield variables
        ask("destroy")
    finally:
        if daemon.poll() is None:
            daemon.send_signal(signal.SIGTERM)
            usage = os.wait4(daemon.pid, 0)[2]
            cpu_ns.append((usage.ru_utime + usage.ru_stime) * 1e9)


@contextmanager
def tracy(version: int, received: list[int]) -> Iterator[dict[str, str]]:
    """Stands in for Tracy's viewer, whose CPU time is not counted: it may be on another host."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    is_over = threading.Event()

    def discard() -> None:
        while not is_over.wait(0.01):
            with suppress(OSError), socket.create_connection(address) as client:
                client.sendall(b"TracyPrf" + struct.pack("<I", version))
                # At exit the client waits for as long as a viewer is connected.
                client.settimeout(1)
                while piece := client.recv(1 << 20):
                    received.append(len(piece))
                return
            if received:
                return

    reader = threading.Thread(target=discard)
    reader.start()
    try:
        yield {"TRACY_PORT": str(address[1])}
    finally:
        is_over.set()
        reader.join()
