"""What 100,000 tracked files add to a run of /bin/true, beside what `git status` takes there."""

import time

from bench.measure import Command, interleaved, verdict
from harness import BIN, World
from harness.checkouts import fill, make_repo
from standins.forge import Forge

FILES = 100_000


def run(world: World, forge: Forge) -> None:
    small, large = world.home / "src" / "small", world.workspace
    fill(large, {f"package{n // 1000}/module{n // 20 % 50}/file{n}.c": f"{n % 100}\n" for n in range(FILES)})
    # Files as young as the index would make `git status` read every one.
    time.sleep(1.1)
    for folder in (small, large):
        make_repo(world, at=folder)
        # A secret by name, so that the index has to be read.
        fill(folder, {".env": "NAME=value\n"})
    stint = [str(BIN / "stint"), "run", "--", "/bin/true"]
    medians = interleaved(
        {
            "stint run, 1 file": Command(stint, small, world.env),
            "stint run, 100,000 files": Command(stint, large, world.env),
            "the same, writing a file": Command([*stint[:-1], "touch", "new"], large, world.env),
            "git status": Command(["git", "status"], large, world.env),
        },
        rounds=20,
    )
    added = medians["stint run, 100,000 files"] - medians["stint run, 1 file"]
    verdict(f"{added:.0f} ms added / git status", added / medians["git status"], bar=1)
