"""Many mints by one broker, and what its processes hold at the start and at the end."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from faults.runs import RunScene
from faults.scene import Scene
from faults.serving import ServiceScene
from harness.processes import descendants
from harness.world import wait_until

SLACK_BYTES = 4096  # The allocator rounds a block up by chance, and threads may overlap for the first time.
FIRST_WINDOWS = 3
WINDOWS_LEAST = FIRST_WINDOWS + 2  # One warms up, and one is the last.
LAST_WINDOWS_MOST = 20


@dataclass
class Held:
    least: dict[str, tuple[int, int]]  # as Injector.least_held gives it
    resident_kib: int  # of all processes, without what they map from files


def _resident_kib(leader: int) -> int:
    total = 0
    for pid in (leader, *descendants(leader)):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text()
            total += sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status)))
    return total


def _highest(windows: list[Held]) -> Held:
    least: dict[str, tuple[int, int]] = {}
    for role in windows[0].least:
        sizes, fds = zip(*(each.least[role] for each in windows))
        least[role] = (max(sizes), max(fds))
    return Held(least, max(each.resident_kib for each in windows))


def _has_signed_its_log(scene: ServiceScene) -> bool:
    """If not, a checkpoint is made due."""
    signed = bool(scene.site.log("log.checkpoint"))
    if not signed:
        with contextlib.suppress(FileNotFoundError):
            os.utime(f"{scene.world.log_file}.d/upkeep", (0, 0))
    return signed


@contextlib.contextmanager
def _service_minter(scene: ServiceScene) -> Iterator[Callable[[], object]]:
    # At the first checkpoint, which would come after ten minutes, OpenSSL sets up 60 KiB that it keeps.
    if not scene.site.database:  # That scene has no audit.key, and so signs none.
        wait_until(lambda: _has_signed_its_log(scene), "the first checkpoint")
    # One token for all, since the service caches those that it has verified.
    identity = scene.site.issuer.token(sub="soaker", exp=int(time.time()) + 3000)
    yield lambda: scene.lend(identity)


@contextlib.contextmanager
def _run_minter(scene: RunScene) -> Iterator[Callable[[], object]]:
    scene.world.use_forge(scene.forge, deliver=scene.deliver, ttl="1s")
    session = scene.world.session(env=scene.injector.env)
    scene.leader = session.process.pid

    def mint() -> None:
        """Each finds the last lease over, and so has it revoked."""
        scene.injector.page.elapsed_s += 3
        session.sh(scene.client, check=True)

    yield mint
    session.end()


def soak(scene: Scene, mints: int, window: int) -> tuple[Held, Held]:
    """Measures over a few windows of mints after the first, and over the last."""
    forge = scene.forge
    scene.take_tokens()
    assert isinstance(scene, (RunScene, ServiceScene))
    with _run_minter(scene) if isinstance(scene, RunScene) else _service_minter(scene) as mint:

        def repeat(count: int) -> None:
            for _ in range(count):
                known = forge.tokens[:]
                mint()
                assert len(forge.tokens) == len(known) + 1, "a request minted no token, or several"
                forge.wait_for(lambda: all(token.revoked for token in known))
                forge.tokens[:] = forge.tokens[-1:]
                forge.requests.clear()

        def measure() -> Held:
            return Held(scene.injector.least_held(lambda: repeat(window)), _resident_kib(scene.leader))

        repeat(window)
        # Now and then a window has a write while no client is connected, and so reads low.
        first = _highest([measure() for _ in range(FIRST_WINDOWS)])
        repeat(mints - WINDOWS_LEAST * window)
        # All through a window, a revocation may happen to be under way. A leak would be there in each.
        for _ in range(LAST_WINDOWS_MOST):
            if not growth(first, last := measure()):
                break
    assert all(token.revoked for token in forge.tokens)
    return first, last


def growth(first: Held, last: Held) -> list[str]:
    """The roles that hold more descriptors or memory."""
    assert "broker" in first.least and first.least.keys() == last.least.keys()
    return [
        role
        for role, (size, fds) in first.least.items()
        if last.least[role][0] > size + SLACK_BYTES or last.least[role][1] > fds
    ]
