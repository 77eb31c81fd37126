"""The aws provider, against a stand-in for STS."""

import hashlib
import json
import re
from datetime import datetime

import pytest

from standins.cloud import STS, aws_error
from standins.cloud.aws import CLUSTER, ECR, ECR_FIPS, REGION, Key
from standins.cloud.fixtures import ROLE
from standins.wire import Response

BORROW = ("stint-credential", "aws")
CONTAINER = (
    'curl -s -H "Authorization: $AWS_CONTAINER_AUTHORIZATION_TOKEN" $AWS_CONTAINER_CREDENTIALS_FULL_URI'
)
REGISTRY = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


def policy_on(resource):
    return {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": resource}],
    }


def life(record):
    start, end = (
        datetime.fromisoformat(record[key].replace("Z", "+00:00")) for key in ("time", "expires_at")
    )
    return round((end - start).total_seconds() / 60)


def printing(world, key, **more):
    """A source that prints a key as credential_process does."""
    document = {"Version": 1, "AccessKeyId": key.id, "SecretAccessKey": key.secret, "SessionToken": key.token}
    return f"command:cat {world.write('keys/login.json', json.dumps(document | more))}"


def test_a_session_has_the_grants_terms_and_leads_back_to_its_run(world, lending, clouds):
    lending.aws({"role_arn": "arn:aws:iam::123456789012:role/${owner}-${name}", "external_id": "ext:1",
                 "source_identity": "${user}", "tags": {"repo": "${repo}", "run": "${run}"}},
                session_policy=policy_on('arn:aws:s3:::b/${repo}/${aws:username}/"é"&x=1'),
                policy_arns=["arn:aws:iam::aws:policy/ReadOnlyAccess"])
    done = world.run(*BORROW, check=True)

    (session,), (issue,), (start,) = clouds.aws.sessions, world.log("issue"), world.log("run.start")
    run, user = start["run"], start["user"]
    assert json.loads(session.terms.pop("Policy")) == policy_on(
        'arn:aws:s3:::b/acme/api/${aws:username}/"é"&x=1'
    )
    assert session.terms == {
        "Action": "AssumeRole", "Version": "2011-06-15", "RoleArn": "arn:aws:iam::123456789012:role/acme-api",
        "RoleSessionName": f"stint-{run}-{user}", "DurationSeconds": "900", "ExternalId": "ext:1",
        "SourceIdentity": user, "PolicyArns.member.1.arn": "arn:aws:iam::aws:policy/ReadOnlyAccess",
        "Tags.member.1.Key": "repo", "Tags.member.1.Value": "acme/api",
        "Tags.member.2.Key": "run", "Tags.member.2.Value": run}
    assert json.loads(done.stdout) == {
        "Version": 1, "AccessKeyId": session.key.id, "SecretAccessKey": session.key.secret,
        "SessionToken": session.key.token, "Expiration": issue["expires_at"]}
    assert (issue["session_name"], issue["access_key_id"]) == (f"stint-{run}-{user}", session.key.id)
    assert issue["token_sha256"] == hashlib.sha256(session.key.token.encode()).hexdigest()
    for secret in (session.key.secret, session.key.token, clouds.aws.user.secret):
        assert secret not in world.log_file.read_text() + done.stderr


def test_the_start_the_log_and_the_exit_say_what_stays_valid(world, lending):
    lending.aws(ttl="30m")
    first, last = world.run(*BORROW, check=True).stderr.splitlines()
    (issue,), (end,) = world.log("issue"), world.log("run.end")
    assert "AWS role/agent from dev (the whole role; 30m, cannot be revoked)" in first
    assert (life(issue), issue["revocable"], world.log("revoke")) == (30, False, [])
    assert end["still_valid"] == {"dev": issue["expires_at"]}
    assert f"dev cannot revoke, so its loan stays valid until {issue['expires_at']}" in last


def test_nothing_is_minted_before_first_use_and_then_once_for_many_requests(world, lending, clouds):
    lending.aws()
    run = world.session()
    assert clouds.calls == []
    replies = run.sh(
        f"for i in $(seq 50); do ({CONTAINER} | md5sum) & done; wait; stint-credential aws >/dev/null"
    )
    assert len(set(replies.stdout.splitlines())) == 1
    assert json.loads(run.sh(CONTAINER).stdout)["Token"] == clouds.aws.sessions[0].key.token
    run.end()
    (issue,) = world.log("issue")
    assert len(clouds.calls) == 1 and issue["requester"]["via"] == "container-endpoint"


def test_a_session_near_its_end_is_replaced(world, lending, clouds):
    lending.aws()
    clouds.aws.extra_life = -898
    world.sh(
        'first=$(stint-credential aws); while [ "$(stint-credential aws)" = "$first" ]; do sleep .1; done'
    )
    assert len(clouds.aws.sessions) == len(world.log("issue")) == 2


def test_each_provider_is_a_profile(world, lending, clouds):
    lending.aws()
    lending.aws({"role_arn": "arn:aws:iam::123456789012:role/second"}, name="second")
    done = world.run(
        lending.client("aws"), "configure", "export-credentials", "--profile", "second", check=True
    )
    (session,) = clouds.aws.sessions
    assert (
        session.terms["RoleArn"].endswith("/second")
        and json.loads(done.stdout)["AccessKeyId"] == session.key.id
    )


@pytest.mark.parametrize("source", ["env", "profile", "command", "web-identity"])
def test_each_source_works_and_stays_outside(world, lending, clouds, source):
    key, env = clouds.aws.login, {}
    if source == "env":
        env = key.variables
    elif source == "profile":
        source = "profile:work"
        world.write(
            ".aws/credentials",
            "[workshop]\naws_access_key_id = other\n[work]\r\n"
            + "".join(f"{name.lower()} = {value}\r\n" for name, value in key.variables.items())
            + "[z]\naws_session_token=z",
        )
    elif source == "command":
        source = printing(world, key)
    else:
        lending.oidc(audience="sts.amazonaws.com")
        lending.publish()
        key = Key("", world.run("stint-credential", "oidc", check=True).stdout.strip())
        source = f"web-identity:file:{world.write('keys/token', key.secret + chr(10))}"
    lending.aws({"source": source})
    look = "env; cat ~/.aws/* ~/keys/*"
    assert key.secret in world.outside("sh", "-c", look, env=env).stdout
    done = world.sh(f"{look}; stint-credential aws", env=env, check=True)
    assert clouds.aws.sessions[0].key.secret in done.stdout and key.secret not in done.stdout


def test_the_real_cli_is_a_source_and_a_policy_may_hold_an_empty_value(world, lending, clouds):
    world.write(".aws/credentials", "[default]\n" + "".join(
        f"{name.lower()} = {value}\n" for name, value in clouds.aws.login.variables.items()))
    policy = policy_on("arn:aws:s3:::builds")
    policy["Statement"][0]["Condition"] = {"StringEquals": {"s3:prefix": ["", "${repo}/"]}}
    source = "command:aws configure export-credentials --format process"
    lending.add("dev", {"type": "aws", "role_arn": ROLE, "region": REGION, "source": source},
                {"session_policy": policy})
    world.run(*BORROW, env={"PATH": f"{world.env['PATH']}:{lending.client('aws').parent}"}, check=True)
    assert '"s3:prefix":["","acme/api/"]' in clouds.aws.sessions[0].terms["Policy"]


def test_a_source_cannot_be_let_in(world, lending, clouds):
    world.write(".aws/credentials", "[work]\n")
    cache = world.write(".aws/sso/cache/login.json", "{}").parent
    world.run("true", flags=["--read", cache, "--env", "AWS_SECRET_ACCESS_KEY"], check=True)
    for source, flags, words in [
        ("env", ["--env", "AWS_SECRET_ACCESS_KEY"], "would enter the sandbox"),
        ("profile:work", ["--read", world.home / ".aws"], "could read a key"),
        (printing(world, clouds.aws.login), ["--read", cache], "could read the login that a source uses"),
        (f"web-identity:file:{world.write('src/api/token', 'a.b.c')}", [], "could change a key"),
        (
            f"web-identity:command:{world.write('src/api/get', '#!/bin/sh', 0o755)}",
            [],
            "could change what a key's",
        ),
    ]:
        lending.aws({"source": source})
        assert words in lending.refusal("true", flags=flags, status=125)


def test_an_expired_sso_login_gives_the_remedy_and_a_new_one_works_at_once(world, lending, clouds):
    script = world.write(
        "bin/login",
        "#!/bin/sh\necho 'Error when retrieving token from sso: Token has expired and "
        "refresh failed (private-detail)' >&2; exit 255",
        0o755,
    )
    lending.aws({"source": f"command:{script}"})
    run = world.session()
    said = run.sh(CONTAINER).stdout
    assert "its login has expired" in json.loads(said)["message"] and "aws sso login" in said
    assert "private-detail" not in said + world.log_file.read_text()
    script.write_text(f"#!/bin/sh\n{printing(world, clouds.aws.login).removeprefix('command:')}")
    run.sh("stint-credential aws", check=True)


def test_a_source_that_gives_no_key_says_why(world, lending, clouds):
    world.write(".aws/credentials", "[other]\naws_access_key_id = a\naws_secret_access_key = b\n")
    for source, words in [
        ("profile:sso", "export-credentials --profile"),
        ("command:echo hello", "--format process"),
        (printing(world, clouds.aws.login, Expiration="2020-01-01T00:00:00+00:00"), "has expired"),
    ]:
        lending.aws({"source": source})
        assert words in lending.refusal(*BORROW)
    assert clouds.calls == []


def test_throttling_and_faults_are_retried(world, lending, clouds):
    lending.aws()
    clouds.queue(STS, aws_error(400, "Throttling"), Response(503, b"<html>"), aws_error(429, "Busy"))
    world.run(*BORROW, check=True)
    assert len(clouds.calls) == 4


def test_a_clock_that_is_off_is_corrected(world, lending, clouds):
    lending.aws()
    clouds.clock_offset = -3000
    world.run(*BORROW, check=True)
    assert life(world.log("issue")[0]) == 15


@pytest.mark.parametrize(
    "replies, words",
    [
        ([aws_error(403, "AccessDenied")], "may not assume the role; check role_arn"),
        ([aws_error(403, "ExpiredToken")], "log in again"),
        ([aws_error(400, "ExpiredTokenException")], "identity token has expired; renew it"),
        ([aws_error(400, "ValidationError")], "tags and source_identity"),
        ([aws_error(400, "PackedPolicyTooLarge")], "too large; shorten"),
        ([aws_error(500, "InternalFailure")] * 5, "retries did not help; try again later"),
        ([Response(429, b"", {"Retry-After": "600"})], "try again later"),
        ([Response(307, b"", {"Location": "https://id.cloud.test/"})], "answered 307"),
        ([Response(200, b"<AssumeRoleResponse><Cred")], "is malformed; check"),
        ([Response(200, b"<!DOCTYPE a [<!ENTITY b 'c'>]><a><b>&b;</b></a>")], "is malformed; check"),
        (
            [Response(200, b"<a><Credentials><AccessKeyId>A</AccessKeyId></Credentials></a>")],
            "no usable credential",
        ),
        ([Response(200, b"<a>" + b" " * 2**21)], "is larger than 1048576 bytes; check"),
    ],
)
def test_a_refusal_gives_cause_and_remedy(world, lending, clouds, replies, words):
    lending.aws()
    clouds.queue(STS, *replies)
    assert words in lending.refusal(*BORROW) and words in world.log("deny")[0]["reason"]
    assert len(clouds.calls) == len(replies)


def test_what_sts_echoes_goes_nowhere(world, lending, clouds):
    lending.aws()
    said = lending.refusal(*BORROW, env=clouds.aws.login.variables | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "secret key is wrong" in said and clouds.aws.login.token not in said + world.log_file.read_text()


def test_a_session_that_outlasts_its_ttl_is_not_lent(lending, clouds):
    lending.aws()
    clouds.aws.extra_life = 2700
    assert "beyond the grant's ttl" in lending.refusal(*BORROW)


def test_a_policy_that_is_too_large_is_not_sent(lending, clouds):
    lending.aws(session_policy=policy_on(["arn:aws:s3:::${repo}"] * 90))
    assert "STS takes 2048 characters" in lending.refusal(*BORROW) and clouds.calls == []


def test_a_run_without_a_repository_does_not_fill_in_nothing(world, lending, clouds):
    lending.aws(repos=["*/*"], session_policy=policy_on("arn:aws:s3:::b/${repo}*"))
    world.run(*BORROW, check=True)
    (elsewhere := world.home / "scratch").mkdir()
    assert "this run has no repository" in lending.refusal(*BORROW, cwd=elsewhere)


def test_docker_gets_a_login_for_listed_registries(world, lending, clouds):
    lending.aws(registries=[REGISTRY])
    assert json.loads(world.sh("cat $DOCKER_CONFIG/config.json").stdout) == {
        "credHelpers": {REGISTRY: "stint"}
    }
    done = world.run("docker-credential-stint", "get", input=f"https://{REGISTRY}/v2/\n", check=True)
    assert json.loads(done.stdout) == {"ServerURL": REGISTRY, "Username": "AWS",
                                       "Secret": clouds.aws.registry_passwords[0]}
    (issue,) = world.log("issue")
    assert (issue["for"], life(issue)) == (f"registry:{REGISTRY}", 720) and "ECR logins 12h" in done.stderr

    other = world.run("docker-credential-stint", "get", input="9" + REGISTRY)
    assert (other.returncode, other.stdout) == (1, "credentials not found in native keychain\n")
    assert re.search(r"no grant of this run lists 9\d+.*under registries", other.stderr)


def test_a_registry_may_have_each_form_that_amazons_own_helper_takes(world, lending, clouds):
    forms = {"123456789012.dkr-ecr.eu-west-1.on.aws": ECR, REGISTRY.replace("ecr", "ecr-fips"): ECR_FIPS}
    lending.aws(registries=list(forms))
    for registry, api in forms.items():
        world.run("docker-credential-stint", "get", input=registry, check=True)
        assert clouds.calls[-1].host == api
    lending.aws(registries=["123456789012.dkr.ecr.bucket.s3.amazonaws.com"])
    assert "ACCOUNT.dkr.ecr.REGION" in lending.refusal("true", status=125)


def test_a_profile_is_read_as_the_real_cli_reads_it(world, lending, clouds):
    key = clouds.aws.login
    world.write(".aws/credentials", f"[old]\naws_access_key_id: {key.id}\n"
                f"AWS_SECRET_ACCESS_KEY={key.secret}\naws_security_token : {key.token}\n")
    theirs = world.outside(lending.client("aws"), "configure", "export-credentials", "--profile", "old")
    assert json.loads(theirs.stdout)["SessionToken"] == key.token
    lending.aws({"source": "profile:old"})
    clouds.queue(STS, aws_error(400, "RequestThrottled"))
    world.run(*BORROW, check=True)


def test_the_real_kubectl_reaches_a_listed_cluster(world, lending, clouds):
    lending.aws(clusters={"main": {"server": f"https://{CLUSTER}"}})
    done = world.run(lending.client("kubectl"), "get", "--raw", "/whoami", check=True)
    assert json.loads(done.stdout) == {"caller": clouds.aws.sessions[0].key.id}
    assert "under clusters" in lending.refusal("stint-credential", "kubectl", "dev", "production")


def test_a_login_that_a_variable_has_moved_cannot_be_shown_either(world, lending, clouds):
    moved = world.write("elsewhere/credentials", "dummy")
    world.policy(providers={"dev": {"type": "aws", "role_arn": "arn:aws:iam::123456789012:role/agent",
                                    "region": "eu-west-1", "source": printing(world, clouds.aws.login)}})
    attempt = {"script": f"cat {moved}", "flags": ["--read", moved.parent]}
    assert world.sh(**attempt).stdout == "dummy"
    done = world.sh(**attempt, env={"AWS_SHARED_CREDENTIALS_FILE": str(moved)})
    assert done.returncode == 125 and "could read the login that a source uses" in done.stderr
