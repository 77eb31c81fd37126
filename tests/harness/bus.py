"""A real D-Bus session bus of the test's own."""

from pathlib import Path

from harness.world import World

CONFIG = """<busconfig><type>session</type><listen>unix:path={runtime}/bus</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"""


def start_bus(world: World, runtime: Path, *prefix: str) -> None:
    """`runtime` is an empty folder with a short path. It becomes the world's XDG_RUNTIME_DIR.

    `prefix` goes before the command, to run it as another user.
    """
    config = world.write("../bus.conf", CONFIG.format(runtime=runtime))
    bus = world.spawn(*prefix, "dbus-daemon", "--nofork", "--print-address", f"--config-file={config}")
    assert bus.stdout
    world.env.update(
        DBUS_SESSION_BUS_ADDRESS=bus.stdout.readline().strip(),
        XDG_RUNTIME_DIR=str(runtime),
        DBUS_SYSTEM_BUS_ADDRESS=f"unix:path={runtime}/none",
    )
