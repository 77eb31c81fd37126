"""What the cloud providers share: the policy's rules, the endpoint inside, and the hosts of a grant."""

import json

import pytest

from harness import wait_until
from standins.cloud import STS
from standins.cloud.aws import CLUSTER
from standins.cloud.entra import CLIENT

AWS = '-H "Authorization: $AWS_CONTAINER_AUTHORIZATION_TOKEN"', "$AWS_CONTAINER_CREDENTIALS_FULL_URI"
AZURE = '-H "X-IDENTITY-HEADER: $IDENTITY_HEADER"', "$IDENTITY_ENDPOINT?resource=https://storage.azure.com"
GOOGLE = ("-H 'Metadata-Flavor: Google'",
          "$GCE_METADATA_HOST/computeMetadata/v1/instance/service-accounts/default/token")
RULE = {"bucket": "builds", "role": "roles/storage.objectViewer"}


def status(run, *words):
    return run.sh("curl -s -o /dev/null -w '%{http_code}' " + " ".join(words)).stdout


@pytest.mark.parametrize("cloud, settings, grant, words", [
    ("aws", {}, {"ttl": "5m"}, "grants[0].ttl: cannot be kept, since STS"),
    ("aws", {}, {"ttl": "13h"}, "grants[0].ttl: cannot be kept, since STS"),
    ("azure", {}, {"ttl": "15m"}, "grants[0].ttl: cannot be kept, since Azure"),
    ("gcp", {}, {"ttl": "13h"}, "grants[0].ttl: is longer"),
    ("oidc", {}, {"audience": "a", "ttl": "2h"}, "grants[0].ttl: is too long"),
    ("aws", {}, {"hosts": ["*.amazonaws.com"]}, "hosts[0]: is not valid; write one host in full"),
    ("aws", {}, {"session_policy": {}}, "would limit nothing"),
    ("aws", {}, {"session_policy": "{}"}, "would limit nothing"),
    ("aws", {}, {"policy_arns": []}, "would limit nothing"),
    ("aws", {}, {"session_policy": {"Statement": [{"Resource": "${rpeo}"}]}}, "the placeholders are ${repo}"),
    ("aws", {}, {"registries": ["registry.example.test"]}, "ACCOUNT.dkr.ecr"),
    ("aws", {"endpoint": "http://sts.cloud.test"}, {}, "endpoint: is not valid"),
    ("aws", {"region": "other.test/"}, {}, "region: is not valid"),
    ("aws", {"source": "oidc:identity", "tags": {"a": "b"}}, {}, "tags: STS does not take this"),
    ("gcp", {}, {"access_boundary": []}, "would limit nothing"),
    ("gcp", {}, {"access_boundary": [{**RULE, "condition": ""}]}, "condition: is not valid"),
    ("gcp", {}, {"access_boundary": [{**RULE, "bucket": "b-${repo}"}]}, "bucket: is not valid"),
    ("gcp", {}, {"scopes": ["cloud-platform"]}, "scopes[0]: is not valid"),
    ("oidc", {"subject": " "}, {"audience": "a"}, "subject: is not valid"),
    ("oidc", {}, {"audience": "a", "token_file": "PATH"}, "PATH is already set inside"),
    ("gcp", {"source": "command:true"}, {}, "exactly one of key and source"),
    ("gcp", {"key": None, "source": "oidc:identity"}, {}, "audience: names the pool"),
    ("azure", {}, {"resources": []}, "resources: name from 1"),
    ("azure", {"certificate": None}, {}, "certificate: goes with key"),
])
def test_a_policy_that_cannot_be_kept_stops_the_run(lending, cloud, settings, grant, words):
    getattr(lending, cloud)(settings, **grant)
    assert words in lending.refusal("true", status=125)


def test_a_run_without_a_cloud_loan_gets_no_endpoint_and_no_hook(world, lending):
    look = ("env | grep -c AWS_CONTAINER; ls /run/stint/bin | grep -c ^stint-credential; "
            "grep -c ' 0A ' /proc/net/tcp")
    lending.aws()
    variables, hooks, listeners = map(int, world.sh(look).stdout.split())
    assert (variables, hooks) == (2, 1)
    lending.aws(repos=["forge.test/other/*"])
    assert list(map(int, world.sh(look).stdout.split())) == [0, 0, listeners - 1]


def test_the_endpoints_answer_only_requests_that_were_meant_for_them(world, lending, clouds):
    lending.aws()
    lending.gcp()
    lending.azure()
    run = world.session()
    for header, url in (AWS, AZURE, GOOGLE):
        assert status(run, url) == status(run, header[:-1] + "0" + header[-1], url) == "403"
        assert status(run, "-X POST", header, url) == "400"
    assert status(run, "-H 'X-Forwarded-For: 192.0.2.1'", *GOOGLE) == "403"
    assert status(run, "-H X-Pad:$(printf %020000d 0)", *AWS) != "200"
    assert clouds.calls == []
    assert [status(run, *request) for request in (AWS, AZURE, GOOGLE)] == ["200"] * 3


def test_the_endpoint_is_served_inside_and_outlives_a_stalled_client_and_its_own_end(world, lending):
    lending.aws()
    run = world.session()
    assert run.sh("pgrep -x stint-credentia").stdout == ""
    stalled = "exec 3<>/dev/tcp/127.0.0.1/$STINT_CREDENTIAL_PORT; echo GET >&3"
    run.sh(f"bash -c '{stalled}; curl -sf {' '.join(AWS)}'", check=True)
    server = int(run.sh("pgrep -P 1 -o -x stint-credentia", check=True).stdout)
    run.sh(f"kill {server}; while kill -0 {server}; do sleep .01; done")
    assert status(run, *AWS) == "200"


def test_the_endpoint_makes_way_for_a_port_that_the_policy_uses(world, lending):
    lending.aws()
    usual = world.sh("echo $STINT_CREDENTIAL_PORT").stdout.strip()
    assert status(world.session(flags=["--allow", f"db.cloud.test:{usual}"]), *AWS) == "200"


def test_a_grant_opens_the_hosts_that_it_names_and_a_refusal_names_the_one_to_add(world, lending, clouds):
    lending.aws(hosts=[CLUSTER])
    done = world.sh(f"curl -s -w ' %{{http_code}}' https://{CLUSTER}/; curl -s https://{STS}/")
    assert done.stdout == "{} 401" and clouds.calls_to(STS) == []
    assert f"allow {STS}" in done.stderr and world.log("deny")[0]["target"] == f"{STS}:443"


def test_a_slow_provider_holds_up_neither_another_nor_the_exit(world, lending, clouds):
    lending.aws()
    lending.gcp()
    clouds.hold(STS)
    run = world.session()
    run.sh("stint-credential aws >/dev/null 2>&1 &")
    wait_until(lambda: clouds.calls_to(STS))
    assert status(run, *GOOGLE) == "200"
    assert "issued 1 token" in run.end().stderr and "the run ended" in world.log("deny")[0]["reason"]


def test_explain_says_what_enters_and_cannot_be_revoked(world, lending):
    lending.aws()
    lending.azure()
    said = world.stint("explain", check=True).stdout
    assert "the whole role; 15m, cannot be revoked" in said and "cannot be shortened or revoked" in said
    assert "the short-lived credential from dev" in said


def test_explain_names_the_role_and_the_account_of_this_repository(world, lending):
    lending.aws({"role_arn": "arn:aws:iam::123456789012:role/${owner}-${name}"})
    lending.gcp()
    said = world.stint("explain", check=True).stdout
    assert "AWS role/acme-api from" in said and "Google account agent-api@" in said


@pytest.mark.parametrize("repos", ["forge.test/acme/*", "forge.test/other/*"])
@pytest.mark.parametrize("argument", ["~/login/key", "--file=~/login/key"])
def test_a_sources_file_stays_outside_even_where_its_provider_lends_nothing(world, lending, repos, argument):
    key = world.write("login/key", "dummy-key")
    lending.aws(repos=[repos])
    assert world.run("cat", key, flags=["--read", key.parent]).stdout == "dummy-key"
    lending.aws({"source": f"command:cat {argument}"}, repos=[repos])
    assert "could read what a key's command uses" in lending.refusal(
        "cat", key, flags=["--read", key.parent], status=125
    )


def test_a_ceiling_on_lifetimes_bars_logins_that_would_outlast_it(world, lending):
    world.write(world.workspace / ".stint.yaml", "version: 1\nceiling: {ttl: 1h}")
    world.stint("trust", check=True)
    lending.aws()
    world.run("stint-credential", "aws", check=True)
    lending.aws(registries=["123456789012.dkr.ecr.eu-west-1.amazonaws.com"])
    assert "it is above ceiling.ttl" in world.run("true", check=True).stderr


def doctor(world, **options):
    findings = json.loads(world.stint("doctor", "--json", **options).stdout)
    assert [finding for finding in findings if finding["check"] == "key"] == []
    return dict(finding["detail"].split(": ", 1) for finding in findings if finding["check"] == "provider")


def test_doctor_checks_each_provider_and_lends_nothing(world, lending, clouds):
    lending.aws()
    lending.aws({"source": "oidc:identity"}, name="keyless")
    lending.gcp()
    lending.azure()
    lending.oidc()
    lending.publish()
    names = ["dev", "keyless", "google", "entra", "identity"]
    assert doctor(world) == dict.fromkeys(names, "passed its check")
    assert not (clouds.aws.sessions or clouds.google.tokens or clouds.entra.tokens)

    lending.azure({"tenant_id": CLIENT})
    clouds.google.key_account = "removed@acme.iam.gserviceaccount.com"
    (clouds.site / "jwks.json").write_text('{"keys": []}')
    found = doctor(world, env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    for name, words in zip(
        names, ["secret key is wrong", "another key", "still active", "tenant_id", "another key"]
    ):
        assert words in found[name]
