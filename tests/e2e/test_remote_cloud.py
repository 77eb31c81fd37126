"""`type: remote` for the clouds: the service holds every source, and the clients inside work as ever."""

import json

import pytest

from harness.remote import use_service
from harness.service import Service
from standins.cloud.aws import REGION
from standins.cloud.entra import CLIENT
from standins.cloud.fixtures import Lending

REGISTRY = f"123456789012.dkr.ecr.{REGION}.amazonaws.com"
STORAGE, VAULT = "https://storage.azure.com", "https://vault.azure.net"
AZURE = 'curl -s --fail-with-body -H "X-IDENTITY-HEADER: $IDENTITY_HEADER" "$IDENTITY_ENDPOINT?resource=%s"'
ACCOUNT = "$GCE_METADATA_HOST/computeMetadata/v1/instance/service-accounts/default/"
GOOGLE = f"curl -sf -H 'Metadata-Flavor: Google' {ACCOUNT}"


@pytest.fixture
def service(tmp_path, clouds):
    with Service(tmp_path / "service", clouds.authority) as made:
        yield made


@pytest.fixture
def central(service, clouds):
    made = Lending(service.world, clouds)
    service.reach(service.issuer.connect_to)
    return made


@pytest.fixture
def borrow(world, service):
    """Starts the service, and gives the client a remote provider and a grant."""
    world.git("init", "--quiet")
    world.git("remote", "add", "origin", "https://forge.test/acme/api")

    def write(provider, **grant):
        if not service.process:
            service.start()
        use_service(world, service, {"host": None, **provider}, **grant)

    return write


def test_an_aws_session_is_narrowed_by_the_service_and_lasts_no_longer_than_either_side_says(
    world, clouds, service, central, borrow
):
    policy = {
        "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::b/${repo}"}]
    }
    central.aws(who=service.anyone, ttl="1h", session_policy=policy, registries=[REGISTRY])
    borrow({"lends": "aws", "provider": "dev", "region": REGION}, ttl="20m", registries=[REGISTRY])
    done = world.run("stint-credential", "aws", check=True)
    (session,), (issue,) = clouds.aws.sessions, world.log("issue")
    assert session.terms["DurationSeconds"] == "1200" and ":::b/acme/api" in session.terms["Policy"]
    keys = json.loads(done.stdout)
    assert keys["AccessKeyId"] == issue["access_key_id"] == service.log("issue")[0]["access_key_id"]
    assert keys["SecretAccessKey"] not in world.log_file.read_text() and "cannot revoke" in done.stderr

    login = json.loads(world.run("docker-credential-stint", "get", input=REGISTRY, check=True).stdout)
    assert (login["Username"], login["Secret"]) == ("AWS", clouds.aws.registry_passwords[0])


def test_googles_clients_find_the_services_account(world, clouds, service, central, borrow):
    central.gcp(who=service.anyone)
    borrow(
        {"lends": "gcp", "provider": "google", "service_account": clouds.google.account, "project": "acme"}
    )
    token, email = world.sh(f"{GOOGLE}token && echo && {GOOGLE}email", check=True).stdout.splitlines()
    assert (json.loads(token)["access_token"], email) == (
        clouds.google.tokens[0].value,
        clouds.google.account,
    )


def test_an_azure_resource_must_be_listed_on_both_sides(world, clouds, service, central, borrow):
    central.azure(who=service.anyone, resources=[STORAGE])
    borrow({"lends": "azure", "provider": "entra", "client_id": CLIENT}, resources=[STORAGE, VAULT])
    assert json.loads(world.sh(AZURE % STORAGE, check=True).stdout)["access_token"] in clouds.entra.tokens
    assert world.sh(AZURE % VAULT).returncode != 0 and len(clouds.entra.tokens) == 1


def test_an_identity_token_and_a_provider_of_the_wrong_type(world, clouds, service, central, borrow):
    central.oidc(who=service.anyone, audience="vault.test")
    central.publish()
    borrow({"lends": "oidc", "provider": "identity"})
    token = world.run("stint-credential", "oidc", check=True).stdout.strip()
    assert clouds.verify(token, "vault.test")["repository"] == "acme/api"

    borrow({"lends": "aws", "provider": "identity", "region": REGION})
    assert "is not of type aws; correct lends" in world.run("stint-credential", "aws").stderr
