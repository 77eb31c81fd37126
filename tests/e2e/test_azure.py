"""The azure provider: the real azure-identity inside, and a stand-in for Entra outside."""

import json

from standins import pki
from standins.cloud.entra import CLIENT, TENANT

STORAGE, VAULT = "https://storage.azure.com", "https://vault.azure.net"
ASK = 'curl -s --fail-with-body -H "X-IDENTITY-HEADER: $IDENTITY_HEADER" "$IDENTITY_ENDPOINT?resource=%s"'

# Without the variables, azure-identity would look for the real metadata server.
AZURE_IDENTITY = """
import os, sys, time
assert os.environ["IDENTITY_ENDPOINT"].startswith("http://127.0.0.1:") and os.environ["IDENTITY_HEADER"]
from azure.identity import DefaultAzureCredential
for resource in sys.argv[1:]:
    token = DefaultAzureCredential().get_token(resource + "/.default")
    print(token.token, round((token.expires_on - time.time()) / 600))
"""


def test_azure_identity_gets_a_token_for_each_listed_resource_and_no_other(world, lending, clouds):
    lending.azure(resources=[STORAGE, VAULT])
    done = world.run(lending.client("python3"), "-c", AZURE_IDENTITY, STORAGE, VAULT, STORAGE + "/",
                     "https://management.azure.com")
    storage, vault = clouds.entra.tokens
    assert list(clouds.entra.tokens.values()) == [f"{STORAGE}/.default", f"{VAULT}/.default"]
    assert done.stdout.split() == [storage, "7", vault, "7", storage, "7"]
    assert "no grant of this run lists https://management.azure.com" in done.stderr and world.log("deny")

    issues = world.log("issue")
    assert [(issue["for"], issue["revocable"]) for issue in issues] == [(STORAGE, False), (VAULT, False)]
    assert "up to 1h30m, cannot be shortened or revoked" in done.stderr
    assert f"entra cannot revoke, so its loan stays valid until {issues[1]['expires_at']}" in done.stderr


def test_a_federated_assertion_needs_no_certificate(world, lending, clouds):
    lending.oidc()
    lending.azure({"key": None, "certificate": None, "source": "oidc:identity"})
    assert "no federated credential" in lending.refusal("sh", "-c", ASK % STORAGE, status=22)
    lending.publish()
    assert json.loads(world.sh(ASK % STORAGE, check=True).stdout)["access_token"] in clouds.entra.tokens


def test_only_the_whole_resource_and_the_right_client_match(world, lending):
    lending.azure()
    for asked in (
        STORAGE + ".other.test",
        STORAGE[:-1],
        STORAGE + "%00",
        f"{STORAGE}&client_id={TENANT}",
        "",
    ):
        assert "no grant of this run lists" in lending.refusal("sh", "-c", ASK % asked, status=22)
    world.sh(ASK % f"https%3A%2F%2Fstorage.azure.com&client_id={CLIENT}", check=True)


def test_refusals_give_cause_and_remedy(world, lending):
    other_key = world.write("keys/other.pem", pki.key_pem(pki.app_key("other")))
    for settings, words in [
        ({"key": f"file:{other_key}"}, "(AADSTS700027): it does not accept the certificate"),
        ({"client_id": TENANT}, "check client_id"),
        ({"certificate": f"file:{other_key}"}, "holds no PEM certificate"),
    ]:
        lending.azure(settings)
        assert words in lending.refusal("sh", "-c", ASK % STORAGE, status=22)


def test_a_token_of_a_day_is_lent_only_if_the_grant_says_so(world, lending, clouds):
    clouds.entra.life = 86400
    lending.azure()
    assert "beyond the grant's ttl" in lending.refusal("sh", "-c", ASK % STORAGE, status=22)
    lending.azure(ttl="24h")
    world.sh(ASK % STORAGE, check=True)


def test_an_assertion_for_another_audience_is_explained(world, lending):
    lending.oidc(audience="elsewhere")
    token = world.write("keys/token", world.run("stint-credential", "oidc", check=True).stdout)
    lending.azure({"key": None, "certificate": None, "source": f"web-identity:file:{token}"})
    assert "(AADSTS700212): no federated credential" in lending.refusal("sh", "-c", ASK % STORAGE, status=22)
