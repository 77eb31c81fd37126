"""The certificates that programs inside trust."""

import re
from pathlib import Path

SYSTEM = Path("/etc/ssl/certs/ca-certificates.crt")


def certificates(text):
    return re.findall(r"^-----BEGIN CERTIFICATE-----$.*?^-----END CERTIFICATE-----$", text, re.M | re.S)


def test_the_bundle_has_the_roots_of_policy_gateway_and_system(world, forge):
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    bundle = world.sh(f'cmp "$SSL_CERT_FILE" {SYSTEM} && cat {SYSTEM}', check=True).stdout
    from_policy, from_gateway, *from_system = certificates(bundle)
    assert from_policy == forge.authority.pem.strip()
    assert from_system == certificates(SYSTEM.read_text()) and from_system and from_gateway not in from_system
