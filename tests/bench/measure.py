"""Timing commands against each other."""

import os
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Timed(Protocol):
    def seconds(self) -> float:
        """Does the job once."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdin: str = os.devnull

    def seconds(self) -> float:
        """From spawn to exit."""
        os.chdir(self.cwd)
        streams = [(os.POSIX_SPAWN_OPEN, 0, self.stdin, os.O_RDONLY, 0)]
        streams += [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (1, 2)]
        start = time.perf_counter()
        _, status = os.waitpid(
            os.posix_spawnp(self.argv[0], list(self.argv), self.env, file_actions=streams), 0
        )
        elapsed = time.perf_counter() - start
        if status != 0:
            raise RuntimeError(f"{' '.join(self.argv)} failed in {self.cwd}, with wait status {status}")
        return elapsed


def rounds_or(usual: int) -> int:
    return int(os.environ.get("STINT_BENCH_ROUNDS", usual))


def interleaved(commands: Mapping[str, Timed], rounds: int, warm_up: int = 3) -> dict[str, float]:
    """Median milliseconds of each. Every round runs them all, so that drift hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    names = list(commands)
    for number in range(-warm_up, rounds):
        for name in names if number % 2 else reversed(names):
            elapsed = commands[name].seconds()
            if number >= 0:
                times[name].append(elapsed * 1000)
    for name, values in times.items():
        low, median, high = (
            statistics.quantiles(values, n=4, method="inclusive") if rounds > 1 else values * 3
        )
        print(f"  {name:<28} {median:8.2f} ms   (quartiles {low:.2f} to {high:.2f}; {rounds} rounds)")
    return {name: statistics.median(values) for name, values in times.items()}


def verdict(
    what: str, ratio: float, bar: float | None = None, goal: float | None = None, at_least: bool = False
) -> None:
    """A ratio of costs meets a mark by staying below it; one of speeds, `at_least`, by reaching it."""
    marks = [
        f"the {name} is {mark:g}x: {'met' if (ratio >= mark if at_least else ratio <= mark) else 'NOT MET'}"
        for name, mark in (("bar", bar), ("goal", goal))
        if mark is not None
    ]
    print("; ".join([f"  {what}: {ratio:.{3 if ratio < 0.2 else 2}f}x", *marks]))
