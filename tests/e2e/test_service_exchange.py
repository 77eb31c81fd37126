"""/v1/token, /v1/revoke and /v1/loans, and what a refusal tells the caller and the operator."""

import hashlib
import json
import re
import time

import jwt
import pytest

from harness.service import EXCHANGE, JWT, Service, exchange_form
from standins.cloud.fixtures import Lending
from standins.cloud.gitlab import HOST as GITLAB
from standins.forge import faults
from standins.issuer import SUBJECT

WIDE = {"contents": "write", "issues": "write", "pull_requests": "read"}


@pytest.fixture
def serving(service, forge):
    """Starts the service with one grant, and gives a job's token."""

    def start(**grant):
        forge.add_repo("acme/api")
        service.use_forge(forge, **grant)
        service.start()
        return service.issuer.token(run_id="41")

    return start


def test_curl_exchanges_a_jobs_token_for_one_that_clones(service, serving, world, forge):
    token = serving(repos=["${claims.repository}"], push=["refs/heads/ci/*"], otherwise="deny")
    form = [word for item in exchange_form(token).items() for word in ("--data-urlencode", "=".join(item))]
    route = ["--cacert", service.ca_file, "--connect-to", f"::127.0.0.1:{service.port}"]
    reply = json.loads(
        world.outside("curl", "-fsS", *route, *form, f"{service.url}/v1/token", check=True).stdout
    )

    (minted,) = forge.tokens
    assert (minted.value, minted.repositories) == (reply.pop("access_token"), ["acme/api"])
    (issue,) = service.log("issue")
    assert issue["token_sha256"] == hashlib.sha256(minted.value.encode()).hexdigest()
    assert issue["requester"] == {"issuer": service.issuer.url, "subject": SUBJECT}
    assert (issue["claims"], issue["peer"]) == ({"run_id": "41"}, "127.0.0.1")
    assert reply.pop("expires_at") == issue["expires_at"] and 900 < reply.pop("expires_in") <= 1201
    assert reply == {
        "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "token_type": "Bearer",
        "scope": "contents:write",
        "provider": "github",
        "provider_type": "github-app",
        "revocable": True,
        "username": "x-access-token",
        "rules": {
            "permissions": {"contents": "write"},
            "deliver": "proxy",
            "push": ["refs/heads/ci/*"],
            "otherwise": "deny",
        },
    }
    world.git(
        "clone", "-q", f"https://x-access-token:{minted.value}@forge.test/acme/api", env=forge.client_env
    )
    assert service.exchange(token, resource="https://forge.test/acme/web").json()["error"] == "invalid_target"


def test_a_lease_is_lent_again_only_to_its_holder(service, serving):
    token = serving()

    def lent(token, **parameters):
        return service.exchange(token, **parameters).json()["access_token"]

    held = lent(token)
    assert lent(token) == lent(service.issuer.token(run_id="41")) == held
    assert len(service.log("lend")) == 2
    others = [
        lent(service.issuer.token(run_id="42")),
        lent(service.issuer.token(run_id="41", sub="other")),
        lent(token, run="ab12"),
        lent(token, fresh="true"),
        lent(token, scope="contents:read"),
    ]
    assert len({held, *others}) == 6 and lent(token) == held


def test_a_request_narrows_its_grant_and_never_widens_it(service, serving, forge):
    token = serving(permissions=WIDE, ttl="10m")

    def minted(**parameters):
        reply = service.exchange(token, **parameters).json()
        assert reply["rules"]["permissions"] == WIDE
        return {k: v for k, v in forge.tokens[-1].permissions.items() if k != "metadata"}, reply

    assert minted()[0] == WIDE
    permissions, reply = minted(scope="contents:read issues:write")
    assert (
        permissions == {"contents": "read", "issues": "write"}
        and reply["scope"] == "contents:read issues:write"
    )
    assert minted(scope="pull_requests:write actions:read", trim="true")[0] == {"pull_requests": "read"}
    assert minted(ttl=100)[1]["expires_in"] <= 201 and minted(ttl=99999)[1]["expires_in"] <= 901

    count = len(forge.tokens)
    for wish in ["pull_requests:write", "contents:admin", "contents:read actions:read", "metadata:write"]:
        refused = service.exchange(token, scope=wish)
        assert refused.json()["error"] == "invalid_target" and "above" in service.refusal(refused)["reason"]
    assert service.exchange(token, scope="actions:read", trim="true").json()["error"] == "invalid_target"
    assert service.exchange(token, variant="registry:x").json()["error"] == "invalid_target"
    assert len(forge.tokens) == count


def test_the_first_grant_that_matches_applies(service, forge):
    forge.add_repo("acme/api")
    contractors = {"issuer": service.issuer.url, "claims": {"groups": "contractors"}}
    service.world.policy(
        grants=[service.grant(who=contractors, permissions={"contents": "read"}), service.grant()]
    )
    service.start()
    token = service.issuer.token(groups=["contractors"])
    assert service.exchange(token).json()["scope"] == "contents:read"
    assert service.exchange(token, scope="contents:write").status == 400
    assert service.exchange(service.issuer.token()).json()["scope"] == "contents:write"


def test_also_read_gives_a_token_that_only_reads(service, serving, forge):
    forge.add_repo("other/lib")
    token = serving(also_read=["other/lib"], who={"issuer": service.issuer.url, "subject": SUBJECT})
    library = "https://forge.test/other/lib"
    assert service.exchange(token, resource=library).json()["scope"] == "contents:read"
    assert service.exchange(token, resource=library, scope="contents:write").status == 400
    assert service.exchange(service.issuer.token(sub="other"), resource=library).status == 400
    assert [minted.repositories for minted in forge.tokens] == [["other/lib"]]


def test_a_grant_for_octo_sts_does_not_serve_this_route(service, serving):
    service.settings(octo_sts=True)
    assert service.exchange(serving(octo_sts=True)).json()["error"] == "invalid_target"


def test_a_token_without_the_claim_for_its_github_login_is_refused(service, serving, forge):
    service.settings(issuers=[{"url": service.issuer.url, "github_login_claim": "github"}])
    refused = service.exchange(serving())
    assert "github_login_claim" in service.refusal(refused)["reason"] and forge.tokens == []


def test_loans_says_what_may_be_borrowed_and_mints_nothing(service, serving, forge):
    answer = service.loans(serving(also_read=["other/lib"])).json()
    assert [(loan["repo"], loan["permissions"]) for loan in answer["loans"]] == [
        ("acme/api", {"contents": "write"}),
        ("other/lib", {"contents": "read"}),
    ]
    assert not {"who", "rule", "repos"} & set(answer["loans"][0]) and forge.tokens == []
    assert answer["providers"] == {
        "github": {"type": "github-app", "host": "forge.test", "api_url": "https://forge.test/api/v3"}
    }
    refused = service.loans(None)
    assert refused.status == 401 and refused.headers["WWW-Authenticate"] == "Bearer"


def test_revoke_ends_a_token_for_whoever_holds_it(service, serving, forge):
    token = serving()
    lent = service.exchange(token).json()["access_token"]
    assert service.request("POST", "/v1/revoke", form={"token": lent + "x"}).status == 200
    assert not forge.tokens[0].revoked
    assert service.request("POST", "/v1/revoke", form={"token": lent}).status == 200
    assert forge.tokens[0].revoked and service.exchange(token).json()["access_token"] != lent
    assert service.request("POST", "/v1/revoke", form={}).status == 400


def test_malformed_exchanges_say_what_is_wrong(service, serving, forge):
    token = serving()
    for said, parameters in [
        ("one grant_type", {"grant_type": None}),
        ("grant_type must be", {"grant_type": "password"}),
        ("go together", {"subject_token_type": None}),
        ("go together", {"subject_token_type": JWT.replace("jwt", "saml2")}),
        ("go together", {"subject_token": None}),
        ("requested_token_type", {"requested_token_type": JWT}),
        ("actor_token", {"actor_token": token, "actor_token_type": JWT}),
        ("given twice", {"resource": ["https://forge.test/acme/api", "https://forge.test/acme/web"]}),
        ("given twice", {"scope": ["contents:read", "contents:read"]}),
        ("name a repository", {"resource": None}),
        *[("resource must", {"resource": url}) for url in ["acme/api", "https://forge.test/acme/*"]],
        *[
            ("resource must", {"resource": f"https://{url}/api"})
            for url in ["x@forge.test/acme", "forge.test/.."]
        ],
        *[
            ("scope must", {"scope": text})
            for text in ["contents", "contents:all", "a:read a:write", ":read"]
        ],
        ("scope is blank", {"scope": " "}),
        *[("ttl must", {"ttl": text}) for text in ["0", "-1", "5m", "9" * 30]],
        ("fresh must", {"fresh": "yes"}),
        ("run must", {"run": "../x"}),
        *[("well-formed", {"audience": text}) for text in ["a\0b", "a\r\nb", b"\xff"]],
    ]:
        reply = service.exchange(token, **parameters)
        assert reply.status == 400 and said in reply.json()["error_description"], parameters
    in_url = service.request("POST", f"/v1/token?subject_token={token}", form={"grant_type": EXCHANGE})
    assert "never in the URL" in in_url.json()["error_description"] and forge.tokens == []


def test_refusals_tell_the_caller_nothing_of_the_policy(service, serving):
    token = serving(who={"issuer": service.issuer.url, "subject": SUBJECT})
    replies = [
        service.exchange(service.issuer.token(sub="other")),
        service.exchange(token, resource="https://forge.test/other/api"),
        service.exchange(token, resource="https://other.test/acme/api"),
        service.exchange(token, audience="absent"),
        service.exchange(token, scope="issues:write"),
    ]
    ids = [reply.json()["request_id"] for reply in replies]
    assert ids == [reply.headers["X-Request-Id"] for reply in replies] and len(set(ids)) == len(ids)
    assert len({(reply.status, reply.body.decode().replace(id, "")) for reply, id in zip(replies, ids)}) == 1


def test_a_forges_failure_is_on_record_and_not_in_the_reply(service, serving, forge):
    token = serving()
    forge.always("mint", faults.status(422, "Something about the installation"))
    failed = service.exchange(token)
    assert failed.status == 502 and b"installation" not in failed.body
    assert "Something about the installation" in service.refusal(failed)["reason"]


def test_explain_shows_an_operator_why(service, forge):
    forge.add_repo("acme/api")
    release = {"issuer": service.issuer.url, "claims": {"ref": "refs/heads/main"}}
    far = service.grant(who={**service.anyone, "subject": "nobody"}, repos=["far/*"])
    service.world.policy(grants=[*[far] * 20, service.grant(who=release), service.grant(repos=["other/*"])])
    service.start()

    def explain(reply, *options):
        return service.world.stint("explain", *options, reply.headers["X-Request-Id"], check=True).stdout

    refused = service.exchange(service.issuer.token(ref="refs/heads/\x1b[2J\u202e"))
    record = service.refusal(refused)
    told = explain(refused)
    for line in [
        "refused",
        f"caller: {SUBJECT}",
        "repository: acme/api",
        "why: no grant applies",
        '"ref": "refs/',
    ]:
        assert line in told
    assert "grants[20]: the claim ref does not match" in told and "grants[21]: who matches, but repos" in told
    assert "\x1b" not in told and "\u202e" not in told
    assert json.loads(explain(refused, "--json", "--config", service.world.policy_file)) == [record]

    told = explain(service.exchange(service.issuer.token(ref="refs/heads/main")))
    assert "granted" in told and "grants[20]" in told
    unknown = service.world.stint("explain", "req_" + "0" * 24)
    assert unknown.returncode == 1 and "no record" in unknown.stderr


def test_every_other_minting_provider_is_served(tmp_path, clouds):
    with Service(tmp_path, clouds.authority) as service:
        lending = Lending(service.world, clouds)
        service.reach(service.issuer.connect_to)
        service.settings(issuers=[{"url": service.issuer.url, "user_claim": "email"}])
        registry = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
        lending.aws(who=service.anyone, ttl="1h", registries=[registry])
        lending.gcp(who=service.anyone)
        lending.azure(who=service.anyone)
        lending.oidc({"subject": "${user}:${repo}"}, who=service.anyone, audience="vault")
        clouds.gitlab.add_project("acme/backend/api")
        source = service.world.write("keys/gitlab", clouds.gitlab.personal.value)
        grant = {"who": service.anyone, "repos": [f"{GITLAB}/acme/backend/*"]}
        lending.add("lab", {"type": "gitlab", "host": GITLAB, "token": f"file:{source}"}, grant)
        service.start()
        token = service.issuer.token(email="ann@acme.test")

        def lent(provider, **parameters):
            reply = service.exchange(token, audience=provider, **parameters)
            assert reply.status == 200, service.refusal(reply)
            assert clouds.gitlab.personal.value.encode() not in reply.body
            digest = hashlib.sha256(reply.json()["access_token"].encode()).hexdigest()
            assert service.log("issue")[-1]["token_sha256"] == digest
            return reply.json()

        aws = lent("dev", ttl=60)
        assert set(aws["parts"]) == {"AccessKeyId", "SecretAccessKey", "SessionToken"}
        assert 60 < aws["expires_in"] <= 900 and not aws["revocable"]
        assert lent("dev", variant=f"registry:{registry}")["username"] == "AWS"
        assert lent("google")["provider_type"] == "gcp"
        assert lent("entra", variant="https://storage.azure.com")["provider_type"] == "azure"
        claims = jwt.decode(lent("identity", ttl=300)["access_token"], options={"verify_signature": False})
        assert claims["sub"] == "ann@acme.test:acme/api" and claims["exp"] <= time.time() + 300
        lab = lent(None, resource=f"https://{GITLAB}/acme/backend/api")
        assert (lab["provider_type"], lab["scope"], lab["revocable"]) == ("gitlab", "contents:read", True)
        for wish in [{"audience": "entra", "variant": "https://vault.azure.net"}, {"audience": "entra"}, {}]:
            assert service.exchange(token, **wish).json()["error"] == "invalid_target"
        assert service.exchange(token, audience="dev", scope="contents:read").status == 400


def test_a_jobs_subject_becomes_a_user_that_is_no_pattern_and_no_other_jobs(service):
    service.use_signer()
    service.start()

    def user(subject):
        lent = service.exchange(service.issuer.token(sub=subject), audience="signer").json()["access_token"]
        return jwt.decode(lent, options={"verify_signature": False})["user"]

    users = [user(subject) for subject in (SUBJECT, SUBJECT + "2", SUBJECT.replace(":", "*"))]
    assert all(re.fullmatch(r"repo-acme-api-ref-refs-h-[0-9a-f]{32}", name) for name in users)
    assert len(set(users)) == 3 and user("ann@acme.test").startswith("ann@acme.test-")


def test_a_token_may_come_with_its_files_final_newline(site):
    site.start()
    token = site.issuer.token()
    assert [site.exchange(token + end).status for end in ("\n", "\n\n")] == [200, 400]


def test_one_subject_from_two_issuers_is_two_users(tmp_path, clouds):
    with Service(tmp_path, clouds.authority) as service:
        named = service.add_issuer("named.test", user_claim="sub")
        issuers = [service.issuer, service.add_issuer("other.test"), named]
        service.use_signer(who=[{"issuer": issuer.url, "subject": "alice"} for issuer in issuers])
        signer = service.policy()["providers"]["signer"]
        service.world.policy(providers={"signer": {**signer, "subject": "${user}"}})
        service.start()

        def user(issuer):
            token = service.exchange(issuer.token(sub="alice"), audience="signer").json()["access_token"]
            return jwt.decode(token, options={"verify_signature": False})["sub"]

        first, second, third = map(user, issuers)
        assert first.startswith("alice-") and second.startswith("alice-") and first != second
        assert third == "alice"
