"""./dev bench [NAME...]: runs each module of this package that has a `run`, or those named."""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

import bench
from harness import World
from standins.forge import Forge


def main(wanted: list[str]) -> int:
    names = [found.name for found in pkgutil.iter_modules(bench.__path__) if not found.name.startswith("_")]
    modules = {name: importlib.import_module(f"bench.{name}") for name in names}
    known = [name for name in names if hasattr(modules[name], "run")]
    parts = {f"{n}.{key}": part for n in known for key, part in getattr(modules[n], "PARTS", {}).items()}
    modules.update(parts)
    if set(wanted) - {*known, *parts}:
        print(f"bench: choose from {', '.join([*known, *parts])}", file=sys.stderr)
        return 2

    print(
        f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores, "
        f"load {os.getloadavg()[0]:.1f}"
    )
    for name in wanted or known:
        print(f"\n{name}: {modules[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder, Forge(check_schemas=False) as forge:
            world = World(Path(folder))
            try:
                modules[name].run(world, forge)
            finally:
                world.close()
                os.chdir("/")
    return 0


sys.exit(main(sys.argv[1:]))
