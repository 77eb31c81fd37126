"""The recipes of docs/containers.md, with bubblewrap in the place of an engine."""

import json

import pytest

from harness import BIN
from harness.manual import examples, follow
from harness.standing import Standing
from harness.tools import BWRAP, SANITIZED
from standins.forge import Forge

PAGE = "containers.md"
IMAGES = ("buildpack-deps:scm", "my-image")
SYSTEM = ["/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share", "/bin", "/lib", "/lib64", "/etc/ssl"]


@pytest.fixture
def forge():
    with Forge("github.com") as running:
        yield running


@pytest.fixture
def standing(world, forge, repo):
    with Standing(world, forge) as made:
        yield made


@pytest.fixture
def served(standing):
    return standing.launch(
        "sh", "-ec", examples(PAGE, "Served from outside")[0].replace("stint broker", "exec stint broker")
    )


def contain(world, forge, options, command, **more):
    """An image with git, and nothing of the home. It shares the host's network, where the forge is."""
    image = [word for path in SYSTEM for word in ("--ro-bind-try", path, path)]
    variables = {**forge.client_env, "PATH": "/usr/local/bin:/usr/bin"}
    return world.outside(
        *(BWRAP, "--unshare-user", "--unshare-pid", "--clearenv", *image, "--dev", "/dev", "--proc", "/proc"),
        *("--tmpfs", "/tmp", "--ro-bind", forge.ca_file, forge.ca_file, "--chdir", "/"),
        *(word for pair in variables.items() for word in ("--setenv", *pair)),
        *options,
        *command,
        **more,
    )


def read_recipe(world, heading):
    """Its options as bubblewrap takes them, and its command."""
    engines = 'docker() { printf \'%s\\0\' "$@"; }; podman() { docker "$@"; }\n'
    words = iter(follow(world, engines + examples(PAGE, heading)[0]).stdout.split("\0")[1:-1])
    options = []
    while (word := next(words)) not in IMAGES:
        value = next(words) if word not in ("--rm", "--userns=keep-id") else ""
        parts = value.split(":")
        options += {
            "-v": ["--ro-bind" if parts[2:] == ["ro"] else "--bind", *parts[:2]],
            "-e": ["--setenv", *value.split("=")],
            "-w": ["--chdir", value],
            "--tmpfs": ["--tmpfs", parts[0]],
            **dict.fromkeys(["--rm", "--userns=keep-id", "--user", "--security-opt"], []),
        }[word]
    return options, list(words)


@pytest.mark.parametrize("engine", ["Docker", "Podman"])
def test_a_container_is_served_from_outside_for_one_repository(world, forge, standing, served, engine):
    forge.add_repo("acme/web")
    options, command = read_recipe(world, engine)
    assert contain(world, forge, [], command).returncode != 0
    contain(world, forge, options, command, check=True)
    assert (
        "held to"
        in contain(world, forge, options, ["git", "ls-remote", "https://github.com/acme/web"]).stderr
    )
    standing.stop(served)
    assert [(token.repositories, token.revoked) for token in forge.tokens] == [(["acme/api"], True)]


def test_a_dev_container_is_served_from_outside(world, forge, standing, served):
    recipe = json.loads(examples(PAGE, "A dev container", "json")[0])
    options = [word for pair in recipe["containerEnv"].items() for word in ("--setenv", *pair)]
    for mount in recipe["mounts"]:
        fields = dict(field.partition("=")[::2] for field in mount.split(","))
        source = fields["source"].replace("${localEnv:XDG_RUNTIME_DIR}", str(standing.runtime))
        options += ["--ro-bind", source.replace("/usr/local/bin", str(BIN)), fields["target"]]
    contain(world, forge, options, ["git", "ls-remote", "https://github.com/acme/api"], check=True)


def test_the_helper_needs_nothing_of_an_image(world, standing):
    standing.start()
    # A sanitizer's runtime cannot be linked statically.
    needs = ["--proc", "/proc", *(word for path in SYSTEM for word in ("--ro-bind-try", path, path))]
    done = world.outside(
        *(BWRAP, "--clearenv", "--chdir", "/", *(needs if SANITIZED else [])),
        *(
            "--ro-bind",
            standing.socket.parent,
            "/run/stint",
            "--ro-bind",
            BIN / "git-credential-stint",
            "/helper",
        ),
        *("/helper", "get"),
        input=standing.request("acme/api"),
    )
    assert "password=ghs_" in done.stdout


def test_stint_run_works_inside_a_container(world, forge, repo):
    world.use_forge(forge, provider={"key": "file:app.pem"}, deliver=None)
    options, command = read_recipe(world, "Docker or Podman")
    done = contain(world, forge, ["--ro-bind", BIN.parent, "/usr/local", *options], command, check=True)
    assert "the token stays outside" in done.stderr and forge.tokens[0].revoked

    recipe = json.loads(examples(PAGE, "In a dev container", "json")[0])
    assert all(word in examples(PAGE, "Docker or Podman")[0] for word in recipe["runArgs"])
