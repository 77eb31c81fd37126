"""The parts of set-up that take a second user, or /etc."""

import re

import pytest

from harness import BIN
from harness.agents import KEY, NAMES, use_agent
from harness.manual import examples, put_stint_on_path
from harness.standing import Standing, read_until
from standins.model import DONE, Model
from standins.pki import Authority

AGENTS = {
    "claude": ["-p", "the-prompt"],
    "codex": ["exec", "--skip-git-repo-check", "the-prompt"],
    "gemini": ["--model", "gemini-2.5-pro", "-p", "the-prompt"],
}


@pytest.fixture
def world(machine):
    return machine.world


def test_the_broker_answers_only_the_users_that_it_was_told_of(world, forge, repo, machine):
    uid = machine.user.pw_uid
    with Standing(world, forge) as standing:
        standing.runtime.chmod(0o711)
        path = standing.runtime / "shared/broker.sock"
        ask = [*machine.as_user, BIN / "git-credential-stint", "--socket", path, "get"]
        broker = standing.start("--socket", path, "--uid", "54321")
        done = world.outside(*ask, input=standing.request("acme/api"))
        assert done.stdout == "quit=1\n" and f"--uid {uid}" in done.stderr and forge.requests == []
        assert world.log("deny")[0]["requester"]["uid"] == uid
        standing.stop(broker)

        standing.start("--socket", path, "--uid", str(uid))
        assert "password=" in world.outside(*ask, input=standing.request("acme/api")).stdout
        assert world.log("issue")[0]["requester"]["uid"] == uid


def test_the_sites_ceiling_binds_the_broker(machine, forge):
    machine.world.use_forge(forge)
    machine.policy(ceiling={"deliver": ["proxy"]})
    done = machine.stint("broker")
    assert done.returncode == 1 and "ceiling.deliver" in done.stderr


def test_another_user_does_not_get_the_manifests_state(world, machine):
    process = world.spawn(BIN / "stint", "init", "github")
    url = read_until(process.stdout, "  http://").split()[-1]
    assert "not known to be yours" in world.outside(*machine.as_user, "curl", "-s", url).stdout
    assert re.search(r"state=\w{32}", world.outside("curl", "-s", url).stdout)


@pytest.mark.parametrize("name", NAMES)
def test_a_real_agent_refuses_to_work_unwrapped(world, machine, name):
    """The proxy leads to the stand-in alone."""
    use_agent(world, name)
    authority = Authority()
    with Model(authority, KEY) as model:
        roots = str(world.write("roots.pem", authority.pem))
        put_stint_on_path(world)
        world.env.update(
            dict.fromkeys(["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"], model.proxy_url),
            **dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], roots),
        )
        start = [name, *AGENTS[name]]
        install = examples("getting-started.md", "Refusing an unwrapped start")[0].split()[1:]
        assert "with sudo" in machine.outside(*install).stderr
        world.outside(*machine.with_etc, *install, check=True)

        done = machine.outside(*start)
        assert not [call for call in model.calls if "the-prompt" in call.text]
        assert ("Blocked" if name == "codex" else f"stint run -- {name}") in done.stdout + done.stderr
        shown = [f"--read=/etc/{folder}" for folder in ("claude-code", "codex", "gemini-cli")]
        assert DONE in machine.outside("stint", "run", *shown, "--", *start, check=True).stdout
        world.outside(*machine.with_etc, *install, "--undo", check=True)
        assert DONE in machine.outside(*start, check=True).stdout
