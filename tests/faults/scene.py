"""One loan from request to revocation, and what must hold after it whatever went wrong."""

from __future__ import annotations

import abc
import contextlib
import json
import os
import signal
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from faults.injector import Injector
from harness.processes import descendants, descendants_named, is_running
from harness.store import sha256
from harness.world import World, wait_until
from standins.forge import Forge, Token

Record = dict[str, Any]
Trouble = contextlib.AbstractContextManager[object]


class Scene(abc.ABC):
    """It can be played any number of times. `fates` counts how the tokens of troubled loans ended."""

    roles: tuple[str, ...]  # of the processes in which calls can be failed
    victims: tuple[str, ...]  # the names of those that can be killed
    routes: tuple[str, ...] = ("installation", "mint", "repositories", "revoke")  # that the forge is asked

    def __init__(self, world: World, forge: Forge) -> None:
        self.world = world
        self.forge = forge
        self.injector = Injector(world.root)
        self.fates: Counter[str] = Counter()
        self.leader = 0
        self.family: set[int] = set()
        self._log_read = 0

    @abc.abstractmethod
    def play(self, trouble: Trouble) -> None:
        """Borrows and ends a loan within `trouble`, checks the invariants, and borrows once more."""

    def finish(self) -> None:
        """Checks what can wait until the last play."""
        self.world.stint("log", "verify", check=True)

    def kill(self, name: str) -> bool:
        """Returns whether there was such a process. "all" is the leader with all that it started."""
        below = descendants(self.leader)
        self.family.update(below)
        if name in ("stint", "all"):
            chosen = [self.leader, *(below if name == "all" else [])]
        else:
            chosen = descendants_named(self.leader, name)
        for pid in chosen:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return bool(chosen)

    def new_records(self) -> list[Record]:
        """Those written since the last call. A line that a fault tore is no record."""
        with self.world.log_file.open("rb") as log:
            log.seek(self._log_read)
            lines = log.read().split(b"\n")[:-1]
        self._log_read += sum(len(line) + 1 for line in lines)
        records = []
        for line in lines:
            with contextlib.suppress(ValueError):
                records.append(json.loads(line))
        return records

    def take_tokens(self) -> list[Token]:
        """Those minted since the last call. The forge keeps its lists short, since it searches them."""
        tokens = self.forge.tokens[:]
        self.forge.tokens.clear()
        self.forge.requests.clear()
        return tokens

    def check_no_crash(self, said: str) -> None:
        crashed, self.injector.page.crashed = self.injector.page.crashed, 0
        assert not crashed, f"a process crashed with signal {crashed}:\n{said}"

    def check_nothing_is_left(self) -> None:
        """The sandbox's mounts are in a namespace that ends with its last process."""
        self.family.update(self.injector.take_pids())
        wait_until(lambda: not any(map(is_running, self.family)), "every process to end")
        self.family.clear()
        assert f"{self.world.root}/" not in Path("/proc/self/mountinfo").read_text(), "a mount is left"


def check_recorded(released: Iterable[Token], records: list[Record]) -> None:
    issued = {record["token_sha256"] for record in records if record["event"] == "issue"}
    assert {sha256(token.value) for token in released} <= issued, "a credential left without its record"
