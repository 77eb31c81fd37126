"""The forge as tests see it."""

import contextlib
import http.client
import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any

import jwt

from .. import openapi, pki
from ..server import Server
from .call import Record
from .dispatch import Dispatcher
from .faults import Fault, Gate
from .routes import ROUTES
from .state import State

PATIENCE = 30.0


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Forge(State):
    """Plays `host`: github.com, SUB.ghe.com, or under any other name an Enterprise Server.

    Repositories, installations, tokens and the clock are described in State. Leaving the `with` block raises
    AssertionError if an answer did not fit GitHub's OpenAPI description, or if a handler crashed.
    """

    def __init__(
        self, host: str = "forge.test", *, check_schemas: bool = True, authority: pki.Authority | None = None
    ) -> None:
        description = openapi.github() if check_schemas else None
        super().__init__(host, Path(tempfile.mkdtemp(prefix="forge.")))
        self.authority = authority or pki.Authority()
        self.key_pem = pki.key_pem(self.key)
        self.ca_file = self.folder / "ca.pem"
        self.ca_file.write_text(self.authority.pem)
        # A test run by root may start stint as another user, who needs the CA but not the repositories.
        self.ca_file.chmod(0o644)
        self.folder.chmod(0o711)
        (self.folder / "repos").mkdir(mode=0o700)

        self._hosts = sorted({self.host, self.api_host, *(host for host, _ in self.stores)})
        self._gates: list[Gate] = []
        self._dispatcher = Dispatcher(self, description)
        self.requests: list[Record] = self._dispatcher.records

    def __enter__(self) -> "Forge":
        self._server = Server(self.authority.server_context(*self._hosts), self._hosts, self._dispatcher)
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)
        problems = self._dispatcher.mismatches + self._server.crashes
        if problems:
            raise AssertionError("\n".join(["the stand-in forge misbehaved:", *problems]))

    def stop(self) -> None:
        """Goes off the network. Repositories and records stay until the `with` block ends."""
        self.closing.set()
        for gate in self._gates:
            gate.open()
        self._server.close()

    @property
    def port(self) -> int:
        return self._server.port

    @property
    def connect_to(self) -> dict[str, str]:
        """For `network.connect_to` in a policy."""
        return {f"{host}:443": f"127.0.0.1:{self.port}" for host in self._hosts}

    @property
    def client_env(self) -> dict[str, str]:
        """The variables with which git, curl or gh reach the forge by its own name, without stint."""
        trust = dict.fromkeys(["GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "SSL_CERT_FILE"], str(self.ca_file))
        return trust | {"https_proxy": f"http://127.0.0.1:{self._server.proxy_port}", "no_proxy": ""}

    def queue(self, route: str, *faults: Fault) -> None:
        """The next requests to a route meet these, one each."""
        self._note_faults(route, *faults)
        self._dispatcher.queued[route].extend(faults)

    def always(self, route: str, fault: Fault) -> None:
        """Every request to a route meets this, once its queue is empty."""
        self._note_faults(route, fault)
        self._dispatcher.standing[route] = fault

    def clear_faults(self) -> None:
        """Undoes queue() and always()."""
        with self._dispatcher.changed:
            self._dispatcher.queued.clear()
            self._dispatcher.standing.clear()

    def requests_to(self, route: str) -> list[Record]:
        _check_route(route)
        return [record for record in self.requests if record.route == route]

    def wait_for(self, condition: Callable[[], object], timeout: float = PATIENCE) -> None:
        """Returns once `condition` holds. It is tried whenever a request arrives or is answered."""
        with self._dispatcher.changed:
            if not self._dispatcher.changed.wait_for(condition, timeout):
                seen = [(record.method, record.path, record.status) for record in self.requests[-10:]]
                raise AssertionError(f"still waiting after {timeout} s; the last requests were {seen}")

    def app_jwt(self, **claims: Any) -> str:
        """A JWT that the forge accepts, unless `claims` spoil it."""
        now = int(self.now())
        key: Any = self.key
        return jwt.encode({"iat": now - 60, "exp": now + 540, "iss": self.client_id} | claims, key, "RS256")

    def connect(self, host: str | None = None) -> http.client.HTTPSConnection:
        """A connection to one of the forge's names, by default the API's."""
        context = self.authority.client_context()
        proxy_port = self._server.proxy_port
        connection = http.client.HTTPSConnection("127.0.0.1", proxy_port, timeout=PATIENCE, context=context)
        connection.set_tunnel(host or self.api_host, 443)
        return connection

    def api(self, method: str, path: str, credential: str | None = None, body: Any = None) -> Reply:
        """Calls the REST API over HTTPS, with a token or a JWT. `path` is below the API's base."""
        headers = {"User-Agent": "stint-tests", "Accept": "application/vnd.github+json"}
        if credential:
            headers["Authorization"] = f"Bearer {credential}"
        payload = None if body is None else json.dumps(body)
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, self.api_base + path, payload, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def _note_faults(self, route: str, *faults: Fault) -> None:
        _check_route(route)
        self._gates += [fault for fault in faults if isinstance(fault, Gate)]


def _check_route(name: str) -> None:
    names = [route.name for route in ROUTES]
    if name not in names:
        raise ValueError(f"no route is called {name}; there are {', '.join(names)}")
