"""`stint serve`, in a world of its own, so that a client's world holds none of its keys.

    with Service(tmp_path / "service", forge.authority) as service:
        service.use_forge(forge)
        forge.add_repo("acme/api")
        service.start()
        assert service.exchange(service.issuer.token()).status == 200
"""

from __future__ import annotations

import contextlib
import http.client
import json
import re
import signal
import socket
import ssl
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.world import BIN, PATIENCE_S, World, check_sanitizers, wait_until
from standins import openapi, pki
from standins.forge import Forge
from standins.forge.forge import Reply
from standins.issuer import AUDIENCE, Issuer, given

DESCRIPTION_FILE = Path(__file__).parents[2] / "docs" / "openapi.json"
DESCRIPTION = openapi.Description(DESCRIPTION_FILE)
DESCRIBED = json.loads(DESCRIPTION_FILE.read_text())["paths"]
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
JWT = "urn:ietf:params:oauth:token-type:jwt"
FORM = "application/x-www-form-urlencoded"
RESOURCE = "https://forge.test/acme/api"


def exchange_form(token: str | None, **parameters: Any) -> dict[str, Any]:
    """A parameter given as None is left out."""
    subject = {"subject_token": token, "subject_token_type": JWT} if token else {}
    return given({"grant_type": EXCHANGE, **subject, "resource": RESOURCE, **parameters})


class Replica:
    """One process. Each reply to a route of the OpenAPI file is checked against it."""

    def __init__(self, world: World, authority: pki.Authority) -> None:
        self.world = world
        self.authority = authority
        self.tls: ssl.SSLContext | None = authority.client_context()
        self.process: subprocess.Popen[str] | None = None
        self.port = 0
        self._said = world.root / f"stderr.{id(self)}"

    def said(self) -> str:
        """Its stderr so far."""
        return self._said.read_text(errors="replace")

    def start(self, *prefix: str, env: Mapping[str, str] | None = None) -> None:
        with self._said.open("w") as stderr:
            process = self.process = self.world.spawn(*prefix, BIN / "stint", "serve", env=env, stderr=stderr)
        wait_until(
            lambda: "listening on" in self.said() or process.poll() is not None, "the service to listen"
        )
        found = re.search(r"listening on \S+:(\d+)", self.said())
        assert found, self.said()
        self.port = int(found[1])

    def signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    def reload(self) -> str:
        """SIGHUP. Returns what it said, which has "reloaded" or "kept the old"."""
        before = len(self.said())
        self.signal(signal.SIGHUP)
        wait_until(lambda: re.search("(reloaded|kept the old).*\n", self.said()[before:]), "the reload")
        return self.said()[before:]

    def wait(self) -> int:
        assert self.process
        status = self.world.finish(self.process).returncode
        self.process = None
        check_sanitizers(self.said())
        return status

    def stop(self) -> None:
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.said()

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.wait()

    @property
    def connect_to(self) -> dict[str, str]:
        """For a client's `network.connect_to`."""
        return {f"{AUDIENCE}:443": f"127.0.0.1:{self.port}"}

    def dial(self, tls: ssl.SSLContext | None = None) -> socket.socket:
        sock = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tls = tls or self.tls
        return tls.wrap_socket(sock, server_hostname=AUDIENCE) if tls else sock

    def connect(self, tls: ssl.SSLContext | None = None) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(AUDIENCE)
        connection.sock = self.dial(tls)
        return connection

    def request(
        self,
        method: str,
        path: str,
        *,
        form: Mapping[str, Any] | None = None,
        body: Any = None,
        bearer: str | None = None,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> Reply:
        """`body` is sent as JSON."""
        kind = FORM if form is not None else "application/json" if body is not None else None
        payload = urlencode(form, doseq=True) if form is not None else json.dumps(body) if kind else None
        fields = given(
            {"Content-Type": kind, "Authorization": bearer and f"Bearer {bearer}", **(headers or {})}
        )
        with contextlib.closing(self.connect(tls)) as connection:
            connection.request(method, path, payload, fields)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        route = path.partition("?")[0]
        described = DESCRIBED.get(route, {}).get(method.lower())
        if described and reply.headers.get_content_type() == "text/plain":
            assert "text/plain" in described["responses"][str(reply.status)]["content"]
        elif described and reply.status != 404:
            assert not (faults := DESCRIPTION.mismatches(method, route, reply.status, reply.body)), (
                faults,
                reply,
            )
        return reply

    def loans(self, token: str | None, resource: str = RESOURCE, tls: ssl.SSLContext | None = None) -> Reply:
        return self.request("GET", f"/v1/loans?{urlencode({'resource': resource})}", bearer=token, tls=tls)

    def metric(self, sample: str) -> float:
        """By its name and labels, as /metrics spells them. 0 if it is not there."""
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{sample} "))

    def exchange(self, token: str | None, tls: ssl.SSLContext | None = None, **parameters: Any) -> Reply:
        """POST /v1/token, by default for acme/api."""
        return self.request("POST", "/v1/token", form=exchange_form(token, **parameters), tls=tls)


class Service(Replica):
    """The first replica, with the policy and a stand-in issuer that the policy lists.

    Leaving the `with` block stops every replica, which must exit cleanly.
    """

    url = f"https://{AUDIENCE}"

    def __init__(self, root: Path, authority: pki.Authority) -> None:
        super().__init__(World(root), authority)
        self.replicas: list[Replica] = [self]
        self.issuers: list[Issuer] = []
        self.ca_file = self.world.write("tls/ca.pem", authority.pem)
        certificate, key = authority.issue(AUDIENCE, "127.0.0.1")
        self.certificate_file = self.world.write("tls/service.crt", certificate)
        self.tls_key_file = self.world.write("tls/service.key", key, 0o600)
        self.settings(listen="127.0.0.1:0", domain=AUDIENCE)
        self.settings(tls={"cert": self.certificate_file, "key": f"file:{self.tls_key_file}"})
        self.world.policy(network={"ca_file": self.ca_file})
        self.issuer = self.add_issuer()
        self.anyone = {"issuer": self.issuer.url, "subject": "*"}

    def __enter__(self) -> Service:
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self.world.close)
            for issuer in self.issuers:
                cleanup.callback(issuer.close)
                issuer.gate.set()
            for replica in self.replicas:
                if replica.process:
                    cleanup.callback(replica.stop)

    def policy(self) -> Any:
        return self.world.read_policy()

    def settings(self, **keys: Any) -> None:
        """Sets keys under `service`. One given as None is removed."""
        policy = self.policy()
        policy["service"] = given({**policy.get("service", {}), **keys})
        self.world.write(self.world.policy_file, json.dumps(policy, indent=1, default=str))

    def reach(self, connect_to: Mapping[str, str]) -> None:
        self.world.reach(connect_to)

    def add_issuer(
        self, host: str = "login.test", alg: str = "ES256", listed: bool = True, **keys: Any
    ) -> Issuer:
        issuer = Issuer(self.authority, host, alg)
        self.issuers.append(issuer)
        self.reach(issuer.connect_to)
        if listed:
            self.settings(issuers=[*self.policy()["service"].get("issuers", []), {"url": issuer.url, **keys}])
        return issuer

    def grant(self, **keys: Any) -> dict[str, Any]:
        """A grant that lets anyone from the issuer write to acme/*. A key given as None is left out."""
        usual = {"provider": "github", "who": self.anyone, "repos": ["acme/*"]}
        return given({**usual, "permissions": {"contents": "write"}, **keys})

    def use_forge(self, forge: Forge, provider: Mapping[str, Any] | None = None, **grant: Any) -> None:
        """Adds the forge's App as `github`, and makes grant(**grant) the only one."""
        known = self.policy()["network"]["connect_to"]
        self.world.use_forge(forge, provider)
        self.world.policy(grants=[self.grant(**grant)])
        self.reach(known)

    def replica(self) -> Replica:
        """Starts another process with the same policy."""
        self.replicas.append(Replica(self.world, self.authority))
        self.replicas[-1].start()
        return self.replicas[-1]

    def log(self, event: str | None = None) -> list[dict[str, Any]]:
        return self.world.log(event)

    def refusal(self, reply: Reply) -> dict[str, Any]:
        """The `deny` record of a refused request, from the local log."""
        request = reply.headers["X-Request-Id"]
        found = wait_until(lambda: [r for r in self.log("deny") if r.get("request") == request], "the record")
        return found[0]

    def use_signer(self, **grant: Any) -> None:
        """Adds an `oidc` provider as `signer`, which needs no server, with the only grant."""
        key = self.world.write("keys/signer.pem", pki.key_pem(pki.app_key()), 0o600)
        usual = {
            "provider": "signer",
            "repos": ["forge.test/acme/*"],
            "audience": "vault",
            "permissions": None,
        }
        self.world.policy(
            providers={"signer": {"type": "oidc", "issuer": "https://id.test", "key": f"file:{key}"}},
            grants=[self.grant(**{**usual, **grant})],
        )
