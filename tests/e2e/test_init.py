"""`stint init`: a first policy, from what the machine has."""

import os
import pty
import re

import pytest

from harness import BIN
from harness.commands import PUSH
from harness.manual import examples, follow
from standins.forge import Forge


@pytest.fixture
def forge(world):
    """github.com, which a machine with no policy reaches through its proxy."""
    with Forge("github.com") as running:
        world.env.update(running.client_env, GH_NO_UPDATE_NOTIFIER="1", GH_TELEMETRY="0")
        yield running


def sign_in(world, forge, scopes="gist, repo"):
    token = forge.personal_token(scopes).value
    world.write(".config/gh/hosts.yml", f"{forge.host}:\n    user: octo\n    oauth_token: {token}\n", 0o600)
    return token


def install(world, *names):
    for name in names:
        world.write(f"bin/{name}", "#!/bin/sh\n", 0o755)
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"


def converse(world, typed, *flags):
    """Runs it on a terminal, with the answers typed ahead."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, typed.encode())
        return world.stint("init", *flags, stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_the_manuals_first_commands_lend_the_gh_login(world, forge):
    repo = world.checkout(forge)
    token = sign_in(world, forge)
    install(world, "codex")
    done = follow(world, examples("getting-started.md", "A first policy")[0])

    assert "agents: codex" in done.stderr and "gh login: octo at github.com" in done.stderr
    assert "gh-login: passed its check" in done.stdout and done.stdout.endswith("Next: stint run -- codex\n")
    text = world.policy_file.read_text()
    assert len(text.splitlines()) < 25 and text.count("#") >= 4 and '["acme/*"]' in text
    assert token not in text + done.stdout + done.stderr + world.sh(f"env; {PUSH}", check=True).stdout
    assert repo.ref("refs/heads/agent/x") == world.git("rev-parse", "HEAD")


@pytest.mark.parametrize("flags, pushes", [([], False), (["--workflows", "yes"], True)])
def test_a_login_that_can_change_workflows_pushes_only_with_consent(world, forge, flags, pushes):
    world.checkout(forge)
    sign_in(world, forge, "repo, workflow")
    done = world.stint("init", *flags, check=True)
    assert ("Next: stint init github" in done.stdout) != pushes
    world.run("git", "fetch", check=True)
    assert (world.sh(PUSH, env={"CI": "true"}).returncode == 0) == pushes


def test_with_nothing_found_the_policy_works_and_lends_nothing(world, forge):
    done = world.stint("init", cwd=world.home, check=True)
    assert "Next: stint init github" in done.stdout and forge.requests == []
    assert world.policy_file.stat().st_mode & 0o777 == 0o600
    assert "nothing to borrow" in world.run("true", check=True).stderr


def test_the_registries_that_are_set_open_for_every_command(world, forge):
    world.write(".npmrc", "registry=https://npm.corp.test/\n//npm.corp.test/:_authToken=dummy-npm-secret\n")
    env = {"PIP_INDEX_URL": "https://me:dummy-pip-secret@pip.corp.test/simple"}
    ask = ["explain", "npm.corp.test", "--", "make"]
    assert ": allowed" not in world.stint(*ask).stdout
    assert "profiles" not in world.stint("init", "--print", "--registries", "no", check=True).stdout

    done = world.stint("init", env=env, check=True)
    text = world.policy_file.read_text()
    assert "npm.corp.test" in text and "pip.corp.test" in text
    assert "secret" not in text + done.stdout + done.stderr
    assert ": allowed" in world.stint(*ask).stdout


@pytest.mark.parametrize("content", ["version: 1\n", "not: [a policy", None], ids=["sound", "broken", "link"])
def test_a_policy_is_never_overwritten(world, forge, content):
    world.write(world.policy_file, content or "")
    if content is None:
        world.policy_file.unlink()
        world.policy_file.symlink_to("absent")
    done = world.stint("init", "--yes")
    assert done.returncode == 1 and "exists, and was left alone" in done.stderr
    assert os.listdir(world.policy_file.parent) == ["config.yaml"]
    assert content is None or world.policy_file.read_text() == content


def test_each_question_has_a_flag_that_gives_the_same_policy(world, forge):
    world.checkout(forge)
    sign_in(world, forge, "repo, workflow")
    install(world, "npm")
    asked = converse(world, "\nmaybe\ny\n acme/api \nwrite\nyes\nno\n", "--print")
    assert "write yes or no" in asked.stderr and len(re.findall(r" \[[^]]+\] ", asked.stderr)) == 7
    flags = "--host github.com --gh-login yes --repos acme/api --access write --workflows yes --registries no"
    told = converse(world, "", "--print", *flags.split())
    assert told.stdout == asked.stdout and "workflows: write" in told.stdout and '["acme/api"]' in told.stdout
    assert "taking --access write" in converse(world, "", "--print", "--yes").stderr
    assert not world.policy_file.exists()


def test_ending_the_input_writes_nothing(world, forge):
    done = converse(world, "\x04")
    assert done.returncode == 1 and "no answer came" in done.stderr and not world.policy_file.exists()


@pytest.mark.parametrize(
    "flags, status",
    [
        (["--host", "a b\nnetwork: x"], 2),
        (["--repos", '"], deliver: token'], 2),
        (["--access", "admin"], 2),
        (["--ca-file", "absent.pem"], 1),
        (["--host", "other.test", "--gh-login", "yes"], 1),
        (["gitub"], 2),
    ],
)
def test_a_bad_answer_writes_nothing(world, forge, flags, status):
    sign_in(world, forge)
    assert world.stint("init", *flags).returncode == status and not world.policy_file.exists()


def test_a_token_is_not_sent_to_a_host_that_gh_does_not_know(world):
    with Forge() as forge:
        world.checkout(forge)
        env = {**forge.client_env, "GH_ENTERPRISE_TOKEN": forge.personal_token().value}
        world.stint("init", "--print", env=env, check=True)
        assert forge.requests == []
        assert "gh-login" in world.stint("init", "--print", env={**env, "GH_HOST": forge.host}).stdout


def test_a_remote_that_a_sandbox_wrote_is_not_the_usual_answer(world, forge):
    world.checkout(forge)
    sign_in(world, forge)
    world.run("true", check=True)
    world.git("remote", "set-url", "origin", "https://github.com/victim/api")
    assert '["acme/*"]' in world.stint("init", "--print", check=True).stdout


def test_a_private_ca_and_another_path(world):
    with Forge() as forge:
        world.checkout(forge)
        sign_in(world, forge)
        env = {
            "https_proxy": forge.client_env["https_proxy"],
            "STINT_CONFIG": f"{world.home}/my stint/p.yaml",
        }
        assert "STINT_CONFIG=" in world.stint("init", "--ca-file", forge.ca_file, env=env, check=True).stdout
        world.run("git", "fetch", env=env, check=True)
        assert not world.policy_file.exists()


def test_the_lines_for_gitlab_load_once_uncommented(world, forge):
    world.git("init", "-q")
    world.git("remote", "add", "origin", "git@gitlab.corp.test:acme/backend/api.git")
    world.outside(BIN / "stint", "init", check=True)
    world.write(world.policy_file, re.sub(r"^#(?! \S)", "", world.policy_file.read_text(), flags=re.M))
    assert "acme/backend/api from gitlab" in world.stint("explain", check=True).stdout
