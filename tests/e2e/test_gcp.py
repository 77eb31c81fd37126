"""The gcp provider: the real google-auth inside, and stand-ins for Google outside."""

import json

import pytest

from standins.cloud.google import ACCOUNTS, CLUSTER, EXCHANGE, POOL, SCOPE, google_error
from standins.wire import json_response

METADATA = (
    "curl -s --fail-with-body -H 'Metadata-Flavor: Google' http://$GCE_METADATA_HOST/computeMetadata/v1/"
)
TOKEN = METADATA + "instance/service-accounts/default/token"

# Without the variables, google-auth would look for the real metadata server.
GOOGLE_AUTH = """
import json, os
assert all(os.environ[f"GCE_METADATA_{name}"].startswith("127.0.0.1:") for name in ("HOST", "IP", "ROOT"))
del os.environ["GOOGLE_CLOUD_PROJECT"]
import google.auth, google.auth.transport.requests
credentials, project = google.auth.default()
credentials.refresh(google.auth.transport.requests.Request())
print(json.dumps([credentials.token, credentials.service_account_email, project, credentials.valid]))
"""


def test_google_auth_gets_a_short_token_of_the_account(world, lending, clouds):
    lending.gcp()
    done = world.run(lending.client("python3"), "-c", GOOGLE_AUTH, check=True)
    (token,), (issue,) = clouds.google.tokens, world.log("issue")
    assert json.loads(done.stdout) == [token.value, clouds.google.account, "acme", True]
    assert (token.lifetime, token.scopes, issue["service_account"]) == ("900s", [SCOPE], token.account)
    assert f"google cannot revoke, so its loan stays valid until {issue['expires_at']}" in done.stderr
    assert "ya29" not in world.log_file.read_text()


@pytest.mark.parametrize("source", ["command", "oidc"])
def test_the_other_sources(world, lending, clouds, source):
    login = world.write("keys/login", clouds.google.sources[0] + "\n")
    lending.oidc()
    lending.publish()
    lending.gcp({"key": None} | ({"source": f"command:cat {login}"} if source == "command" else
                                 {"source": "oidc:identity", "audience": POOL}), ttl="5m")
    reply = json.loads(world.sh(TOKEN, check=True).stdout)
    assert reply["access_token"] == clouds.google.tokens[0].value and 240 < reply["expires_in"] <= 300


def test_only_the_token_within_the_boundary_is_lent(world, lending, clouds):
    condition = "resource.name.startsWith('projects/_/buckets/builds/objects/${repo}/')"
    lending.gcp(
        access_boundary=[{"bucket": "builds", "role": "roles/storage.objectViewer", "condition": condition}]
    )
    reply = json.loads(world.sh(TOKEN, check=True).stdout)
    _, narrow = clouds.google.tokens
    assert reply["access_token"] == narrow.value and narrow.boundary == [{
        "availableResource": "//storage.googleapis.com/projects/_/buckets/builds",
        "availablePermissions": ["inRole:roles/storage.objectViewer"],
        "availabilityCondition": {"expression": condition.replace("${repo}", "acme/api")}}]

    clouds.queue(EXCHANGE, google_error(400, "invalid_request"))
    said = lending.refusal("sh", "-c", TOKEN, status=22)
    assert "check access_boundary" in said and "ya29" not in said


def test_what_gcloud_asks_is_answered_without_minting(world, lending, clouds):
    lending.gcp({"project_number": 42})
    account, run = clouds.google.account, world.session()
    for path, answer in {
        "project/numeric-project-id": "42",
        "universe/universe-domain": "googleapis.com",
        "instance/service-accounts/": f"default/\n{account}/\n",
        "instance/service-accounts/default/email": account,
        f"instance/service-accounts/{account}/?recursive=true": json.dumps(
            {"aliases": ["default"], "email": account, "scopes": [SCOPE]}, separators=",:"
        ),
    }.items():
        assert run.sh(METADATA + path, check=True).stdout == answer
    for path in ("default/identity?audience=x", "admin@acme.iam.gserviceaccount.com/token"):
        assert "404" in run.sh(f"{METADATA}instance/service-accounts/{path} -S").stdout
    assert clouds.calls == []


def test_an_account_whose_name_starts_like_the_alias_is_found(world, lending, clouds):
    account = clouds.google.account = "default-agent@acme.iam.gserviceaccount.com"
    lending.gcp({"service_account": account})
    world.sh(f"{TOKEN} && {METADATA}instance/service-accounts/{account}/token", check=True)


def test_scopes_are_sent_as_they_are_written(world, lending, clouds):
    scopes = ["https://mail.google.com/", "openid"]
    lending.gcp(scopes=scopes)
    world.sh(TOKEN, check=True)
    assert clouds.google.tokens[0].scopes == scopes


def test_refusals_give_cause_and_remedy(world, lending, clouds):
    for settings, words in [
        ({"service_account": "admin@acme.iam.gserviceaccount.com"}, "roles/iam.serviceAccountTokenCreator"),
        ({"key": None, "source": "command:echo ya29.expired"}, "gcloud auth login"),
        ({"key": f"file:{lending.key_file}"}, "not the JSON key of a service account"),
    ]:
        lending.gcp(settings)
        assert words in lending.refusal("sh", "-c", TOKEN, status=22)
    lending.oidc()
    lending.gcp({"key": None, "source": "oidc:identity", "audience": POOL})
    clouds.queue(EXCHANGE, google_error(400, "unauthorized_client"))
    assert "attribute condition" in lending.refusal("sh", "-c", TOKEN, status=22)
    lending.gcp()
    clouds.queue(ACCOUNTS, google_error(429, "RESOURCE_EXHAUSTED"))
    world.sh(TOKEN, check=True)


def test_docker_and_the_real_kubectl_share_the_token(world, lending, clouds):
    lending.gcp(registries=["europe-docker.pkg.dev"], clusters={"main": {"server": f"https://{CLUSTER}"}})
    done = world.sh(f"echo europe-docker.pkg.dev | docker-credential-stint get && "
                    f"{lending.client('kubectl')} get --raw /whoami", check=True)
    login, caller = map(json.loads, done.stdout.splitlines())
    (token,) = clouds.google.tokens
    assert (login["Username"], login["Secret"]) == ("oauth2accesstoken", token.value)
    assert caller == {"caller": token.account}


def test_a_second_account_that_no_client_could_find_is_refused(lending):
    lending.gcp()
    lending.gcp(name="second")
    assert "would find only the account of google" in lending.refusal("true", status=125)


def test_a_second_account_serves_registries_if_its_grant_comes_last(world, lending):
    lending.gcp(name="images", registries=["europe-docker.pkg.dev"])
    lending.gcp()
    assert "put last the one that is for registries" in lending.refusal("true", status=125)
    lending.gcp(name="images", registries=["europe-docker.pkg.dev"])
    world.sh(f"{TOKEN} && echo europe-docker.pkg.dev | docker-credential-stint get", check=True)
    assert [issue["provider"] for issue in world.log("issue")] == ["google", "images"]


def test_what_google_auth_would_try_again_is_tried_again(world, lending, clouds):
    lending.gcp()
    clouds.queue("oauth2.googleapis.com", json_response(400, {"error": "internal_failure"}),
                 json_response(408, {}))
    assert json.loads(world.sh(TOKEN, check=True).stdout)["access_token"] == clouds.google.tokens[0].value
