"""The gitlab provider, for a project in a nested group on a self-managed host."""

import datetime
import json
import shlex

import pytest

from harness import wait_until
from standins.cloud.gitlab import DEVELOPER, HOST, MAINTAINER, REPORTER, gitlab_error

PATH = "acme/backend/api"
API = f"https://{HOST}/api/v4/projects/acme%2Fbackend%2Fapi"
COMMIT = "git commit -q --allow-empty -m change"
WRITE = {"contents": "write"}


@pytest.fixture
def gitlab(clouds):
    return clouds.gitlab


@pytest.fixture
def project(world, lending, gitlab):
    made = gitlab.add_project(PATH)
    world.git("pull", "--quiet", made.path, "main")
    world.git("remote", "set-url", "origin", made.url)
    return made


@pytest.fixture
def grant(world, lending, gitlab, project):
    def write(**keys):
        token = world.write("keys/gitlab", gitlab.personal.value + "\n")
        lending.add("lab", {"type": "gitlab", "host": HOST, "token": f"command:cat {token}"},
                    {"repos": [f"{HOST}/acme/backend/*"], **keys})

    return write


def terms(gitlab):
    return [(token.scopes, token.access_level, token.revoked) for token in gitlab.tokens]


def api(run, method, path, body=None):
    data = f"-d {shlex.quote(json.dumps(body))}" if body is not None else ""
    return run.sh(
        'curl -s --fail-with-body --path-as-is -H "PRIVATE-TOKEN: $GITLAB_TOKEN" '
        f"-X {method} {data} '{API}{path}'"
    )


def test_fetch_and_push_use_the_least_tokens_which_stay_outside_and_are_revoked(
    world, grant, gitlab, project
):
    grant(permissions=WRITE)
    run = world.session()
    run.sh("git fetch", check=True)
    assert terms(gitlab) == [(["read_repository", "read_api"], REPORTER, False)]
    seen = run.sh(
        f"{COMMIT} && GIT_TRACE_REDACT=0 GIT_TRACE_CURL=1 git push origin HEAD:refs/heads/x && env; "
        f"echo url={project.url} | git credential fill",
        check=True,
    ).stdout
    run.end()

    assert (
        project.ref("x") == world.git("rev-parse", "HEAD")
        and "glpat-" not in seen + world.log_file.read_text()
    )
    assert terms(gitlab) == [
        (["read_repository", "read_api"], REPORTER, True),
        (["write_repository"], DEVELOPER, True),
    ]
    (start,), issues = world.log("run.start"), world.log("issue")
    assert [(issue["repo"], issue["token_id"]) for issue in issues] == [(PATH, 1), (PATH, 2)]
    assert gitlab.tokens[1].name == f"stint-{start['run']}"
    assert datetime.date.fromisoformat(
        gitlab.tokens[1].expires_at
    ) <= datetime.date.today() + datetime.timedelta(3)


@pytest.mark.parametrize("attempt", [
    f"{COMMIT} && git push origin HEAD:refs/heads/main",
    "git push origin :refs/heads/theirs",
    "git push --force origin HEAD:refs/heads/theirs",
])
def test_the_push_rules_hold(world, grant, project, attempt):
    project.commit({"file": "theirs"}, branch="theirs")
    before = project.git("for-each-ref")
    grant(permissions=WRITE)
    assert "[remote rejected]" in world.sh(attempt).stderr and project.git("for-each-ref") == before
    grant(permissions=WRITE, deliver="token")
    world.sh(attempt, check=True)
    assert project.git("for-each-ref") != before


def test_gitlab_proves_a_fast_forward_that_the_pack_does_not(world, grant, project, clouds):
    project.commit({"file": "first"}, branch="topic")
    project.git("branch", "behind", "main")
    grant(permissions=WRITE)
    world.sh("git fetch && git push origin origin/topic:refs/heads/behind", check=True)
    assert project.ref("behind") == project.ref("topic")
    assert any("/merge_base?" in call.path for call in clouds.calls)


def test_nobody_is_asked_about_a_call_that_the_tokens_scopes_would_refuse(world, grant, gitlab):
    grant(permissions=WRITE)
    assert "pull_requests: write" in api(world, "PUT", "/merge_requests/1/merge", {}).stdout
    assert world.log("approval") == gitlab.writes == []


def test_another_project_of_the_group_gets_nothing(world, grant, gitlab):
    other = gitlab.add_project("acme/backend/other")
    grant(permissions=WRITE)
    assert world.run("git", "ls-remote", other.url).returncode != 0 and gitlab.tokens == []
    world.run("git", "ls-remote", other.url, flags=["--repo", other.url], check=True)


def test_api_writes_that_can_be_undone_pass_and_the_rest_follow_otherwise(world, grant, gitlab, clouds):
    allowed = [("POST", "/merge_requests", {"title": "t", "source_branch": "x", "target_branch": "main"}),
               ("POST", "/merge_requests/1/discussions/6a9c/notes", {"body": "done"}),
               ("POST", "/merge_requests/1/notes", {"body": "see\n/usr/bin/env\n// and `/merge`"})]
    refused = [("PUT", "/merge_requests/1/merge", {}), ("POST", "/merge_requests/1/approve", {}),
               ("DELETE", "/repository/branches/x", {}), ("POST", "/repository/commits", {}),
               ("POST", "/merge_requests", {"title": "t", "allow_collaboration": True}),
               ("POST", "/merge_requests/1/notes", {"body": "fine\r\n/mer\rge now"}),
               ("POST", "/merge_requests/1/notes", {"body": ["/merge"]}),
               ("PUT", "/merge_requests/1", {"description": "/approve"})]
    grant(permissions={"contents": "read", "pull_requests": "write"}, otherwise="deny")
    run = world.session()
    for call in allowed:
        assert api(run, *call).returncode == 0
    assert json.loads(api(run, "GET", "/merge_requests").stdout) == {"read": "/merge_requests"}
    for call in [*refused, ("GET", "/variables"), ("POST", "/access_tokens/self/rotate", {})]:
        assert "api.otherwise" in api(run, *call).stdout
    for call in [("POST", "/merge_requests", {"title": "t", "target_project_id": 9}),
                 ("GET", "/repository/compare?from=main&to=main&from_project_id=9")]:
        assert "forge.other-repository" in api(run, *call).stdout
    assert "in a JSON body" in api(run, "POST", "/merge_requests/1/notes?body=/merge", {}).stdout
    for middle in ("..", "%2e%2e", "a%2F..%2F..%2F..%2F..%2Fissues%2F1"):
        assert "dot segment" in api(run, "POST", f"/merge_requests/1/discussions/{middle}/notes", {}).stdout
    assert "issues: write" in api(run, "POST", "/issues", {"title": "t"}).stdout
    assert gitlab.writes == allowed and gitlab.tokens[0].scopes == ["read_repository", "api"]

    for method, path, body in refused:
        world.outside("curl", "-sf", "--cacert", clouds.ca_file, "--connect-to", f"::127.0.0.1:{clouds.port}",
                      "-K", "-", "-X", method, "-d", json.dumps(body), API + path, check=True,
                      input=f'header = "PRIVATE-TOKEN: {gitlab.tokens[0].value}"')
    assert gitlab.writes == allowed + refused


def test_a_token_that_enters_is_revoked_by_id_after_its_ttl(world, grant, gitlab):
    gitlab.refuses_new_tokens = 2
    grant(deliver="token", ttl="1s")
    run = world.session()
    run.sh("git fetch")
    wait_until(lambda: world.log("revoke"))
    assert terms(gitlab)[0] == (["read_repository"], REPORTER, True) and gitlab.tokens[0].refusals < 0
    assert (world.log("revoke")[0]["reason"], len(world.log("deny"))) == ("ttl", 0)


def test_waiting_for_a_new_token_does_not_get_the_machine_banned(world, grant, gitlab):
    gitlab.refuses_new_tokens = 100
    grant(deliver="token")
    assert "still refuses its own new token (401)" in world.run("git", "fetch").stderr
    gitlab.refuses_new_tokens = 0
    world.run("git", "fetch", check=True)


@pytest.mark.parametrize("instead, what", [
    ({"scopes": ["api"]}, "scopes"), ({"access_level": MAINTAINER}, "role"),
    ({"expires_at": None}, "expiry"), ({"expires_at": "2999-01-01"}, "expiry"),
])
def test_a_wider_token_is_revoked_and_never_lent(lending, grant, gitlab, instead, what):
    gitlab.grants_instead = instead
    grant(deliver="token")
    assert f"does not match the request in its {what}" in lending.refusal("git", "fetch", status=128)
    assert gitlab.tokens[0].revoked


def test_a_token_that_cannot_be_read_is_revoked_by_its_id(lending, grant, gitlab):
    gitlab.prefix = "not a token "
    grant(deliver="token")
    assert "holds no usable credential" in lending.refusal("git", "fetch", status=128)
    assert [token.revoked for token in gitlab.tokens] == [True]


@pytest.mark.parametrize("change", ["source expired", "project moved", "revoked by hand"])
def test_a_token_ends_even_if_its_id_no_longer_reaches_it(world, grant, gitlab, change):
    grant(deliver="token")
    run = world.session()
    run.sh("git fetch", check=True)
    gitlab.personal.revoked = change == "source expired"
    gitlab.tokens[0].revoked = change == "revoked by hand"
    if change == "project moved":
        del gitlab.projects[PATH]
    assert "revoked 1" in run.end().stderr and gitlab.tokens[0].revoked


@pytest.mark.parametrize("by_id, by_itself", [(401, 401), (404, 403)])
def test_a_token_that_cannot_be_revoked_is_reported(world, grant, gitlab, clouds, by_id, by_itself):
    grant(deliver="token")
    run = world.session()
    run.sh("git fetch", check=True)
    clouds.queue(HOST, gitlab_error(by_id), gitlab_error(by_itself))
    assert f"was not revoked and stays valid until {gitlab.tokens[0].expires_at}T" in run.end().stderr
    assert "revoke token 1 under" in world.log("revoke")[0]["error"]


def test_refusals_give_cause_and_remedy(world, lending, grant, project, clouds):
    ask = f"echo url={project.url} | git credential fill"
    grant(deliver="token")
    for status, words in [
        (401, "has expired"),
        (403, "Maintainer"),
        (404, "no such project"),
        (405, "has moved"),
    ]:
        clouds.queue(HOST, gitlab_error(status))
        assert words in lending.refusal("sh", "-c", ask, status=128)
    clouds.queue(HOST, gitlab_error(429), gitlab_error(502))
    world.sh(ask, check=True)


@pytest.mark.parametrize("keys, words", [
    ({"permissions": {"issues": "write"}, "deliver": "token"}, "can replace itself"),
    ({"permissions": {"issues": "read"}, "deliver": "token"}, "also reads the code"),
    ({"permissions": {"workflows": "write"}}, "GitLab's tokens do not carry"),
    ({"ttl": "2d"}, "write 24h or less"),
])
def test_a_grant_that_cannot_be_kept_stops_the_run(lending, grant, keys, words):
    grant(**keys)
    assert words in lending.refusal("true", status=125)


def test_doctor_checks_the_personal_token(world, grant, gitlab):
    grant()
    assert "lab: passed its check" in world.stint("doctor").stdout
    gitlab.personal.scopes = ["read_api"]
    assert "with the scope api" in world.stint("doctor").stdout and gitlab.tokens == []
