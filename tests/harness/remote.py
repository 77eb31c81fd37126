"""A client of the token service: a world whose policy has a remote provider, and which holds no key."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.service import Service
from harness.world import Run, World
from standins.issuer import given
from standins.sign_in import SignInServer


def use_service(
    world: World, service: Service, provider: Mapping[str, Any] | None = None, **grant: Any
) -> None:
    """Makes the running service the provider `github`, with one grant. A key given as None is left out.

    Unless `provider` says otherwise, the client is known by a token of the service's issuer, in a file.
    """
    identity = world.write(".config/stint/identity", service.issuer.token(), 0o600)
    usual = {"type": "remote", "url": service.url, "host": "forge.test", "identity": f"file:{identity}"}
    world.policy(
        providers={"github": given({**usual, **(provider or {})})},
        grants=[given({"provider": "github", "repos": ["*/*"], **grant})],
        network={"ca_file": service.ca_file},
    )
    world.reach(service.policy()["network"]["connect_to"], service.connect_to if service.process else {})


def files_holding(world: World, folder: Path, text: str) -> list[str]:
    """By grep, which does not mind a file that is replaced meanwhile."""
    return world.outside("grep", "-rlsF", "-D", "skip", "-e", text, folder).stdout.splitlines()


def admit_people(service: Service, people: SignInServer, client: str = "stint") -> dict[str, Any]:
    """Has the service send people to that server. Returns a `who` for its group `developers`."""
    scopes = ["openid", "offline_access", "email", "profile"]
    service.settings(
        issuers=[{"url": people.url}], login={"issuer": people.url, "client_id": client, "scopes": scopes}
    )
    service.reach(people.connect_to)
    return {"issuer": people.url, "claims": {"groups": "developers"}}


def confirm(
    world: World, login: "subprocess.Popen[str]", people: SignInServer, account: str, **how: bool
) -> Run:
    """Does what a spawned `stint login` asks, and waits for it."""
    assert login.stderr
    line = login.stderr.readline()
    asked = re.fullmatch(r"stint: open (\S+) and check for the code ([A-Z-]+)\n", line)
    assert asked and asked[2] in asked[1], line
    people.visit(asked[1], account, **how)
    return world.finish(login)
