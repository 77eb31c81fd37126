"""A real gnome-keyring, unlocked, on a bus of its own."""

import subprocess
from pathlib import Path

from harness.world import BIN, World, wait_until


def start_keyring(world: World, runtime: Path, *prefix: str) -> "subprocess.Popen[str]":
    """`runtime` is an empty folder with a short path. It becomes the world's XDG_RUNTIME_DIR.

    `prefix` goes before each command, to run it as another user.
    """
    config = world.write(
        "../bus.conf",
        f"""<busconfig><type>session</type><listen>unix:path={runtime}/bus</listen>
        <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/>
        <allow own="*"/></policy>
        </busconfig>""",
    )
    bus = world.spawn(*prefix, "dbus-daemon", "--nofork", "--print-address", f"--config-file={config}")
    assert bus.stdout
    world.env.update(
        DBUS_SESSION_BUS_ADDRESS=bus.stdout.readline().strip(),
        XDG_RUNTIME_DIR=str(runtime),
        DBUS_SYSTEM_BUS_ADDRESS=f"unix:path={runtime}/none",
    )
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
