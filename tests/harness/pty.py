"""A command on a terminal of the test's own, with all that it writes there, escapes included."""

import fcntl
import os
import select
import struct
import termios
from typing import Any

from harness.world import PATIENCE_S, Run, Word, World


class Terminal:
    def __init__(self, world: World, *argv: Word, streams: str = "stdin stdout", **env: str) -> None:
        """The streams that are not named are pipes."""
        self.world = world
        self.shown = bytearray()
        self.master, slave = os.openpty()
        self.resize(100, 30)
        ends: dict[str, Any] = dict.fromkeys(streams.split(), slave)
        self.process = world.spawn(*argv, start_new_session=True, env={"TERM": "xterm", **env}, **ends)
        os.close(slave)

    def resize(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, until: str | None = None) -> None:
        """Until that text has been shown, or else until nothing holds the terminal."""
        while not until or until.encode() not in self.shown:
            assert select.select([self.master], [], [], PATIENCE_S)[0], self.shown
            try:
                self.shown += os.read(self.master, 1 << 16)
            except OSError:
                assert not until, self.shown
                return

    def end(self) -> Run:
        self.read()
        os.close(self.master)
        return self.world.finish(self.process)

    def all_shown(self) -> str:
        """Waits for the command's end."""
        self.end()
        return self.shown.decode()
