"""Running the same script two ways: unwrapped with a bare token, and inside with whatever stint gives."""

from collections.abc import Mapping
from typing import Any

import pytest

from harness.tools import tool
from harness.world import Run, World
from standins.forge import Forge

FULL = dict.fromkeys(["actions", "administration", "contents", "issues", "pull_requests", "statuses"],
                     "write")
VERSIONS = ["debian", pytest.param("newest", marks=pytest.mark.plain_only)]
QUIET = {"GH_TELEMETRY": "0", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PROMPT_DISABLED": "1"}


def bare(world: World, forge: Forge, script: str, token: str | None = None, **options: Any) -> Run:
    """The control: by default with an App's token for acme/api, as `deliver: token` would hand out."""
    repo = forge.find_repo("acme/api")
    assert repo
    token = token or forge.mint(forge.installation("acme"), [repo], FULL).value
    helper = '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'
    env = {"GH_TOKEN": token, "GH_ENTERPRISE_TOKEN": token, "GH_HOST": forge.host, "GIT_CONFIG_COUNT": "1",
           "GIT_CONFIG_KEY_0": "credential.helper", "GIT_CONFIG_VALUE_0": helper}
    return world.outside("sh", "-c", script, env={**forge.client_env, **QUIET, **env}, **options)


def use_personal_token(world: World, forge: Forge, permissions: Mapping[str, str] = FULL,
                       scopes: str | None = "gist, repo", **grant: Any) -> str:
    """Writes a policy with a static provider that holds a personal token, which this returns."""
    token = forge.personal_token(scopes).value
    file = world.write(".config/stint/token", token + "\n", 0o600)
    world.policy(
        providers={"mine": {"type": "static", "forge": "github", "host": forge.host,
                            "secret": f"file:{file}"}},
        grants=[{"provider": "mine", "repos": ["acme/*"], "permissions": permissions, **grant}],
        network={"ca_file": forge.ca_file, "connect_to": forge.connect_to},
    )
    return token


def use_clients(world: World, which: str) -> None:
    """Has runs use the distribution's git and gh, or the newest."""
    world.policy(sandbox={"set_env": QUIET})
    if which == "newest":
        folder = tool("git-clients")
        world.policy(sandbox={"read": [folder]})
        world.env["PATH"] = f"{folder}/bin:{world.env['PATH']}"
