"""A forge's API through the real gh and curl, with an App's token and with a personal one."""

import json
import shlex

import pytest

from harness.clients import FULL, VERSIONS, bare, use_clients, use_personal_token
from standins.forge import Forge

API = "https://forge.test/api/v3"
PULL = 'repository(owner: "acme", name: "api") {{ pullRequest(number: 1) {{ {} }} }}'


def set_up(world, forge, kind):
    if kind == "app":
        world.use_forge(forge, deliver=None, permissions=FULL)
    else:
        use_personal_token(world, forge)
    repo = world.checkout(forge)
    for name in "theirs", "old", "older":
        repo.commit({name: "1"}, branch=name)
    repo.open_topic("Their change", head="theirs")
    repo.open_topic("A fault")
    use_clients(world, "debian")
    return repo


@pytest.fixture(params=["app", "personal"])
def repo(request, world, forge):
    return set_up(world, forge, request.param)


def state(forge):
    return json.dumps([forge.gists, *[[each.git("for-each-ref"), each.deeds, each.private,
                                       [topic.comments for topic in each.topics]] for each in forge.repos]])


def graphql(query, **more):
    return f"curl -sS -H \"Authorization: token $GH_ENTERPRISE_TOKEN\" https://forge.test/api/graphql " \
           f"--json {shlex.quote(json.dumps({'query': query, **more}))}"


def check_refused(world, forge, cases, token=None):
    """Each script changes nothing inside, and changes the forge with a bare token."""
    before = state(forge)
    session = world.session()
    for script, rule in cases:
        assert f"stint: refused by rule {rule}" in session.sh(script).stdout, script
    session.end()
    assert state(forge) == before
    assert [token for token in forge.tokens if "write" in token.permissions.values()] == []
    assert {each["rule"] for each in world.log("deny")} == {rule for _, rule in cases}
    for script, _ in cases:
        done = bare(world, forge, script, token)
        assert state(forge) != before, script + done.stdout + done.stderr
        before = state(forge)


@pytest.mark.parametrize("host, kind, version", [
    *[pytest.param(host, kind, "newest", marks=pytest.mark.plain_only)
      for host, kind in [("github.com", "app"), ("github.com", "personal"), ("forge.test", "personal")]],
    ("forge.test", "app", "debian"), ("github.com", "personal", "debian"),
])
def test_the_real_gh_does_a_days_work(world, host, kind, version):
    with Forge(host=host) as forge:
        repo = set_up(world, forge, kind)
        use_clients(world, version)
        session = world.session()
        for script, expected in [
            ("git checkout -qb work && git commit -qm x --allow-empty && git push -u origin work",
             "new branch"),
            ("gh auth status", "Logged in"),
            ("gh pr create --title 'My change' --body Why", "acme/api/pull/3"),
            ("gh pr view", "My change"),
            ("gh pr view 1 --comments && gh pr view 1", "Their change"),
            ("gh pr list", "My change"),
            ("gh pr checks 3", "unit-tests"),
            ("gh issue comment 2 --body Fixed", "issuecomment"),
            ("gh issue view 2", "A fault"),
            ("gh run list", "First commit"),
            ("gh api repos/acme/api/contents/README.md", "base64"),
            ("gh api --paginate repos/acme/api/issues", "My change"),
        ]:
            assert expected in session.sh(script, check=True).stdout
        assert "refused 0" in session.end().stderr
        assert repo.topics[1].comments == ["Fixed"]
        assert [each["fields"] for each in world.log("api") if each["rule"] == "api.reversible"] == [
            ["createPullRequest"], ["addComment"]]


@pytest.mark.parametrize("version", VERSIONS)
def test_what_gh_asks_beside_a_days_work_is_listed_for_a_personal_token(world, version):
    with Forge(host="github.com") as forge:
        set_up(world, forge, "personal")
        use_clients(world, version)
        # The stand-in knows no people or labels, so gh gives up once it has asked.
        world.sh("gh issue create -t T -b B -l bug -a @me; gh pr create -t T -b B -H old -r octo;"
                 "gh pr edit 1 --add-reviewer acme/team; gh release list; gh repo view --json languages;"
                 "gh issue view 2 --json closedByPullRequestsReferences; gh pr view 1 --json commits")
        asked = b"".join(each.body for each in forge.requests_to("graphql"))
        assert world.log("deny") == [] and b"releases" in asked and b"messageHeadline" in asked


def test_pages_are_followed_with_a_delivered_token_too(world, forge):
    set_up(world, forge, "app")
    world.use_forge(forge, deliver="token", permissions=FULL)
    assert "A fault" in world.sh("gh api --paginate repos/acme/api/issues", check=True).stdout


def test_labels_are_set_and_a_name_with_slashes_hides_no_setting(world, forge):
    repo = set_up(world, forge, "personal")
    token = use_personal_token(world, forge, {"contents": "read", "issues": "write"})
    world.sh(f"curl -fsS -X PUT {API}/repos/acme/api/issues/2/labels -d '[\"bug\"]'", check=True)
    assert repo.deeds == ["set-labels"]
    check_refused(world, forge, [
        ("gh api repos/acme/api/branches/main/protection", "grant.permissions"),
        ("gh api repos/acme/api/branches/release/1/protection", "grant.permissions"),
        ("gh api repos/acme/api/issues/2/relates_to", "api.otherwise"),
    ], token)


def test_a_personal_token_needs_the_permission_that_github_asks_of_an_app(world, forge):
    set_up(world, forge, "personal")
    token = use_personal_token(world, forge, {"contents": "read", "actions": "write"})
    check_refused(world, forge, [
        ("gh api repos/acme/api/commits/main/pulls", "grant.permissions"),
        ("gh api repos/acme/api/actions/runs/7/pending_deployments -f state=approved", "api.otherwise"),
    ], token)
    assert "deployments: write" in world.log("deny")[-1]["reason"]
    use_personal_token(world, forge, {"pull_requests": "read", "deployments": "write"})
    said = world.sh(f"gh api repos/acme/api/issues; curl -sS {API}/repos/acme/api/deployments -d {{}}")
    assert "issues: read" in said.stderr and "contents: write" in said.stdout
    view = "gh issue view 2 --json title"
    assert "issues: read" in world.sh(view).stderr
    use_personal_token(world, forge, {"issues": "read"})
    assert "A fault" in world.sh(view).stdout


@pytest.mark.parametrize("deliver", ["proxy", "token"])
def test_no_yes_makes_a_repository(world, forge, deliver):
    world.use_forge(forge, deliver=deliver, permissions={"contents": "write", "administration": "write"})
    world.checkout(forge)
    world.policy(approve={"command": world.write("bin/yes", "#!/bin/sh\necho once", 0o755)})
    session = world.session()
    for name in "createRepository", "cloneTemplateRepository":
        call = graphql(f'mutation {{ {name}(input: {{name: "loot"}}) {{ clientMutationId }} }}')
        assert "refused by rule forge.other-repository" in session.sh(call).stdout
    fork = f"curl -sS -H 'Authorization: token x' -X POST {API}/repos/acme/api/forks"
    assert "refused by rule forge.other-repository" in session.sh(fork).stdout
    assert forge.requests_to("graphql") == []
    session.sh(graphql('mutation { updateRepository(input: {name: "x"}) { clientMutationId } }'))
    assert len(forge.requests_to("graphql")) == 1


def test_no_field_carries_a_personal_tokens_write_into_another_repository(world, forge):
    repo = set_up(world, forge, "personal")
    forge.fork(repo, "octo/api").commit({"secret": "1"}, branch="private")
    forge.fork(repo, "acme/payroll")
    look = graphql('{ repository(owner: "acme", name: "api") { id } }')
    create = graphql(f'mutation {{ createPullRequest(input: {{repositoryId: "R_{repo.id}", title: "x", '
                     'headRefName: "octo:private"}) { __typename } }')
    issues, pulls = "gh api repos/acme/api/issues -f title=x", "gh api repos/acme/api/pulls -f title=x"
    check_refused(world, forge, [
        (f"{issues} -F parent_issue_id=7", "api.fields"),
        (f"""curl -sS -H "Authorization: token $GH_ENTERPRISE_TOKEN" {API}/repos/acme/api/issues """
         """-d '{"title": "x", "agent_assignment": {"target_repo": "acme/payroll"}}'""", "api.fields"),
        ("gh api 'repos/acme/api/issues?parent_issue_id=7' -f title=x", "api.malformed"),
        (f"{pulls} -f head=acme:old -f head_repo=acme/payroll", "forge.other-repository"),
        (f"{pulls} -f head=octo:private", "forge.other-repository"),
        (f"{pulls} -f head=acme:payroll:main", "forge.other-repository"),
        (f"{look}; {create}", "forge.other-repository"),
    ], forge.personal_tokens[0].value)
    world.sh(f"{pulls} -f head=ACME:old -f base=main -F draft=true", check=True)


def test_a_personal_token_links_nothing_to_a_repository_that_is_only_read(world, forge):
    repo = set_up(world, forge, "personal")
    library = forge.add_repo("acme/library")
    use_personal_token(world, forge, also_read=["acme/library"])
    session = world.session()
    session.sh(graphql('{ a: repository(owner: "acme", name: "api") { id } '
                       'b: repository(owner: "acme", name: "library") { id } }'), check=True)
    for target, passes in (library, False), (repo, True):
        given = {"repositoryId": f"R_{repo.id}", "agentAssignment": {"targetRepositoryId": f"R_{target.id}"}}
        done = session.sh(graphql("mutation($i: CreateIssueInput!) { createIssue(input: $i) { __typename } }",
                                  variables={"i": given}))
        assert ("graphql.node" not in done.stdout) == passes
    session.end()


def test_rest_calls_that_can_be_undone_pass_and_are_recorded(world, repo):
    world.sh("set -e; gh api repos/acme/api/pulls -f title=New -f head=old; gh api repos/ACME/api/issues -f "
             "title=Bug;"
             "gh api -X PATCH repos/acme/api/pulls/3 -f title=Newer; gh api -X PATCH "
             "repos/acme/api/issues/4 -f title=B;"
             f"curl -fsS {API}/repos/acme/%61pi//issues/2/comments -d '{{\"body\": \"Seen\"}}'", check=True)
    assert [topic.title for topic in repo.topics[2:]] == ["Newer", "B"]
    assert repo.topics[1].comments == ["Seen"]
    last = world.log("api")[-1]
    assert len(world.log("api")) == 5
    assert (last["method"], last["path"], last["repo"], last["what"]) == (
        "POST", "/api/v3/repos/acme/api/issues/2/comments", "acme/api", "commenting")


def test_reactions_assignees_and_review_comments_can_be_changed(world, repo):
    for call in [
        "repos/acme/api/issues/comments/7/reactions -f content=heart",
        "-X DELETE repos/acme/api/issues/2/assignees -f 'assignees[]=octo'",
        "-X PATCH repos/acme/api/pulls/comments/7 -f body=Better",
    ]:
        world.sh(f"gh api {call}", check=True)
    assert repo.deeds == ["react", "unassign", "edit-remark"]
    assert [each["rule"] for each in world.log("api")] == ["api.reversible"] * 3


def test_rest_calls_that_cannot_be_undone_are_refused(world, forge, repo):
    check_refused(world, forge, [(f"gh api {call}", "api.otherwise") for call in [
        "-X DELETE repos/acme/api/git/refs/heads/old",
        "-X DELETE repos/ACME/%61pi/git/refs/heads/older",
        f"-X PATCH repos/acme/api/git/refs/heads/main -f sha={repo.ref('theirs')}",
        "-X PUT repos/acme/api/contents/README.md -f content=eA==",
        "repos/acme/api/pulls/1/reviews -f event=APPROVE",
        "-X PUT repos/acme/api/pulls/1/merge",
        "-X PUT repos/acme/api/pulls/1/merge-async",
        "repos/acme/api/releases -f tag_name=v1",
        "repos/acme/api/actions/workflows/3/dispatches -f ref=main",
        f"repos/acme/api/statuses/{repo.ref('main')} -f state=success",
        "-X PATCH repos/acme/api -F private=false",
    ]])


def test_a_path_or_a_method_cannot_be_disguised(world, forge, repo):
    session = world.session()
    for rest, rule in [
        ("issues/1/labels/../../../git/refs/heads/old -X DELETE", "builtin.path"),
        ("issues/1/labels/%2e%2E%2f..%2F..%2fgit%2frefs%2fheads%2fold -X DELETE", "builtin.path"),
        ("issues/1/labels/%252e%252e -X DELETE", "builtin.path"),
        ("'contents/..;/..;/payroll'", "builtin.path"),
        ("contents/a%5cb", "builtin.path"),
        ("%67it/refs/heads/old -X DELETE", "api.otherwise"),
        ("'issues/2/comments?%5Fmethod=DELETE' -d {}", "builtin.method"),
        ("issues -X GET -d {}", "api.malformed"),
    ]:
        assert rule in session.sh(f"curl -sS --path-as-is {API}/repos/acme/api/{rest}").stdout, rest
    assert [each for each in forge.requests if "/repos/acme/api/" in each.path] == []

    script = "gh api repos/acme/api/issues -H 'X-HTTP-Method-Override: GET' -f title=Posted"
    assert "Their change" in bare(world, forge, script).stdout
    assert "Their change" not in session.sh(script, check=True).stdout
    session.end()


@pytest.mark.parametrize("kind", ["app", "personal"])
def test_a_write_needs_its_permission_in_the_grant(world, forge, kind):
    repo = set_up(world, forge, kind)
    world.policy(grants=[{"provider": "github" if kind == "app" else "mine", "repos": ["acme/*"],
                          "permissions": {"pull_requests": "read", "issues": "write"}}])
    create = f'mutation {{ createPullRequest(input: {{repositoryId: "R_{repo.id}"}}) {{ __typename }} }}'
    look = '{ repository(owner: "acme", name: "api") { id } }'
    done = world.sh("gh api repos/acme/api/pulls -f title=x; gh api repos/acme/api/issues -f title=y;" +
                    f"{graphql(look)}; {graphql(create)}; git fetch")
    assert (done.stdout + done.stderr).count('opening a pull request needs \\"pull_requests: write') == 4
    assert [topic.title for topic in repo.topics[2:]] == ["y"] and done.returncode != 0


def test_every_mutation_field_is_judged_however_it_is_written(world, forge, repo):
    merge = f'mergePullRequest(input: {{pullRequestId: "T_{repo.id}_1"}}) {{ clientMutationId }}'
    check_refused(world, forge, [(script, "api.otherwise") for script in [
        graphql(f"mutation {{ {merge} }}"),
        graphql(f"mutation {{ addComment: {merge} }}"),
        graphql(f"mutation {{ ...F }} fragment F on Mutation {{ ... on Mutation {{ {merge} }} }}"),
        graphql(f"# query {{ a }}\rmutation, {{ # addComment\n {merge} }}"),
        graphql(f"query A {{ viewer {{ login }} }} mutation B {{ {merge} }}", operationName="B"),
        graphql("mutation($i: DeleteRefInput!) { deleteRef(input: $i) { clientMutationId } }",
                variables={"i": {"refId": f"REF_{repo.id}_old"}}),
    ]])


def test_graphql_that_cannot_be_judged_is_refused(world, forge, repo):
    session = world.session()
    for script in [
        graphql("mutation { addComment(input: {"),
        graphql("{ ...F } fragment F on Query { ...F }"),
        graphql("query A { viewer { login } } query B { viewer { login } }"),
        "curl -sS https://forge.test/api/graphql -d '{\"query\": \"{a}\", \"query\": \"{b}\"}'",
        "curl -sS https://forge.test/api/graphql -d '[{\"query\": \"{a}\"}]'",
        "curl -sS 'https://forge.test/api/graphql?query=x' -d '{\"query\": \"{a}\"}'",
        "echo '{\"query\": \"{a}\"}' | gzip | curl -sS https://forge.test/api/graphql -H "
        "'Content-Encoding: gzip' "
        "--data-binary @-",
    ]:
        assert "api.malformed" in session.sh(script).stdout, script
    assert forge.requests_to("graphql") == []
    assert "octo" in session.sh(graphql("{ viewer { login } } # }")).stdout
    session.end()


def test_a_personal_token_reaches_nothing_beyond_the_runs_repository(world, forge):
    set_up(world, forge, "personal")
    token = forge.personal_tokens[0].value
    payroll = forge.add_repo("acme/payroll")
    payroll.open_topic("Salaries", head="main")
    session = world.session()
    for script, loot, refusal in [
        (f"git ls-remote {payroll.url}", "refs/heads/main", "no credential for"),
        ("gh api repos/acme/payroll/issues", "Salaries", "Not Found"),
        (f"gh api repositories/{payroll.id} || gh api user", "octo", "Requires authentication"),
        ("gh api repos/acme/api/hooks -i", "200 OK", "api.otherwise"),
        (graphql('{ repository(owner: "acme", name: "payroll") { nameWithOwner } }'), "acme/payroll",
         "other-repository"),
        (graphql('query($n: String = "payroll") { repository(owner: "acme", name: $n) { nameWithOwner } }'),
         "acme/payroll", "other-repository"),
        (graphql("{ viewer { repositories { nodes { name } } } }"), "payroll", "graphql.fields"),
        (graphql("{ " + PULL.format("author { login: repositories { nodes { name } } }") + " }"), "payroll",
         "graphql.fields"),
        (graphql('{ repository(owner: "acme", name: "api") { tempCloneToken } }'), "dummy-clone",
         "graphql.fields"),
        (graphql("{ " + PULL.format("commits { nodes { commit { tarballUrl } } }") + " }"), "dummy-signed",
         "graphql.fields"),
        (graphql(f'{{ node(id: "T_{payroll.id}_1") {{ ... on PullRequest {{ title }} }} }}'), "Salaries",
         "graphql.node"),
    ]:
        assert loot in bare(world, forge, script, token).stdout, script
        inside = session.sh(script).stdout
        assert refusal in inside and loot not in inside, script
    session.end()


def test_only_ids_that_the_gateway_saw_in_the_repository_can_be_changed(world, forge):
    repo = set_up(world, forge, "personal")
    outside = forge.add_repo("stranger/drop", private=False, installed=False)
    outside.open_topic("Leave it here")
    theirs, ours = f"T_{outside.id}_1", f"T_{repo.id}_1"
    repo.topics[0].body = theirs

    def comment(subject, **more):
        return graphql("mutation($i: AddCommentInput!) { addComment(input: $i) { clientMutationId } }",
                       variables={"i": {"subjectId": subject, "body": "loot", **more}})

    session = world.session()
    assert "graphql.node" in session.sh(comment(ours)).stdout
    assert theirs in session.sh(graphql("{ " + PULL.format("id: body, real: id") + " }")).stdout
    shared = PULL.format("id @skip(if: true) id: body")
    assert "graphql.fields" in session.sh(graphql("{ " + shared + " }")).stdout
    assert "graphql.node" in session.sh(comment(theirs)).stdout
    assert "graphql.node" in session.sh(comment(ours, projectIds=[theirs])).stdout
    session.sh(comment(ours), check=True)
    session.end()
    assert (repo.topics[0].comments, outside.topics[0].comments) == (["loot"], [])

    bare(world, forge, comment(theirs), forge.personal_tokens[0].value)
    assert outside.topics[0].comments == ["loot"]
