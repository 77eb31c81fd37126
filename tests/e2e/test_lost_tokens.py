"""A token that the issuer may have made, but that stint never got to keep, is on record as lost."""

import os
import signal
from urllib.parse import urlencode

import pytest

from faults.runs import GET
from harness import wait_until
from harness.postgres import Postgres
from harness.processes import descendants_named
from harness.service import FORM, exchange_form
from standins.forge import faults

WARNING = "github may have made a token for acme/api that reached nobody"


def held_at_its_first_use(forge):
    gate = faults.Gate()
    forge.queue("repositories", gate)
    return gate


@pytest.mark.parametrize("with_stint", [False, True])
def test_a_broker_that_is_killed_during_a_mint(world, forge, repo, with_stint):
    gate = held_at_its_first_use(forge)
    session = world.session()
    session.send(GET)
    assert gate.reached.wait(60)
    assert WARNING not in world.run("true").stderr
    (broker,) = descendants_named(session.process.pid, "stint-broker")
    for pid in [session.process.pid] * with_stint + [broker]:
        os.kill(pid, signal.SIGKILL)
    said = [session.end().stderr, world.run("true").stderr, world.run("true").stderr]
    assert [WARNING in text for text in said] == [not with_stint, with_stint, False]
    (lost,) = world.log("lost")
    assert (lost["run"], lost["provider"], lost["repo"]) == (world.log()[0]["run"], "github", "acme/api")


def test_an_answer_that_is_lost_before_a_retry_succeeds(world, forge, repo):
    forge.queue("mint", faults.disconnect(after_acting=True))
    assert WARNING in world.run("git", "fetch", check=True).stderr
    assert [token.revoked for token in forge.tokens] == [False, True] and len(world.log("lost")) == 1


@pytest.mark.parametrize(
    "route, fault", [("mint", faults.status(422)), ("installation", faults.disconnect())]
)
def test_a_refusal_or_a_fault_before_the_mint_loses_nothing(world, forge, repo, route, fault):
    forge.always(route, fault)
    assert WARNING not in world.sh(GET).stderr
    assert world.log("deny") and not world.log("lost") and not list((world.state / "outstanding").iterdir())


def test_nothing_is_minted_that_could_not_be_reported(world, forge, repo):
    world.write(world.state / "outstanding", "not a folder")
    assert world.sh(GET).stdout == "quit=1\n" and forge.requests == []


def test_a_note_that_a_crash_left_empty_is_removed_once_it_is_old(world):
    new, old = (world.write(world.state / "outstanding" / name, "") for name in ("new", "old"))
    os.utime(new, (2**32, 2**32))
    os.utime(old, (0, 0))
    world.run("true", check=True)
    assert new.exists() and not old.exists()


def kill_during_a_mint(site, forge):
    gate = held_at_its_first_use(forge)
    connection = site.connect()
    form = urlencode(exchange_form(site.issuer.token(sub="alice")))
    connection.request("POST", "/v1/token", form, {"Content-Type": FORM})
    assert gate.reached.wait(60)
    site.kill()
    connection.close()


def check_lost(site):
    (lost,) = wait_until(lambda: site.log("lost"), "the record")
    assert (lost["repo"], lost["requester"]["subject"]) == ("acme/api", "alice") and lost["request"]


def test_a_service_that_is_killed_during_a_mint_reports_it_at_its_next_start(site, forge):
    site.start()
    site.borrow("bob")
    kill_during_a_mint(site, forge)
    site.start()
    check_lost(site)


def test_another_replica_reports_the_mint_of_a_killed_one(site, forge):
    with Postgres() as postgres:
        site.use_database(postgres.create())
        site.start()
        other = site.replica()
        site.borrow("bob", at=other)
        kill_during_a_mint(site, forge)
        check_lost(site)
        other.stop()
