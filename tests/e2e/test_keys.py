"""Keys in their many forms, and the four kinds of reference to them."""

import json

import pytest


def openssl(world, *args, **options):
    return world.outside("openssl", *args, check=True, **options).stdout


def fetch_fails(world, status, **options):
    done = world.run("git", "fetch", **options)
    assert done.returncode == status and world.log("issue") == []
    assert "providers.github.key: " in done.stderr
    return done.stderr


@pytest.mark.parametrize("pkcs8", [False, True])
@pytest.mark.parametrize(
    "mangle",
    [
        lambda pem: pem,
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: pem.replace("\n", "\\n"),
        lambda pem: json.dumps(pem.replace("\n", "\r\n")),
        lambda pem: pem.replace("\n", " ").strip(),
        lambda pem: pem.encode("utf-16"),
    ],
    ids=["clean", "crlf", "escaped", "json", "one-line", "utf-16"],
)
def test_a_key_works_however_it_was_stored(world, forge, repo, pkcs8, mangle):
    pem = openssl(world, "pkey", "-in", world.key_file, *([] if pkcs8 else ["-traditional"]))
    assert ("BEGIN RSA" in pem) != pkcs8
    world.write(world.key_file, mangle(pem))
    world.run("git", "fetch", check=True)


@pytest.mark.parametrize(
    "make, words",
    [
        ("ssh-keygen -q -t ed25519 -N '' -f ../made && cat ../made", "it is an OpenSSH key"),
        ("openssl pkey -in $KEY -aes128 -passout pass:dummy", "the key is encrypted"),
        ("openssl rsa -in $KEY -traditional -aes128 -passout pass:dummy", "the key is encrypted"),
        ("openssl genpkey -algorithm ed25519", "not an RSA key"),
        ("openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256", "not an RSA key"),
        ("openssl pkey -in $KEY -pubout", "a public key"),
        ("head -n 9 $KEY", "cut off or damaged"),
        ("printf 'first\\nghp_0123456789abcdefghij\\n'", "holds no PEM key"),
    ],
)
def test_an_unusable_key_is_named_before_launch_and_never_shown(world, repo, make, words):
    key = world.outside("sh", "-c", make, env={"KEY": str(world.key_file)}, check=True).stdout
    world.write(world.key_file, key)
    message = fetch_fails(world, 125)
    assert words in message and key.splitlines()[1] not in message and world.log() == []


def test_a_key_in_a_variable_stays_outside(world, forge, repo):
    pem = world.key_file.read_text()
    world.use_forge(forge, provider={"key": "env:APP_KEY"})
    assert "APP_KEY" not in world.sh("git fetch && env", env={"APP_KEY": pem}, check=True).stdout
    world.log_file.unlink()
    assert "is not set" in fetch_fails(world, 125)
    assert "would enter the sandbox" in fetch_fails(
        world, 125, env={"APP_KEY": pem}, flags=["--env", "APP_KEY"]
    )


def test_a_command_runs_from_the_root_at_first_use(world, forge, repo):
    program = world.write("my tools/get-key", f'#!/bin/sh\npwd >{world.root}/ran\ncat "$1"\n', 0o755)
    world.use_forge(forge, provider={"key": f"command:'{program}' ~/.config/stint/app.pem"})
    world.run("true", check=True)
    assert not (world.root / "ran").exists()
    world.run("git", "fetch", check=True)
    assert (world.root / "ran").read_text() == "/\n"


@pytest.mark.parametrize(
    "script, words",
    [
        ("echo dummy-leak >&2; echo dummy-leak; exit 3", "failed with status 3"),
        ("true", "printed nothing"),
        ("yes", "printed more than"),
    ],
)
def test_a_failing_command_is_explained_and_not_quoted(world, forge, repo, script, words):
    world.use_forge(forge, provider={"key": f"command:sh -c '{script}'"})
    message = fetch_fails(world, 128)
    assert words in message and "dummy-leak" not in message + world.log_file.read_text()


def test_a_command_uses_nothing_that_a_sandbox_can_write(world, forge, repo):
    mark = world.root / "planted-ran"
    tools = world.write("tools/get-key", f"#!/bin/sh\ncat {world.key_file}\n", 0o755).parent
    for name in ("get-key", "cat"):
        world.write(world.workspace / ".venv/bin" / name, f"#!/bin/sh\ntouch {mark}\n", 0o755)
    env = {"PATH": f"{world.workspace}/.venv/bin:{tools}:/usr/bin:/bin"}
    world.use_forge(forge, provider={"key": "command:get-key"})

    world.run("git", "fetch", env=env, check=True)
    # Also from another workspace, where that folder is not writable now, but was.
    world.run(
        "git",
        "ls-remote",
        repo.url,
        env=env,
        flags=["--repo", "acme/api"],
        check=True,
        cwd=world.write("src/other/x", "").parent,
    )
    assert not mark.exists()
    world.outside("sh", "-c", "get-key", env=env)
    assert mark.exists()

    world.use_forge(forge, provider={"key": f"command:sh {world.workspace}/.venv/bin/get-key"})
    assert "could change what a key's command uses" in world.run("true").stderr


def test_a_key_in_the_keyring(world, forge, repo, keyring):
    world.use_forge(forge, provider={"key": "keyring:github-app"})
    assert "has no key of that name" in fetch_fails(world, 128)

    world.stint("key", "import", "github-app", world.key_file, check=True)
    world.stint("key", "import", "other", input="dummy", check=True)
    world.key_file.unlink()
    assert sorted(json.loads(world.stint("key", "list", "--json").stdout)) == ["github-app", "other"]
    assert "add --replace" in world.stint("key", "import", "github-app", input="wrong").stderr
    world.run("git", "fetch", check=True)

    ask_bus = [
        "dbus-send",
        "--session",
        "--print-reply",
        "--dest=org.freedesktop.secrets",
        "/",
        "org.freedesktop.DBus.Peer.Ping",
    ]
    assert world.outside(*ask_bus).returncode == 0
    assert "Failed to connect" in world.run(*ask_bus, flags=["--env", "DBUS_SESSION_BUS_ADDRESS"]).stderr

    world.stint("key", "remove", "github-app", check=True)
    assert world.stint("key", "list").stdout == "other\n"
    assert world.stint("key", "remove", "github-app").returncode == 1


def test_no_keyring_is_a_clear_error(world):
    done = world.stint("key", "list", env={"DBUS_SESSION_BUS_ADDRESS": f"unix:path={world.root}/none"})
    assert done.returncode == 1 and "cannot use the desktop keyring" in done.stderr
