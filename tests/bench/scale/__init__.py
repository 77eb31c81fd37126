"""Each job at ten times its usual size, beside a tenth of that. `scale.PART` runs one part."""

import shutil

from bench.scale import connections, files, grants, masks, records, runs
from harness import World
from standins.forge import Forge

PARTS = {
    "files": files,
    "masks": masks,
    "grants": grants,
    "records": records,
    "connections": connections,
    "runs": runs,
}


def run(world: World, forge: Forge) -> None:
    for name, part in PARTS.items():
        print(f"\nscale.{name}: {part.__doc__}", flush=True)
        own = World(world.root / name)
        try:
            with Forge(check_schemas=False) as own_forge:
                part.run(own, own_forge)
        finally:
            own.close()
            shutil.rmtree(own.root)
