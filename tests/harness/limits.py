"""Trying a limit from both sides, with each process capped in memory and processor time."""

from collections.abc import Callable
from typing import Any, NamedTuple

from harness.tools import SANITIZED
from harness.world import BIN, Run, Word, World

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
# ASan reserves terabytes of addresses, so only time can be capped there.
CAPPED = ["prlimit", "--cpu=60"] if SANITIZED else ["prlimit", "--cpu=15", f"--as={GIB}"]


class Limit(NamedTuple):
    """`attempt` returns what was said: `passed` at the size `under`, and `refusal` at the size `over`."""

    attempt: Callable[[Any, int], str]
    under: int
    over: int
    refusal: str
    passed: str = "it passed"

    def check(self, subject: Any) -> None:
        said = self.attempt(subject, self.under)
        assert self.passed in said and self.refusal not in said, said[-2000:]
        said = self.attempt(subject, self.over)
        assert self.refusal in said and self.passed not in said, said[-2000:]


def capped(world: World, *args: Word, **options: Any) -> Run:
    """stint ARGS. Every process that it starts inherits the caps."""
    return world.outside(*CAPPED, BIN / "stint", *args, **options)


def inside(world: World, script: str, *flags: Word, **options: Any) -> str:
    """All that a capped run says, with "it passed" if its script succeeds."""
    done = capped(world, "run", *flags, "--", "sh", "-c", f"{script} && echo it passed", **options)
    return done.stdout + done.stderr
