"""Anthropic's sandbox-runtime, which `./dev bench` installs."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness import World
from harness.tools import TOOLS

NODE = TOOLS / "node-22" / "bin" / "node"
CLI = TOOLS / "sandbox-runtime" / "node_modules" / "@anthropic-ai" / "sandbox-runtime" / "dist" / "cli.js"


def wrapper(world: World, ports: Sequence[int]) -> list[str | Path]:
    """The words that wrap a command, which may then write the workspace and reach those ports of loopback."""
    if not NODE.exists():
        raise SystemExit(f"bench: sandbox-runtime needs {NODE}; `./dev bench` installs it with micromamba")
    settings = {
        "network": {"allowedDomains": [f"127.0.0.1:{port}" for port in ports], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    }
    (scratch := world.root / "tmp").mkdir(exist_ok=True)
    file = world.write("sandbox-runtime.json", json.dumps(settings))
    return ["env", f"TMPDIR={scratch}", NODE, CLI, "--settings", file]
