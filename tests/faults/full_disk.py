"""python -m faults.full_disk FOLDER: plays scenes whose homes are on that small file system, and fills it."""

import contextlib
import errno
import sys
from collections.abc import Iterator
from pathlib import Path

from faults.scene import Scene
from faults.sweeps import staged
from standins.forge import faults
from standins.forge.call import Call
from standins.wire import Response


def fill(filler: Path) -> None:
    with filler.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 16))
        except OSError as error:
            assert error.errno == errno.ENOSPC


@contextlib.contextmanager
def filled(scene: Scene, route: str | None) -> Iterator[None]:
    """From the start, or from when the forge is asked for `route`."""
    filler = scene.world.root / "filler"

    def fill_and_answer(call: Call, proceed: faults.Proceed) -> Response:
        fill(filler)
        return proceed(call)

    if route:
        scene.forge.queue(route, fill_and_answer)
    else:
        fill(filler)
    yield
    filler.unlink()


def main(folder: Path) -> None:
    for name in ("helper", "gateway", "service"):
        with staged(name, folder / name) as scene:
            for route in (None, "mint", "revoke"):
                scene.play(filled(scene, route))
        print(name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
