"""What a job uses, and how that grows with its size."""

import contextlib
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness import BIN, World
from harness.world import Word

STINT = BIN / "stint"
METER = [sys.executable, "-S", str(Path(__file__).with_name("meter.py"))]
# Sorting, the processor's caches and a drifting machine put a linear job a little over 10. A quadratic one
# comes near 100.
BAR = 15


class Usage(NamedTuple):
    wall_s: float
    processor_s: float
    peak_mib: float


def metered(stderr: str) -> Usage:
    return Usage(*map(float, stderr.split()[-3:]))


def usage_of(world: World, *argv: Word, rounds: int = 1, stdin: str = "") -> Usage:
    """Medians for a command with all its processes. The peak is that of the largest one."""
    options: dict[str, Any] = {"input": stdin, "stdout": subprocess.DEVNULL, "timeout": None}
    each = [metered(world.outside(*METER, "1", *argv, check=True, **options).stderr) for _ in range(rounds)]
    return Usage(*(statistics.median(column) for column in zip(*each)))


def status_mib(pid: int, field: str) -> float:
    found = re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(found[1]) / 1024 if found else 0


class Growth:
    """Takes each measure at a tenth of the size and then at all of it, and prints both with their ratio."""

    def __init__(self, size: int, unit: str) -> None:
        self.sizes = (size // 10, size)
        self.unit = unit
        self.rows: dict[str, list[Usage]] = {}

    def add(self, name: str, usage: Usage) -> None:
        self.rows.setdefault(name, []).append(usage)

    @contextlib.contextmanager
    def server(self, name: str, pid: int) -> Iterator[None]:
        """Adds what a running process uses while the block lasts."""
        processor = processor_clock(pid)
        start, before = time.perf_counter(), processor()
        yield
        self.add(name, Usage(time.perf_counter() - start, processor() - before, status_mib(pid, "VmHWM")))

    def print(self) -> None:
        print(f"  {'':<32} {'wall':>11} {'processor':>11} {'peak':>12}")
        for name, (small, large) in self.rows.items():
            print(f"  {name}")
            for size, (wall, processor, peak) in zip(self.sizes, (small, large)):
                print(f"    {f'{size:,} {self.unit}':<30} {wall:9.3f} s {processor:9.3f} s {peak:8.1f} MiB")
            wall, processor, peak = (after / before for before, after in zip(small, large))
            outcome = "met" if max(processor, peak) <= BAR else "NOT MET"
            print(f"    {'growth':<30} {wall:9.1f} x {processor:9.1f} x {peak:8.1f} x    ", end="")
            print(f"the bar is {BAR}x: {outcome}", flush=True)


def processor_clock(pid: int) -> Callable[[], float]:
    """As clock_getcpuclockid(3) makes it. /proc/PID/stat counts only whole ticks."""
    return lambda: time.clock_gettime(~pid << 3 | 2)
