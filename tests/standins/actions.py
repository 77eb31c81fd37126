"""What a job on GitHub Actions finds around it: a token endpoint, and a runner for an action's steps."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from harness import Run, World

from . import pki
from .issuer import Issuer
from .server import Server
from .wire import Request, Response, json_response

HOST = "run.actions.test"


class TokenEndpoint:
    """Gives tokens of `issuer`, with `claims`, to whoever has `env`."""

    def __init__(self, authority: pki.Authority, issuer: Issuer) -> None:
        self.issuer = issuer
        self.claims: dict[str, Any] = {}
        self.audiences: list[str] = []
        self.secret = f"dummy-{secrets.token_hex(16)}"
        self.env = {
            "GITHUB_ACTIONS": "true",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"https://{HOST}/00000000/idtoken?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": self.secret,
        }
        self._server = Server(authority.server_context(HOST), (), self._answer)
        self.connect_to = {f"{HOST}:443": f"127.0.0.1:{self._server.port}"}

    def __enter__(self) -> TokenEndpoint:
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.close()
        assert not self._server.crashes, "\n".join(self._server.crashes)

    def _answer(self, request: Request) -> Response:
        query = parse_qs(urlsplit(request.target).query)
        if request.headers["Authorization"] != f"Bearer {self.secret}" or query["api-version"] != ["2.0"]:
            return json_response(401, {"message": "Unauthorized"})
        self.audiences += query["audience"]
        return json_response(
            200, {"count": 1, "value": self.issuer.token(aud=query["audience"][0], **self.claims)}
        )


class Runner:
    """Runs a JavaScript action as its `manifest` says. What it leaves for later steps goes to the world."""

    def __init__(self, world: World, action: Path, manifest: Any) -> None:
        self.world = world
        self.action = action
        self.manifest = manifest
        self.temp = world.root / "runner"
        self.temp.mkdir()
        self._own: dict[str, str] = {}
        world.env |= {"RUNNER_TEMP": str(self.temp), "RUNNER_ENVIRONMENT": "github-hosted"}

    def main(self, inputs: Mapping[str, str]) -> Run:
        known = {name: spec.get("default", "") for name, spec in self.manifest["inputs"].items()}
        assert set(inputs) <= set(known)
        self._own = {f"INPUT_{name.upper()}": value for name, value in {**known, **inputs}.items()}
        return self._step("main")

    def post(self) -> Run:
        assert self.manifest["runs"]["post-if"] == "always()"
        return self._step("post")

    def _step(self, name: str) -> Run:
        files = {kind: self.world.write(self.temp / kind, "") for kind in ("ENV", "PATH", "STATE")}
        env = self._own | {f"GITHUB_{kind}": str(file) for kind, file in files.items()}
        done = self.world.outside("node", self.action / self.manifest["runs"][name], env=env)
        lines = {kind: file.read_text().splitlines() for kind, file in files.items()}
        self.world.env.update(line.partition("=")[::2] for line in lines["ENV"])
        self.world.env["PATH"] = ":".join([*lines["PATH"], self.world.env["PATH"]])
        self._own.update(f"STATE_{line}".partition("=")[::2] for line in lines["STATE"])
        return done
