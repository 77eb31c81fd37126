"""Runs among 4,000 files that are hidden or guarded, which is near their limit. Each has its own folder."""

import shutil

from bench.scale.growth import STINT, Growth, usage_of
from harness import World
from harness.checkouts import fill, make_repo
from standins.forge import Forge

FILES = 4_000
# Each job's file, and a script that passes only if the last of them is covered.
JOBS = {
    "a run that hides them": (".env", "! test -s packages/last/.env"),
    "a run that guards them": (".mcp.json", "! rm packages/last/.mcp.json"),
}


def run(world: World, forge: Forge) -> None:
    make_repo(world)
    growth = Growth(FILES, "files")
    for name, (file, script) in JOBS.items():
        for size in growth.sizes:
            folders = [*range(size - 1), "last"]
            fill(world.workspace, {f"packages/{folder}/{file}": "{}\n" for folder in folders})
            growth.add(name, usage_of(world, STINT, "run", "--", "sh", "-c", script, rounds=5))
        shutil.rmtree(world.workspace / "packages")
    growth.print()
