"""The wall clock is stepped while a loan is out. The issuer's clock stays right."""

import contextlib
import time

import pytest

from faults.injector import Injector
from faults.runs import GET
from faults.sweeps import staged
from standins.forge import faults

HOURS = 3 * 3600
both_ways = pytest.mark.parametrize("step", [HOURS, -HOURS], ids=["forward", "back"])


@pytest.fixture
def clock(tmp_path):
    return Injector(tmp_path)


def answer(session):
    return dict(line.split("=", 1) for line in session.sh(GET, check=True).stdout.splitlines())


@both_ways
@pytest.mark.parametrize("name", ["helper", "gateway"])
def test_a_step_during_a_mint(name, step):
    with staged(name) as scene:

        def step_and_answer(call, proceed):
            scene.injector.page.wall_s = step
            return proceed(call)

        scene.forge.queue("installation", step_and_answer)
        scene.play(contextlib.nullcontext())
    assert scene.fates == {"revoked": 1}


@both_ways
def test_a_lease_keeps_its_length_and_git_is_told_its_end_by_the_new_clock(world, forge, repo, clock, step):
    session = world.session(env=clock.env)
    before = answer(session)
    clock.page.wall_s = step
    after = answer(session)
    assert after["password"] == before["password"]
    assert int(after["password_expiry_utc"]) == pytest.approx(
        int(before["password_expiry_utc"]) + step, abs=2
    )

    clock.page.elapsed_s = 21 * 60
    assert answer(session)["password"] != before["password"]
    forge.wait_for(lambda: forge.tokens[0].revoked)
    assert "issued 2 tokens, revoked 2" in session.end().stderr


@both_ways
def test_the_warning_of_a_live_token_lasts_as_long_as_the_token(world, forge, repo, clock, step):
    forge.always("revoke", faults.status(500))
    world.sh(GET, check=True)
    clock.page.wall_s = step
    assert "was not revoked" in world.run("true", env=clock.env).stderr
    clock.page.wall_s += 3700
    clock.page.elapsed_s = 3700
    assert "was not revoked" not in world.run("true", env=clock.env).stderr


def test_a_step_does_not_hide_a_loan_that_cannot_be_revoked(world, lending, clock):
    lending.aws()
    session = world.session(env=clock.env)
    header = '"Authorization: $AWS_CONTAINER_AUTHORIZATION_TOKEN"'
    session.sh(f"curl -fsS -H {header} $AWS_CONTAINER_CREDENTIALS_FULL_URI", check=True)
    clock.page.wall_s = HOURS
    assert "cannot revoke, so its loan stays valid until" in session.end().stderr


@both_ways
def test_the_service_revokes_by_the_end_of_the_ttl(site, forge, clock, step):
    site.use_forge(forge, ttl="2s")
    site.start(env=clock.env)
    token = site.borrow()
    clock.page.wall_s = step
    assert site.revocation(token)["reason"] == "ttl"


def test_the_service_keeps_its_time_over_a_step_back_and_a_restart(site, forge, clock):
    site.start(env=clock.env)
    token = site.borrow()
    clock.page.wall_s = -HOURS
    claims = {
        name: int(time.time()) - HOURS + later for name, later in (("iat", 0), ("nbf", 0), ("exp", 600))
    }
    for _ in range(2):
        reply = site.ask(claims=claims).json()
        assert reply["access_token"] == token.value and 0 < reply["expires_in"] <= 20 * 60 + 2
        site.stop()
        site.start(env=clock.env)
    clock.page.wall_s += 21 * 60
    clock.page.elapsed_s += 21 * 60
    assert site.revocation(token)["reason"] == "ttl"
