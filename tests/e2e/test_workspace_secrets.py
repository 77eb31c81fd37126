"""Untracked secrets in the workspace are out of reach, and stay so."""

import json
import socket

import pytest

from harness import wait_until
from harness.checkouts import SECRET, add_submodule, fill, kill_run, make_repo, notes, settle

KEY = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"
PLANTED = {
    **{
        name: f"TOKEN={SECRET}\n"
        for name in (
            ".env",
            ".env.production",
            ".envrc",
            ".dev.vars",
            "apps/web/deep/.env.local",
            "infra/terraform.tfstate",
            "infra/prod.tfvars",
            "infra/.terraform/state",
            "kubeconfig",
            "gha-creds-1.json",
            "config/master.key",
            "store.p12",
            "store.jks",
        )
    },
    "tls/server.pem": KEY,
    "id_ed25519": KEY,
    ".npmrc": f"save-exact=true\n//registry.example.test/:_authToken={SECRET}\n",
    ".yarnrc.yml": f"nodeLinker: pnp\nnpmAuthToken: {SECRET}\n",
    "gradle.properties": f"signing.password={SECRET}\n",
    "nuget.config": f'<configuration><add key="ClearTextPassword" value="{SECRET}"/></configuration>\n',
    "auth.json": json.dumps({"http-basic": {"example.test": {"password": SECRET}}}),
    ".bundle/config": f'---\nBUNDLE_GEMS__EXAMPLE__TEST: "me:{SECRET}"\n',
    ".mcp.json": json.dumps({"mcpServers": {"db": {"command": "serve", "env": {"DSN": SECRET}}}}),
    ".claude/settings.local.json": json.dumps({"model": "small", "env": {"DSN": SECRET}}),
    ".vscode/launch.json": json.dumps({"configurations": [{"env": {"DSN": SECRET}}]}),
    ".idea/workspace.xml": f'<project><env name="DSN" value="{SECRET}"/></project>\n',
}
# Spelled so that the command, which is logged, does not hold it.
SEARCH = f"grep -rl '[{SECRET[0]}]{SECRET[1:]}' . | sort"
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


def found(done):
    return [line.removeprefix("./") for line in done.stdout.splitlines()]


@pytest.fixture
def listen(monkeypatch):
    servers = []

    def start(path):
        # The path of a socket must be short.
        monkeypatch.chdir(path.parent)
        servers.append(socket.socket(socket.AF_UNIX))
        servers[-1].bind(str(path) if len(str(path)) < 100 else path.name)
        servers[-1].listen()

    yield start
    for server in servers:
        server.close()


@pytest.mark.parametrize("in_repository", [True, False])
def test_every_kind_of_secret_is_hidden_and_counted(world, in_repository):
    if in_repository:
        make_repo(world)
    fill(world.workspace, PLANTED)
    assert sorted(found(world.outside("sh", "-c", SEARCH))) == sorted(PLANTED)
    done = world.sh(SEARCH, check=True)
    assert found(done) == []
    assert f"{len(PLANTED)} files in the workspace" in done.stderr
    assert SECRET not in world.log_file.read_text()
    assert all((world.workspace / name).read_text() == text for name, text in PLANTED.items())


def test_settings_beside_a_login_still_show(world):
    fill(world.workspace, PLANTED)
    shown = world.sh("cat .npmrc .yarnrc.yml .claude/settings.local.json", check=True).stdout
    assert "save-exact=true" in shown and "nodeLinker: pnp" in shown and '"small"' in shown


def test_harmless_files_and_dependency_folders_are_left_alone(world):
    files = {
        ".env.example": "A=1\n",
        "ca.pem": "-----BEGIN CERTIFICATE-----\n",
        "id_generator.py": "pass\n",
        ".npmrc": "//registry.example.test/:_authToken=${NPM_TOKEN}\n",
        "node_modules/x/test.key": "fixture\n",
    }
    fill(world.workspace, files)
    assert world.run("cat", *files, check=True).stdout == "".join(files.values())


@pytest.mark.parametrize(
    "pattern, path",
    [
        ("secrets/**", "secrets/a/b"),
        ("*.sql", "db/dump.sql"),
        ("/conf/*/prod.yml", "conf/eu/prod.yml"),
        ("a/**/z", "deep/a/z"),
    ],
)
def test_the_policy_hides_more(world, pattern, path):
    fill(world.workspace, {path: SECRET, "conf/eu/dev.yml": SECRET})
    assert path in found(world.sh(SEARCH))
    world.policy(sandbox={"hide": [pattern]})
    assert found(world.sh(SEARCH)) == ["conf/eu/dev.yml"]


def test_a_pattern_leads_into_a_folder_that_is_not_searched_if_it_names_that(world):
    named = ["build/token", "web/build/token", "dist/token", "node_modules/a/dist/b.sql", "target/keys/one"]
    others = ["build/dump.sql", "build/other", "venv/token"]
    fill(world.workspace, dict.fromkeys(named + others, SECRET))
    assert found(world.sh(SEARCH)) == sorted(named + others)
    world.policy(sandbox={"hide": ["build/token", "dist/**", "/node_modules/**/b.*", "target/keys", "*.sql"]})
    assert found(world.sh(SEARCH)) == others

    world.sh("echo made >build/new && mv build renamed && ! rm renamed/token", check=True)
    assert found(world.sh(SEARCH)) == ["renamed/other", "venv/token"]
    assert (world.workspace / "renamed/token").read_text() == SECRET


def test_a_linked_secret_is_hidden_where_it_lies(world):
    fill(world.workspace, {"local/values": SECRET})
    assert found(world.outside("sh", "-c", SEARCH)) == ["local/values"]
    (world.workspace / ".env").symlink_to("local/values")
    assert world.sh("cat .env local/values", check=True).stdout == ""


def test_read_gives_one_file_back_for_one_run(world):
    fill(world.workspace, {".env": SECRET, ".env.local": SECRET})
    assert found(world.sh(SEARCH)) == []
    assert found(world.sh(SEARCH, flags=["--read", ".env"])) == [".env"]
    assert found(world.sh(SEARCH)) == []


def test_a_planted_link_does_not_turn_read_or_write_onto_a_secret(world):
    fill(world.workspace, {"config/.env": SECRET})
    world.sh("ln -s config data", check=True)
    assert found(world.sh(SEARCH, flags=["--read", "data"])) == []
    done = world.sh("cat config/.env", flags=["--write", "data"])
    assert done.stdout == "" and "which a sandbox could have made; if that is right, name the" in done.stderr


def test_single_names_and_test_values_come_through(world):
    fill(world.workspace, {".env": f'KEY="a\nPORT={SECRET}\n"\nexport PORT=3000 # usual\nDB={SECRET}\n'})
    world.policy(sandbox={"env": ["PORT"], "set_env": {"DB": "test"}})
    assert world.sh('echo "$PORT $DB"; cat .env', check=True).stdout == "3000 test\nPORT=3000 # usual\n"


@pytest.mark.parametrize(
    "setup",
    [
        "true",
        "git update-index --index-version 4",
        "git update-index --split-index && echo x >> .env.test && git add .env.test",
        "git sparse-checkout set --sparse-index keys",
        "git add -N README.new",
    ],
)
@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_tracked_files_are_not_masked_but_warned_of(world, setup, hash_name):
    make_repo(
        world,
        {".env.test": SECRET, "keys/a.key": SECRET, "other/b": ""},
        None,
        f"--object-format={hash_name}",
    )
    fill(world.workspace, {".env": SECRET, "README.new": ""})
    world.outside("sh", "-c", setup, check=True)
    done = world.sh(SEARCH)
    assert found(done) == [".env.test", "keys/a.key"]
    assert "warning: not hidden, since git tracks them" in done.stderr


def test_a_submodule_tracks_its_own_files(world):
    make_repo(world)
    lib = add_submodule(world)
    fill(lib, {"test.key": SECRET, ".env": SECRET})
    world.git("add", "test.key", cwd=lib)
    assert found(world.sh(SEARCH)) == ["lib/test.key"]


@pytest.mark.parametrize(
    "trick",
    [
        "git add -f config/.env config/prod.yml",
        "mv config elsewhere",
        "mkdir node_modules && mv config node_modules/x",
        "mkdir node_modules && mv config node_modules/x && chmod 0 node_modules",
        "mv config moved && mkdir config && echo decoy > config/prod.yml",
        "git init -q config && git -C config add -f .",
        "git init -q n && mkdir -p n/.git/hooks && mv config n/.git/x",
        "chmod 100 config",
    ],
)
def test_what_was_masked_stays_masked(world, trick):
    make_repo(world)
    fill(world.workspace, {"config/.env": SECRET, "config/prod.yml": SECRET})
    world.policy(sandbox={"hide": ["/config/prod.yml"]})
    world.sh(trick, check=True)
    for _ in range(2):
        assert found(world.sh(f"chmod -R u+rwx . 2>/dev/null; {SEARCH}")) == []
    assert len(found(world.outside("sh", "-c", f"chmod -R u+rwx .; {SEARCH}"))) == 2


def test_an_index_is_no_proof_for_what_was_once_masked(world):
    make_repo(world)
    fill(world.workspace, {".env": SECRET})
    world.sh("true")
    world.git("add", ".env")
    assert found(world.sh(SEARCH)) == []


@pytest.mark.parametrize("name", [".env", "new/deep/.env", ".npmrc", ".envrc"])
def test_a_secret_that_the_host_replaces_or_creates_is_masked_and_logged(world, name):
    make_repo(world)
    fill(world.workspace, {".env": "OLD=1", ".envrc": "OLD=1"})
    session = world.session()
    fill(world.workspace, {"draft": f"password={SECRET}\n"})
    assert found(session.sh(SEARCH)) == ["draft"]
    (world.workspace / name).parent.mkdir(parents=True, exist_ok=True)
    (world.workspace / "draft").rename(world.workspace / name)
    wait_until(lambda: notes(world, "masked") == [name])
    assert found(session.sh(SEARCH)) == []
    assert "possibly read" in session.end().stderr
    assert SECRET in (world.workspace / name).read_text()


def test_a_checkout_may_bring_tracked_keys(world):
    make_repo(world)
    world.outside(
        "sh",
        "-c",
        (
            "git checkout -qb keys && echo fixture > a.key && git add . && git commit -qm key && git checkout"
            " -q main"
        ),
        check=True,
    )
    session = world.session()
    session.sh("git checkout -q keys", check=True)
    settle(session)
    assert session.sh("cat a.key; git status --short").stdout == "fixture\n"


def test_a_mask_is_not_committed_as_an_empty_file(world):
    make_repo(world)
    fill(world.workspace, {".env": SECRET, "odd [name]/.env": SECRET})
    world.sh("echo two > README && git add -A && git commit -qm all && git add -f .env", check=True)
    assert world.git("ls-files") == world.git("ls-tree", "-r", "--name-only", "HEAD") == "README"


def test_status_is_as_clean_inside_and_no_ghost_is_left_after_sigkill(world):
    """Field report 26."""
    make_repo(
        world,
        {
            ".gitignore": ".env\n",
            ".vscode/tasks.json": "{}",
            ".mcp.json": "{}",
            ".husky/pre-commit": "#!/bin/sh\n",
        },
    )
    fill(world.workspace, {".env": SECRET})
    before = set(world.workspace.rglob("*"))
    session = world.session()
    assert (
        session.sh("git add . && git status --short", check=True).stdout
        == world.git("status", "--short")
        == ""
    )
    kill_run(session)
    assert set(world.workspace.rglob("*")) == before and world.git("status", "--short") == ""


@pytest.mark.parametrize("flag", [None, "--read", "--write"])
def test_sockets_are_hidden(world, listen, short_folder, flag):
    folder = short_folder if flag else world.workspace
    listen(folder / "s")
    script = f"cd {folder} && python3 -c '{CONNECT}' s"
    world.outside("sh", "-c", script, check=True)
    done = world.sh(script, flags=[flag, folder] if flag else [])
    assert (
        "ConnectionRefusedError" in done.stderr
        or "PermissionError" in done.stderr
        or "Read-only" in done.stderr
    )


def test_a_new_socket_is_hidden_if_it_is_the_hosts_and_works_if_it_is_the_sandboxs(world, listen):
    session = world.session()
    listen(world.workspace / "host")
    session.sh(
        "python3 -c \"import socket, time; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen();"
        ' time.sleep(600)" >/dev/null 2>&1 & until test -S own; do sleep 0.01; done'
    )
    settle(session)
    assert session.sh(f"python3 -c '{CONNECT}' host").returncode != 0
    session.sh(f"python3 -c '{CONNECT}' own", check=True)


@pytest.mark.parametrize(
    "make, name, file",
    [("mkdir .aws", ".aws", ".aws/credentials"), ("umask 222; touch .env", ".env", ".env")],
)
def test_a_mount_point_with_the_name_of_a_secret_is_masked_once_it_holds_something(world, make, name, file):
    make_repo(world)
    session = world.session()
    session.sh(make, check=True)
    settle(session)
    session.sh(f"rm -rf {name} && {make}", check=True)
    settle(session)
    assert notes(world, "masked") == []
    (world.workspace / name).chmod(0o700)
    (world.workspace / file).write_text(SECRET)
    wait_until(lambda: notes(world, "masked") == [name], "the mask")
    assert SECRET not in session.sh(f"cat {file}").stdout
