"""Timing commands against each other."""

import os
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]

    def seconds(self) -> float:
        """From spawn to exit."""
        os.chdir(self.cwd)
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
        start = time.perf_counter()
        _, status = os.waitpid(
            os.posix_spawnp(self.argv[0], list(self.argv), self.env, file_actions=quiet), 0
        )
        elapsed = time.perf_counter() - start
        if status != 0:
            raise RuntimeError(f"{' '.join(self.argv)} failed in {self.cwd}, with wait status {status}")
        return elapsed


def interleaved(commands: Mapping[str, Command], rounds: int) -> dict[str, float]:
    """Median milliseconds of each. Every round runs them all, so that drift hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    names = list(commands)
    for number in range(-3, rounds):
        for name in names if number % 2 else reversed(names):
            elapsed = commands[name].seconds()
            if number >= 0:
                times[name].append(elapsed * 1000)
    for name, values in times.items():
        low, median, high = statistics.quantiles(values, n=4)
        print(f"  {name:<28} {median:8.2f} ms   (quartiles {low:.2f} to {high:.2f}; {rounds} rounds)")
    return {name: statistics.median(values) for name, values in times.items()}


def verdict(what: str, ratio: float, bar: float) -> None:
    print(f"  {what}: {ratio:.2f}x; the bar is {bar:g}x: {'met' if ratio <= bar else 'NOT MET'}")
