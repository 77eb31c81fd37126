"""Times commands from within a run, or from a process just like it outside, on request."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.measure import Command

TESTS = Path(__file__).parents[1]
ARGV = ["env", f"PYTHONPATH={TESTS}", sys.executable, "-B", "-m", "bench.stopwatch"]


@dataclass(frozen=True)
class Relayed:
    """A command that `stopwatch`, a process started with ARGV, runs in its own folder and environment."""

    stopwatch: subprocess.Popen[str]
    argv: Sequence[str]
    stdin: str

    def seconds(self) -> float:
        assert self.stopwatch.stdin and self.stopwatch.stdout
        print(json.dumps([self.argv, self.stdin]), file=self.stopwatch.stdin, flush=True)
        if not (answer := self.stopwatch.stdout.readline()):
            raise RuntimeError(self.stopwatch.communicate()[1])
        return float(answer)


if __name__ == "__main__":
    for line in sys.stdin:
        argv, stdin = json.loads(line)
        print(Command(argv, Path.cwd(), dict(os.environ), stdin).seconds(), flush=True)
