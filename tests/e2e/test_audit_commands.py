"""`stint explain`, `stint scan` and `stint doctor`."""

import json
import socket

import pytest

from harness import BIN
from harness.tools import BWRAP

SECRET = "dummy-6a1e90cd"


def decision(world, *args, **options):
    return json.loads(world.stint("explain", "--json", *args, check=True, **options).stdout)


def test_explain_answers_the_three_questions_and_changes_nothing(world, forge, repo):
    world.policy(owner="platform@example.test", network={"allow": ["docs.test"]}, sandbox={"env": ["LET_IN"]})
    answer = {
        title: "\n".join(lines)
        for title, lines in decision(world, "--", "npm", env={"LET_IN": SECRET}).items()
    }
    assert (
        "tested just now" in answer["What enforces the boundary"]
        and "NOT" not in answer["What enforces the boundary"]
    )
    assert (
        f"the workspace (writable): {world.workspace}" in answer["What is inside"]
        and "node_modules" in answer["What is inside"]
    )
    assert (
        "LET_IN" in answer["Secrets in reach"] and "the real token for acme/api" in answer["Secrets in reach"]
    )
    assert "docs.test (network.allow)" in answer["Hosts that can still take data"]
    assert "registry.npmjs.org" in answer["Hosts that are only read"]
    assert "CI's secrets" in answer["What can be borrowed"]
    assert "a public repository is itself a way out" in answer["What can be borrowed"]
    assert (
        "platform@example.test" in answer["Who can change it"]
        and str(world.policy_file) in answer["Who can change it"]
    )
    assert SECRET not in str(answer) and not world.state.exists() and forge.requests == []


def test_explain_agrees_with_the_sandbox_about_paths_and_variables(world):
    flags = ["--read", world.write("data/file", "x").parent, "--env", "ASKED"]
    env = {"ASKED": "x", "OTHER": "x", "TZ": "x"}
    files = [
        world.write(name, "x")
        for name in ("data/file", ".ssh/key", "src/api/file", "src/api/.env", "../file")
    ]
    for file in files:
        seen = world.sh(
            f"test -s {file} && echo read-only; test -s {file} -a -w {file} && echo writable", flags=flags
        )
        assert decision(world, *flags, file.resolve())["decision"] == ["hidden", *seen.stdout.split()][-1]
    for name in env:
        seen = world.run("printenv", name, flags=flags, env=env).returncode == 0
        assert decision(world, *flags, name, env=env)["decision"] == ("let in" if seen else "withheld")
    assert decision(world, "/var/run/docker.sock")["decision"] == "hidden"


@pytest.mark.parametrize(
    "target, verdict, rule",
    [
        ("docs.test", "allowed", "network.allow"),
        ("docs.test:22", "refused", "no rule"),
        ("https://forge.test/", "allowed", "the run's repository"),
        ("169.254.169.254", "refused", "metadata"),
        ("acme/api", "can borrow acme/api", "grants[0]"),
        ("acme/other", "refused", "not a repository of this run"),
        ("stranger/api", "refused", "no grant covers it"),
    ],
)
def test_explain_gives_one_targets_decision_and_rule(world, repo, target, verdict, rule):
    world.policy(network={"allow": ["docs.test"]})
    answer = decision(world, target)
    assert answer["decision"].startswith(verdict) and rule in answer["rule"]


def test_a_container_socket_is_refused_with_the_recipe(world, monkeypatch):
    monkeypatch.chdir(world.home)
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind("docker.sock")
        for flag in ("--read", "--write"):
            done = world.run("true", flags=[flag, world.home / "docker.sock"])
            assert (
                done.returncode == 125
                and "start the services outside, and forward their ports" in done.stderr
            )


def test_scan_names_places_and_never_values(world, monkeypatch):
    world.git("init", "-q")
    world.git("remote", "add", "origin", f"https://me:{SECRET}@forge.test/acme/api")
    files = [
        world.write(name, f"_authToken={SECRET}\n")
        for name in (".aws/credentials", ".npmrc", ".netrc", "src/api/.env")
    ]
    world.write(".yarnrc.yml", "nodeLinker: pnp\n")
    env = {
        "GH_TOKEN": SECRET,
        "DATABASE_URL": f"postgres://me:{SECRET}@db/x",
        "TOKENIZERS_PARALLELISM": "1",
        "SSH_AUTH_SOCK": "agent",
    }
    monkeypatch.chdir(world.workspace)
    with socket.socket(socket.AF_UNIX) as agent, files[0].open() as held:
        agent.bind("agent")
        done = world.stint("scan", "--json", env=env, pass_fds=[held.fileno()])
        found = {
            (finding["kind"], finding["name"].replace(str(world.home), "~"))
            for finding in json.loads(done.stdout)
        }
        assert ("descriptor", f"{held.fileno()} (~/.aws/credentials)") in found
    assert {
        ("variable", "GH_TOKEN"),
        ("variable", "DATABASE_URL"),
        ("socket", "agent"),
        ("file", "~/.aws"),
        ("file", "~/.npmrc"),
        ("file", "~/.netrc"),
        ("file", "~/src/api/.env"),
        ("file", "~/src/api/.git/config"),
    } <= found
    assert not {("variable", "TOKENIZERS_PARALLELISM"), ("file", "~/.yarnrc.yml")} & found
    assert (
        done.returncode == 1 and SECRET not in done.stdout + done.stderr + world.stint("scan", env=env).stdout
    )


def test_doctor_passes_a_sound_set_up_from_anywhere_and_mints_nothing(world, forge, repo):
    done = world.stint("doctor", "--json", cwd=world.home, check=True)
    assert {finding["check"] for finding in json.loads(done.stdout)} == {
        "kernel",
        "sandbox",
        "policy",
        "log",
        "provider",
    }
    assert [request.route for request in forge.requests] == ["app"]


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda world, forge: world.policy(netwrok={}), "did you mean network?"),
        (lambda world, forge: world.key_file.chmod(0o644), "`chmod 600` it"),
        (lambda world, forge: world.key_file.write_text("x"), "holds no PEM key"),
        (lambda world, forge: world.use_forge(forge, provider={"app_id": 9}), "belong to one App"),
        (lambda world, forge: world.policy(audit={"path": "/usr/log"}), "cannot be written"),
    ],
)
def test_doctor_names_each_fault(world, forge, repo, spoil, words):
    spoil(world, forge)
    done = world.stint("doctor")
    (problem,) = [line for line in done.stdout.splitlines() if line.startswith("PROBLEM")]
    assert done.returncode == 1 and words in problem


def settings(world, **values):
    """Options for bubblewrap that put files in place of the kernel's settings."""
    for name, value in values.items():
        world.write(f"../kernel/{name}", f"{value}\n")
    return ["--ro-bind", world.root / "kernel", "/proc/sys/kernel"]


@pytest.mark.parametrize(
    "machine, cure",
    [
        (lambda world: ["--ro-bind", "/proc/sys", "/proc/sys"], "systempaths=unconfined"),
        (
            lambda world: ["--disable-userns", *settings(world, apparmor_restrict_unprivileged_userns=1)],
            "load stint's profile",
        ),
        (
            lambda world: ["--disable-userns", *settings(world, osrelease="4.4.0-19041-Microsoft")],
            "wsl --set-version",
        ),
    ],
    ids=["docker", "apparmor", "wsl1"],
)
def test_a_machine_that_forbids_the_sandbox_is_named_and_never_run_on(world, machine, cure):
    """The covered /proc is real. Files play AppArmor and WSL1, with namespaces really refused."""
    inside = [BWRAP, "--unshare-user", "--dev-bind", "/", "/", *machine(world), BIN / "stint"]
    done = world.outside(*inside, "run", "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "") and cure in done.stderr
    assert cure in world.outside(*inside, "doctor").stdout
    assert "NOTHING: no sandbox can be built" in world.outside(*inside, "explain").stdout


def test_a_caller_that_ignores_sigchld_changes_nothing(world, forge, repo):
    done = world.outside("env", "--ignore-signal=CHLD", BIN / "stint", "doctor", cwd=world.home)
    assert done.returncode == 0, done.stdout
