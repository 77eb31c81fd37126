"""The workspace's guard when root starts the run, in a checkout of root's or of another user's."""

import os
import pwd

import pytest

from harness import wait_until
from harness.checkouts import SECRET, Tripwire, add_submodule, fill, make_repo, notes, settle


@pytest.fixture(params=["root", "another user"])
def owner(request, world):
    make_repo(world, {"app/.vscode/tasks.json": "{}", ".mcp.json": "{}"})
    add_submodule(world)
    fill(world.workspace, {".env": SECRET})
    user = pwd.getpwnam("root" if request.param == "root" else os.environ["STINT_TEST_USER"])
    world.outside("chown", "-R", f"{user.pw_uid}:{user.pw_gid}", ".", check=True)
    world.write(".gitconfig", "[safe]\n\tdirectory = *\n")
    return user.pw_uid


def test_git_state_crosses_and_keeps_its_owner(world, owner):
    world.sh(
        (
            "git checkout -qb topic && echo two > README && git commit -qam two && git -C lib checkout -qb"
            " fix && git config branch.topic.rebase true && git worktree add -q --no-checkout x && touch new"
            " && git add new"
        ),
        check=True,
    )
    assert {path.lstat().st_uid for path in world.workspace.rglob("*")} == {owner}
    assert world.git("branch", "--show-current") == "topic" and "new" in world.git("ls-files")
    assert (
        world.git("-C", "lib", "branch", "--show-current") == "fix"
        and world.git("config", "branch.topic.rebase") == "true"
    )


def test_the_hosts_changes_arrive_and_masks_are_put_back(world, owner):
    session = world.session()
    assert session.sh("cat .env", check=True).stdout == ""
    world.outside(
        "sh",
        "-c",
        f"git checkout -qb topic && echo {SECRET} > draft && mv draft .env && echo [] > .mcp.json",
        check=True,
    )
    wait_until(lambda: notes(world, "masked") == [".env"])
    settle(session)
    assert (
        session.sh("cat .env .mcp.json && git branch --show-current && git config a.b c", check=True).stdout
        == "[]\ntopic\n"
    )


def test_plants_are_disarmed(world, owner):
    wire = Tripwire(world)
    world.sh(
        (
            f"git init -q new; for at in . lib new; do git -C $at config core.fsmonitor {wire.program}; done;"
            " echo planted > app/.vscode/tasks.json"
        ),
        check=True,
    )
    for folder in (".", "lib", "new"):
        world.git("-C", folder, "status")
    assert not wire.tripped and (world.workspace / "app/.vscode/tasks.json").read_text() == "{}"
