"""The scenes in which a run's broker lends: by the helper, by the gateway, and with no sandbox."""

from __future__ import annotations

import abc
import contextlib
import shutil

from faults.injector import BUILT
from faults.scene import Record, Scene, Trouble, check_recorded
from harness.processes import descendants
from harness.standing import Standing, read_until
from harness.store import sha256
from harness.world import BIN, Run, World
from standins.forge import Forge, Token

GET = r"printf 'protocol=https\nhost=forge.test\npath=acme/api\n\n' | git-credential-stint get"
# Reading the bundle of roots would take curl longer than all the rest.
CALL = "curl -fsS --insecure https://forge.test/api/v3/repos/acme/api"
SANDBOX = ("stint", "stint-keeper", "stint-recorder", "init", "stint-broker")


class BrokerScene(Scene):
    @abc.abstractmethod
    def lend(self, trouble: Trouble) -> Run:
        """The client's output, with all that stint said."""

    @abc.abstractmethod
    def lend_plainly(self) -> Run:
        """The same with nothing injected."""

    def released(self, done: Run) -> list[Token]:
        """The tokens that the client was given, or that the gateway sent for it."""
        sent = [each.headers.get("Authorization", "") for each in self.forge.requests_to("repo")]
        return [token for token in self.forge.tokens if token.value in done.stdout + "".join(sent)]

    def play(self, trouble: Trouble) -> None:
        done = self.lend(trouble)
        self.check_no_crash(done.stderr)
        self.check_nothing_is_left()
        released, tokens, records = self.released(done), self.take_tokens(), self.new_records()
        check_recorded(released, records)

        after = self.lend_plainly()
        assert len(self.released(after)) == 1 and after.returncode == 0, f"the next run: {after}"
        assert all(token.revoked for token in self.take_tokens())
        records += self.new_records()
        for token in tokens:
            fate = self._fate(token, token in released, records, after.stderr)
            assert fate, f"a live token is not reported:\n{done.stderr}{after.stderr}"
            assert token.value not in done.stderr + after.stderr + str(records)
            self.fates[fate] += 1
        shutil.rmtree(self.world.state / "outstanding")

    @staticmethod
    def _fate(token: Token, released: bool, records: list[Record], said_later: str) -> str | None:
        if token.revoked:
            return "revoked"
        if f"SHA-256 {sha256(token.value)[:12]}" in said_later:
            return "warned of"
        return "lost" if not released and any(record["event"] == "lost" for record in records) else None


class RunScene(BrokerScene):
    deliver: str
    client: str

    def __init__(self, world: World, forge: Forge) -> None:
        super().__init__(world, forge)
        world.use_forge(forge, deliver=self.deliver)
        world.checkout(forge)

    def lend(self, trouble: Trouble) -> Run:
        """The trouble starts once the command runs, and lasts until the last process has gone."""
        script = f"echo ready; read go; {self.client}"
        process = self.world.spawn(BIN / "stint", "run", "sh", "-c", script, env=self.injector.env)
        read_until(process.stdout, "ready")
        self.leader = process.pid
        self.family.update(descendants(process.pid))
        with trouble:
            return self.world.finish(process)

    def lend_plainly(self) -> Run:
        return self.world.sh(self.client)


class HelperScene(RunScene):
    deliver, client = "token", GET
    roles = ("stint", "broker")
    victims = (*SANDBOX, "git-credential-stint", "all")


class GatewayScene(RunScene):
    deliver, client = "proxy", CALL
    roles = ("stint", "broker", "gateway")
    victims = (*SANDBOX, "stint-gateway", "curl", "all")


class StandingScene(BrokerScene):
    """Out here the helper can load the library. The broker's own calls are those of a run's."""

    roles = ("helper",)
    victims = ("stint", "stint-broker", "all")

    def __init__(self, world: World, forge: Forge, standing: Standing) -> None:
        super().__init__(world, forge)
        self.standing = standing
        world.use_forge(forge)
        forge.add_repo("acme/api")

    def _lend(self, trouble: Trouble, env: dict[str, str]) -> Run:
        process = self.world.spawn(BIN / "stint", "broker", env=env)
        greeting = read_until(process.stderr, "lending on")
        self.leader = process.pid
        self.family.update(descendants(process.pid))
        with trouble:
            request = self.standing.request("acme/api")
            asked = self.world.outside(BUILT / "dynamic-helper", "get", input=request, env=env)
            ended = self.standing.stop(process)
        return Run(asked.args, asked.returncode, asked.stdout, greeting + asked.stderr + ended.stderr)

    def lend(self, trouble: Trouble) -> Run:
        return self._lend(trouble, self.injector.env)

    def lend_plainly(self) -> Run:
        return self._lend(contextlib.nullcontext(), {})
