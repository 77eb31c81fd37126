"""A grant's `who`, repositories from claims, client certificates, and mistakes in the policy."""

import json

import pytest
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness.service import Service
from standins import pki
from standins.client_pki import ClientAuthority, presenting

MAIN = "repo:acme/api:ref:refs/heads/main"
POD = {"namespace": "ci", "serviceaccount": {"name": "builder"}}

# A rule; claims that fit it; claims that do not.
RULES = {
    "a whole subject": (
        {"subject": MAIN},
        [{"sub": MAIN}],
        [
            {"sub": MAIN + "-2"},
            {"sub": "x" + MAIN},
            {"sub": MAIN[:-1]},
            {"sub": MAIN + ":x"},
            {"sub": MAIN.upper()},
        ],
    ),
    "a star stays within a field": (
        {"subject": "repo:acme/*:ref:refs/heads/main"},
        [{"sub": MAIN}],
        [{"sub": "repo:acme/api:environment:x:ref:refs/heads/main"}, {"sub": MAIN.replace("acme", "acme2")}],
    ),
    "a final star takes the rest": (
        {"subject": "repo:acme/api:*"},
        [{"sub": MAIN}, {"sub": "repo:acme/api:pull_request"}],
        [{"sub": "repo:acme/api"}, {"sub": "repo:acme/api2:pull_request"}],
    ),
    "nothing else is special": (
        {"subject": "a.[bc]?"},
        [{"sub": "a.[bc]?"}],
        [{"sub": "a.bx"}, {"sub": "ax[bc]?"}],
    ),
    "many stars": ({"subject": "*a" * 40 + "*b"}, [{"sub": "a" * 900 + "b"}], [{"sub": "a" * 900}]),
    "one of several subjects": ({"subject": ["ann", "bo"]}, [{"sub": "ann"}, {"sub": "bo"}], [{"sub": "*"}]),
    "a list of groups": (
        {"claims": {"groups": ["dev", "ops"]}},
        [{"groups": ["all", "ops"]}, {"groups": "dev"}],
        [{}, {"groups": []}, {"groups": ["devops"]}, {"groups": "dev,ops"}, {"groups": {"dev": "dev"}}],
    ),
    "every claim": (
        {"subject": MAIN, "claims": {"email": "*@acme.test", "email_verified": True}},
        [{"email": "ann@acme.test", "email_verified": True}],
        [
            {"email": "ann@acme.test", "email_verified": False},
            {"email": "ann@acme.test"},
            {"email": "ann@acme.test.other.test", "email_verified": True},
            {"email": "ann@acme.test", "email_verified": True, "sub": "ann"},
        ],
    ),
    "a number": ({"claims": {"owner_id": 65}}, [{"owner_id": 65}, {"owner_id": "65"}], [{"owner_id": 650}]),
    "any value, but not none": (
        {"claims": {"environment": "*"}},
        [{"environment": "x"}],
        [{}, {"environment": {}}],
    ),
    "nested claims": (
        {"claims": {"kubernetes.io": POD}},
        [{"kubernetes.io": {**POD, "pod": {"name": "x"}}}],
        [
            {"kubernetes.io": {**POD, "namespace": "x"}},
            {"kubernetes": {"io": POD}},
            {"kubernetes.io": "ci"},
            POD,
        ],
    ),
    "one map of a list fits whole": (
        {"claims": {"roles": {"team": "api", "role": "lead"}}},
        [{"roles": [{"team": "web"}, {"team": "api", "role": "lead"}]}],
        [{"roles": [{"team": "api", "role": "guest"}, {"team": "web", "role": "lead"}]}],
    ),
}

# An entry of repos; a claim's value; repositories that it covers; some that it does not.
REPOS = {
    "its own": ("${claims.x}", "Acme/API", ["acme/api"], ["acme/web", "acme/api2", "other.test/acme/api"]),
    "a nested group": ("${claims.x}", "acme/a/b", ["forge.test/acme/a/b"], ["acme/a", "a/b"]),
    "a host of the grant's": ("other.test/${claims.x}", "acme/api", ["other.test/acme/api"], ["acme/api"]),
    "an owner": ("${claims.x}/*", "acme", ["acme/api", "acme/web"], ["other/api"]),
    "a piece of a name": (
        "acme/${claims.x}-*",
        ["red", 7, "blue"],
        ["acme/red-1", "acme/blue-2"],
        ["acme/x-1"],
    ),
    "nested": ("acme/${claims.x[k8s.io].ns}", {"k8s.io": {"ns": "api"}}, ["acme/api"], ["acme/ns"]),
    "no star": ("${claims.x}", ["*/*", "acme/*", "acme/ap?", "acme/[a]pi"], [], ["acme/api"]),
    "no star in a piece": ("acme/${claims.x}", "*", [], ["acme/api"]),
    "no slash in a piece": (
        "acme/${claims.x}",
        ["a/b", "../other/api"],
        [],
        ["forge.test/acme/a/b", "other/api"],
    ),
    "no host": (
        "${claims.x}",
        ["other.test/acme/api", "https://other.test/acme/api"],
        [],
        ["other.test/acme/api"],
    ),
    "no second spelling": ("${claims.x}", ["acme/api.git", "/acme/api", "acme/api/"], [], ["acme/api"]),
    "not empty": ("acme/${claims.x}*", "", [], ["acme/api"]),
    "not missing": ("acme/${claims.x}*", None, [], ["acme/api"]),
}


@pytest.fixture(scope="module")
def matcher(tmp_path_factory):
    """Each case has a grant for the tokens that name it in the claim `case`."""
    with Service(tmp_path_factory.mktemp("service"), pki.Authority()) as service:
        service.use_signer()
        service.add_issuer("sibling.test")
        (usual,) = service.policy()["grants"]
        cases = [(name, rule, "*/*") for name, (rule, _, _) in RULES.items()]
        cases += [(name, {}, entry) for name, (entry, *_) in REPOS.items()]
        grants = []
        for name, rule, entry in cases:
            who = {"issuer": service.issuer.url, **rule, "claims": {"case": name, **rule.get("claims", {})}}
            grants.append({**usual, "who": who, "repos": [entry]})
        app = {"type": "github-app", "app_id": 1, "host": "forge.test"}
        app["key"] = service.policy()["providers"]["signer"]["key"]
        service.world.policy(grants=grants, providers={"github": app})
        service.start()
        yield service


def is_lent(service, token, repo="acme/api"):
    resource = f"https://{repo}" if ".test/" in repo else f"https://forge.test/{repo}"
    return bool(service.loans(token, resource).json()["loans"])


@pytest.mark.parametrize("case", RULES)
def test_who(matcher, case):
    _, fitting, others = RULES[case]
    lent = [is_lent(matcher, matcher.issuer.token(case=case, **claims)) for claims in fitting + others]
    assert lent == [True] * len(fitting) + [False] * len(others)
    assert not is_lent(matcher, matcher.issuers[1].token(case=case, **fitting[0]))


@pytest.mark.parametrize("case", REPOS)
def test_repos_from_a_claim(matcher, case):
    _, value, covered, others = REPOS[case]
    token = matcher.issuer.token(case=case, x=value)
    assert [repo for repo in covered + others if is_lent(matcher, token, repo)] == covered


def test_a_grant_without_who_serves_no_caller(service, forge):
    forge.add_repo("acme/api")
    service.use_forge(forge, who=None)
    service.start()
    assert service.exchange(service.issuer.token()).json()["error"] == "invalid_target"
    assert service.loans(service.issuer.token()).json()["loans"] == [] and forge.tokens == []


@pytest.mark.parametrize("repos", ["acme/*", "*/*", "${claims.repository}"])
def test_a_grant_with_who_serves_no_run(world, forge, repo, repos):
    assert world.run("git", "fetch").returncode == 0
    world.use_forge(forge, who={"issuer": "https://login.test", "subject": "*"}, repos=[repos])
    assert world.run("git", "fetch").returncode == 128 and len(forge.tokens) == 1


def test_a_run_under_the_services_policy_cannot_read_its_key(service):
    key = service.world.write(service.world.workspace / "notes.txt", "dummy key\n")
    assert service.world.run("cat", key).stdout == "dummy key\n"
    service.settings(tls={"cert": service.certificate_file, "key": f"file:{key}"})
    assert "dummy key" not in service.world.run("cat", key).stdout


@pytest.fixture
def staff(service, forge):
    """Its certificates with the unit `ci` may borrow."""
    authority = ClientAuthority()
    forge.add_repo("acme/api")
    files = {
        "client_ca": service.world.write("tls/staff.pem", authority.pem),
        "crl": service.world.write("tls/staff.crl", authority.revocations()),
    }
    service.settings(tls={**service.policy()["service"]["tls"], **files})
    service.use_forge(forge, who=[service.anyone, {"issuer": "certificate", "claims": {"ou": "ci"}}])
    service.start()
    return authority


def test_a_client_certificate_is_an_identity(service, forge, staff):
    def exchange(name, **keys):
        return service.exchange(None, presenting(service.authority, staff.client(name, **keys)))

    assert exchange("runner-1", units=["eu", "ci"]).json()["access_token"] == forge.tokens[0].value
    assert exchange("runner-2", units=["ci"], uris=["spiffe://acme.test/ci"]).status == 200
    assert [record["requester"] for record in service.log("issue")] == [
        {"issuer": "certificate", "subject": subject} for subject in ("runner-1", "spiffe://acme.test/ci")
    ]
    assert exchange("laptop", units=["staff"]).json()["error"] == "invalid_target"
    assert service.exchange(service.issuer.token()).status == 200


def test_a_bad_token_does_not_fall_back_on_the_certificate(service, staff):
    tls = presenting(service.authority, staff.client("runner", units=["ci"]))
    assert service.loans(None, tls=tls).status == 200
    assert service.loans("bad", tls=tls).status == 401 and service.exchange("bad", tls).status == 400
    assert service.request("GET", "/v1/loans", headers={"Authorization": "Basic eA=="}, tls=tls).status == 401


def test_client_certificates_that_are_refused(service, forge, staff):
    for reason, pair in {
        "neither a token nor": None,
        "unable to get local issuer": ClientAuthority().client("runner", units=["ci"]),
        "has expired": staff.client("runner", units=["ci"], expired=True),
        "certificate purpose": staff.client("runner", units=["ci"], usage=ExtendedKeyUsageOID.SERVER_AUTH),
        "plain text": staff.client("runner", units=["ci\0x"]),
    }.items():
        refused = service.exchange(None, pair and presenting(service.authority, pair))
        assert refused.status == 400 and reason in service.refusal(refused)["reason"]
    token = service.issuer.token(iss="certificate", ou="ci")
    assert service.exchange(token).status == 400 and forge.tokens == []


def test_a_revoked_certificate_is_refused_on_a_connection_that_is_open(service, staff):
    pair = staff.client("runner", units=["ci"])
    connection = service.connect(presenting(service.authority, pair))

    def ask():
        connection.request("GET", "/v1/loans")
        return json.load(connection.getresponse())

    assert ask()["caller"]["subject"] == "runner"
    service.world.write("tls/staff.crl", staff.revocations(pair[0]))
    service.reload()
    assert ask()["error"] == "invalid_token"
    connection.close()
    assert service.loans(None, tls=presenting(service.authority, staff.client("other"))).status == 200


URL = "https://login.test"
GRANT_MISTAKES = {
    "would fit everybody": {"who": {"issuer": URL}},
    "would fit anybody": {"who": {"issuer": URL, "claims": {}}},
    "fits nobody; write a value": {"who": {"issuer": URL, "claims": {"groups": []}}},
    "who: is empty": {"who": []},
    "issuer: is missing": {"who": {"subject": "x"}},
    "list exactly this URL": {"who": {"issuer": URL + "/", "subject": "x"}},
    "set service.tls.client_ca": {"who": {"issuer": "certificate", "subject": "x"}},
    "nested too deeply": {"who": {"issuer": URL, "claims": json.loads('{"a":' * 9 + "1" + "}" * 9)}},
    "which only a caller has": {"who": None, "repos": ["${claims.repository}"]},
    "repos[0]: is not valid": {"repos": ["${claims.host}/acme/api"]},
    "repos[1]: is not valid": {"repos": ["a/b", "${claims.a}/${claims.b}"]},
    "repos[2]: is not valid": {"repos": ["a/b", "a/c", "acme/${claims}"]},
    "mints nothing": {"provider": "model", "permissions": None},
}
SECTION_MISTAKES = {
    "service.tls: is missing": {"tls": None},
    "service.listen: is not valid": {"listen": "8443"},
    "service.domain: is missing": {"domain": None},
    "service.issuers[0]: is not valid": {"issuers": ["http://login.test"]},
    "lists one URL twice": {"issuers": [URL, URL]},
    "not in service.issuers": {"login": {"issuer": "https://other.test", "client_id": "x"}},
    "service.operators[0].issuer: fits nobody": {
        "operators": {"issuer": "https://other.test", "subject": "x"}
    },
    "did you mean issuers?": {"issuer": [URL]},
    "every caller's": {"behind_proxy": True, "tls": {"cert": "a", "key": "file:b", "client_ca": "c"}},
    "without client_ca": {"tls": {"cert": "a", "key": "file:b", "crl": "c"}},
}


def test_mistakes_in_the_policy_are_named_with_their_remedy(service):
    static = {"type": "static", "secret": "env:KEY", "host": "model.test", "header": "x-api-key"}
    service.world.policy(providers={"model": static})
    sound = service.world.policy_file.read_text()
    assert service.world.stint("serve", "--check").returncode == 0
    for said in [*GRANT_MISTAKES, *SECTION_MISTAKES]:
        service.world.policy_file.write_text(sound)
        service.world.policy(grants=[service.grant(**GRANT_MISTAKES.get(said, {}))])
        service.settings(**SECTION_MISTAKES.get(said, {}))
        done = service.world.stint("serve", "--check")
        assert done.returncode == 1 and said in done.stderr and "config.yaml:" in done.stderr, said


def test_serving_needs_the_section(world):
    done = world.stint("serve")
    assert done.returncode == 1 and "no `service` section" in done.stderr
