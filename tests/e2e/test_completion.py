"""Completion, by pressing Tab in the real shells."""

import pytest

from harness import BIN, wait_until
from harness.helps import SHARE, all_commands, options_of, output_of
from harness.terminal import Pane

START = {
    "bash": "PS1='ready> '; . /usr/share/bash-completion/bash_completion",
    "bare bash": f"PS1='ready> '; . {SHARE}/bash-completion/completions/stint",
    "zsh": "exec zsh -d",
    "fish": "exec fish",
}
COMPLETED = {
    "stint doc": "stint doctor",
    "stint init gith": "stint init github",
    "stint log verify --chec": "stint log verify --checkpoint",
    "stint admin block --call": "stint admin block --caller",
    "stint init github --store keyr": "stint init github --store keyring",
    "stint init --access=wr": "stint init --access=write",
    "stint run --read some-f": "stint run --read some-file.txt",
    "stint run --fresh -- my-own-ag": "stint run --fresh -- my-own-agent",
    "stint run --env A my-own-ag": "stint run --env A my-own-agent",
    "stint run -- cat some-f": "stint run -- cat some-file.txt",
}


@pytest.mark.parametrize("shell", START)
def test_tab_completes(world, shell):
    world.write(world.workspace / "some-file.txt", "")
    agent = world.write("bin/my-own-agent", "#!/bin/sh\n", 0o755)
    world.env.update(XDG_DATA_DIRS=f"{SHARE}:/usr/share", PATH=f"{BIN}:{agent.parent}:/usr/bin:/bin")
    world.write(
        ".zshrc", f"fpath+=({SHARE}/zsh/site-functions); autoload compinit; compinit -uD; PS1='ready> '\n"
    )
    world.write(
        ".config/fish/config.fish",
        "function fish_prompt; echo 'ready> '; end\nset fish_autosuggestion_enabled 0\n",
    )
    # Or fish would start to read every man page, and outlive the test.
    (world.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    (world.home / ".cache/fish/generated_completions").mkdir(parents=True)
    with Pane(world) as pane:
        pane.enter(START[shell])
        for typed, completed in COMPLETED.items():
            wait_until(lambda: pane.screen().rstrip().endswith("ready>"), "an empty prompt")
            pane.tmux("send-keys", "-l", typed)
            pane.keys("Tab")
            pane.expect(f"ready> {completed}")
            pane.keys("C-u")


def test_every_option_of_every_command_is_offered():
    for command in all_commands():
        offered = [line.split("\t")[0] for line in output_of("complete", *command.split(), "--").splitlines()]
        assert offered == [*options_of(command), "--help"], command


@pytest.mark.parametrize(
    "words", ["run -- touch made", "run touch made x", "init --yes x", "allow a.test b.test"]
)
def test_completing_runs_nothing(world, words):
    before = set(world.root.rglob("*"))
    world.stint("complete", *words.split(), check=True)
    assert set(world.root.rglob("*")) == before
