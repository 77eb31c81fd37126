"""The scene in which `stint serve` lends, with local files or with a database."""

from __future__ import annotations

import contextlib
import http.client
import json
import signal
import ssl
from dataclasses import dataclass

from faults.scene import Record, Scene, Trouble, check_recorded
from harness.store import Site
from harness.world import wait_until
from standins.forge import Token

BROKEN = (ConnectionError, ssl.SSLError, http.client.HTTPException)
OUT_OF_MEMORY = 125


@dataclass
class Minted:
    token: Token
    caller: str
    released: bool


class ServiceScene(Scene):
    """Each play has a caller of its own. The service is started again whenever it has died."""

    roles = ("broker",)
    victims = ("all",)
    routes = ("mint", "repositories", "revoke")  # It remembers the installation.

    def __init__(self, site: Site) -> None:
        super().__init__(site.world, site.forge)
        self.site = site
        self.plays = 0
        self.live: list[Minted] = []
        self.losers: set[str] = set()
        self._seq = 0
        site.limits(requests=10**6, mints=10**6, app_mints=10**6)
        self.start()
        assert self.lend(site.issuer.token(sub="first"))

    def start(self) -> None:
        self.site.start(env=self.injector.env)
        assert self.site.process
        self.leader = self.site.process.pid

    def lend(self, identity: str) -> str | None:
        """Borrows a token and gives it back, as far as that goes."""
        token = None
        with contextlib.suppress(*BROKEN):
            token = self.site.exchange(identity).json().get("access_token")
            if token:
                self.site.request("POST", "/v1/revoke", form={"token": token})
        return token

    def new_records(self) -> list[Record]:
        if self.site.database:
            lines = self.site.database.sql(f"SELECT line FROM stint_log WHERE seq > {self._seq} ORDER BY seq")
            records = [json.loads(line) for line in lines]
            self._seq += len(records)
        else:
            records = super().new_records()
        self.losers.update(each["requester"]["subject"] for each in records if each["event"] == "lost")
        return records

    def _lends_again(self, caller: str) -> bool:
        assert self.site.process
        if self.site.process.poll() is not None:
            assert self.site.wait() in (-signal.SIGKILL, OUT_OF_MEMORY), self.site.said()
            self.check_no_crash(self.site.said())
            self.check_nothing_is_left()
            self.start()
        return self.lend(self.site.issuer.token(sub=caller)) is not None

    def play(self, trouble: Trouble) -> None:
        self.plays += 1
        caller, before = f"caller-{self.plays}", len(self.forge.tokens)
        with trouble:
            given = self.lend(self.site.issuer.token(sub=caller))
        tokens = self.forge.tokens[before:]
        check_recorded([token for token in tokens if token.value == given], self.new_records())
        wait_until(lambda: self._lends_again(f"next-{self.plays}"), "the next loan")
        self.live += [Minted(token, caller, token.value == given) for token in tokens]
        self.forge.tokens[:] = [token for token in self.forge.tokens if not token.revoked]
        self.forge.requests.clear()

    def _is_settled(self) -> bool:
        self.new_records()
        return all(
            each.token.revoked or (not each.released and each.caller in self.losers) for each in self.live
        )

    def finish(self) -> None:
        """A token is revoked when the leases are, or else it reached nobody and is on record as lost."""
        self.site.admin("revoke", all=True)
        wait_until(self._is_settled, "every live token to be reported")
        self.fates.update("revoked" if each.token.revoked else "lost" for each in self.live)
        self.live.clear()
        if self.site.database:
            lines = self.site.database.sql("SELECT line FROM stint_log ORDER BY seq")
            self.world.stint("log", "verify", "-", input="\n".join([*lines, ""]), check=True)
        else:
            super().finish()
