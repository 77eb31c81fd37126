"""One server on loopback that plays all the clouds' hosts."""

import json
import shutil
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from email.utils import formatdate
from pathlib import Path
from typing import Any

import jwt

from .. import pki
from ..server import Server
from ..wire import Request, Response, json_response
from .aws import Aws
from .call import Call, Claims, Refused
from .entra import Entra
from .gitlab import GitLab
from .google import Google

ISSUER = "https://id.cloud.test/stint"


class Clouds:
    """The clouds trust ISSUER, whose documents are served from the folder `site`.

    Leaving the `with` block raises AssertionError if a request broke a service's contract.
    """

    def __init__(self) -> None:
        self.authority = pki.Authority()
        self.folder = Path(tempfile.mkdtemp(prefix="clouds."))
        self.ca_file = self.folder / "ca.pem"
        self.ca_file.write_text(self.authority.pem)
        self.site = self.folder / "site"
        self.issuer = ISSUER
        self.aws = Aws(self.verify)
        self.google = Google(self.verify)
        self.entra = Entra(self.verify, self.authority)
        self.gitlab = GitLab(self.folder)
        self.calls: list[Call] = []
        self.clock_offset = 0
        self._handlers: dict[str, Callable[[Call], Response]] = {
            **self.aws.handlers, **self.google.handlers, **self.entra.handlers, **self.gitlab.handlers,
            "id.cloud.test": self._publish, "127.0.0.1": self._publish}
        self._queued: dict[str, list[Response]] = defaultdict(list)
        self._gates: dict[str, threading.Event] = {}

    def __enter__(self) -> "Clouds":
        self._server = Server(self.authority.server_context(*self._handlers), (), self._answer)
        self.port = self._server.port
        return self

    def __exit__(self, *exception: object) -> None:
        for gate in self._gates.values():
            gate.set()
        self._server.close()
        shutil.rmtree(self.folder)
        assert not self._server.crashes, "\n".join(self._server.crashes)

    @property
    def network(self) -> dict[str, Any]:
        """For a policy. Every name that the clouds' providers call leads here."""
        names = [host for host in self._handlers if host != "127.0.0.1"]
        return {
            "ca_file": self.ca_file,
            "connect_to": {f"{name}:443": f"127.0.0.1:{self.port}" for name in names},
        }

    def queue(self, host: str, *responses: Response) -> None:
        """The next requests to a host get these, one each."""
        self._queued[host].extend(responses)

    def hold(self, host: str) -> threading.Event:
        """Requests to a host wait until the event is set."""
        return self._gates.setdefault(host, threading.Event())

    def calls_to(self, host: str) -> list[Call]:
        return [call for call in self.calls if call.host == host]

    def verify(self, token: str, audience: str) -> Claims | None:
        """As a relying party does it: by way of the discovery document."""
        try:
            discovery = json.loads((self.site / ".well-known/openid-configuration").read_text())
            keys = json.loads((self.site / discovery["jwks_uri"].removeprefix(self.issuer + "/")).read_text())
            (key,) = [key for key in keys["keys"] if key["kid"] == jwt.get_unverified_header(token)["kid"]]
            assert discovery["issuer"] == self.issuer and "d" not in key
            library: Any = jwt  # Whether it has types depends on its version.
            return jwt.decode(token, library.PyJWK(key).key, ["RS256"], audience=audience, issuer=self.issuer,
                              options={"require": ["exp", "iat", "sub"]})
        except (OSError, ValueError, jwt.InvalidTokenError):
            return None

    def _publish(self, call: Call) -> Response:
        files = {f"/stint/{path.relative_to(self.site)}": path for path in self.site.rglob("*.json")}
        files |= {f"/stint/.well-known/{path.name}": path for path in self.site.glob(".well-known/*")}
        if call.path not in files:
            return json_response(404, {})
        return json_response(200, json.loads(files[call.path].read_text()))

    def _answer(self, request: Request) -> Response:
        call = Call(
            request.headers["Host"].partition(":")[0],
            request.method,
            request.target,
            request.headers,
            b"".join(request.body),
            time.time() + self.clock_offset,
        )
        self.calls.append(call)
        if call.host in self._gates:
            self._gates[call.host].wait()
        try:
            queued = self._queued[call.host]
            response = queued.pop(0) if queued else self._handlers[call.host](call)
        except Refused as refused:
            response = refused.response
        response.headers["Date"] = formatdate(call.now, usegmt=True)
        return response
