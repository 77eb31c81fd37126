"""A real gnome-keyring, unlocked, on a bus of its own."""

import subprocess
from pathlib import Path

from harness.bus import start_bus
from harness.world import BIN, World, wait_until


def start_keyring(world: World, runtime: Path, *prefix: str) -> "subprocess.Popen[str]":
    """`runtime` and `prefix` are as for start_bus."""
    start_bus(world, runtime, *prefix)
    with world.write("../password", "dummy").open() as password:
        daemon = world.spawn(
            *prefix,
            "gnome-keyring-daemon",
            "--foreground",
            "--unlock",
            "--components=secrets",
            stdin=password,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    wait_until(lambda: world.outside(*prefix, BIN / "stint", "key", "list").returncode == 0, "the keyring")
    return daemon
