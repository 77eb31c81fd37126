"""Plays a scene with a fault at each of its steps in turn, or at an even sample of them."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from faults.injector import Kind
from faults.runs import GatewayScene, HelperScene, StandingScene
from faults.scene import Scene
from faults.serving import ServiceScene
from harness.postgres import Postgres
from harness.standing import Standing
from harness.store import Site
from harness.world import World
from standins.forge import Forge

SCENES = ("helper", "gateway", "standing", "service", "database")


@contextlib.contextmanager
def staged(name: str, folder: Path | None = None) -> Iterator[Scene]:
    """One of SCENES, with a forge and a world of its own. Its last checks are made on leaving."""
    with contextlib.ExitStack() as stack:
        root = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        forge = stack.enter_context(Forge(check_schemas=False))
        scene: Scene
        if name in ("service", "database"):
            database = stack.enter_context(Postgres()).create() if name == "database" else None
            site = Site(root, forge)
            stack.enter_context(site)
            if database:
                site.use_database(database)
            scene = ServiceScene(site)
        else:
            world = stack.enter_context(contextlib.closing(World(root)))
            if name == "standing":
                scene = StandingScene(world, forge, stack.enter_context(Standing(world, forge)))
            else:
                scene = {"helper": HelperScene, "gateway": GatewayScene}[name](world, forge)
            scene.lend_plainly()  # The first run makes folders and keys, and so has more steps.
            scene.take_tokens()
        yield scene
        scene.finish()


@dataclass
class Tally:
    steps: int
    struck: int = 0  # The plays in which the fault came about. The number of steps varies a little.


def spread(steps: int, most: int | None) -> list[int]:
    """All of 1 to `steps`, or the middles of `most` equal parts."""
    if most is None or steps <= most:
        return list(range(1, steps + 1))
    return [1 + (2 * part + 1) * steps // (2 * most) for part in range(most)]


def strike(scene: Scene, kind: Kind, target: str | None, at: int) -> bool:
    """One play. `target` is the victim with Kind.PAUSE, and otherwise a role or None for all."""
    killed = []
    role = None if kind is Kind.PAUSE else target
    try:
        scene.play(scene.injector.armed(kind, role, at, lambda: killed.append(scene.kill(target or ""))))
    except Exception as error:
        raise AssertionError(f"{kind.name} of {target or 'any'} at step {at}: {error}") from error
    return any(killed) if kind is Kind.PAUSE else bool(scene.injector.page.struck)


def count_steps(scene: Scene, kind: Kind, target: str | None) -> int:
    strike(scene, kind, target, 0)
    return int(scene.injector.page.steps)


def sweep(scene: Scene, kind: Kind, target: str | None, most: int | None = None) -> Tally:
    tally = Tally(count_steps(scene, kind, target))
    for at in spread(tally.steps, most):
        tally.struck += strike(scene, kind, target, at)
    return tally
