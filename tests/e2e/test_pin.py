"""Nothing that a sandbox writes chooses the repository of a later run."""

import pytest


@pytest.fixture
def other(forge):
    return forge.add_repo("acme/payroll")


def test_a_changed_origin_leaves_the_pin_in_force_until_a_person_moves_it(world, repo, other):
    world.run("true", check=True)
    world.git("remote", "set-url", "origin", other.url)

    done = world.run("git", "ls-remote")
    assert done.returncode != 0 and world.log("issue") == []
    assert "pinned to forge.test/acme/api" in done.stderr and "run `stint pin`" in done.stderr
    world.run("git", "ls-remote", repo.url, check=True)

    assert world.stint("pin").stdout == "origin is pinned to forge.test/acme/payroll\n"
    assert "pinned" not in world.run("git", "ls-remote", check=True).stderr


def test_an_origin_changed_inside_gains_nothing(world, repo, other):
    world.run("git", "remote", "set-url", "origin", other.url, check=True)
    assert world.run("git", "ls-remote", other.url).returncode != 0
    assert world.log("run.start")[1]["repos"] == ["forge.test/acme/api"]


@pytest.mark.parametrize("folder", [".", "sub"])
def test_an_origin_made_inside_is_not_pinned_unasked(world, forge, other, folder):
    world.use_forge(forge)
    world.sh(f"git init -q {folder} && git -C {folder} remote add origin {other.url}", check=True)
    there = world.workspace / folder
    done = world.run("git", "ls-remote", other.url, cwd=there)
    assert done.returncode != 0 and forge.tokens == []
    assert "is not pinned, since a sandbox could have written it" in done.stderr

    world.stint("pin", "acme/payroll", cwd=there, check=True)
    world.run("git", "ls-remote", other.url, cwd=there, check=True)


def test_an_origin_made_in_a_write_path_is_not_pinned_unasked(world, forge, other):
    world.use_forge(forge)
    shared = world.write("shared/x", "").parent
    world.sh(
        f"cd {shared} && git init -q && git remote add origin {other.url}",
        flags=["--write", shared],
        check=True,
    )
    assert world.run("git", "ls-remote", other.url, cwd=shared).returncode != 0 and forge.tokens == []


def test_a_planted_git_file_does_not_borrow_another_checkouts_origin(world, forge, other):
    world.use_forge(forge)
    victim = world.home / "src" / "payroll"
    world.git("init", "-q", victim)
    world.git("remote", "add", "origin", other.url, cwd=victim)
    world.write(world.workspace / ".git", f"gitdir: {victim}/.git\n")
    assert world.git("config", "remote.origin.url") == other.url

    done = world.run("git", "ls-remote")
    assert done.returncode == 125 and "does not name this checkout in turn" in done.stderr


def test_the_trusted_side_runs_no_git_on_the_workspace(world, repo):
    mark = world.root / "ran"
    world.git("config", "core.fsmonitor", f"touch {mark}; false")
    spy = world.write("../spy/git", f"#!/bin/sh\ntouch {mark}\n", 0o755).parent.resolve()
    for args in (["run", "true"], ["pin"]):
        world.stint(*args, env={"PATH": f"{spy}:/usr/bin:/bin"}, check=True)
    assert not mark.exists()
    world.git("status")
    assert mark.exists()


def test_the_folder_that_the_command_moves_to_does_not_become_writable(world):
    other = world.write("src/other/file", "kept")
    world.sh(f"mkdir -p {other.parent} && cd {other.parent} && echo changed >file", check=True)
    assert other.read_text() == "kept"


@pytest.mark.parametrize("folder", [".", "sub"])
def test_moving_the_folder_does_not_launder_an_origin_made_inside(world, forge, other, folder):
    world.use_forge(forge)
    world.sh(f"git init -q {folder} && git -C {folder} remote add origin {other.url}", check=True)
    moved = (world.workspace / folder).rename(world.home / "moved")
    done = world.run("git", "ls-remote", other.url, cwd=moved)
    assert "is not pinned" in done.stderr and forge.tokens == []


def test_a_new_worktree_has_its_checkouts_pin(world, repo):
    world.run("true", check=True)
    world.git("worktree", "add", "../parallel")
    assert "pinned" not in world.run("git", "fetch", cwd=world.home / "src/parallel", check=True).stderr
