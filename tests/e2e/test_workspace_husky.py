"""The real pnpm installs the real husky, now inside and now outside, and the hook runs on both sides."""

import json
import tarfile

import pytest

from harness.checkouts import fill, make_repo
from harness.tools import tool

INSTALL = "pnpm install --offline"


@pytest.fixture
def pnpm(world):
    """Flags and environment for a checkout that takes husky from a tarball."""
    modules = tool("pnpm/node_modules")
    with tarfile.open(world.workspace / "husky.tgz", "w:gz") as archive:
        archive.add(modules / "husky", "package")
    package = {"name": "app", "scripts": {"prepare": "husky"}, "devDependencies": {"husky": "file:husky.tgz"}}
    make_repo(
        world,
        {
            "package.json": json.dumps(package),
            ".gitignore": "node_modules\nran\npnpm-lock.yaml\n",
            ".husky/pre-commit": 'echo "${STINT_RUN:+in}side" >> ran\n',
        },
    )
    world.write(".npmrc", "update-notifier=false\n")
    world.env["PATH"] = f"{modules}/.bin:{world.env['PATH']}"
    return ["--read", modules]


@pytest.mark.plain_only
@pytest.mark.parametrize("sides", ["out in out in", "in out in out"])
def test_installs_and_commits_alternate(world, pnpm, sides):
    script = f"{INSTALL} && git commit -q --allow-empty -m x && git status --short >&2"
    for number, side in enumerate(sides.split()):
        done = (
            world.sh(script, flags=pnpm, check=True)
            if side == "in"
            else world.outside("sh", "-c", script, check=True)
        )
        assert [line for line in done.stderr.splitlines() if not line.startswith("stint: ")] == []
        assert world.git("status", "--short") == ""
        assert number == 0 or "Already up to date" in done.stdout
    assert (world.workspace / "ran").read_text().split() == [
        {"in": "inside", "out": "side"}[side] for side in sides.split()
    ]


@pytest.mark.plain_only
def test_a_dependency_can_be_added_on_either_side(world, pnpm):
    for name in ("one", "two"):
        fill(world.workspace / name, {"package.json": json.dumps({"name": name, "version": "1.0.0"})})
    world.outside("sh", "-c", INSTALL, check=True)
    world.sh("pnpm add --offline file:one", flags=pnpm, check=True)
    world.outside("sh", "-c", "pnpm add --offline file:two", check=True)
    assert {"husky", "one", "two"} <= {path.name for path in (world.workspace / "node_modules").iterdir()}


def test_a_change_to_huskys_hooks_stays_inside(world, pnpm):
    world.outside("sh", "-c", INSTALL, check=True)
    world.sh(
        (
            "echo 'echo planted >> ran' | tee .husky/pre-commit .husky/_/pre-commit && git commit -q"
            " --allow-empty -m x"
        ),
        check=True,
    )
    world.git("commit", "-q", "--allow-empty", "-m", "y")
    assert (world.workspace / "ran").read_text().split() == ["planted", "side"]
