"""What the tests of the service's store share."""

from __future__ import annotations

import contextlib
import hashlib
import json
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.postgres import Database
from harness.service import Replica, Service
from harness.world import wait_until
from standins.forge import Forge, Token
from standins.forge.forge import Reply

LISTINGS = ("leases", "blocks", "approvals", "status")


def sha256(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Site(Service):
    """A service for acme/api and acme/web whose operator is "root". Limits last for an hour."""

    def __init__(self, root: Path, forge: Forge) -> None:
        super().__init__(root, forge.authority)
        self.forge = forge
        self.database: Database | None = None
        self.api, self.web = forge.add_repo("acme/api"), forge.add_repo("acme/web")
        self.use_forge(forge)
        self.settings(operators=[{"issuer": self.issuer.url, "subject": "root*"}])
        self.limits()

    def limits(self, **limits: int | str) -> None:
        self.settings(limits={"per": "1h", **limits})

    def new_key(self) -> str:
        return f"file:{self.world.write('keys/' + secrets.token_hex(4), secrets.token_hex(32), 0o600)}"

    def use_database(self, database: Database) -> None:
        self.database = database
        url = self.world.write("keys/database", database.url + "\n", 0o600)
        self.settings(database=f"file:{url}", seal_keys=[self.new_key()])

    def log(self, event: str | None = None) -> list[dict[str, Any]]:
        return self.database.log(event) if self.database else super().log(event)

    def ask(
        self, who: str = "alice", repo: str = "acme/api", at: Replica | None = None, **form: Any
    ) -> Reply:
        token = self.issuer.token(sub=who, **form.pop("claims", {}))
        return (at or self).exchange(token, resource=f"https://{self.forge.host}/{repo}", **form)

    def borrow(
        self, who: str = "alice", repo: str = "acme/api", at: Replica | None = None, **form: Any
    ) -> Token:
        """The forge's side of the token."""
        reply = self.ask(who, repo, at, **form)
        assert reply.status == 200, (reply, self.log("deny"))
        return next(token for token in self.forge.tokens if token.value == reply.json()["access_token"])

    def give_back(self, token: Token, at: Replica | None = None) -> Reply:
        return (at or self).request("POST", "/v1/revoke", form={"token": token.value})

    def operate(self, action: str, at: Replica | None = None, by: str = "root", **arguments: Any) -> Reply:
        bearer = self.issuer.token(sub=by)
        if action not in LISTINGS:
            return (at or self).request("POST", f"/v1/admin/{action}", body=arguments, bearer=bearer)
        query = "?" + urlencode(arguments) if arguments else ""
        return (at or self).request("GET", f"/v1/admin/{action}{query}", bearer=bearer)

    def admin(self, action: str, at: Replica | None = None, **arguments: Any) -> Any:
        """It must succeed. Of a listing, its entries."""
        reply = self.operate(action, at, **arguments)
        assert reply.status == 200, reply
        return reply.json().get(action, reply.json())

    def admin_repeatedly(self, action: str, bodies: list[dict[str, str]]) -> None:
        """On one connection, which is much quicker."""
        headers = {
            "Authorization": f"Bearer {self.issuer.token(sub='root')}",
            "Content-Type": "application/json",
        }
        with contextlib.closing(self.connect()) as connection:
            for body in bodies:
                connection.request("POST", f"/v1/admin/{action}", json.dumps(body), headers)
                response = connection.getresponse()
                assert response.read() and response.status == 200

    def revocation(self, token: Token, outcome: str = "revoked") -> dict[str, Any]:
        """Waits for its record."""
        wanted = {"token_sha256": sha256(token.value), "outcome": outcome}.items()
        if outcome == "revoked":
            self.forge.wait_for(lambda: token.revoked, 60)
        return wait_until(lambda: [r for r in self.log("revoke") if wanted <= r.items()], "the record")[0]
