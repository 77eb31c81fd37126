"""/etc/stint/policy.yaml, put in place in a mount namespace of the test's own, for an unprivileged user."""

import os

import pytest

from standins.forge import Forge


def test_it_supplies_defaults_whatever_names_the_users_file(machine):
    machine.policy(
        owner="platform@example.test",
        network={"allow": ["wiki.test"]},
        sandbox={"set_env": {"A": "site", "B": "site"}},
    )
    machine.world.policy(sandbox={"set_env": {"B": "user"}})
    assert machine.stint("run", "sh", "-c", "echo $A $B").stdout == "site user\n"
    other = machine.world.write("other.yaml", "version: 1\n")
    assert (
        "wiki.test:443: allowed"
        in machine.stint("explain", "wiki.test", env={"STINT_CONFIG": str(other)}).stdout
    )
    assert "platform@example.test" in machine.stint("explain", "--config", other).stdout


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
def test_no_flag_raises_the_ceiling(machine, flag, within, above):
    machine.world.write("data/set", "")
    (machine.world.home / "data/link").symlink_to(machine.world.write("private/x", "").parent)
    assert machine.stint("explain", flag, above, "TZ").returncode == 0
    machine.policy(ceiling=CEILING)
    assert not within or machine.stint("run", flag, within, "true").returncode == 0
    done = machine.stint("run", flag, above, "echo")
    assert (done.returncode, done.stdout) == (125, "") and "in /etc/stint/policy.yaml" in done.stderr


def test_no_file_command_profile_or_variable_raises_it(machine):
    machine.stint("allow", "earlier.test", check=True)
    machine.policy(ceiling={**CEILING, "nested": False})
    machine.world.policy(
        network={
            "allow": ["user.test"],
            "allow_any": True,
            "connect_to": {"a.corp.test:443": "evil.test:443"},
        },
        sandbox={"env": ["GH_TOKEN"], "nested": True},
    )
    machine.world.write(
        machine.world.workspace / ".stint.yaml", "version: 1\nnetwork: {allow: [local.test]}\n"
    )
    machine.stint("trust", check=True)

    for host in ("earlier.test", "user.test", "local.test", "api.anthropic.com", "any.test"):
        assert "refused\n  rule: ceiling.hosts" in machine.stint("explain", host, "--", "claude").stdout
    assert machine.stint("allow", "later.test").returncode == 1
    done = machine.stint(
        "run", "sh", "-c", "echo ${GH_TOKEN-none}; unshare -U echo nested", env={"GH_TOKEN": "dummy"}
    )
    assert done.stdout == "none\n" and "left out network.connect_to" in done.stderr
    assert machine.stint("run", "true", env={"HTTPS_PROXY": "http://127.0.0.1:3128"}).returncode == 125


@pytest.mark.parametrize(
    "ceiling, start_line, tokens",
    [
        ({}, "(contents write, issues write; 15m,", [{"contents": "write", "issues": "write"}]),
        ({"permissions": {"contents": "read"}, "ttl": "2m"}, "(contents read; 2m,", [{"contents": "read"}]),
        ({"permissions": {}}, "above ceiling.permissions", []),
        ({"deliver": ["proxy"]}, "above ceiling.deliver", []),
    ],
)
def test_it_caps_permissions_lifetimes_and_delivery(machine, ceiling, start_line, tokens):
    with Forge() as forge:
        repo = forge.add_repo("acme/api")
        machine.world.use_forge(forge, permissions={"contents": "write", "issues": "write"})
        machine.world.policy(network={"ca_file": machine.world.write("ca.pem", forge.ca_file.read_text())})
        machine.policy(ceiling=ceiling)
        assert start_line in machine.stint("run", "--repo", "acme/api", "git", "ls-remote", repo.url).stderr
        assert [request.json()["permissions"] for request in forge.requests_to("mint")] == tokens


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda machine: machine.policy_file.chmod(0o600), "Permission denied"),
        (lambda machine: machine.policy_file.parent.chmod(0o700), "Permission denied"),
        (lambda machine: machine.policy_file.chmod(0o664), "an ordinary user could change"),
        (lambda machine: machine.policy_file.parent.chmod(0o777), "an ordinary user could change"),
        (
            lambda machine: os.chown(machine.policy_file, machine.user.pw_uid, 0),
            "an ordinary user could change",
        ),
        (
            lambda machine: machine.policy_file.write_text("version: 1\nceiling: {host: []}\n"),
            "did you mean hosts?",
        ),
    ],
)
def test_one_that_is_unreadable_or_unsafe_stops_the_run(machine, spoil, words):
    machine.policy()
    assert machine.stint("run", "echo").returncode == 0
    spoil(machine)
    done = machine.stint("run", "echo")
    assert (done.returncode, done.stdout) == (125, "") and words in done.stderr


def test_a_users_own_profile_does_not_raise_it(machine):
    machine.world.write("private", "file")
    machine.world.write(".config/stint/profiles/mine.yaml", "version: 1\nenv: [MINE]\ncarry: [private]\n")
    attempt = ["run", "--profile", "mine", "sh", "-c", "cat ~/private; echo $MINE"]
    assert machine.stint(*attempt, env={"MINE": "variable"}).stdout == "filevariable\n"
    machine.policy(ceiling={"read": [], "env": []})
    done = machine.stint(*attempt, env={"MINE": "variable"})
    assert done.stdout == "\n" and done.stderr.count("(profile mine): it is above") == 2
