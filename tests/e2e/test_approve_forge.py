"""`otherwise: ask` and `approve.confirm`, for pushes and API calls, with the real git and gh."""

import hashlib
import json
import os

import pytest

from harness import wait_until
from harness.clients import FULL, VERSIONS, use_clients, use_personal_token
from harness.person import Job
from standins.cloud.gitlab import HOST
from standins.forge import faults

MAIN = "git push origin HEAD:main"
WHERE = "remote: stint: this push waits for the user's answer, which they give with `stint approve`"
API = "https://forge.test/api/v3/repos/acme/api"


def commit(subject):
    return f"git commit -q --allow-empty -m '{subject}'"


@pytest.fixture
def repo(world, forge, person):
    world.use_forge(forge, deliver=None, permissions=FULL)
    made = world.checkout(forge)
    made.commit({"theirs": "1"}, branch="theirs", message="Their work")
    made.open_topic("Their change", head="theirs")
    use_clients(world, "debian")
    return made


def prompt(request):
    return "\n".join([request["title"], *request["lines"]])


@pytest.mark.parametrize("version", VERSIONS)
def test_a_push_waits_says_where_and_passes_once(world, forge, repo, person, version):
    use_clients(world, version)
    old, run = repo.ref("main"), world.session()
    job = Job(run, f"{commit('First thing')} && {commit('Second thing')} && {MAIN}")
    job.expect(WHERE)
    request, new = person.next(), world.git("rev-parse", "HEAD")
    assert prompt(request).splitlines() == [
        "Push to forge.test/acme/api",
        f"fast-forward, with no force, refs/heads/main from {old[:12]} to {new[:12]} (push.default-branch)",
        "  Subjects, as the sandbox wrote them:",
        "  | Second thing",
        "  | First thing",
    ]
    assert forge.requests_to("git-receive-pack") == []
    assert [token.permissions["contents"] for token in forge.tokens] == ["read"]

    person.answer("--once")
    assert "HEAD -> main" in job.succeeds() and repo.ref("main") == new
    (approval,), (push,) = world.log("approval"), world.log("push")
    assert approval["seq"] < push["seq"] and push["approval"] == approval["id"] == request["id"]
    assert (approval["decision"], approval["answer"], approval["uid"]) == ("allow", "once", os.getuid())
    assert approval["refs"][0]["new"] == new and approval["target"] == "acme/api refs/heads/main"

    again = Job(run, f"{commit('Third thing')} && {MAIN}")
    person.answer("--no", "--reason", "open a pull request")
    assert (
        "but the user said no: open a pull request" in again.fails() and "[remote rejected]" in again.output()
    )
    assert repo.ref("main") == new and world.log("deny")[0]["approval"] == world.log("approval")[1]["id"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_push_that_is_still_being_sent_also_says_where(world, repo, person, version):
    use_clients(world, version)
    run = world.session()
    run.sh("git config core.compression 0", check=True)
    run.sh("head -c 12M /dev/urandom >large && git add large && git commit -qm Large", check=True)
    for how in "--no", "--once":
        job = Job(run, MAIN)
        job.expect(WHERE)
        assert "| Large" in prompt(person.answer(how))
        assert ("[remote rejected]" in job.fails()) if how == "--no" else job.succeeds()
        world.stint("approve", "--forget", check=True)
    assert repo.ref("main") == world.git("rev-parse", "HEAD")


def test_a_lasting_yes_covers_neither_force_nor_another_ref(world, repo, person):
    run = world.session()
    job = Job(run, f"{commit('one')} && {MAIN}")
    person.answer("--run")
    job.succeeds()
    assert WHERE not in run.sh(f"{commit('two')} && {MAIN}", check=True).stdout
    for script, words in [
        ("git push -f origin HEAD~:main", "FORCE refs/heads/main from"),
        ("git push origin :theirs", "DELETE refs/heads/theirs"),
        ("git tag -am 'Version one' v1 && git push origin v1", "| Version one"),
    ]:
        job = Job(run, script)
        assert words in prompt(person.answer("--no"))
        job.fails()
    assert len({push["approval"] for push in world.log("push")}) == 1


def test_commits_that_the_forge_has_already_are_shown_or_said_to_be_missing(world, forge, repo, person):
    run = world.session()
    run.sh(f"{commit('Hidden change')} && git push origin HEAD:side && {commit('Typo')}", check=True)
    job = Job(run, MAIN)
    assert prompt(person.answer("--no")).endswith("  | Typo\n  | Hidden change")
    job.fails()
    world.stint("approve", "--forget", check=True)
    forge.always("compare", faults.status(500))
    Job(run, MAIN)
    assert prompt(person.next()).endswith("  | Typo\n  It may bring further commits, which are NOT SHOWN.")


def test_a_no_is_remembered_whatever_the_commit(world, repo, person):
    run = world.session()
    job = Job(run, f"{commit('one')} && {MAIN}")
    person.answer("--no", "--reason", "never")
    job.fails()
    assert "the user said no: never" in run.sh(f"{commit('two')} && {MAIN}").stdout
    assert person.answers() == [("no", "terminal")]


def test_a_yes_that_comes_too_late_serves_that_very_push_alone(world, repo, person):
    run = world.session()
    run.sh(f"{commit('one')}; setsid sh -c 'echo $$ >/tmp/group; exec {MAIN}' >/tmp/said 2>&1 &")
    Job(run, "until grep -q waits /tmp/said; do sleep 0.05; done").succeeds()
    wait_until(lambda: run.sh("kill -KILL -$(cat /tmp/group)").returncode != 0, "git to be gone")
    # This passes through gateway and broker after the gateway has seen the push hang up.
    run.sh("git fetch", check=True)
    person.answer("--once")
    other = Job(run, f"{commit('two')} && {MAIN}")
    assert "| two" in prompt(person.next())
    assert world.log("push") == []
    run.sh("git push origin HEAD~:main", check=True)
    assert repo.ref("main") == world.git("rev-parse", "HEAD~")
    person.answer("--no")
    other.fails()


@pytest.mark.parametrize(
    "route, words", [("git-receive-pack", "answered with status 500"), ("mint", "stint: ")]
)
def test_a_failure_after_the_yes_reaches_git(world, forge, repo, person, route, words):
    job = Job(world.session(), f"{commit('one')} && {MAIN}")
    job.expect(WHERE)
    forge.always(route, faults.status(500 if route != "mint" else 422))
    person.answer("--once")
    assert words in job.fails().split(WHERE)[1]


def test_an_ordinary_task_asks_nothing(world, repo, person):
    world.sh(
        f"git fetch && git switch -c work && {commit('Work')} && git push -u origin work && "
        "gh pr create --title Work --body Why && gh pr comment 1 --body Fine && gh pr view 1",
        check=True,
    )
    assert world.log("approval") == []


def test_otherwise_deny_and_a_missing_permission_ask_nobody(world, forge, repo, person):
    merge = "gh api -X PUT repos/acme/api/pulls/1/merge"
    world.use_forge(forge, deliver=None, permissions=FULL, otherwise="deny")
    assert world.sh(f"{commit('one')}; {MAIN}; {merge}").stderr.count("otherwise: deny") == 2
    use_personal_token(world, forge, {"contents": "read", "pull_requests": "write"})
    said = world.sh(f"{merge}; gh api repos/acme/api/hooks; gh api -X POST repos/acme/api/autolinks").stderr
    assert 'it needs "contents: write" even with a yes' in said and "nobody is asked about a read" in said
    assert "only listed calls are asked about" in said and world.log("approval") == []


@pytest.mark.parametrize("token", ["app", "personal"])
def test_a_merge_through_gh_names_its_pull_request(world, forge, repo, person, token):
    if token == "personal":
        use_personal_token(world, forge)
    job = Job(world.session(), "gh pr merge 1 --merge")
    request = person.next()
    assert prompt(request).startswith(
        "API call on forge.test/acme/api: merging\nmergePullRequest on acme/api#1\n"
    )
    assert repo.deeds == []
    person.answer("--once")
    job.succeeds()
    assert repo.deeds == ["merge"] and world.log("api")[-1]["approval"] == request["id"]


def test_once_is_for_one_call_with_that_very_body(world, forge, repo, person):
    release = 'curl -sS --fail-with-body %s/releases -d \'{"body": "%s", "tag_name": "%s"}\''
    run = world.session()
    twins = [Job(run, release % (API, "x" * 9000, "v1")) for _ in range(2)]
    request = person.next()
    assert "POST /api/v3/repos/acme/api/releases" in prompt(request) and "NOT SHOWN" in prompt(request)
    assert '"tag_name":"v1"' in "".join(line.removeprefix("  | ") for line in request["lines"])
    other = Job(run, release % (API, "x" * 9000, "v2"))
    person.wait_for(2, shared_by=2)
    world.stint("approve", request["id"], "--once", check=True)
    assert sorted(job.status() for job in twins) == [0, 22] and repo.deeds == ["release"]
    assert "an equal request used it" in twins[0].output() + twins[1].output()
    assert request["body_sha256"] == hashlib.sha256(forge.requests_to("release")[0].body).hexdigest()
    person.answer("--no")
    assert "refused by rule api.otherwise" in other.fails() and repo.deeds == ["release"]


def put(body):
    return f"curl -sS -X PUT {API}/contents/notes -d '{json.dumps({'message': 'm', 'content': '', **body})}'"


def mutate(name, fields):
    return f"gh api graphql -f query='mutation {{ {name}(input: {{{fields}}}) {{ clientMutationId }} }}'"


COMMIT_ON = 'message: {headline: "%s"}, branch: {branchName: "%s"}'
AIMED = {
    "rest": (
        put({"branch": "theirs"}),
        put({"content": "eA==", "branch": "theirs"}),
        [
            put({"branch": "main"}),
            put({"padding": {"branch": "theirs"}}),
            put({"branch": "theirs"}).replace("notes", "notes?branch=main"),
        ],
    ),
    "graphql": (
        mutate("createCommitOnBranch", COMMIT_ON % ("one", "theirs")),
        mutate("createCommitOnBranch", COMMIT_ON % ("two", "theirs")),
        [mutate("createCommitOnBranch", COMMIT_ON % ("one", "main"))],
    ),
    "unlisted": (
        mutate("deleteIssue", 'issueId: "I_1"'),
        mutate("deleteIssue", 'issueId: "I_1"'),
        [mutate("deleteIssue", 'issueId: "I_2"')],
    ),
}


@pytest.mark.parametrize("kind", AIMED)
def test_a_lasting_yes_covers_no_call_that_its_body_aims_elsewhere(world, repo, person, kind):
    first, alike, others = AIMED[kind]
    run = world.session()
    job = Job(run, first)
    request = person.answer("--run")
    job.status()
    run.sh(alike)
    for script in others:
        job = Job(run, script)
        wait_until(lambda: person.waiting() or passed(world) > 2)
        assert passed(world) == 2
        person.answer("--no")
        job.status()
    assert passed(world) == 2 and request["covers"].startswith(request["lines"][0])


def passed(world):
    return sum("approval" in record for record in world.log("api"))


def test_padding_moves_no_loss_out_of_the_first_and_the_last_line(world, repo, person):
    run = world.session()
    run.sh(f"git commit -q --amend -m Other && for i in $(seq 20); do {commit('Padding')}; done", check=True)
    Job(run, "git push -f origin HEAD:a HEAD:main :theirs HEAD:b")
    request = person.next()
    assert request["title"] == "Push to forge.test/acme/api, with FORCE and DELETE"
    assert request["covers"] == "pushes that FORCE refs/heads/main and DELETE refs/heads/theirs"


def test_a_target_that_looks_like_a_secret_is_said_to_be_hidden_and_stays_distinct(world, repo, person):
    run = world.session()
    for script in "git push origin HEAD:refs/tags/%s", f"curl -sS -X PUT {API}/contents/%s -d {{}}":
        for letter in "AB":
            job = Job(run, script % ("ghp_" + letter * 36))
            request = person.answer("--no")
            assert "NOT SHOWN" in prompt(request) and letter * 36 not in json.dumps(request)
            job.status()


def test_a_body_that_cannot_be_shown_is_refused(world, repo, person):
    said = world.sh(
        f'curl -sS {API}/releases -d _method=DELETE; curl -sS {API}/releases -d \'{{"a":1,"a":2}}\''
    )
    assert ["can be shown to the user" in line for line in said.stdout.splitlines()] == [
        True,
        True,
    ] and world.log("approval") == []


def test_an_lfs_lock_follows_otherwise(world, repo, person):
    job = Job(world.session(), "git lfs lock README.md")
    assert '{"path":"README.md"' in prompt(person.answer("--once"))
    job.succeeds()
    assert repo.deeds == ["lock"]


def test_confirm_holds_what_the_rules_allow(world, repo, person):
    world.policy(approve={"confirm": ["push", "api-write"]})
    run = world.session()
    run.sh("git fetch && gh pr view 1 && gh api repos/acme/api/issues", check=True)
    for script, words in [
        (f"{commit('one')} && git push origin HEAD:work", "create refs/heads/work"),
        ("gh pr comment 1 --body Fine", "addComment on acme/api#1"),
        ("gh api repos/acme/api/issues -f title=Fault", '{"title":"Fault"}'),
    ]:
        job = Job(run, script)
        assert words in prompt(person.answer("--no"))
        assert "approve.confirm" in job.fails()
        world.stint("approve", "--forget", check=True)
        job = Job(run, script)
        assert person.answer("--once")["rule"] == "approve.confirm"
        job.succeeds()
    assert repo.ref("work") and repo.topics[0].comments == ["Fine"] and len(repo.topics) == 2


def test_confirm_mint_lets_a_fetch_pass_and_holds_the_token_that_writes(world, forge, repo, person):
    world.policy(approve={"confirm": ["mint"]})
    run = world.session()
    run.sh("git fetch", check=True)
    job = Job(run, f"{commit('one')} && git push origin HEAD:work")
    job.expect(WHERE)
    assert "contents write" in prompt(person.next()) and len(forge.tokens) == 1
    person.answer("--no", "--reason", "not yet")
    assert "the user said no: not yet" in job.fails()
    assert "the user said no: not yet" in run.sh("git push origin HEAD:work").stdout
    world.stint("approve", "--forget", check=True)
    job = Job(run, "git push origin HEAD:work")
    request = person.answer("--once")
    job.succeeds()
    assert world.log("issue")[-1]["requester"]["approval"] == request["id"]


def test_on_gitlab(world, lending, clouds, person):
    project = clouds.gitlab.add_project("acme/api")
    world.git("pull", "--quiet", project.path, "main")
    world.git("remote", "set-url", "origin", project.url)
    token = world.write("keys/gitlab", clouds.gitlab.personal.value, 0o600)
    lending.add(
        "lab",
        {"type": "gitlab", "host": HOST, "token": f"file:{token}"},
        {"repos": [f"{HOST}/acme/*"], "permissions": {"contents": "write", "pull_requests": "write"}},
    )
    api = f"curl -sS --fail-with-body https://{HOST}/api/v4/projects/acme%2Fapi"
    run = world.session()
    run.sh(f"{commit('On the side')} && git push origin HEAD:side", check=True)
    for script, words in [
        (MAIN, "| On the side"),
        (f"{api}/merge_requests/1/merge -X PUT", "approving or merging"),
        (f'{api}/merge_requests/1/notes -d \'{{"body": "/merge"}}\'', "giving GitLab a command"),
    ]:
        job = Job(run, script)
        assert words in prompt(person.answer("--once"))
        job.succeeds()
    assert project.ref("main") == project.ref("side") and len(clouds.gitlab.writes) == 2
    assert "administration: write" in run.sh(f"{api}/access_tokens -d '{{}}'").stdout

    asked = person.answers()
    for copying in ["-d '{\"start_project\": 9}'", "-G -X POST -d start_project=9"]:
        assert "forge.other-repository" in run.sh(f"{api}/repository/commits {copying}").stdout
    assert person.answers() == asked and len(clouds.gitlab.writes) == 2
    job = Job(run, f"{api}/repository/commits -d '{{\"start_branch\": \"main\"}}'")
    person.answer("--once")
    job.succeeds()


def test_in_ci_it_is_a_no_at_once_and_on_record(world, repo, person):
    done = world.sh(f"{commit('one')}; {MAIN}; {MAIN}", env={"CI": "true"})
    assert done.stderr.count("there is nobody to ask in CI") == 2 and WHERE not in done.stderr
    assert person.answers() == [("none", "ci")]
