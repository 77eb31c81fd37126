"""stint's commands and options, as its own help gives them."""

import functools
import re
import subprocess

from harness.world import BIN

SHARE = BIN.parent / "share"


@functools.cache
def output_of(*words: str) -> str:
    env = {"LANG": "C.UTF-8"}
    return subprocess.run([BIN / "stint", *words], capture_output=True, text=True, check=True, env=env).stdout


def help_of(command: str) -> str:
    return output_of(*command.split(), "--help")


def options_of(command: str) -> list[str]:
    return re.findall(r"^  (--[\w-]+)", help_of(command), re.M)


def top_commands() -> list[str]:
    return re.findall(r"^  ([a-z]+)  ", help_of(""), re.M)


def actions_of(command: str) -> list[str]:
    offered = output_of("complete", command, "").split()
    return offered if all(word.isalpha() for word in offered) else []


def all_commands() -> list[str]:
    """Such as "log" and "log verify"."""
    return [f"{name} {action}".strip() for name in top_commands() for action in ["", *actions_of(name)]]
