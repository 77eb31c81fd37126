"""`stint broker`, and git outside any sandbox."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness.manual import put_stint_on_path
from harness.world import BIN, Run, Word, World
from standins.forge import Forge


def read_until(stream: Any, words: str) -> str:
    """Up to the end of the line that holds the words."""
    text = ""
    while words not in (line := stream.readline()):
        if not line:
            raise AssertionError(f"it ended without saying {words!r}:\n{text}")
        text += line
    return text + str(line)


class Standing:
    """Gives the world a runtime folder that is short enough for a socket, and git a way to the forge."""

    def __init__(self, world: World, forge: Forge) -> None:
        self.world = world
        self.forge = forge
        self.runtime = Path(tempfile.mkdtemp(prefix="run.", dir="/tmp"))
        self.socket = self.runtime / "stint" / "standing" / "broker.sock"
        self.greeting = ""
        put_stint_on_path(world)
        world.env.update(XDG_RUNTIME_DIR=str(self.runtime), GIT_TERMINAL_PROMPT="0")

    def __enter__(self) -> Standing:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.runtime)

    def launch(self, *argv: Word) -> subprocess.Popen[str]:
        process = self.world.spawn(*argv)
        self.greeting = read_until(process.stderr, "lending on")
        return process

    def start(self, *flags: Word) -> subprocess.Popen[str]:
        return self.launch(BIN / "stint", "broker", *flags)

    def stop(self, process: subprocess.Popen[str]) -> Run:
        process.terminate()
        return self.world.finish(process)

    def git(self, *args: Word, **options: Any) -> Run:
        return self.world.outside("git", *args, env=self.forge.client_env, **options)

    def request(self, name: str, host: str | None = None) -> str:
        return f"protocol=https\nhost={host or self.forge.host}\npath={name}.git\n\n"

    def ask(self, name: str, *flags: Word) -> Run:
        """The helper's answer for a repository."""
        return self.world.outside(BIN / "git-credential-stint", *flags, "get", input=self.request(name))
