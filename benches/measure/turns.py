"""The one way to interleave variants and to summarise them.

A machine's speed drifts by more than most costs here. So each turn runs every variant once, in a
shuffled order, and variants are compared only within a turn.
"""

import random
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from measure.command import Dropped
from measure.results import Cell, Figure

T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    """One value from each turn that counted."""

    values: list[float]
    turns: int

    @property
    def quartiles(self) -> tuple[float, float, float]:
        if len(self.values) == 1:
            return self.values[0], self.values[0], self.values[0]
        low, median, high = statistics.quantiles(self.values, method="inclusive")
        return low, median, high

    def cell(self, form: str, unit: str = "", *, ranged: bool = False) -> Cell:
        """The median in a format such as `.2f`, and if `ranged` the quartiles too."""
        # The runs that drop nothing are the lucky ones, so a minority of them would flatter.
        if 2 * len(self.values) <= self.turns:
            return "dropped"
        low, median, high = self.quartiles
        text = f"{median:{form}} {unit}".rstrip()
        if ranged and len(self.values) > 1:
            text += f" ({low:{form}} to {high:{form}})"
        return Figure(text, median, low, high, len(self.values))


@dataclass(frozen=True)
class Turns(Generic[T]):
    """What each variant gave in each turn. One that dropped records is absent from that turn."""

    taken: list[dict[str, T]]

    def __len__(self) -> int:
        return len(self.taken)

    def all(self, name: str) -> list[T]:
        return [turn[name] for turn in self.taken if name in turn]

    def of(self, name: str, value: Callable[[T], float]) -> Sample:
        return Sample([*map(value, self.all(name))], len(self))

    def paired(self, name: str, base: str, compare: Callable[[T, T], float]) -> Sample:
        both = [turn for turn in self.taken if name in turn and base in turn]
        return Sample([compare(turn[name], turn[base]) for turn in both], len(self))

    def ratio(self, name: str, base: str, value: Callable[[T], float]) -> Sample:
        return self.paired(name, base, lambda ours, theirs: value(ours) / value(theirs))

    def added(self, name: str, base: str, value: Callable[[T], float]) -> Sample:
        return self.paired(name, base, lambda ours, theirs: value(ours) - value(theirs))


def interleave(variants: Mapping[str, Callable[[], T]], turns: int) -> Turns[T]:
    taken: list[dict[str, T]] = [{} for _ in range(turns)]
    for turn in taken:
        for name in random.sample([*variants], len(variants)):
            try:
                turn[name] = variants[name]()
            except Dropped as reason:
                print(f"{name}: {reason}", file=sys.stderr)
    return Turns(taken)
