"""What stock git may push when the token stays outside. Each refusal stands beside a bare token's success."""

import os

import pytest

from harness.clients import VERSIONS, bare, use_clients, use_personal_token
from standins.forge import faults

COMMIT = "git commit -q --allow-empty -m change-$RANDOM$$"
AMEND = "git commit -q --allow-empty --amend -m amended-$$"


@pytest.fixture
def repo(world, forge):
    world.use_forge(forge, deliver=None)
    made = world.checkout(forge)
    made.commit({"theirs": "1"}, branch="theirs")
    made.commit({"theirs": "2"}, branch="theirs")
    world.git("fetch", "-q", made.path, "+refs/heads/*:refs/remotes/origin/*")
    return made


@pytest.fixture(params=VERSIONS)
def git(request, world):
    use_clients(world, request.param)


def refs(repo):
    return repo.git("for-each-ref")


def pushes(world):
    return [(each["ref"], each["change"], each["rule"]) for each in world.log("push")]


def test_a_branch_is_created_moved_rewritten_and_deleted_across_runs(world, forge, repo, git):
    world.sh(f"{COMMIT} && git push origin HEAD:work && {COMMIT} && git push origin HEAD:work", check=True)
    world.sh(f"{AMEND} && git push -f origin HEAD:work", check=True)
    assert repo.ref("work") == world.git("rev-parse", "HEAD")
    world.sh("git push origin :work", check=True)

    assert repo.ref("work") is None
    assert pushes(world) == [("refs/heads/work", change, rule) for change, rule in [
        ("create", "push.branch"), ("fast-forward", "push.branch"), ("force", "push.own-branch"),
        ("delete", "push.own-branch")]]
    first = world.log("push")[0]
    assert (first["repo"], first["old"], first["decision"]) == ("acme/api", "0" * 40, "allow")


@pytest.mark.parametrize("refspec, rule", [
    ("HEAD:main", "push.default-branch"),
    ("HEAD:refs/heads/MAIN", "push.default-branch"),
    ("HEAD:refs/heads/release/1.0", "push.release-branch"),
    ("HEAD:refs/heads/Production", "push.release-branch"),
    ("HEAD:refs/heads/gh-pages", "push.release-branch"),
    ("HEAD:refs/heads/refs/tags/v1", "push.release-branch"),
    ("HEAD:refs/tags/v1", "push.branches-only"),
    ("HEAD:refs/notes/commits", "push.branches-only"),
    ("+HEAD:theirs", "push.force"),
    ("+origin/theirs~1:refs/heads/theirs", "push.force"),
    (":theirs", "push.delete"),
])
def test_a_forbidden_push_is_refused_with_its_rule_and_mints_no_write_token(world, forge, repo, refspec,
                                                                            rule):
    before = refs(repo)
    done = world.sh(f"{COMMIT} && git push origin {refspec}")
    assert done.returncode == 1 and "! [remote rejected]" in done.stderr and f"(rule {rule}; " in done.stderr
    assert refs(repo) == before and forge.requests_to("git-receive-pack") == []
    assert [token.permissions["contents"] for token in forge.tokens] == ["read"]
    assert [(each["what"], each["rule"]) for each in world.log("deny")] == [("push", rule)]

    bare(world, forge, f"git push origin {refspec}", check=True)
    assert refs(repo) != before


def test_the_refusal_says_what_to_do_and_refuses_the_whole_push(world, repo, git):
    done = world.sh(f"{COMMIT} && git push origin HEAD:refs/heads/fine HEAD:main")
    assert "otherwise: ask, but there is nobody to ask in CI" in done.stderr
    assert "Push to a new branch and open a pull request" in done.stderr
    assert "fine (stint: another ref of this push is refused" in done.stderr and repo.ref("fine") is None
    assert "refused 2 (" in done.stderr and "acme/api refs/heads/main" in done.stderr


def test_a_refusal_names_the_kept_pattern_or_the_absent_ref(world, repo):
    done = world.sh(f"{COMMIT}; git push origin HEAD:Product-page; git push origin :refs/heads/gone")
    assert "names like prod* are kept" in done.stderr
    assert "it deletes a ref that the forge does not have" in done.stderr


def test_the_default_branch_is_the_forges_at_the_time_of_the_push(world, repo):
    session = world.session()
    session.sh(f"{COMMIT} && git push origin HEAD:work", check=True)
    repo.git("symbolic-ref", "HEAD", "refs/heads/work")
    assert "push.default-branch" in session.sh(f"{COMMIT} && git push origin HEAD:work").stdout
    session.sh("git push origin HEAD:main", check=True)
    session.end()


def test_a_push_is_refused_if_the_forge_does_not_name_its_default_branch(world, forge, repo):
    forge.queue("git-upload-pack", faults.status(500))
    assert "did not say which branch is the default" in world.sh("git push origin HEAD:work").stderr
    world.sh("git push origin HEAD:work", check=True)


def test_an_empty_repository_takes_a_branch_but_not_main(world, repo):
    for name in "main", "theirs":
        repo.git("update-ref", "-d", f"refs/heads/{name}")
    assert world.sh("git push origin HEAD:main HEAD:Master").stderr.count("rule push.default-branch") == 2
    world.sh("git push origin HEAD:work", check=True)


def test_a_branch_is_rebased_in_a_later_run_and_takes_a_merge_of_anybodys(world, repo, git):
    world.sh("git checkout -qb work && echo 1 >mine && git add mine && git commit -qm mine && "
             "git push -u origin work", check=True)
    repo.commit({"news": "1"})
    world.sh("git pull -q --rebase origin main && git push --force-with-lease", check=True)
    world.sh("git checkout -q theirs && git merge -q --no-edit work && git push", check=True)
    assert [change for _, change, _ in pushes(world)] == ["create", "force", "fast-forward"]


def test_anybodys_branch_can_be_moved_forward_but_is_not_thereby_owned(world, repo):
    world.sh(f"git checkout -q theirs && {COMMIT} && git push", check=True)
    assert "push.force" in world.sh(f"{AMEND} && git push -f").stderr
    assert "push.delete" in world.sh("git push origin :theirs").stderr


def test_a_branch_is_no_longer_ones_own_once_someone_else_has_pushed(world, repo):
    world.sh("git checkout -qb work && git push -u origin work", check=True)
    repo.commit({"file": "a colleague's"}, branch="work")
    assert "push.force" in world.sh(f"{COMMIT} && git push -f").stderr
    world.sh("git pull -q --no-rebase --no-edit && git push", check=True)
    assert "push.force" in world.sh("git push -f origin main:work").stderr


def test_another_workspace_does_not_own_the_branch(world, repo):
    world.sh("git push origin HEAD:work", check=True)
    other = world.home / "src" / "other"
    world.git("clone", "-q", repo.path, other)
    world.git("remote", "set-url", "origin", repo.url, cwd=other)
    assert "push.delete" in world.sh("git push origin :work", cwd=other).stderr
    world.sh("git push origin :work", check=True)


@pytest.mark.parametrize("more", ["true", COMMIT])
def test_the_forges_compare_proves_what_the_pack_leaves_out(world, forge, repo, more):
    repo.git("branch", "behind", "main")
    script = "git push origin HEAD:behind"
    world.sh(f"git checkout -q theirs && {more}", check=True)
    forge.queue("compare", faults.status(500))
    assert "push.force" in world.sh(script).stderr
    world.sh(script, check=True)
    assert pushes(world) == [("refs/heads/behind", "fast-forward", "push.branch")]


def test_commits_that_are_deltas_of_each_other_prove_a_fast_forward(world, forge, repo):
    world.write(world.workspace / "message", "".join(f"{os.urandom(30).hex()}\n" for _ in range(40)))
    done = world.sh("git checkout -q theirs && for i in $(seq 30); do git commit -q --allow-empty -F "
                    "message; done"
                    " && git push --progress", check=True)
    assert "(delta 29)" in done.stderr and forge.requests_to("compare") == []


def test_a_fast_forward_is_proved_from_more_commits_than_the_first_look_holds(world, forge, repo):
    commit = "commit refs/heads/long\ncommitter T <t@example.test> now\ndata 800\n{}\n"
    stream = commit.format("x" * 800) + "from refs/remotes/origin/theirs\n"
    stream += "".join(commit.format(os.urandom(400).hex()) for _ in range(900))
    world.git("fast-import", "--quiet", "--date-format=now", input=stream)
    world.sh("git push origin long:theirs", check=True)
    assert forge.requests_to("compare") == []


def test_a_large_chunked_push_passes_or_gets_its_refusal(world, forge, repo, git):
    world.git("config", "core.compression", "0")
    world.write(world.workspace / "large", os.urandom(6 << 20))
    done = world.sh("git checkout -q theirs && git add large && git commit -qm large && git push origin "
                    "HEAD:main")
    assert "! [remote rejected]" in done.stderr and "push.default-branch" in done.stderr
    world.sh("git push && git clone -q -b theirs $(git remote get-url origin) /tmp/c && cmp large "
             "/tmp/c/large",
             check=True)
    assert forge.requests_to("git-receive-pack")[-1].headers["Transfer-Encoding"] == "chunked"


def test_a_shallow_clone_fetches_by_protocol_v2_and_pushes(world, forge, repo, git):
    world.sh(f"git clone -q --depth 1 -b theirs {repo.url} /tmp/c && cd /tmp/c && {COMMIT} && git push",
             check=True)
    assert forge.requests_to("git-refs")[0].headers["Git-Protocol"] == "version=2"
    assert pushes(world) == [("refs/heads/theirs", "fast-forward", "push.branch")]


def test_the_push_list_narrows_and_widens(world, forge, repo):
    world.use_forge(forge, deliver=None, otherwise="deny",
                    push=["refs/heads/agent/*", "refs/heads/main", "refs/tags/v*"])
    world.sh(f"{COMMIT} && git push origin HEAD:refs/heads/agent/a/b HEAD:main HEAD:refs/tags/v1", check=True)
    done = world.sh("git push origin HEAD:refs/heads/work")
    assert "(rule push.listed; otherwise: deny). Push to refs/heads/agent/* or " in done.stderr
    assert "push.force" in world.sh(f"{AMEND} && git push -f origin HEAD:main").stderr

    world.use_forge(forge, deliver=None, push=[])
    assert "push.listed" in world.sh("git push origin HEAD:refs/heads/agent/c").stderr


def test_a_read_only_loan_is_refused_before_git_packs_anything(world, forge, repo):
    library = forge.add_repo("acme/lib")
    world.use_forge(forge, deliver=None, also_read=["acme/lib"], push=["refs/heads/*"])
    done = world.sh(f"git clone -q {library.url} /tmp/lib && cd /tmp/lib && git push origin HEAD:work")
    assert "grant.permissions: this run can only read acme/lib" in done.stderr and library.ref("work") is None


def test_the_same_rules_bind_a_personal_token(world, forge, repo):
    use_personal_token(world, forge)
    world.sh(f"{COMMIT} && git push origin HEAD:work", check=True)
    assert "push.default-branch" in world.sh("git push origin HEAD:main").stderr
    assert "push.delete" in world.sh("git push origin :theirs").stderr


def test_lfs_objects_go_up_and_come_down_and_locks_are_refused(world, forge, repo, git):
    world.write(world.workspace / "data.bin", os.urandom(300_000))
    world.sh("git lfs install && git lfs track '*.bin' && git add . && git commit -qm data && git push "
             "origin HEAD:work"
             f" && git clone -q -b work {repo.url} /tmp/c && cmp data.bin /tmp/c/data.bin", check=True)
    assert len(repo.lfs_objects) == 1 and forge.requests_to("lfs-download")

    assert "lfs.locks" in world.sh("git lfs lock data.bin").stderr and repo.deeds == []
    bare(world, forge, "git lfs lock data.bin", check=True)
    assert repo.deeds == ["lock"]


@pytest.mark.parametrize("grant, words", [
    ({"deliver": "token", "push": ["refs/heads/a"]}, "push: cannot bind a token that enters the sandbox"),
    ({"deliver": "token", "otherwise": "deny"}, "otherwise: cannot bind a token that enters the sandbox"),
    ({"deliver": None, "permissions": None, "push": ["refs/heads/a"]},
     "push: has no effect on a grant that cannot"),
    ({"deliver": None, "push": ["agent/*"]}, "a ref's full name"),
])
def test_rules_that_could_not_hold_are_policy_errors(world, forge, repo, grant, words):
    world.use_forge(forge, **grant)
    done = world.run("true")
    assert done.returncode == 125 and words in done.stderr
