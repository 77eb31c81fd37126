"""Signing keys that stay in a PKCS#11 token (a real SoftHSM) or in AWS KMS (a stand-in)."""

import glob
import json
import shutil

import pytest

from standins import pki
from standins.cloud.aws import KMS
from standins.wire import json_response

AZURE = ('curl -sf -H "X-IDENTITY-HEADER: $IDENTITY_HEADER" '
         '"$IDENTITY_ENDPOINT?resource=https://storage.azure.com"')
GOOGLE = ("curl -sf -H 'Metadata-Flavor: Google' "
          "http://$GCE_METADATA_HOST/computeMetadata/v1/instance/service-accounts/default/token")
MODULE = glob.glob("/usr/lib*/**/libsofthsm2.so")[0]
PIN = "dummy-pin"


def in_token(world, module=MODULE, token="My%20Token", label="signing"):
    """A reference to the key that softhsm holds."""
    return f"pkcs11:token={token};object={label}?module-path={module}&pin-source=file:{world.home}/keys/pin"


@pytest.fixture
def softhsm(world):
    (world.home / "tokens").mkdir()
    settings = f"directories.tokendir = {world.home}/tokens\nlog.level = ERROR\n"
    world.env["SOFTHSM2_CONF"] = str(world.write("softhsm.conf", settings))
    world.write("keys/pin", PIN + "\n")
    key = world.write("import.pem", pki.key_pem(pki.app_key(), pkcs8=True))
    for args in (["--init-token", "--free", "--label", "My Token", "--so-pin", PIN],
                 ["--import", key, "--token", "My Token", "--label", "signing", "--id", "01"]):
        world.outside("softhsm2-util", *args, "--pin", PIN, check=True)
    key.unlink()


@pytest.fixture(params=["pkcs11", "aws-kms"])
def key(request, world, clouds):
    if request.param == "pkcs11":
        request.getfixturevalue("softhsm")
        return in_token(world)
    world.env |= clouds.aws.login.variables
    return f"aws-kms:{clouds.aws.kms_arn}"


def test_the_key_signs_for_every_cloud(world, lending, clouds, key):
    lending.oidc({"key": key}, audience="service")
    lending.publish()
    lending.azure({"key": key})
    lending.gcp({"key": key, "key_account": clouds.google.key_account})
    done = world.sh(f"{AZURE} >&2 & {GOOGLE} >&2 & stint-credential oidc; wait", check=True)
    assert clouds.verify(done.stdout.strip(), "service") and clouds.entra.tokens and clouds.google.tokens


def test_the_key_signs_for_a_github_app(world, forge, repo, clouds, key):
    world.use_forge(forge, {"key": key})
    world.key_file.unlink()
    both = world.write("both.pem", forge.authority.pem + clouds.authority.pem)
    world.policy(network={"ca_file": both, "connect_to": forge.connect_to | clouds.network["connect_to"]})
    world.run("git", "fetch", check=True)


def test_a_key_that_wants_the_pin_for_each_signature_signs(world, lending, clouds, softhsm):
    world.outside("pkcs11-tool", "--module", MODULE, "--token-label", "My Token", "--pin", PIN,
                  "--keypairgen", "--key-type", "rsa:2048", "--label", "card", "--always-auth", check=True)
    lending.oidc({"key": in_token(world, label="card")}, audience="service")
    lending.publish()
    assert clouds.verify(world.run("stint-credential", "oidc", check=True).stdout.strip(), "service")


def test_a_module_is_not_loaded_before_first_use(world, lending, softhsm):
    lending.oidc({"key": in_token(world, module=lending.key_file)}, audience="service")
    run = world.session()
    assert world.log("deny") == []
    assert "as a PKCS#11 module; correct module-path" in run.sh("stint-credential oidc").stdout


def test_a_wrong_pin_is_tried_once(world, lending, softhsm):
    lending.oidc({"key": in_token(world)}, audience="service")
    world.write("keys/pin", "wrong-pin")
    run = world.session()
    said = run.sh("stint-credential oidc").stdout
    assert "refused the PIN, and" in said and "wrong-pin" not in said
    world.write("keys/pin", PIN)
    assert "refused the PIN before" in run.sh("stint-credential oidc").stdout
    world.run("stint-credential", "oidc", check=True)


def test_a_wrong_pin_is_not_tried_again_for_another_key_in_the_token(world, lending, clouds, softhsm):
    lending.oidc({"key": in_token(world)}, audience="service")
    second = {"type": "oidc", "issuer": clouds.issuer, "key": in_token(world, label="second")}
    lending.add("second", second, {"audience": "service"})
    world.write("keys/pin", "wrong-pin")
    said = world.sh("stint-credential oidc identity; stint-credential oidc second").stderr
    assert (said.count("refused the PIN, and"), said.count("refused the PIN before")) == (1, 1)


def test_a_missing_token_or_key_says_which(world, lending, softhsm):
    for reference, words in [(in_token(world, token="Other"), "correct token="),
                             (in_token(world, label="other"), "correct object=")]:
        lending.oidc({"key": reference}, audience="service")
        assert words in lending.refusal("stint-credential", "oidc")


def test_neither_module_nor_pin_is_within_a_sandboxs_reach(world, lending, softhsm):
    (folder := world.home / "modules").mkdir()
    lending.oidc({"key": in_token(world, module=shutil.copy(MODULE, folder))}, audience="service")
    world.run("stint-credential", "oidc", flags=["--read", folder], check=True)
    assert "could change a key's module" in lending.refusal("true", flags=["--write", folder], status=125)
    assert "could read a key" in lending.refusal("true", flags=["--read", world.home / "keys"], status=125)

    world.run(
        "true", flags=["--config", world.write("other.yaml", "version: 1"), "--write", folder], check=True
    )
    assert "where a sandbox has been able to write" in lending.refusal("true", status=125)


def test_kms_takes_its_own_source_and_explains_a_refusal(world, lending, clouds):
    user = clouds.aws.user
    login = world.write("keys/login", json.dumps({"Version": 1, "AccessKeyId": user.id,
                                                  "SecretAccessKey": user.secret}))
    lending.oidc({"key": f"aws-kms:{clouds.aws.kms_arn}?source=command:cat {login}"}, audience="service")
    world.run("stint-credential", "oidc", check=True)
    assert "could read" in lending.refusal("true", flags=["--read", login], status=125)
    clouds.queue(KMS, json_response(400, {"__type": "com.amazonaws.kms#AccessDeniedException"}))
    assert "allow the source kms:Sign" in lending.refusal("stint-credential", "oidc")


def test_such_a_key_cannot_stand_for_a_secret_that_is_read(lending, clouds):
    lending.azure({"certificate": f"aws-kms:{clouds.aws.kms_arn}"})
    assert "can only sign" in lending.refusal("true", status=125)
