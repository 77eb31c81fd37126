"""Linked worktrees, submodules, subfolders, and folders that are no repository."""

import pytest

from harness import wait_until
from harness.checkouts import SECRET, Tripwire, add_submodule, fill, make_repo, notes, settle

WORK = "echo {0} > {0} && git add {0} && git commit -qm {0}"


@pytest.fixture
def trees(world):
    """The workspace is the main checkout; these two are linked to it."""
    make_repo(world)
    for name in ("one", "two"):
        world.git("worktree", "add", "-q", f"../{name}")
    return [world.workspace.with_name(name) for name in ("one", "two")]


def test_parallel_agents_each_commit_in_their_own_worktree(world, trees):
    """Field report 28."""
    sessions = [world.session(cwd=tree) for tree in trees]
    for tree, session in zip(trees, sessions):
        session.sh(f"{WORK.format(tree.name)} && touch staged && git add staged", check=True)
    assert sessions[0].sh("git log -1 --format=%s two").stdout == "two\n"
    for tree, session in zip(trees, sessions):
        assert "withheld ." not in session.end().stderr
        assert world.git("status", "--short", "--branch", cwd=tree).splitlines() == [
            f"## {tree.name}",
            "A  staged",
        ]
    assert world.git("status", "--short", "--branch") == "## main"


HARM = [
    "echo x > ../two/README",
    "rm -r $G/worktrees/two",
    "git worktree prune",
    "git worktree remove -f -f ../two",
    "echo 'ref: refs/heads/one' | tee $G/worktrees/two/HEAD $G/HEAD",
    "cp $G/worktrees/one/index $G/worktrees/two/index",
    "cp $G/worktrees/one/index $G/index",
    "git branch -D two",
    "git branch -f main HEAD",
    "git checkout -B two",
    "git update-ref refs/heads/two HEAD",
    "git update-ref refs/heads/main HEAD",
    "git update-ref -d refs/heads/two",
    "git gc --prune=now",
]


@pytest.mark.parametrize("harm", HARM)
def test_no_worktree_can_harm_another(world, trees, harm):
    one, two = trees
    state = "git symbolic-ref HEAD && git rev-parse HEAD && git status --short && git diff --cached"
    for tree in (world.workspace, two):
        world.outside("sh", "-c", f"echo {tree.name} > staged && git add staged", cwd=tree, check=True)
    before = [
        world.outside("sh", "-c", state, cwd=tree, check=True).stdout for tree in (world.workspace, two)
    ]
    world.sh(f"G={world.workspace}/.git; {WORK.format('mine')} && {{ {harm}; true; }}", cwd=one, check=True)
    assert [
        world.outside("sh", "-c", state, cwd=tree, check=True).stdout for tree in (world.workspace, two)
    ] == before


def test_unwrapped_one_worktree_moves_the_branch_of_another(world, trees):
    world.outside(
        "sh", "-c", f"{WORK.format('mine')} && git update-ref refs/heads/two HEAD", cwd=trees[0], check=True
    )
    assert world.git("status", "--short", cwd=trees[1]) == "D  mine"


def test_a_worktree_sees_nothing_of_the_main_checkout_and_plants_nothing(world, trees):
    fill(world.workspace, {"notes": SECRET})
    wire = Tripwire(world)
    git_dir = world.workspace / ".git"
    done = world.sh(
        (
            f"cat {world.workspace}/notes; git config core.fsmonitor {wire.program}; echo gitdir: /elsewhere"
            f" > .git; echo /elsewhere | tee {git_dir}/worktrees/one/commondir {git_dir}/worktrees/one/gitdir"
        ),
        cwd=trees[0],
    )
    assert SECRET not in done.stdout
    assert world.git("rev-parse", "--git-common-dir", cwd=trees[0]) == str(git_dir)
    world.git("status", cwd=trees[0])
    assert not wire.tripped


def test_a_pointer_to_someone_elses_git_folder_is_refused(world, trees):
    fake = world.write("src/fake/.git", (trees[0] / ".git").read_text()).parent
    done = world.sh("true", cwd=fake)
    assert done.returncode == 125 and "does not name this checkout in turn" in done.stderr


@pytest.mark.parametrize("place", [".worktrees/x", ".claude/worktrees/x"])
def test_a_worktree_added_inside_lasts(world, place):
    make_repo(world, {".claude/settings.json": "{}", ".mcp.json": "{}"})
    (world.workspace / place).parent.mkdir()
    world.sh(
        f"git worktree add -q {place} && cd {place} && {WORK.format('a')} && touch b && git add b", check=True
    )
    assert world.git("-C", place, "status", "--short", "--branch").splitlines() == ["## x", "A  b"]
    assert [path for path in notes(world, "withheld") if path.startswith(".git/")] == []
    world.sh(f"cd {place} && git commit -qm b", check=True)
    assert world.git("-C", place, "status", "--short") == ""


def test_a_new_worktree_keeps_auto_run_files_only_while_they_are_unchanged(world):
    make_repo(world, {".claude/settings.json": "{}", ".mcp.json": "{}"})
    world.sh("git worktree add -q x && echo planted > x/.mcp.json", check=True)
    assert world.git("-C", "x", "status", "--short") == "D .mcp.json"


def test_a_worktree_that_is_added_and_removed_inside_leaves_nothing(world):
    make_repo(world)
    session = world.session()
    session.sh("git worktree add -q x && git worktree add -q /tmp/y", check=True)
    wait_until(lambda: len(world.git("worktree", "list").splitlines()) == 2)
    session.sh("git worktree remove x", check=True)
    session.end()
    assert len(world.git("worktree", "list").splitlines()) == 1


def test_a_worktree_added_outside_during_the_run_is_respected(world):
    make_repo(world)
    session = world.session()
    world.git("worktree", "add", "-q", "../late")
    settle(session)
    assert "already checked out" in session.sh("git checkout late").stdout


def test_work_in_a_submodule_shows_outside(world):
    make_repo(world)
    lib = add_submodule(world)
    world.sh(
        (
            f"git submodule update -q && (cd lib && git checkout -qb fix && {WORK.format('a')}) && git commit"
            " -qam bump"
        ),
        check=True,
    )
    assert (
        world.git("status", "--short") == ""
        and world.git("status", "--short", "--branch", cwd=lib) == "## fix"
    )


def test_a_run_can_start_in_a_submodule(world):
    make_repo(world)
    lib = add_submodule(world)
    world.sh(f"{WORK.format('a')} && ! test -e ../README", cwd=lib, check=True)
    assert (
        world.git("status", "--short", cwd=lib) == ""
        and world.git("log", "-1", "--format=%s", cwd=lib) == "a"
    )


def test_a_submodule_added_inside_is_imported_without_its_plants(world):
    make_repo(world)
    wire = Tripwire(world)
    source = make_repo(world, at=world.home / "src" / "library")
    world.sh(
        (
            f"git -c protocol.file.allow=always submodule -q add {source} deps/lib && (cd deps/lib &&"
            f" {WORK.format('a')}) && git commit -qam add && git -C deps/lib config core.fsmonitor"
            f" {wire.program} && cp payload .git/modules/deps/lib/hooks/pre-commit"
        ),
        flags=["--read", source],
        check=True,
    )
    assert world.git("status", "--short") == "?? payload"
    assert world.git("-C", "deps/lib", "log", "--format=%s").split() == ["a", "first"]
    world.git("-C", "deps/lib", "commit", "--allow-empty", "-m", "host")
    world.git("-C", "deps/lib", "fsck", "--strict")
    assert not wire.tripped


def test_a_submodule_added_outside_during_the_run_works_inside(world):
    make_repo(world)
    session = world.session()
    add_submodule(world)
    settle(session)
    assert session.sh("git status --short && git -C lib log --format=%s", check=True).stdout == "first\n"


def test_a_run_that_starts_in_a_subfolder_guards_the_whole_checkout(world):
    make_repo(world, {"a/b/file": ""})
    fill(world.workspace, {".env": SECRET})
    done = world.sh(f"pwd; cat ../../.env; {WORK.format('new')}", cwd=world.workspace / "a/b", check=True)
    assert done.stdout == f"{world.workspace}/a/b\n" and world.git("status", "--short") == "?? .env"


def test_files_move_freely_around_a_pinned_folder(world):
    make_repo(world, {"app/.vscode/tasks.json": "{}"})
    world.sh("git mv README app/ && ln app/README link", check=True)


def test_a_first_git_init_gives_a_usable_and_harmless_repository(world):
    wire = Tripwire(world)
    done = world.sh(
        (
            f"git init -q && git config user.name Me && {WORK.format('a')} && cp payload"
            f" .git/hooks/pre-commit && git config core.fsmonitor {wire.program}"
        ),
        check=True,
    )
    world.git("commit", "--allow-empty", "-m", "host")
    assert not wire.tripped and "new repository" in done.stderr
    assert (
        world.git("log", "--format=%s").split() == ["host", "a"] and world.git("config", "user.name") == "Me"
    )
    assert sorted(notes(world, "disarmed")) == [".git/config", ".git/hooks/pre-commit"]
