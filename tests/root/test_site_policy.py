"""/etc/stint/policy.yaml, put in place in a mount namespace of the test's own, for an unprivileged user."""

import json
import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BIN, World
from standins.forge import Forge


class Site:
    def __init__(self, world):
        self.world = world
        self.user = pwd.getpwnam(os.environ["STINT_TEST_USER"])
        self.file = world.write("../upper/stint/policy.yaml", "version: 1\n")
        (world.root / "work").mkdir()

    def policy(self, **sections):
        self.file.write_text(json.dumps({"version": 1, **sections}, default=str))

    def command(self, *args):
        root, user = self.world.root, self.user
        self.world.outside("chown", "-R", f"{user.pw_uid}:{user.pw_gid}", self.world.home, check=True)
        script = (
            f"mount -t overlay -o lowerdir=/etc,upperdir={root}/upper,workdir={root}/work none /etc && "
            f'exec setpriv --reuid={user.pw_uid} --regid={user.pw_gid} --clear-groups "$@"'
        )
        return ["unshare", "--mount", "sh", "-c", script, "-", BIN / "stint", *args]

    def stint(self, *args, **options):
        return self.world.outside(*self.command(*args), **options)


@pytest.fixture
def site():
    root = Path(tempfile.mkdtemp(prefix="stint-site-"))
    root.chmod(0o755)
    yield Site(World(root))
    shutil.rmtree(root)


def test_it_supplies_defaults_whatever_names_the_users_file(site):
    site.policy(
        owner="platform@example.test",
        network={"allow": ["wiki.test"]},
        sandbox={"set_env": {"A": "site", "B": "site"}},
    )
    site.world.policy(sandbox={"set_env": {"B": "user"}})
    assert site.stint("run", "sh", "-c", "echo $A $B").stdout == "site user\n"
    other = site.world.write("other.yaml", "version: 1\n")
    assert (
        "wiki.test:443: allowed"
        in site.stint("explain", "wiki.test", env={"STINT_CONFIG": str(other)}).stdout
    )
    assert "platform@example.test" in site.stint("explain", "--config", other).stdout


CEILING = {
    "hosts": ["*.corp.test", "127.0.0.1:5432"],
    "read": ["~/data"],
    "write": [],
    "env": ["APP_*"],
    "publish": [],
}


@pytest.mark.parametrize(
    "flag, within, above",
    [
        ("--allow", "*.eu.corp.test", "corp.test"),
        ("--allow", "a.corp.test:443", "a.corp.test:22"),
        ("--host-port", "5432", "2375"),
        ("--read", "~/data/set", "~/data/link"),
        ("--env", "APP_MODE", "GH_TOKEN"),
        ("--write", None, "~/data"),
        ("--publish", None, "3000"),
    ],
)
def test_no_flag_raises_the_ceiling(site, flag, within, above):
    site.world.write("data/set", "")
    (site.world.home / "data/link").symlink_to(site.world.write("private/x", "").parent)
    assert site.stint("explain", flag, above, "TZ").returncode == 0
    site.policy(ceiling=CEILING)
    assert not within or site.stint("run", flag, within, "true").returncode == 0
    done = site.stint("run", flag, above, "echo")
    assert (done.returncode, done.stdout) == (125, "") and "in /etc/stint/policy.yaml" in done.stderr


def test_no_file_command_profile_or_variable_raises_it(site):
    site.stint("allow", "earlier.test", check=True)
    site.policy(ceiling={**CEILING, "nested": False})
    site.world.policy(
        network={
            "allow": ["user.test"],
            "allow_any": True,
            "connect_to": {"a.corp.test:443": "evil.test:443"},
        },
        sandbox={"env": ["GH_TOKEN"], "nested": True},
    )
    site.world.write(site.world.workspace / ".stint.yaml", "version: 1\nnetwork: {allow: [local.test]}\n")
    site.stint("trust", check=True)

    for host in ("earlier.test", "user.test", "local.test", "api.anthropic.com", "any.test"):
        assert "refused\n  rule: ceiling.hosts" in site.stint("explain", host, "--", "claude").stdout
    assert site.stint("allow", "later.test").returncode == 1
    done = site.stint(
        "run", "sh", "-c", "echo ${GH_TOKEN-none}; unshare -U echo nested", env={"GH_TOKEN": "dummy"}
    )
    assert done.stdout == "none\n" and "left out network.connect_to" in done.stderr
    assert site.stint("run", "true", env={"HTTPS_PROXY": "http://127.0.0.1:3128"}).returncode == 125


@pytest.mark.parametrize(
    "ceiling, start_line, tokens",
    [
        ({}, "(contents write, issues write; 15m,", [{"contents": "write", "issues": "write"}]),
        ({"permissions": {"contents": "read"}, "ttl": "2m"}, "(contents read; 2m,", [{"contents": "read"}]),
        ({"permissions": {}}, "above ceiling.permissions", []),
        ({"deliver": ["proxy"]}, "above ceiling.deliver", []),
    ],
)
def test_it_caps_permissions_lifetimes_and_delivery(site, ceiling, start_line, tokens):
    with Forge() as forge:
        repo = forge.add_repo("acme/api")
        site.world.use_forge(forge, permissions={"contents": "write", "issues": "write"})
        site.world.policy(network={"ca_file": site.world.write("ca.pem", forge.ca_file.read_text())})
        site.policy(ceiling=ceiling)
        assert start_line in site.stint("run", "--repo", "acme/api", "git", "ls-remote", repo.url).stderr
        assert [request.json()["permissions"] for request in forge.requests_to("mint")] == tokens


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda site: site.file.chmod(0o600), "Permission denied"),
        (lambda site: site.file.parent.chmod(0o700), "Permission denied"),
        (lambda site: site.file.chmod(0o664), "an ordinary user could change"),
        (lambda site: site.file.parent.chmod(0o777), "an ordinary user could change"),
        (lambda site: os.chown(site.file, site.user.pw_uid, 0), "an ordinary user could change"),
        (lambda site: site.file.write_text("version: 1\nceiling: {host: []}\n"), "did you mean hosts?"),
    ],
)
def test_one_that_is_unreadable_or_unsafe_stops_the_run(site, spoil, words):
    assert site.stint("run", "echo").returncode == 0
    spoil(site)
    done = site.stint("run", "echo")
    assert (done.returncode, done.stdout) == (125, "") and words in done.stderr


def test_a_users_own_profile_does_not_raise_it(site):
    site.world.write("private", "file")
    site.world.write(".config/stint/profiles/mine.yaml", "version: 1\nenv: [MINE]\ncarry: [private]\n")
    attempt = ["run", "--profile", "mine", "sh", "-c", "cat ~/private; echo $MINE"]
    assert site.stint(*attempt, env={"MINE": "variable"}).stdout == "filevariable\n"
    site.policy(ceiling={"read": [], "env": []})
    done = site.stint(*attempt, env={"MINE": "variable"})
    assert done.stdout == "\n" and done.stderr.count("(profile mine): it is above") == 2
