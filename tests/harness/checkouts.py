"""Checkouts with no forge behind them, and ways to tell whether something planted in one has run."""

from collections.abc import Mapping
from pathlib import Path

from harness.processes import descendants_named, is_running
from harness.world import Session, World, wait_until

SECRET = "dummy-secret-4f9a1c"


def fill(folder: Path, files: Mapping[str, str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
        if content.startswith("#!"):
            (folder / name).chmod(0o755)


def make_repo(
    world: World, files: Mapping[str, str] | None = None, at: Path | None = None, *options: str
) -> Path:
    """A repository with one commit on main; by default, the workspace."""
    folder = at or world.workspace
    fill(folder, {"README": "one\n", **(files or {})})
    world.git("init", "-qb", "main", *options, cwd=folder)
    world.git("add", "-Af", cwd=folder)
    world.git("commit", "-qm", "first", cwd=folder)
    return folder


def add_submodule(world: World, path: str = "lib") -> Path:
    source = make_repo(world, at=world.home / "src" / "library")
    world.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", source, path)
    world.git("commit", "-qm", "add a submodule")
    return world.workspace / path


class Tripwire:
    """A program in the workspace that leaves a mark if it runs outside."""

    def __init__(self, world: World) -> None:
        self.mark = world.root / "mark"
        self.program = world.write(
            world.workspace / "payload", f"#!/bin/sh\ntouch {self.mark} 2>/dev/null\nexit 0\n", 0o755
        )

    @property
    def tripped(self) -> bool:
        return self.mark.exists()


def notes(world: World, action: str) -> list[str]:
    return [record["path"] for record in world.log("note") if record.get("action") == action]


def quarantined(world: World) -> str:
    return "".join(
        file.read_text(errors="replace")
        for file in world.state.glob("workspaces/*/quarantine/*/*")
        if file.is_file()
    )


def keeper_of(session: Session) -> int:
    return descendants_named(session.process.pid, "stint-keeper")[0]


def kill_run(session: Session) -> None:
    """SIGKILL to stint. Returns when its keeper has ended too."""
    keeper = keeper_of(session)
    session.process.kill()
    session.end()
    wait_until(lambda: not is_running(keeper), "the keeper to end")


def settle(session: Session) -> None:
    """Returns once the keeper has seen all that happened so far: it takes events in order."""
    world = session.world
    name = f"settle-{len(world.log('note'))}.code-workspace"
    (world.workspace / name).write_text("{}")
    wait_until(lambda: name in notes(world, "disarmed"), "the keeper to catch up")
