"""Runs in a checkout of 1,000,000 tracked files, 20 to a folder."""

import os
import time

from bench.scale.growth import STINT, Growth, usage_of
from harness import World
from harness.checkouts import fill, make_repo
from standins.forge import Forge

FILES = 1_000_000
IN_A_FOLDER = 20


def grow(world: World, have: int, want: int) -> None:
    """The files are empty and the folders alike, which spares the disk and git. stint reads neither."""
    for number in range(have // IN_A_FOLDER, want // IN_A_FOLDER):
        folder = world.workspace / f"package{number // 50}" / f"module{number % 50}"
        folder.mkdir(parents=True)
        for file in range(IN_A_FOLDER):
            os.mknod(f"{folder}/file{file}.c", 0o644)
    # Files as young as the index would all be read.
    time.sleep(1.1)
    world.git("add", "package*", timeout=None)
    world.git("commit", "-qm", "more", timeout=None)


def run(world: World, forge: Forge) -> None:
    make_repo(world)
    world.git("config", "gc.auto", "0")
    # A secret by name, so that the index has to be read.
    fill(world.workspace, {".env": "NAME=value\n"})
    scripts = {
        "a run of true": "true",
        "a run that changes a file": "echo more >>README",
        "a run that commits it, with git's own share": "git commit -qm change README",
    }
    growth = Growth(FILES, "files")
    for have, size in zip((0, *growth.sizes), growth.sizes):
        grow(world, have, size)
        for name, script in scripts.items():
            growth.add(name, usage_of(world, STINT, "run", "--", "sh", "-c", script))
        growth.add("git status, unwrapped", usage_of(world, "git", "status"))
    growth.print()
    if [each["path"] for each in world.log("change")] != ["README"] * 2 or world.git("diff", "HEAD"):
        raise RuntimeError("a change was not recorded, or its commit did not come out")
    if any(each.get("incomplete") for each in world.log("changes")):
        raise RuntimeError("not every file was compared")
