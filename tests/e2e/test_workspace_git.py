"""git works inside on a private folder, and both sides see each other's work."""

import os
import signal

import pytest

from harness import wait_until
from harness.checkouts import SECRET, fill, keeper_of, kill_run, make_repo, quarantined, settle

STATE = (
    "git symbolic-ref -q HEAD; git rev-parse HEAD; git ls-files -s; git for-each-ref; git stash list; git"
    " --no-optional-locks status --short"
)
DIVERGE = (
    "git checkout -qb side && echo side > README && git commit -qam side && git checkout -q main && echo main"
    " > README && git commit -qam main"
)
STEPS = [
    "echo two > README && git commit -qam two",
    "git checkout -qb topic && echo new > new && git add new",
    "git checkout -q --detach && git commit -q --allow-empty -m loose",
    "echo a > README && git stash -q && echo b > README && git stash -q && git stash drop -q",
    "git branch gone && git tag -am v1 v1 && git pack-refs --all && git branch -qD gone",
    "git mv README MOVED && echo x > later && git add -N later",
    "git update-index --split-index && echo two > README && git add README",
    "git update-index --index-version 4 && git rm -q --cached README",
    "git commit -q --allow-empty -m more && git gc -q",
    f"{DIVERGE} && ! git merge -q side",
]


def outside(world, script):
    return world.outside("sh", "-c", script, check=True).stdout


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("side", ["inside", "outside"])
def test_a_change_on_one_side_shows_on_the_other_during_the_run(world, step, side):
    make_repo(world)
    before = outside(world, STATE)
    session = world.session()
    if side == "inside":
        expected = session.sh(f"({step}) >/dev/null 2>&1 && {{ {STATE}; }}", check=True).stdout
    else:
        expected = outside(world, f"({step}) >/dev/null 2>&1 && {{ {STATE}; }}")
    settle(session)
    assert session.sh(STATE).stdout == outside(world, STATE) == expected != before
    assert "withheld ." not in session.end().stderr
    assert outside(world, STATE) == expected
    world.git("fsck", "--strict")


def test_a_sha256_repository_and_a_sparse_index_are_carried(world):
    make_repo(world, {"a/1": "", "b/2": ""}, None, "--object-format=sha256")
    world.git("sparse-checkout", "set", "--sparse-index", "a")
    world.sh("echo x > a/1 && git add a/1", check=True)
    assert world.git("status", "--short") == "M  a/1"
    assert world.git("ls-files", "--sparse").split() == ["README", "a/1", "b/"]


@pytest.mark.parametrize("command", ["rebase", "cherry-pick", "merge"])
@pytest.mark.parametrize("begins_inside", [True, False])
def test_a_conflict_met_on_one_side_is_finished_on_the_other(world, command, begins_inside):
    make_repo(world)
    outside(world, DIVERGE)
    steps = [
        f"! git {command} side",
        f"echo both > README && git add README && GIT_EDITOR=true git {command} --continue",
    ]
    for number, step in enumerate(steps):
        if begins_inside == (number == 0):
            world.sh(step, check=True)
        else:
            outside(world, step)
    assert world.git("status").splitlines() == ["On branch main", "nothing to commit, working tree clean"]
    assert world.git("show", "HEAD:README") == "both"


def test_commits_on_both_sides_at_once_are_all_kept(world):
    make_repo(world)
    loop = "for n in $(seq 25); do until git commit -q --allow-empty -m {0}$n 2>/dev/null; do :; done; done"
    session = world.session()
    host = world.spawn("sh", "-c", loop.format("out"))
    session.sh(loop.format("in"), check=True)
    assert world.finish(host).returncode == 0
    session.end()
    expected = {f"{side}{n}" for side in ("in", "out") for n in range(1, 26)}
    assert set(world.git("log", "--format=%s").split()) >= expected
    assert set(world.git("reflog", "main", "--format=%s").split()) >= expected
    assert world.git("status", "--short") == ""


def test_changes_to_both_indexes_are_merged(world):
    make_repo(world)
    session = world.session()
    os.kill(keeper_of(session), signal.SIGSTOP)
    session.sh("touch in && git add in && git config branch.main.rebase true", check=True)
    outside(world, "touch out && git add out && git config user.name Host")
    os.kill(keeper_of(session), signal.SIGCONT)
    settle(session)
    show = "git ls-files; git config branch.main.rebase; git config user.name"
    assert session.sh(show).stdout == outside(world, show) == "README\nin\nout\ntrue\nHost\n"


def test_the_hosts_lock_is_respected(world):
    make_repo(world)
    session = world.session()
    lock = world.write(world.workspace / ".git/index.lock", "")
    session.sh("touch new && git add new", check=True)
    settle(session)
    assert world.git("ls-files") == "README" and lock.exists()
    lock.unlink()
    wait_until(lambda: "new" in world.git("ls-files"))


def test_an_index_that_stays_locked_out_is_kept(world):
    make_repo(world)
    world.write(world.workspace / ".git/index.lock", "")
    assert "kept it locked" in world.sh("touch brand-new && git add brand-new", check=True).stderr
    assert "brand-new" in quarantined(world)


def test_a_refresh_inside_does_not_touch_the_hosts_index(world):
    make_repo(world)
    before = (world.workspace / ".git/index").stat()
    world.sh("touch -d 2001-01-01 README && git status && git update-index --really-refresh", check=True)
    assert (world.workspace / ".git/index").stat().st_ctime_ns == before.st_ctime_ns


def test_nothing_is_lost_to_sigkill_even_with_the_keeper_behind(world):
    make_repo(world)
    session = world.session()
    keeper = keeper_of(session)
    os.kill(keeper, signal.SIGSTOP)
    session.sh(
        "git checkout -qb topic && echo two > README && git commit -qam two && touch new && git add new",
        check=True,
    )
    assert world.git("log", "-1", "--format=%s", "topic") == "two"
    session.process.kill()
    session.process.wait()
    os.kill(keeper, signal.SIGCONT)
    session.end()
    assert world.git("status", "--short", "--branch").splitlines() == ["## topic", "A  new"]


def test_the_keeper_works_while_stint_is_stopped(world):
    make_repo(world)
    session = world.session()
    assert os.getsid(keeper_of(session)) != os.getsid(session.process.pid)
    session.process.send_signal(signal.SIGSTOP)
    session.sh("git checkout -qb topic", check=True)
    wait_until(lambda: world.git("branch", "--show-current") == "topic")
    kill_run(session)


def test_gc_inside_loses_nothing_that_only_the_host_knows_of(world):
    make_repo(world)
    blob = world.git("hash-object", "-w", "--stdin", input="known to no ref")
    world.sh("git gc -q --prune=now; git prune; git repack -adq; git pack-refs --all", check=True)
    world.git("cat-file", "-e", blob)
    assert world.git("log", "--format=%s", "main") == "first"


def test_existing_hooks_run_on_both_sides(world):
    make_repo(world, {"scripts/linked": "#!/bin/sh\necho linked >> ran\n"})
    fill(world.workspace, {".git/hooks/pre-commit": "#!/bin/sh\necho plain >> ran\n"})
    (world.workspace / ".git/hooks/post-commit").symlink_to("../../scripts/linked")
    world.sh("git commit -q --allow-empty -m in", check=True)
    world.git("commit", "-q", "--allow-empty", "-m", "out")
    assert (world.workspace / "ran").read_text().split() == ["plain", "linked"] * 2


def test_the_git_folder_inside_holds_no_login(world):
    make_repo(world)
    included = world.write(world.workspace / ".git/ci.config", f"[http]\n\textraheader = {SECRET}\n")
    for key, value in {
        "remote.mirror.url": f"https://me:{SECRET}@example.test/a.git",
        "http.https://example.test/.extraheader": f"AUTHORIZATION: {SECRET}",
        f"url.https://{SECRET}@example.test/.insteadOf": "x:",
        "core.sshCommand": f"ssh -i {SECRET}",
        "credential.helper": f"!echo {SECRET}",
        "include.path": included,
        "sometool.login": SECRET,
        "pull.ff": "only",
    }.items():
        world.git("config", key, value)
    world.git(
        "commit",
        "-q",
        "--allow-empty",
        "-m",
        "x",
        env={"GIT_REFLOG_ACTION": f"pull https://me:{SECRET}@example.test/a"},
    )
    fill(world.workspace, {".git/FETCH_HEAD": SECRET})
    search = f"grep -rl {SECRET} .git; git config -l | grep -e {SECRET} -e include"
    assert len(outside(world, search).splitlines()) > 8
    session = world.session()
    world.git("config", "remote.later.url", f"https://me:{SECRET}@example.test/b.git")
    settle(session)
    assert session.sh(search).stdout == ""
    assert (
        session.sh("git config pull.ff; git config remote.later.url").stdout
        == "only\nhttps://example.test/b.git\n"
    )
    session.sh("git commit -q --allow-empty -m y && git config branch.main.rebase true", check=True)
    session.end()
    assert SECRET in world.git("config", "remote.mirror.url") and SECRET in world.git("reflog")


def test_push_u_works_and_tracking_reaches_the_host(world, repo):
    """Field report 39."""
    config = world.workspace / ".git/config"
    config.write_text(before := "# A comment of the user's.\n" + config.read_text())
    world.sh(
        "git checkout -qb agent/x && git commit -q --allow-empty -m x && git push -qu origin agent/x",
        check=True,
    )
    assert world.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/agent/x"
    world.sh("git checkout -q - && git branch -qD agent/x", check=True)
    assert config.read_text() == before


def test_other_settings_work_inside_and_stay_there(world):
    make_repo(world)
    before = (world.workspace / ".git/config").read_text()
    done = world.sh(
        "git config alias.hi '!echo hi' && git config branch.main.remote build/evil && git hi", check=True
    )
    assert done.stdout == "hi\n" and "these settings stayed inside: alias.hi, branch.remote" in done.stderr
    assert (world.workspace / ".git/config").read_text() == before


def test_two_runs_in_one_checkout_see_each_other(world):
    make_repo(world)
    first, second = world.session(), world.session()
    first.sh("git checkout -qb topic && touch new && git add new", check=True)
    wait_until(
        lambda: second.sh("git --no-optional-locks status --short --branch").stdout == "## topic\nA  new\n"
    )


def test_lfs_objects_made_inside_last(world):
    make_repo(world)
    session = world.session()
    session.sh("mkdir -p .git/lfs/objects/ab/cd && : > .git/lfs/objects/ab/cd/abcd", check=True)
    settle(session)
    session.sh("echo large > .git/lfs/objects/ab/cd/abcd", check=True)
    session.end()
    assert (world.workspace / ".git/lfs/objects/ab/cd/abcd").read_text() == "large\n"


@pytest.mark.parametrize("side", ["inside", "outside"])
def test_dropping_an_old_stash_keeps_the_order_of_the_others(world, side):
    make_repo(world)
    outside(world, "for n in a b c d; do echo $n > README && git stash -qm $n; done")
    session = world.session()
    drop = "git stash drop -q stash@{3}"
    assert (session.sh(drop) if side == "inside" else world.outside("sh", "-c", drop)).returncode == 0
    settle(session)
    listing = "git stash list --format=%s"
    assert session.sh(listing).stdout == outside(world, listing) == "On main: d\nOn main: c\nOn main: b\n"
