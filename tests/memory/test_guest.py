"""Remote memory on a real kernel with two NUMA nodes: a QEMU guest, which has no network."""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import pages
from conftest import TARGET, require
from harness import line_of
from stalls import timing

pytestmark = pytest.mark.full

KERNEL = TARGET / "guest" / "vmlinuz"
QEMU = """qemu-system-x86_64 -accel tcg,thread=multi -cpu max -m 768 -smp 2,sockets=2
 -object memory-backend-ram,id=m0,size=384M -object memory-backend-ram,id=m1,size=384M
 -numa node,nodeid=0,cpus=0,memdev=m0 -numa node,nodeid=1,cpus=1,memdev=m1
 -nic none -nodefaults -display none -no-reboot -serial file:console -serial file:results"""

# Debian's kernel refuses perf events to an ordinary user, until it is told otherwise.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mkdir /dev/shm; chmod 777 /tmp /dev/shm; cd /tmp
echo user:x:1000:1000::/tmp:/bin/sh > /etc/passwd
export OMP_PLACES='{0},{1}' OMP_PROC_BIND=true LD_LIBRARY_PATH=/libraries
record() {
    su -p user -s /bin/sh -c "/laggard/bin/laggard run --memory -o $1 -- ${3:-/memory} $2" 2> $1.txt
    /laggard/bin/laggard report $1 --json > $1.json
}
echo 3 > /proc/sys/kernel/perf_event_paranoid
record refused reported
echo 2 > /proc/sys/kernel/perf_event_paranoid
record serial untracked
record parallel parallel
record wider wider /uneven
tar cz serial | base64 > serial.tar.txt
for file in *.txt *.json; do echo "=== $file"; cat $file; done > /dev/ttyS1
poweroff -f
"""


def boot(laggard):
    """The files that the guest made, by name."""
    root = laggard.directory / "root"
    for directory in ["bin", "dev", "etc", "lib64", "libraries", "proc", "sys", "tmp"]:
        (root / directory).mkdir(parents=True)
    shutil.copytree(laggard.prefix, root / "laggard", ignore=shutil.ignore_patterns("*.a"))
    laggard.compiler = "clang"
    files = {
        "memory": laggard.build("memory.c", "-fopenmp", linked=True),
        "uneven": laggard.build("uneven.c", "-fopenmp"),
        "bin/busybox": shutil.which("busybox"),
    }
    for name, path in files.items():
        shutil.copy(path, root / name)
    listing = subprocess.run(
        ["ldd", laggard.command, *files.values()], capture_output=True, text=True
    )
    for path in set(re.findall(r"(/\S+) \(0x", listing.stdout)):
        if "liblaggard" not in path:
            shutil.copy(path, root / ("lib64" if "ld-linux" in path else "libraries"))
    (root / "init").write_text(INIT)
    subprocess.run(
        "chmod -R a+rX . && chmod +x init && find . | busybox cpio -o -H newc > ../initrd",
        shell=True,
        cwd=root,
        check=True,
    )
    line = "console=ttyS0 quiet panic=-1 numa_balancing=disable"
    command = [*QEMU.split(), "-kernel", KERNEL, "-initrd", "initrd", "-append", line]
    subprocess.run(
        command, cwd=laggard.directory, check=True, timeout=900, stdin=subprocess.DEVNULL
    )
    parts = re.split(r"^=== (\S+)\n", (laggard.directory / "results").read_text(), flags=re.M)
    assert len(parts) == 19, Path(laggard.directory / "console").read_text()
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_serial_first_touch_is_half_remote_and_parallel_is_not(laggard):
    for tool in ["qemu-system-x86_64", "busybox", "clang", "chromium"]:
        require(shutil.which(tool), tool)
    require(KERNEL.exists(), "the guest's kernel")
    files = boot(laggard)

    serial = json.loads(files["serial.json"])
    grid = serial["locality"][0]
    assert grid["object"] == f"halves {line_of('memory.c', 'grid')}"
    with timing():
        assert 0.35 < grid["remote"] / grid["samples"] < 0.65
    assert grid["findings"] == ["serial-first-touch"]
    # The main thread may be bound only at the first fork, so the array may be on either node.
    first, second = sorted(grid["threads"], key=lambda thread: thread["remote"])
    with timing():
        assert (
            first["remote"] < 0.05 * first["samples"] and second["remote"] > 0.9 * second["samples"]
        )
    routes = {(it["cpu_node"], it["page_node"]): it["samples"] for it in serial["memory"]["nodes"]}
    assert max(routes.get((1, 0), 0), routes.get((0, 1), 0)) >= second["remote"]
    text = " ".join(files["serial.txt"].split())
    assert f"first touched by one thread in init {line_of('memory.c', 'init')}" in text
    assert "initialising it in parallel" in text

    archive = base64.b64decode(files["serial.tar.txt"])
    subprocess.run(["tar", "xz"], input=archive, cwd=laggard.directory, check=True)
    laggard.output = laggard.directory / "serial"
    with pages.launched("chromium") as browser, pages.opened(browser, pages.write(laggard)) as page:
        page.get_by_role("button", name="Show its accesses").first.click()
        pages.settle(page)
        assert grid["object"] in page.inner_text("#objects [aria-pressed=true]")
        arrows = page.get_by_label(re.compile("node 0's memory by .* 1|node 1's memory by .* 0"))
        assert arrows.get_attribute("aria-label").startswith(f"{grid['remote']:,} samples")

    (grid,) = [
        it for it in json.loads(files["parallel.json"])["locality"] if it["object"] == "grid"
    ]
    with timing():
        assert (
            grid["local"] > 100 and grid["remote"] < 0.05 * grid["samples"] and not grid["findings"]
        )

    # The emulator's remote memory is no slower, so only the control can be planted here.
    wider = json.loads(files["wider.json"])
    late = wider["origins"][0]
    with timing():
        assert late["thread"] == 1 and late["causes"]["remote_memory_ns"] < 0.2 * late["delay_ns"]
    most_remote = wider["memory"]["slices"][0]
    with timing():
        assert most_remote["thread"] == 1 and most_remote["remote"] > 0.8 * most_remote["samples"]

    warnings = json.loads(files["refused.json"])["warnings"]
    assert any("perf_event_paranoid is 3" in warning for warning in warnings)
