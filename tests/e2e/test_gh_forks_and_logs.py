"""The real gh where its work leaves the one repository: pull requests from forks, and workflows' logs."""

import pytest

from harness.clients import FULL, VERSIONS, bare, use_clients, use_personal_token
from standins.forge import Forge
from standins.forge.actions_api import LOG

PUSH = "git checkout -qb work && git commit -qm x --allow-empty && git push -qu fork work"
CREATE = "gh pr create --title Mine --body Why"


def lend(world, forge, kind, version="debian", permissions=FULL):
    terms = {"permissions": permissions, "repos": ["*/*"]}
    if kind == "app":
        world.use_forge(forge, deliver=None, **terms)
    else:
        use_personal_token(world, forge, **terms)
    use_clients(world, version)


def add_fork(world, forge, name, private=True):
    repo = world.checkout(forge)
    repo.private = private
    fork = forge.fork(repo, name)
    world.git("remote", "add", "fork", fork.url)
    return repo, fork


def both(name):
    return {"flags": ["--repo", "acme/api", "--repo", name]}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_pull_request_comes_from_a_fork_of_the_run(world, forge, version):
    lend(world, forge, "personal", version)
    repo, fork = add_fork(world, forge, "octo/api")
    done = world.sh(f"{PUSH} && {CREATE} && gh pr view", **both("octo/api"), check=True)
    assert "Mine" in done.stdout and world.log("deny") == []
    assert [(topic.fork, topic.head) for topic in repo.topics] == [(fork, "work")]
    assert fork.ref("work") and not repo.ref("work")


def test_an_app_opens_one_from_a_public_fork_that_maintainers_cannot_edit(world, forge):
    lend(world, forge, "app", "newest")
    repo, fork = add_fork(world, forge, "octo/api", private=False)
    done = world.sh(f"{PUSH} && {CREATE}; {CREATE} --no-maintainer-edit", **both("octo/api"), check=True)
    assert "Fork collab" in done.stderr and [topic.fork for topic in repo.topics] == [fork]
    assert all(len(token.repos) == 1 for token in forge.tokens)


def test_another_repository_of_its_owner_does_not_let_a_fork_in(world, forge):
    lend(world, forge, "personal")
    repo, fork = add_fork(world, forge, "octo/api")
    fork.commit({"secret": "1"}, branch="private")
    forge.add_repo("octo/notes")
    rest = "gh api repos/acme/api/pulls -f title=x -f head=octo:private"
    scripts = [f"{CREATE} --head octo:private", rest, f"{rest} -f head_repo=acme/api"]
    done = world.sh(";".join(scripts), **both("octo/notes"))
    assert done.stderr.count("refused by rule forge.other-repository") == 3 and repo.topics == []
    bare(world, forge, scripts[0], forge.personal_tokens[0].value, check=True)
    assert repo.topics[0].fork is fork


def test_a_fork_with_a_name_of_its_own_goes_by_head_repo(world, forge):
    lend(world, forge, "personal")
    repo, fork = add_fork(world, forge, "octo/my-api")
    rest = "gh api repos/acme/api/pulls -f title=x -f head=octo:work -f head_repo=octo/my-api"
    done = world.sh(f"{PUSH} && {CREATE}; {rest}", **both("octo/my-api"), check=True)
    assert "as head_repo" in done.stderr and [topic.fork for topic in repo.topics] == [fork]


@pytest.mark.parametrize(
    "host, kind, version",
    [("github.com", "app", "newest"), ("github.com", "personal", "debian"), ("forge.test", "app", "debian")],
)
def test_logs_and_artifacts_are_followed_to_their_storage_with_no_credential(world, host, kind, version):
    with Forge(host=host) as forge:
        lend(world, forge, kind, version, {"contents": "read", "actions": "read"})
        world.checkout(forge)
        done = world.sh(
            "set -e; gh run view 7 --log; gh api repos/acme/api/actions/jobs/9/logs;"
            "gh run download 7 --dir /tmp/got; cat /tmp/got/report/build/*",
            check=True,
        )
        assert done.stdout == f"build\tTest\t{LOG}{LOG}{LOG}" and world.log("deny") == []
        assert [each.headers["Authorization"] for each in forge.requests_to("download")] == [None] * 3


def test_storage_is_only_read_and_only_with_a_grant_of_actions(world):
    with Forge(host="github.com") as forge:
        store = forge.stores[-1][0]
        lend(world, forge, "app", permissions={"actions": "read"})
        world.checkout(forge)
        assert "network.read-only" in world.sh(f"curl -sS -X PUT -d loot https://{store}/x").stdout
        assert "refused" in world.stint("explain", store.replace("sa19", "sa20")).stdout
        lend(world, forge, "app", permissions={"contents": "read"})
        assert world.sh(f"curl -sS https://{store}/x").returncode != 0
        assert forge.requests == []
