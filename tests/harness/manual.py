"""The manual's examples, for tests to run as they are written."""

import re
from pathlib import Path
from typing import Any

from harness.world import BIN, Run, World

DOCS = Path(__file__).resolve().parents[2] / "docs"


def examples(page: str, heading: str, language: str = "sh") -> list[str]:
    """The blocks between a heading and the next."""
    text = (DOCS / page).read_text()
    section = re.split(r"^##+ ", re.split(rf"^##+ {re.escape(heading)}\n", text, flags=re.M)[1], flags=re.M)[
        0
    ]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.S | re.M)


def put_stint_on_path(world: World) -> None:
    if str(BIN) not in world.env["PATH"].split(":"):
        world.env["PATH"] = f"{BIN}:{world.env['PATH']}"


def follow(world: World, script: str, **options: Any) -> Run:
    """Runs an example unwrapped. Each of its commands must succeed."""
    put_stint_on_path(world)
    return world.outside("sh", "-ec", script, check=True, **options)
