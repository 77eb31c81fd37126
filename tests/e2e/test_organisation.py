"""From `stint login` to a push from a sandbox, on a laptop that holds no key, through two replicas."""

import contextlib
import itertools
import select
import socket

import pytest

from harness import BIN, wait_until
from harness.keyring import start_keyring
from harness.postgres import Postgres
from harness.remote import admit_people, confirm, files_holding, use_service
from harness.store import Site
from standins.forge import Forge
from standins.sign_in import SignInServer
from standins.web import Listener

PUSH = "git commit -q --allow-empty -m change && git push origin HEAD:"


class Balancer(Listener):
    """Joins each connection to the next replica that is running."""

    def __init__(self, replicas):
        super().__init__(self._serve)
        self._turns = itertools.cycle(replicas)
        self.chosen = []

    def _serve(self, client):
        self.chosen.append(replica := next(each for each in self._turns if each.process))
        with socket.create_connection(("127.0.0.1", replica.port)) as server:
            while True:
                (source, *_), _, _ = select.select([client, server], [], [])
                if not (piece := source.recv(65536)):
                    return
                (server if source is client else client).sendall(piece)


@pytest.fixture
def organisation(tmp_path):
    with contextlib.ExitStack() as stack:
        people = stack.enter_context(SignInServer(tmp_path))
        forge = stack.enter_context(Forge(authority=people.authority))
        database = stack.enter_context(Postgres()).create()
        service = stack.enter_context(Site(tmp_path / "service", forge))
        service.use_forge(
            forge, who=admit_people(service, people), push=["refs/heads/agent/*"], otherwise="deny"
        )
        service.settings(operators=None)
        service.use_database(database)
        service.start()
        service.replica()
        wait_until(lambda: all(each.request("GET", "/readyz").status == 200 for each in service.replicas))
        yield people, forge, database, service, stack.enter_context(Balancer(service.replicas))


def test_from_login_to_a_push_through_two_replicas(world, organisation, tmp_path_factory):
    people, forge, database, service, balancer = organisation
    use_service(world, service, {"identity": None})
    world.reach({"sts.test:443": balancer.address})
    start_keyring(world, tmp_path_factory.mktemp("bus"))
    repo = service.api
    world.git("clone", "--quiet", "--no-local", repo.path, ".")
    world.git("remote", "set-url", "origin", repo.url)
    assert confirm(world, world.spawn(BIN / "stint", "login"), people, "developers-1").returncode == 0

    run = world.session()
    run.sh(PUSH + "agent/work", check=True)
    assert repo.ref("agent/work") == world.git("rev-parse", "HEAD")
    assert "rule push.listed" in run.sh(PUSH + "main").stdout
    # One replica minted the token for reading, and the other the one for writing. The second now dies.
    reader, writer = balancer.chosen[-2:]
    assert reader is not writer and [token.revoked for token in forge.tokens] == [False, False]
    writer.kill()
    assert run.end().returncode == 0 and [token.revoked for token in forge.tokens] == [True, True]

    hashes = [record["token_sha256"] for record in world.log("issue")]
    assert [(r["token_sha256"], r["requester"]["subject"]) for r in database.log("issue")] == [
        (each, "developers-1") for each in hashes
    ]
    wait_until(lambda: {record["token_sha256"] for record in database.log("revoke")} == set(hashes))
    key = forge.key_pem.splitlines()[1]
    assert files_holding(world, service.world.home, key) == [str(service.world.key_file)]
    for secret in [key, *(token.value for token in forge.tokens)]:
        assert files_holding(world, world.home, secret) == []
