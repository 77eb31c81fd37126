"""`type: remote` for forges: the service mints, and its rules bind the run together with the local ones."""

import json
from datetime import datetime

import pytest

from harness import BIN, wait_until
from harness.clients import bare
from harness.person import Job, Person
from harness.remote import use_service
from harness.standing import Standing
from standins.client_pki import ClientAuthority
from standins.wire import json_response

COMMIT = "git commit -q --allow-empty -m change-$$"
API = "https://forge.test/api/v3/repos/acme/api"
OPEN_ISSUE = f"""curl -s --fail-with-body {API}/issues -d '{{"title": "t"}}'"""
OPEN_BY_GRAPHQL = (
    "curl -s https://forge.test/api/graphql -d "
    """'{"query": "mutation { createIssue(input: {title: \\"t\\"}) { issue { id } } }"}'"""
)


@pytest.fixture
def repo(world, forge):
    return world.checkout(forge)


@pytest.fixture
def grants(world, forge, service, repo):
    """Starts the service with one grant, and gives the client one."""

    def write(central=None, local=None, provider=None):
        service.use_forge(forge, **(central or {}))
        service.start()
        use_service(world, service, provider, **(local or {}))

    return write


def push(run, ref):
    return run.sh(f"{COMMIT} && git push origin HEAD:{ref}")


def terms(forge):
    return [{k: v for k, v in token.permissions.items() if k != "metadata"} for token in forge.tokens]


def test_a_run_pushes_with_the_services_tokens_which_stay_outside_and_are_revoked_at_exit(
    world, forge, service, repo, grants
):
    grants()
    run = world.session()
    seen = run.sh(
        f"{COMMIT} && GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git push origin HEAD:work; env", check=True
    )
    assert terms(forge) == [{"contents": "read"}, {"contents": "write"}]
    assert not any(token.revoked or token.value in seen.stdout for token in forge.tokens)
    assert "as far as sts.test allows" in run.end().stderr

    assert repo.ref("work") == world.git("rev-parse", "HEAD") and all(token.revoked for token in forge.tokens)
    here, there = world.log("issue"), service.log("issue")
    assert [(r["token_sha256"], r["request"]) for r in here] == [
        (r["token_sha256"], r["request"]) for r in there
    ]
    assert here[1]["granted"] == {"contents": "write"} and here[1]["run"] in json.dumps(there[1])
    wait_until(lambda: len(service.log("revoke")) == 2)
    assert [r["outcome"] for r in world.log("revoke") + service.log("revoke")] == ["revoked"] * 4


def test_two_runs_of_one_caller_do_not_revoke_each_others_tokens(world, forge, grants):
    grants()
    run = world.session()
    run.sh("git fetch", check=True)
    world.run("git", "fetch", check=True)
    assert [token.revoked for token in forge.tokens] == [False, True]
    run.sh("git fetch", check=True)


AGENT, EVERY = {"push": ["refs/heads/agent/*"]}, {"push": ["refs/*"]}


@pytest.mark.parametrize(
    "central, local, opened, closed",
    [
        (AGENT, {}, ["agent/x"], {"work": "push.listed"}),
        (AGENT, EVERY, ["agent/x"], {"work": "push.listed", "main": "push.listed"}),
        ({}, EVERY, ["work"], {"main": "push.default-branch", "refs/tags/v1": "push.branches-only"}),
        ({}, AGENT, ["agent/x"], {"work": "push.listed"}),
        (EVERY, {}, ["main", "refs/tags/v1"], {}),
        (
            AGENT,
            {"push": ["refs/heads/*/mine"]},
            ["agent/mine"],
            {"agent/x": "push.listed", "x/mine": "push.listed"},
        ),
        ({"push": []}, EVERY, [], {"work": "push.listed"}),
    ],
    ids=["central", "wider-list", "wider-than-default", "narrower", "open", "both", "none"],
)
def test_a_local_push_list_narrows_the_services_and_never_widens_it(
    world, forge, repo, grants, central, local, opened, closed
):
    grants({**central, "otherwise": "deny"}, local)
    run = world.session()
    for ref, rule in closed.items():
        before = repo.ref(ref)
        assert f"(rule {rule}; otherwise: deny)" in push(run, ref).stdout and repo.ref(ref) == before
    assert {"contents": "write"} not in terms(forge)
    for ref in opened:
        assert push(run, ref).returncode == 0 and repo.ref(ref) == world.git("rev-parse", "HEAD")


def test_the_rules_hold_only_inside_a_run(world, forge, service, repo, grants):
    grants(AGENT)
    token = service.exchange(service.issuer.token()).json()["access_token"]
    bare(world, forge, f"{COMMIT} && git push origin HEAD:main", token, check=True)


@pytest.mark.parametrize("central, local", [("deny", "ask"), ("ask", "deny")])
def test_either_side_can_rule_out_asking(world, grants, central, local):
    grants({"otherwise": central}, {"otherwise": local})
    Person(world)
    assert "otherwise: deny" in world.sh(f"{COMMIT} && git push origin HEAD:main").stderr
    assert world.log("approval") == []


def test_where_both_sides_say_ask_the_person_here_decides(world, repo, grants):
    grants(AGENT)
    person = Person(world)
    job = Job(world.session(), f"{COMMIT} && git push origin HEAD:work")
    assert person.next() and repo.ref("work") is None
    person.answer("--once")
    job.succeeds()
    assert repo.ref("work") == world.git("rev-parse", "HEAD")


@pytest.mark.parametrize("central, local", [("read", "write"), ("write", "read")])
def test_permissions_are_the_lower_of_both_sides(world, forge, repo, grants, central, local):
    grants(*[{"permissions": {"contents": "write", "issues": level}} for level in (central, local)])
    assert 'needs \\"issues: write\\"' in world.sh(OPEN_BY_GRAPHQL).stdout
    run = world.session()
    assert 'needs "issues: write"' in run.sh(OPEN_ISSUE).stdout.replace("\\", "") and repo.topics == []
    assert push(run, "work").returncode == 0
    assert terms(forge)[-1] == {"contents": "write", "issues": "read"}


def test_a_shorter_ttl_here_shortens_the_services_lease(world, forge, service, repo, grants):
    grants({"permissions": {"contents": "read"}}, {"ttl": "30s"})
    world.run("git", "fetch", check=True)
    (issue,) = service.log("issue")
    life = datetime.fromisoformat(issue["expires_at"][:19]) - datetime.fromisoformat(issue["time"][:19])
    assert life.total_seconds() <= 62


def test_an_api_write_that_both_sides_allow_passes(world, repo, grants):
    grants({"permissions": {"issues": "write"}})
    world.sh(OPEN_ISSUE, check=True)
    assert len(repo.topics) == 1


def test_rules_that_change_in_mid_run_bind_the_next_token(world, forge, service, repo, grants):
    grants()
    run = world.session()
    run.sh("git fetch", check=True)
    service.use_forge(forge, otherwise="deny", **AGENT)
    service.reload()
    assert push(run, "work").returncode != 0
    assert "rule push.listed" in push(run, "work").stdout and repo.ref("work") is None
    assert push(run, "agent/x").returncode == 0


def test_a_token_enters_the_sandbox_only_if_the_service_says_so_too(world, forge, service, repo, grants):
    fill = f"echo url={repo.url} | git credential fill"
    grants(local={"deliver": "token"})
    done = world.sh(fill)
    assert "only under its push and API rules" in done.stderr and world.log("issue") == []
    assert forge.tokens[0].revoked and forge.tokens[0].value not in done.stdout

    service.use_forge(forge, deliver="token")
    service.reload()
    assert world.sh(fill, check=True).stdout.count(forge.tokens[1].value) == 1


@pytest.mark.parametrize("deliver", ["token", "proxy"])
def test_a_standing_broker_lends_what_the_service_lets_out_and_revokes_it(world, forge, grants, deliver):
    grants({"deliver": deliver}, {"deliver": "token"})
    with Standing(world, forge) as standing:
        broker = standing.start()
        answer = standing.ask("acme/api")
        standing.stop(broker)
    (token,) = forge.tokens
    assert token.revoked and (token.value in answer.stdout) == (deliver == "token")


def test_a_refusal_names_its_request_and_nothing_of_the_policy(world, service, grants):
    grants({"repos": ["acme/other"]})
    done = world.run("git", "fetch")
    (denial,) = wait_until(lambda: service.log("deny"))
    assert done.returncode == 128 and f"ask its operator (request {denial['request']})" in done.stderr
    assert "acme/other" not in done.stderr


def test_also_read_needs_both_sides(world, forge, grants):
    listed, unlisted = forge.add_repo("acme/lib"), forge.add_repo("acme/secret")
    grants({"repos": ["acme/api"], "also_read": ["acme/lib"]}, {"also_read": ["acme/lib", "acme/secret"]})
    run = world.session()
    assert [run.sh(f"git ls-remote {each.url}").returncode for each in (listed, unlisted)] == [0, 128]


def test_a_repository_that_the_service_refuses_stops_graphql_for_no_other(world, forge, grants):
    forge.add_repo("acme/secret")
    grants({"repos": ["acme/api"]})
    run = world.session(["--repo", "acme/secret", "--repo", "acme/api"])

    def query(name):
        body = json.dumps({"query": f'{{ repository(owner: "acme", name: "{name}") {{ nameWithOwner }} }}'})
        return run.sh(f"curl -s https://forge.test/api/graphql -d '{body}'").stdout

    assert "does not lend that to you" in query("secret")
    assert json.loads(query("api")) == {"data": {"repository": {"nameWithOwner": "acme/api"}}}


def test_a_client_certificate_is_an_identity(world, service, grants):
    authority = ClientAuthority()
    client_ca = service.world.write("tls/clients.pem", authority.pem)
    service.settings(tls={**service.policy()["service"]["tls"], "client_ca": client_ca})
    pair = dict(zip(["certificate", "certificate_key"], authority.client("builder")))
    files = {key: f"file:{world.write(f'.config/stint/{key}', text, 0o600)}" for key, text in pair.items()}
    grants(
        {"who": {"issuer": "certificate", "claims": {"cn": "builder"}}}, provider={"identity": None, **files}
    )
    world.run("git", "fetch", check=True)

    world.write(".config/stint/certificate_key", authority.client("other")[1])
    assert "are not a pair" in world.run("git", "fetch").stderr


def test_a_mint_waits_for_an_operators_approval(world, forge, service, grants):
    service.settings(operators=[{"issuer": service.issuer.url, "subject": "root"}])
    service.world.policy(approve={"confirm": ["mint"]})
    grants()
    run = world.spawn(BIN / "stint", "run", "--quiet", "--", "git", "fetch")
    assert "waiting for an operator of https://sts.test" in run.stderr.readline() and forge.tokens == []
    operator = service.issuer.token(sub="root")
    (question,) = service.request("GET", "/v1/admin/approvals", bearer=operator).json()["approvals"]
    service.request("POST", "/v1/admin/approve", body={"id": question["id"]}, bearer=operator)
    assert world.finish(run).returncode == 0


GOOD = {
    "access_token": "dummy-token",
    "expires_in": 900,
    "provider_type": "github-app",
    "scope": "contents:read",
    "rules": {"permissions": {"contents": "write"}, "deliver": "proxy"},
}


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"scope": "contents:read administration:write"}, "a wider scope than was asked for"),
        ({"rules": None}, "sent no rules"),
        ({"rules": {**GOOD["rules"], "push": "refs/*"}}, "sent no rules"),
        ({"rules": {**GOOD["rules"], "push": ["refs/heads/a"] * 257}}, "over 256 patterns in push; have it"),
        ({"rules": {**GOOD["rules"], "of_tomorrow": True}}, "this release cannot keep"),
        ({"provider_type": "gitlab"}, "is not of type github-app"),
    ],
)
def test_a_token_with_a_doubtful_reply_is_revoked_and_never_used(world, forge, service, repo, changes, words):
    fake = service.issuer
    fake.replies = {"/v1/token": json_response(200, GOOD | changes), "/v1/revoke": json_response(200, {})}
    use_service(world, service, {"url": fake.url})
    assert words in world.run("git", "fetch").stderr
    assert fake.paths == ["/v1/token", "/v1/revoke"] and forge.requests == [] and world.log("issue") == []


def test_a_revocation_that_fails_at_the_service_is_reported(world, forge, service, repo):
    fake = service.issuer
    fake.replies = {"/v1/token": json_response(200, GOOD), "/v1/revoke": json_response(503, {})}
    use_service(world, service, {"url": fake.url})
    said = world.run("git", "fetch").stderr
    record = world.log("revoke")[-1]
    assert record["outcome"] == "failed" and "revokes it when its lease ends" in record["error"]
    assert fake.paths.count("/v1/revoke") > 1 and "not revoked" in said


@pytest.mark.parametrize(
    "provider, grant, words",
    [
        ({"url": "http://sts.test"}, {}, "providers.github.url: is not valid"),
        ({"region": "eu-west-1"}, {}, "region: has no effect on what this provider lends"),
        ({"host": "https://forge.test"}, {}, "providers.github.host: is not valid"),
        ({"lends": "aws", "host": None}, {}, "providers.github.region: is missing"),
        ({"certificate": "file:/dev/null"}, {}, "goes with certificate_key"),
        ({}, {"hosts": ["s3.test"]}, "grants[0].hosts: has no effect"),
        ({}, {"push": ["main"]}, "grants[0].push[0]: is not valid"),
        ({}, {"ttl": "2h"}, "longer than GitHub's tokens last"),
    ],
)
def test_a_policy_that_cannot_work_stops_the_run(world, service, provider, grant, words):
    use_service(world, service, provider, **grant)
    done = world.run("true")
    assert done.returncode == 125 and words in done.stderr
