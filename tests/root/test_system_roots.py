"""The machine's whole bundle of root certificates, which tests/e2e is spared."""

import re
from pathlib import Path

from harness.commands import PUSH

BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")


def certificates(text):
    return set(re.findall("-----BEGIN CERTIFICATE-----[^-]*", text))


def test_broker_gateway_and_git_find_their_root_among_the_machines_and_all_are_trusted_inside(world, forge):
    world.use_forge(forge, deliver=None)
    repo = world.checkout(forge)
    inside = certificates(world.sh(f"{PUSH} && cat $SSL_CERT_FILE", check=True).stdout)
    machines = certificates(BUNDLE.read_text())
    assert repo.ref("agent/x") and len(machines) > 50
    assert inside > machines | certificates(forge.authority.pem)
