"""Launch to exit of /bin/true in a checkout that has a grant, beside bare bubblewrap."""

import os

from bench.measure import Command, interleaved, rounds_or, verdict
from harness import BIN, World
from standins.forge import Forge


def run(world: World, forge: Forge) -> None:
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    bwrap = [os.environ.get("STINT_TEST_BWRAP", "bwrap"), "--unshare-all", "--ro-bind", "/", "/"]
    medians = interleaved(
        {
            "bubblewrap": Command(
                [*bwrap, "--proc", "/proc", "--dev", "/dev", "/bin/true"], world.workspace, world.env
            ),
            "stint run": Command([str(BIN / "stint"), "run", "--", "/bin/true"], world.workspace, world.env),
        },
        rounds=rounds_or(300),
    )
    verdict("stint run / bubblewrap", medians["stint run"] / medians["bubblewrap"], bar=2, goal=1)
