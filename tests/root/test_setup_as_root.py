"""The parts of set-up that take a second user, or /etc."""

import os
import pwd
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from test_site_policy import site  # noqa: F401

from harness import BIN, World
from harness.manual import examples, put_stint_on_path
from harness.standing import Standing, read_until
from harness.tools import not_run, tool
from standins.model import DONE, Model
from standins.pki import Authority

KEY = "dummy-model-key-5e0c7a91"
AGENTS = {
    "claude": ["-p", "the-prompt"],
    "codex": ["exec", "--skip-git-repo-check", "the-prompt"],
    "gemini": ["--model", "gemini-2.5-pro", "-p", "the-prompt"],
}
QUIET = {
    ".codex/config.toml": 'model = "stand-in"\ncheck_for_update_on_startup = false\n'
    "[analytics]\nenabled = false\n[features]\nplugins = false\n",
    ".gemini/settings.json": '{"privacy": {"usageStatisticsEnabled": false}, '
    '"general": {"enableAutoUpdate": false}}',
}


@pytest.fixture
def world():
    root = Path(tempfile.mkdtemp(prefix="stint-setup-"))
    root.chmod(0o755)
    made = World(root)
    yield made
    made.close()
    # The log's upkeep may outlive a broker for a moment.
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
def user():
    return pwd.getpwnam(os.environ["STINT_TEST_USER"])


def as_user(user):
    return ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]


def test_the_broker_answers_only_the_users_that_it_was_told_of(world, forge, repo, user):
    with Standing(world, forge) as standing:
        standing.runtime.chmod(0o711)
        path = standing.runtime / "shared/broker.sock"
        ask = [*as_user(user), BIN / "git-credential-stint", "--socket", path, "get"]
        broker = standing.start("--socket", path, "--uid", "54321")
        done = world.outside(*ask, input=standing.request("acme/api"))
        assert done.stdout == "quit=1\n" and f"--uid {user.pw_uid}" in done.stderr and forge.requests == []
        assert world.log("deny")[0]["requester"]["uid"] == user.pw_uid
        standing.stop(broker)

        standing.start("--socket", path, "--uid", str(user.pw_uid))
        assert "password=" in world.outside(*ask, input=standing.request("acme/api")).stdout
        assert world.log("issue")[0]["requester"]["uid"] == user.pw_uid


def test_the_sites_ceiling_binds_the_broker(site, forge):  # noqa: F811
    site.world.use_forge(forge)
    site.policy(ceiling={"deliver": ["proxy"]})
    done = site.stint("broker")
    assert done.returncode == 1 and "ceiling.deliver" in done.stderr


def test_another_user_does_not_get_the_manifests_state(world, user):
    process = world.spawn(BIN / "stint", "init", "github")
    url = read_until(process.stdout, "  http://").split()[-1]
    assert "not known to be yours" in world.outside(*as_user(user), "curl", "-s", url).stdout
    assert re.search(r"state=\w{32}", world.outside("curl", "-s", url).stdout)


@pytest.mark.parametrize("name", AGENTS)
def test_a_real_agent_refuses_to_work_unwrapped(world, user, name):
    """/etc is an overlay, in a mount namespace of the test's own. The proxy leads to the stand-in alone."""
    if name == "gemini" and int(world.outside("node", "-p", "parseInt(process.versions.node)").stdout) < 20:
        not_run("Gemini CLI needs Node.js 20 or later")
    layers = f"lowerdir=/etc,upperdir={world.root}/upper,workdir={world.root}/work"
    for folder in ("upper", "work"):
        (world.root / folder).mkdir()

    def with_etc(*argv, **options):
        script = f'mount -t overlay -o {layers} none /etc && exec "$@"'
        return world.outside("unshare", "--mount", "sh", "-c", script, "-", *argv, **options)

    authority = Authority()
    with Model(authority, KEY) as model:
        roots = str(world.write("roots.pem", authority.pem))
        put_stint_on_path(world)
        world.env.update(
            dict.fromkeys(["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"], KEY),
            **dict.fromkeys(["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"], model.proxy_url),
            **dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], roots),
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            GEMINI_CLI_TRUST_WORKSPACE="true",
            PATH=f"{tool(f'{name}/node_modules/.bin')}:{world.env['PATH']}",
        )
        for path, content in QUIET.items():
            world.write(path, content)
        world.outside("chown", "-R", f"{user.pw_uid}:{user.pw_gid}", world.home, check=True)
        start = [name, *AGENTS[name]]
        install = examples("getting-started.md", "Refusing an unwrapped start")[0].split()[1:]
        assert "with sudo" in with_etc(*as_user(user), *install).stderr
        with_etc(*install, check=True)

        done = with_etc(*as_user(user), *start)
        assert not [call for call in model.calls if "the-prompt" in call.text]
        assert ("Blocked" if name == "codex" else f"stint run -- {name}") in done.stdout + done.stderr
        shown = [f"--read=/etc/{folder}" for folder in ("claude-code", "codex", "gemini-cli")]
        assert DONE in with_etc(*as_user(user), "stint", "run", *shown, "--", *start, check=True).stdout
        with_etc(*install, "--undo", check=True)
        assert DONE in with_etc(*as_user(user), *start, check=True).stdout
