"""Once a token is revoked, no process of stint's has a copy. Each test first finds the live token."""

import pytest

from faults.memory import copies
from faults.runs import CALL, GET
from harness import wait_until
from harness.standing import Standing
from standins.forge import faults


def holders(pid, token):
    return {place.partition(":")[0] for place in copies(pid, token.value)}


def check_forgotten(pid, token):
    """The record of a revocation is written just before the token is freed."""
    assert token.revoked
    found = []
    try:
        wait_until(lambda: found.append(copies(pid, token.value)) or not found[-1])
    except TimeoutError:
        pytest.fail(f"copies remain in {found[-1]}")


def test_a_token_that_the_helper_delivered(world, forge, repo):
    session = world.session()
    # The recorder reads each program's arguments. The subshell that held the token is gone by the search.
    session.sh(f'git fetch && /bin/true "$({GET})"', check=True)
    (token,) = forge.tokens
    assert "stint-broker" in holders(session.process.pid, token)
    world.stint("revoke", "--all", check=True)
    check_forgotten(session.process.pid, token)


def test_tokens_that_the_gateway_delivered(world, forge, repo):
    """They end by their ttl, since `stint revoke` would replace the gateway."""
    world.use_forge(forge, deliver="proxy", ttl="1s")
    gate = faults.Gate()
    forge.queue("repo", gate)
    session = world.session()
    session.send(f"{CALL} >/dev/null &")
    assert gate.reached.wait(60)
    assert "stint-gateway" in holders(session.process.pid, forge.tokens[0])
    gate.open()
    # What git sends is in base64. Under load, a token this short-lived may end before it is used.
    wait_until(lambda: session.sh("git push -q origin HEAD:refs/heads/agent/x").returncode == 0)
    session.send("wait")
    forge.wait_for(lambda: all(token.revoked for token in forge.tokens))
    for token in forge.tokens:
        check_forgotten(session.process.pid, token)


def test_a_token_of_a_standing_broker(world, forge, repo):
    with Standing(world, forge) as standing:
        process = standing.start()
        standing.ask("acme/api")
        assert "stint-broker" in holders(process.pid, forge.tokens[0])
        world.stint("revoke", "--all", check=True)
        check_forgotten(process.pid, forge.tokens[0])
        standing.stop(process)


def test_a_token_of_the_service(site):
    site.start()
    token = site.borrow()
    assert site.borrow() is token and holders(site.process.pid, token)
    site.give_back(token)
    check_forgotten(site.process.pid, token)
