"""Laggard beside other tracers, in one table.

usage: main.py PREFIX PROGRAMS [PART...], where PROGRAMS holds what benches/peers builds.
"""

import sys
from pathlib import Path

import applications
import ends
import regions
from setting import Setting

PARTS = {
    "regions": regions.rows,
    "loops": applications.loops,
    "lulesh": applications.lulesh,
    "gcc": applications.gcc,
    "lammps": applications.lammps,
    "start": ends.start,
    "report": ends.report,
}

setting = Setting(*(Path(word).resolve() for word in sys.argv[1:3]))
print(f"{'Measure':<40} {'Tool':<28} {'Median':>8} {'Quartiles':>17} {'Target':>7}")
for part in sys.argv[3:] or PARTS:
    for row in PARTS[part](setting):
        print(row, flush=True)
