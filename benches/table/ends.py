"""What is paid once: a process's start and exit, and the report."""

import time
from collections.abc import Iterator

from setting import Row, Setting, output, scratch

STARTS = 41
EVENTS = 100_000_000
# On each thread a parallel loop is three spans, and each has a begin and an end.
EVENTS_A_LOOP = 2 * 3 * 2


def milliseconds(setting: Setting, program: str, mode: str) -> float:
    with scratch() as directory:
        # Long enough for the kernel to switch perf events off again, as on an idle machine.
        time.sleep(1.2 if mode == "trace" else 0)
        output([setting.programs / "bare"], directory)
        before = time.perf_counter()
        output([setting.programs / program], directory, LAGGARD=mode)
        elapsed = time.perf_counter() - before
        if mode == "trace":
            setting.report(directory / "run")
    return elapsed * 1e3


def start(setting: Setting) -> Iterator[Row]:
    for mode, target in [("off", 1), ("trace", 10)]:
        added = [
            milliseconds(setting, "trivial", mode) - milliseconds(setting, "bare", "off")
            for _ in range(STARTS if mode == "off" else STARTS // 2)
        ]
        yield Row("Start-up and exit, ms added", f"Laggard, {mode}", added, target)


def report(setting: Setting) -> Iterator[Row]:
    with scratch() as directory:
        forks = [str(setting.programs / "forks"), str(EVENTS // EVENTS_A_LOOP), "1"]
        variables = {"OMP_NUM_THREADS": "2", "LAGGARD_TRACE_LIMIT": "1T"}
        output([setting.laggard, "run", "--", *forks], directory, **variables)
        if 2 * sum(it["count"] for it in setting.report(directory / "run")["regions"]) < EVENTS:
            raise SystemExit("the run has too few events")
        timed = ["/usr/bin/time", "-f", "%M", "-o", "used", str(setting.laggard)]
        before = time.perf_counter()
        output([*timed, "report", "run"], directory)
        seconds, kib = time.perf_counter() - before, int((directory / "used").read_text())
    yield Row("Report on 100 million events, s", "Laggard", [seconds], 2)
    yield Row("Report on 100 million events, MiB", "Laggard", [kib / 1024], 200)
