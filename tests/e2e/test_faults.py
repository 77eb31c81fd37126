"""A sample of each sweep of `./dev faults`. Every play checks the invariants of docs/faults.md."""

import os
import sys

import pytest

from faults import soak
from faults.injector import Kind
from faults.provider import misbehaving
from faults.sweeps import count_steps, spread, staged, strike, sweep
from harness.tools import BWRAP

SAMPLES = {
    "helper": [
        (Kind.ALLOCATION, "stint", 1),
        (Kind.ALLOCATION, "broker", 2),
        (Kind.OPENSSL, "broker", 1),
        (Kind.WRITE, "stint", None),
        (Kind.WRITE, "broker", 3),
        (Kind.DISK, None, 2),
        (Kind.RESET, None, 1),
    ],
    "gateway": [(Kind.ALLOCATION, "gateway", 1), (Kind.WRITE, "gateway", None), (Kind.GARBLE, None, 1)],
    "standing": [(Kind.ALLOCATION, "helper", 1), (Kind.WRITE, "helper", 2)],
    "service": [(Kind.ALLOCATION, "broker", 2), (Kind.WRITE, "broker", 2), (Kind.PAUSE, "all", 3)],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_call_that_fails(name):
    with staged(name) as scene:
        for kind, target, plays in SAMPLES[name]:
            assert sweep(scene, kind, target, plays).struck > 0, (kind, target)


def test_each_process_is_killed_during_a_mint():
    with staged("gateway") as scene:
        (middle,) = spread(count_steps(scene, Kind.PAUSE, None), 1)
        for victim in scene.victims:
            assert strike(scene, Kind.PAUSE, victim, middle), victim


@pytest.mark.parametrize(
    "name, route, misdeed, lasting, fate",
    [
        ("helper", "mint", "act, then stall", False, "lost"),
        ("helper", "revoke", "a portal's page", True, "warned of"),
        ("gateway", "mint", "act, then hang up", False, "lost"),
        ("service", "mint", "half of the answer", False, "lost"),
    ],
)
def test_a_provider_that_answers_wrongly(name, route, misdeed, lasting, fate):
    with staged(name) as scene:
        scene.play(misbehaving(scene, route, misdeed, lasting))
    assert scene.fates[fate] == 1


def test_a_disk_that_is_really_full(world):
    small = world.root / "small"
    small.mkdir()
    mount = [BWRAP, "--unshare-user", "--dev-bind", "/", "/", "--size", str(8 << 20), "--tmpfs", small]
    done = world.outside(*mount, sys.executable, "-m", "faults.full_disk", small, env=os.environ, check=True)
    assert done.stdout.split() == ["helper", "gateway", "service"]


@pytest.mark.parametrize("name", ["helper", "gateway", "service", "database"])
def test_a_short_soak_leaks_nothing(name):
    with staged(name) as scene:
        first, last = soak.soak(scene, mints=29, window=4)
    assert not soak.growth(first, last), (first, last)
