"""Help, man pages, suggestions, colour and progress."""

import os
import re

import pytest

from harness import BIN, wait_until
from harness.helps import SHARE, actions_of, all_commands, help_of, options_of, top_commands
from harness.pty import Terminal


def test_every_command_has_help_with_an_example():
    assert {"run", "init github", "log verify", "key import", "admin freeze"} < set(all_commands())
    for command in ["", *all_commands()]:
        text = help_of(command)
        assert text.startswith(f"Usage: stint {command.split(' ')[0]}"), command
        assert re.search(r"^Examples?:\s+.*stint ", text, re.M), command
        assert max(map(len, text.splitlines())) <= 120, command


@pytest.mark.parametrize(
    "command, listing",
    [
        ("init", r"^  stint init (\w+)"),
        ("log", r"^  (\w+)  "),
        ("key", r"(?:key|\|) (\w+) [N[]"),
        ("admin", None),
    ],
)
def test_the_actions_that_are_offered_are_those_of_the_help(command, listing):
    if listing:
        listed = re.findall(listing, help_of(command), re.M)
    else:
        listed = re.findall("[a-z]+", " ".join(re.findall(r"^  (\w.*?)(?:  |$)", help_of(command), re.M)))
    assert sorted(actions_of(command)) == sorted(listed)


def test_version_and_help_as_a_command(world):
    assert re.fullmatch(r"stint \d+\.\d+\.\d+\n", world.stint("--version", check=True).stdout)
    assert world.stint("help", "serve", check=True).stdout == help_of("serve")


@pytest.mark.parametrize(
    "typed, advice",
    [
        ("docter", "try `stint doctor`"),
        ("logn", "try `stint log`"),
        ("rnu", "try `stint run`"),
        ("frobnicate", "try `stint --help`"),
        ("init gihtub", "try `stint init github`"),
        ("log verfy", "try `stint log verify`"),
        ("admin freez", "try `stint admin freeze`"),
        ("log --folow", "did you mean --follow?"),
        ("note hello", "only inside a sandbox"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(world, typed, advice):
    done = world.stint(*typed.split())
    assert (done.returncode, done.stdout) == (2, "") and advice in done.stderr


def test_each_help_has_a_man_page_with_its_options_and_examples(world):
    own_help = [c for c in all_commands() if " " not in c or help_of(c) != help_of(c.split()[0])]
    pages = {"-".join(["stint", *command.split()]): command for command in ["", *own_help]}
    assert {page.stem for page in (SHARE / "man/man1").iterdir()} == {*pages, "git-credential-stint"}
    for name, command in pages.items():
        done = world.outside(
            "groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", SHARE / f"man/man1/{name}.1"
        )
        assert (done.returncode, done.stderr) == (0, "")
        shown = re.sub(r"\W", "", done.stdout)
        for line in help_of(command).splitlines():
            assert re.sub(r"^Usage:|^Examples?:|\W", "", line) in shown, (name, line)
        assert ("OPTIONS\n" in done.stdout) == bool(options_of(command))


def test_the_page_of_commands_names_them_all():
    page = (SHARE / "doc/stint/docs/commands.md").read_text()
    assert [name for name in top_commands() if f"`stint {name}" not in page] == []
    assert [name for name in options_of("run") if f"`{name}" not in page] == []


def on_screen(world, *words, **env):
    return Terminal(world, BIN / "stint", *words, streams="stdout stderr", **env)


def test_colour_is_for_terminals_and_no_color_turns_it_off(world):
    colour = re.compile(r"\x1b\[[\d;]*m")
    assert colour.search(on_screen(world, "doctor").all_shown())
    for plain in (
        on_screen(world, "doctor", NO_COLOR="1").all_shown(),
        on_screen(world, "doctor", TERM="dumb").all_shown(),
        world.stint("doctor", env={"TERM": "xterm"}).stdout,
    ):
        assert "policy" in plain and not colour.search(plain)


@pytest.fixture
def slow_key(world, repo):
    """The App's key comes from a command that takes two seconds or more: until this is called."""
    waiting, go = world.root / "waiting", world.root / "go"
    script = (
        f"#!/bin/sh\nsleep 2; touch {waiting}\nuntil [ -e {go} ]; do sleep 0.1; done\ncat {world.key_file}\n"
    )
    policy = world.policy_file.read_text()
    command = world.write("slow-key", script, 0o755)
    world.write(world.policy_file, policy.replace(f"file:{world.key_file}", f"command:{command}"))
    yield lambda: (wait_until(waiting.exists), go.touch())
    go.touch()


def test_a_long_wait_shows_on_a_terminal_and_is_erased(world, slow_key):
    screen = on_screen(world, "doctor")
    screen.read(until=" s)")
    assert re.search(rb"stint: waiting for keys and servers \([1-9]\d* s\)", screen.shown)
    slow_key()
    after = screen.all_shown().rpartition(" s)")[2]
    assert after.index("\x1b[K") < after.index("passed its check")


def test_a_long_wait_does_not_show_in_a_pipe(world, slow_key):
    process = world.spawn(BIN / "stint", "doctor", env={"TERM": "xterm"})
    slow_key()
    done = world.finish(process)
    assert "passed its check" in done.stdout and done.stderr == ""


def test_a_long_wait_does_not_show_over_a_running_command(world, slow_key):
    screen = on_screen(world, "run", "--", "sh", "-c", "echo BEGIN; git fetch -q && echo END")
    slow_key()
    assert re.search(r"BEGIN\s+END", screen.all_shown()), screen.shown


def test_a_long_search_of_the_log_shows_too(world):
    world.run("true", check=True)
    fifo = world.root / "slow"
    os.mkfifo(fifo)
    writer = os.open(fifo, os.O_RDWR)
    screen = on_screen(world, "log", "--file", fifo)
    screen.read(until=" s)")
    assert re.search(rb"stint: searching the log \([1-9]\d* s\)", screen.shown)
    os.write(writer, world.log_file.read_bytes())
    os.close(writer)
    screen.read(until="run.end")
