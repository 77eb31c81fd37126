"""The real coding agents, from their makers' packages."""

import json

import pytest

from harness.tools import not_run, tool
from harness.world import World

KEY = "dummy-model-key-5e0c7a91"
# Gemini CLI takes seconds to start.
NAMES = ["claude", "codex", pytest.param("gemini", marks=pytest.mark.plain_only)]

# Between them, these turn each agent's telemetry and update checks off.
VARIABLES = {
    "claude": {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    "codex": {"CODEX_API_KEY": KEY},
    "gemini": {"GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
}
SETTINGS: dict[str, dict[str, str]] = {
    "claude": {},
    "codex": {
        ".codex/config.toml": 'model = "stand-in"\ncheck_for_update_on_startup = false\n'
        "[analytics]\nenabled = false\n[features]\nplugins = false\n"
    },
    "gemini": {
        ".gemini/settings.json": json.dumps(
            {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
        )
    },
}


def use_agent(world: World, name: str) -> None:
    """Puts it on the world's PATH, with a key for the stand-in model."""
    if name == "gemini" and int(world.outside("node", "-p", "parseInt(process.versions.node)").stdout) < 20:
        not_run("Gemini CLI needs Node.js 20 or later")
    world.env.update(VARIABLES[name], PATH=f"{tool(f'{name}/node_modules/.bin')}:{world.env['PATH']}")
    for path, content in SETTINGS[name].items():
        world.write(path, content)
