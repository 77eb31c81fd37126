"""/sts/exchange, with the requests that octo-sts's Action sends and trust policies as octo-sts reads them."""

import contextlib
import hashlib
import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.service import DESCRIPTION
from standins.forge import faults
from standins.forge.forge import Reply
from standins.issuer import SUBJECT

FOLDER = ".github/chainguard"
WHO = f"issuer: https://login.test\nsubject: {SUBJECT}\n"
POLICY = f"""\
# A comment, as such files have.

{WHO}
permissions:
  contents: read
  issues: write
"""
CODES = {400: 3, 401: 16, 403: 7, 404: 5, 429: 8, 500: 13, 503: 14}


@pytest.fixture
def service(service):
    service.world.policy(grants=[])
    service.settings(octo_sts=True)
    return service


def keep(forge, name, **policies):
    repo = forge.find_repo(name) or forge.add_repo(name)
    repo.commit({f"{FOLDER}/{identity}.sts.yaml": text for identity, text in policies.items()})
    return repo


def send(service, target, *authorizations, method="GET"):
    """With the headers of Node's fetch, which the Action uses."""
    with contextlib.closing(service.connect()) as connection:
        lines = [f"{method} {target} HTTP/1.1", "host: sts.test", "connection: keep-alive"]
        lines += [f"Authorization: {each}" for each in authorizations]
        lines += ["accept: */*", "accept-language: *", "sec-fetch-mode: cors", "user-agent: node"]
        lines += ["accept-encoding: br, gzip, deflate", "", ""]
        connection.sock.sendall("\r\n".join(lines).encode())
        with connection.response_class(connection.sock) as response:
            response.begin()
            reply = Reply(response.status, response.headers, response.read())
    assert DESCRIPTION.mismatches(method, "/sts/exchange", reply.status, reply.body) == []
    assert reply.json().get("code") == CODES.get(reply.status)
    return reply


def exchange(service, scope="acme/api", identity="ci", token=None, **claims):
    target = f"/sts/exchange?scope={scope}&scopes={scope}&identity={identity}"
    return send(service, target, f"Bearer {token or service.issuer.token(**claims)}")


def terms(forge, reply):
    assert reply.status == 200, reply
    (token,) = [token for token in forge.tokens if token.value == reply.json()["token"]]
    permissions = {name: level for name, level in token.permissions.items() if name != "metadata"}
    return sorted(token.repositories) if token.narrowed else "all", permissions


def test_the_actions_requests_get_a_fresh_token_each_which_it_revokes_itself(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    service.start()
    identity = service.issuer.token()
    first, second = exchange(service, token=identity), exchange(service, token=identity)
    assert (
        terms(forge, first) == terms(forge, second) == (["acme/api"], {"contents": "read", "issues": "write"})
    )

    # The Action's post step.
    assert forge.api("DELETE", "/installation/token", first.json()["token"]).status == 204
    assert forge.api("GET", "/repos/acme/api", second.json()["token"]).status == 200
    record = service.log("issue")[-1]
    assert record["token_sha256"] == hashlib.sha256(second.json()["token"].encode()).hexdigest()
    assert (record["scope"], record["identity"], record["requester"]["subject"]) == (
        "acme/api",
        "ci",
        SUBJECT,
    )
    assert record["trust_policy"] == f"acme/api/{FOLDER}/ci.sts.yaml"


def test_other_clients_requests_and_malformed_ones(forge, service):
    keep(forge, "acme/api", ci=POLICY, **{"team/ci": POLICY}).commit({"other.sts.yaml": POLICY})
    service.start()
    bearer = f"Bearer {service.issuer.token()}"
    assert send(service, "/sts/exchange?scope=acme/api&identity=ci", bearer, method="POST").status == 200
    for query, status in {
        "scope=acme/api&identity=ci": 200,
        "scope=acme/none&scopes=Acme%2FAPI&identity=team/ci": 200,
        "scopes=acme/api&scopes=acme/web&identity=ci": 400,
        "scopes=acme/api,acme/web&identity=ci": 400,
        "identity=ci": 400,
        "scope=acme/api": 400,
        "scope=acme/api/x&identity=ci": 400,
        "scope=acme/..&identity=ci": 400,
        "scope=acme/api&identity=../../other": 400,
        "scope=acme/api&identity=ci.sts.yaml%3Fref=theirs%26": 400,
        "scope=acme/api&identity=none": 404,
        "scope=acme/none&identity=ci": 404,
    }.items():
        assert send(service, f"/sts/exchange?{query}", bearer).status == status, query

    stranger = service.add_issuer("stranger.test", listed=False)
    service.reload()
    for headers, status in [
        ([], 401),
        ([bearer, bearer], 401),
        (["Bearer dummy"], 400),
        ([bearer[:-8] + "A" * 8], 401),
        ([f"Bearer {service.issuer.token(exp=1000)}"], 401),
        ([f"Bearer {stranger.token()}"], 401),
    ]:
        assert send(service, "/sts/exchange?scope=acme/api&identity=ci", *headers).status == status, headers
    assert stranger.paths == []


def test_the_route_is_absent_unless_it_is_turned_on(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    service.settings(octo_sts=None)
    service.start()
    reply = service.request("GET", "/sts/exchange?scope=acme/api&identity=ci", bearer=service.issuer.token())
    assert reply.status == 404 and forge.requests == []


ISSUER = "issuer: https://login.test\n"
TWO_BRANCHES = (
    ISSUER + "subject_pattern: repo:acme/api:ref:refs/heads/main|repo:acme/api:ref:refs/heads/dev\n"
)
MATCHES = [
    (WHO, {}, 200),
    (WHO, {"sub": SUBJECT + "-evil"}, 403),
    (WHO, {"aud": "octo-sts.dev"}, 403),
    (WHO, {"aud": ["other", "sts.test"]}, 200),
    (WHO + "audience: octo-sts.dev\n", {"aud": "octo-sts.dev"}, 200),
    (WHO + "audience: octo-sts.dev\n", {}, 403),
    (WHO + "audience: ''\n", {"aud": "other"}, 403),
    (WHO + "audience_pattern: '[0-9]+'\n", {"aud": ["other", "123"]}, 200),
    (WHO + "audience_pattern: '[0-9]+'\n", {"aud": "123x"}, 403),
    (WHO.replace("login", "other"), {}, 403),
    (WHO.replace("issuer: https://login.test", r"issuer_pattern: https://[a-z]+\.test"), {}, 200),
    (TWO_BRANCHES, {}, 200),
    (TWO_BRANCHES, {"sub": SUBJECT + "-evil"}, 403),
    (TWO_BRANCHES, {"sub": "repo:evil/x:environment:repo:acme/api:ref:refs/heads/dev"}, 403),
    (ISSUER + "subject_pattern: .*\n", {"sub": "a;b"}, 403),
    (ISSUER + "subject_pattern: (a|aa)+b\n", {"sub": "a" * 200 + "cb"}, 403),
    (WHO + "claim_pattern:\n  email: '.*@example\\.test'\n", {"email": "a@example.test"}, 200),
    (WHO + "claim_pattern:\n  email: '.*@example\\.test'\n", {"email": "a@example.test\n"}, 403),
    (WHO + "claim_pattern:\n  email: .*\n", {}, 403),
    (WHO + "claim_pattern:\n  email_verified: true\n", {"email_verified": True}, 200),
    (WHO + "claim_pattern:\n  email_verified: 'true'\n", {"email_verified": False}, 403),
    (WHO + "claim_pattern:\n  groups: .*\n", {"groups": ["a"]}, 403),
    (WHO + "claim_pattern:\n  id: .*\n", {"id": 1}, 403),
    ("---\n" + ISSUER + f"subject_pattern: >-\n  {SUBJECT}\n", {}, 200),
    (ISSUER, {}, 404),
    (WHO + "subject_pattern: .*\n", {}, 404),
    (WHO + "subjcet: x\n", {}, 404),
    (WHO + "repositories: [web]\n", {}, 404),
    (ISSUER + "subject_pattern: 'x)|(.*'\n", {}, 404),
    (ISSUER + "subject_pattern: '(?!x).*'\n", {}, 404),
    (WHO + "#" * 40000 + "\n", {}, 503),
    (WHO + "audience_pattern: .*\n", {"aud": "a@b"}, 403),
]


def test_trust_policies_match_as_in_octo_sts_but_whole(forge, service):
    files = {f"p{i}": text + "permissions: {contents: read}\n" for i, (text, _, _) in enumerate(MATCHES)}
    keep(forge, "acme/api", **files)
    service.start()
    replies = [exchange(service, identity=f"p{i}", **claims) for i, (_, claims, _) in enumerate(MATCHES)]
    assert [(text[:200], claims, reply.status) for (text, claims, _), reply in zip(MATCHES, replies)] == [
        (text[:200], claims, status) for text, claims, status in MATCHES
    ]
    assert (
        b"subject" not in replies[1].body
        and "subject does not match" in service.refusal(replies[1])["reason"]
    )
    assert "sts.yaml:3: subjcet: unknown key" in service.refusal(replies[26])["reason"]


def test_only_the_default_branch_counts_and_a_reload_reads_anew(forge, service):
    repo = forge.add_repo("acme/api")
    repo.commit({f"{FOLDER}/ci.sts.yaml": POLICY}, branch="theirs")
    service.start()
    assert exchange(service).status == 404
    keep(forge, "acme/api", ci=POLICY)
    assert exchange(service).status == 404
    service.reload()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: exchange(service).status, range(4))) == [200] * 4
    assert len(forge.requests_to("get-contents")) == 2


def test_an_organisations_policy_names_repositories_or_takes_all(forge, service):
    for name in ("api", "web", "secret"):
        forge.add_repo(f"acme/{name}")
    keep(forge, "acme/.github", some=POLICY + "repositories:\n  - api\n  - Web\n", every=POLICY)
    service.start()
    assert terms(forge, exchange(service, "acme", "some"))[0] == ["acme/api", "acme/web"]
    assert terms(forge, exchange(service, "acme/.github", "some"))[0] == ["acme/api", "acme/web"]
    assert terms(forge, exchange(service, "acme", "every"))[0] == "all"
    assert terms(forge, exchange(service, "acme/.github", "every"))[0] == ["acme/.github"]
    assert exchange(service, "acme/api", "every").status == 404


def test_the_organisations_list_of_issuers(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    organisation = forge.add_repo("acme/.github")
    service.start()
    assert exchange(service).status == 200
    for text, status in [
        ("issuers: [https://login.test]", 200),
        ("issuers: [https://login.test.example]", 403),
        (r"issuer_patterns: ['https://[a-z]+\.test']", 200),
        ("issuer_patterns: ['https://login|nothing']", 403),
        ("issuers: []", 403),
        ("isuers: [https://login.test]", 403),
        ("mode: audit\nissuers: [https://other.test]", 200),
    ]:
        organisation.commit({f"{FOLDER}/trusted-token-issuers.yaml": text})
        service.reload()
        assert exchange(service).status == status, text
    assert service.log("issue")[-1]["issuer_list"] == "would deny"

    # A list that cannot be read is not an absent one.
    forge.queue("get-contents", faults.status(403, "IP allow list"))
    service.reload()
    assert [exchange(service).status for _ in range(2)] == [503, 200]


def test_central_grants_cap_trust_policies(forge, service):
    for name in ("acme/api", "acme/web", "acme/secret"):
        keep(forge, name, ci=POLICY, unbounded=WHO, admin=WHO + "permissions: {administration: write}\n")
    keep(forge, "acme/.github", both=POLICY + "repositories: [api, web]\n", every=POLICY)
    keep(forge, "acme/.github", beyond=POLICY + "repositories: [api, secret]\n")
    service.start()
    assert exchange(service, identity="admin").status == exchange(service, "acme/secret").status == 200
    assert "names no permissions" in service.refusal(exchange(service, identity="unbounded"))["reason"]

    wide, narrow = {"contents": "write", "issues": "write"}, {"contents": "write", "issues": "read"}
    who = {**service.anyone, "claims": {"ref_protected": "true"}}
    caps = [
        service.grant(octo_sts=True, who=who, repos=["acme/api", "acme/.*"], permissions=wide),
        service.grant(octo_sts=True, who=who, repos=["acme/web"], permissions=narrow, ttl="10m"),
    ]
    service.world.policy(grants=caps)
    service.reload()
    token = service.issuer.token(ref_protected="true")
    lowered = {"contents": "read", "issues": "read"}
    assert terms(forge, exchange(service, "acme/web", token=token)) == (["acme/web"], lowered)
    assert terms(forge, exchange(service, "acme", "both", token)) == (["acme/api", "acme/web"], lowered)
    assert terms(forge, exchange(service, "acme/web", "unbounded", token)) == (["acme/web"], narrow)
    for scope, identity in [
        ("acme/secret", "ci"),
        ("acme/api", "admin"),
        ("acme", "beyond"),
        ("acme", "every"),
    ]:
        assert exchange(service, scope, identity, token).status == 403, (scope, identity)
    assert exchange(service).status == 403
    assert service.exchange(token).status == 400

    service.world.policy(grants=[service.grant(octo_sts=True, permissions=narrow)])
    service.reload()
    assert terms(forge, exchange(service, "acme", "every")) == ("all", lowered)


@pytest.mark.parametrize(
    "earlier, level",
    [
        ("acme/infra", "read"),
        ("*/infra-*", "read"),
        ("acme/${claims.team}", "read"),
        ("other/infra", "write"),
    ],
)
def test_a_token_for_all_repositories_gets_no_more_than_the_cap_of_any(forge, service, earlier, level):
    keep(forge, "acme/.github", every=WHO + "permissions: {contents: write}\n")
    narrow = service.grant(octo_sts=True, repos=[earlier], permissions={"contents": "read"})
    later = service.grant(octo_sts=True, repos=["acme/api"], permissions={"issues": "read"})
    service.world.policy(grants=[narrow, service.grant(octo_sts=True), later])
    service.start()
    assert terms(forge, exchange(service, "acme", "every", team="infra")) == ("all", {"contents": level})


def test_a_blocked_caller_causes_no_call_to_github(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    service.settings(operators=[{"issuer": service.issuer.url, "subject": "root"}])
    service.start()
    root = service.issuer.token(sub="root")
    assert service.request("POST", "/v1/admin/block", body={"caller": "pest"}, bearer=root).status == 200
    refused = exchange(service, identity="absent", sub="pest")
    assert refused.status == 403 and forge.requests == []
    assert "blocked" in service.refusal(refused)["reason"]
    assert exchange(service, identity="absent").status == 404


def test_caps_choose_the_app_by_the_owner(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    keep(forge, "other/api", ci=POLICY)
    service.world.policy(
        providers={"second": service.policy()["providers"]["github"]},
        grants=[
            service.grant(octo_sts=True),
            service.grant(octo_sts=True, provider="second", repos=["other/*"]),
        ],
    )
    service.start()
    assert exchange(service, "third/api").status == 403 and forge.requests == []
    assert exchange(service).status == exchange(service, "other/api").status == 200
    lent = [record for record in service.log("issue") if "identity" in record]
    assert [record["provider"] for record in lent] == ["github", "second"]


def test_a_block_bars_every_token_that_covers_its_repository_and_a_freeze_bars_all(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    keep(forge, "acme/web", ci=POLICY)
    keep(forge, "acme/.github", both=POLICY + "repositories: [api, web]\n", every=POLICY)
    service.settings(operators=[{"issuer": service.issuer.url, "subject": "root"}])
    service.start()

    def statuses_after(action, **arguments):
        reply = service.request(
            "POST", f"/v1/admin/{action}", body=arguments, bearer=service.issuer.token(sub="root")
        )
        assert reply.status == 200
        asked = [("acme/api", "ci"), ("acme/web", "ci"), ("acme", "both"), ("acme", "every")]
        return [exchange(service, *each).status for each in asked]

    assert statuses_after("block", repo="acme/none") == [200, 200, 200, 403]
    assert statuses_after("block", repo="acme/web") == [200, 403, 403, 403]
    assert statuses_after("freeze") == [403] * 4


def test_githubs_refusals_and_limits(forge, service):
    keep(forge, "acme/api", ci=POLICY, members=WHO + "permissions: {members: read}\n")
    service.start()
    assert exchange(service, identity="members").status == 403
    forge.queue("get-contents", faults.secondary_rate_limit(30))
    limited = exchange(service)
    assert limited.status == 429 and limited.headers["Retry-After"] == "30"
    forge.always("mint", faults.garbage(201))
    assert exchange(service).status == 500


def test_a_caller_cannot_spend_the_apps_calls_on_made_up_names(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    service.start()
    token = service.issuer.token(sub="repo:evil/x:ref:refs/heads/main")
    assert any(exchange(service, identity=f"n{i}", token=token).status == 429 for i in range(1000))
    assert exchange(service).status == 200, json.dumps(service.log("deny")[-1])


def test_a_strangers_made_up_names_leave_an_apps_reserve_to_others(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    for number in range(16):
        forge.add_repo(f"acme/r{number}")
    service.settings(limits={"app_mints": 12, "per": "1h"})
    service.start()
    statuses = [exchange(service, f"acme/r{number}", sub="stranger").status for number in range(16)]
    assert (statuses[0], statuses[-1]) == (404, 429)
    assert exchange(service).status == 200


def test_refusals_have_a_limit_that_a_token_for_another_audience_cannot_spend(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    service.settings(limits={"requests": 2, "per": "1h"})
    service.start()
    assert [exchange(service, aud="elsewhere").status for _ in range(4)] == [403, 403, 429, 429]
    assert exchange(service).status == 200


def probe(service):
    """Mints nothing: 403 while there is a trust policy. A new subject each time stays within the limits."""
    return exchange(service, sub=secrets.token_hex(8)).status


def test_a_trust_policy_is_kept_and_a_withdrawn_one_ends_by_itself(forge, service):
    repo = keep(forge, "acme/api", ci=POLICY)
    service.start()
    assert exchange(service).status == 200
    reads = len(forge.requests_to("get-contents"))
    assert exchange(service).status == 200 and len(forge.requests_to("get-contents")) == reads

    service.settings(octo_sts_refresh="1s")
    service.reload()
    assert probe(service) == 403
    repo.commit({f"{FOLDER}/ci.sts.yaml": "withdrawn"})
    wait_until(lambda: probe(service) == 404, "the policy to be read again")
    assert exchange(service).status == 404


def test_a_kept_trust_policy_outlasts_githubs_limit_only_for_a_while_and_no_other_failure(forge, service):
    keep(forge, "acme/api", ci=POLICY)
    service.settings(octo_sts_refresh="1s")
    service.start()
    assert probe(service) == 403
    forge.always("get-contents", faults.status(403, "IP allow list"))
    wait_until(lambda: probe(service) == 503, "the copy to grow old")
    reads = len(forge.requests_to("get-contents"))
    forge.always("get-contents", faults.secondary_rate_limit(30))
    assert exchange(service).status == 200 and len(forge.requests_to("get-contents")) > reads

    def has_ended():
        time.sleep(0.5)  # Only to spare the processor.
        return probe(service) == 429

    wait_until(has_ended, "the copy to be given up")
    assert exchange(service).status == 429
