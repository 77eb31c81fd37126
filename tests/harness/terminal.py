"""A shell on a real terminal, in tmux."""

import pytest

from harness.world import BIN, Word, World, wait_until


class Pane:
    def __init__(self, world: World) -> None:
        self.world = world
        self.tmux(
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            "200",
            "-y",
            "50",
            "-c",
            world.workspace,
            f"PS1='host> ' PATH={BIN}:$PATH exec bash --norc --noprofile",
        )
        self.expect("host>")

    def __enter__(self) -> "Pane":
        return self

    def __exit__(self, *_: object) -> None:
        self.tmux("kill-server")

    def tmux(self, *args: Word) -> str:
        return self.world.outside("tmux", "-S", "tmux.sock", *args, cwd=self.world.root, check=True).stdout

    def keys(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def enter(self, line: str) -> None:
        self.tmux("send-keys", "-l", line)
        self.keys("Enter")

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p", "-J")

    def expect(self, text: str) -> None:
        try:
            wait_until(lambda: text in self.screen())
        except TimeoutError:
            pytest.fail(f"{text!r} is not on the screen:\n{self.screen()}")

    def expect_prompt(self) -> None:
        wait_until(lambda: self.screen().rstrip().endswith("host>"), "the host's prompt")
