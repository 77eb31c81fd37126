"""A clean build of stint's own source with meson and ninja, wrapped, beside the same unwrapped."""

import shutil
import statistics
from pathlib import Path

from bench.measure import Command, rounds_or, verdict
from harness import BIN, World
from harness.checkouts import make_repo
from standins.forge import Forge

SOURCE = Path(__file__).parents[2] / "source"
ROUNDS = rounds_or(3)
# CC keeps meson from using ccache. The keeper watches a build folder of this name, which is the harder case.
BUILD = "CC=cc meson setup out -Dtests=false && ninja -C out"


def run(world: World, forge: Forge) -> None:
    shutil.copytree(SOURCE, world.workspace, dirs_exist_ok=True)
    make_repo(world)
    shell = ["sh", "-c", BUILD]
    commands = {
        "unwrapped": Command(shell, world.workspace, world.env),
        "stint run": Command([str(BIN / "stint"), "run", "--", *shell], world.workspace, world.env),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(ROUNDS):
        # The wrapped build goes first, so any cold cache counts against it.
        for name in commands if number % 2 else reversed(commands):
            times[name].append(commands[name].seconds())
            shutil.rmtree(world.workspace / "out")
    for name, values in times.items():
        spread = f"{min(values):.2f} to {max(values):.2f}; {ROUNDS} rounds"
        print(f"  {name:<28} {statistics.median(values):8.2f} s    ({spread})")
    if world.log("dropped"):
        raise RuntimeError(f"the runs were not recorded whole: {world.log('dropped')}")
    programs, files = (len(world.log(event)) // ROUNDS for event in ("exec", "change"))
    print(f"  each run recorded {programs} programs and {files} changed files")
    ratio = statistics.median(times["stint run"]) / statistics.median(times["unwrapped"])
    verdict("stint run / unwrapped", ratio, bar=1.1, goal=1.02)
