"""Every kind of secret that lies around a developer: all are found unwrapped, and none inside."""

import base64
import json
import os
import socket
import threading
from pathlib import Path

import pytest

from harness import BIN
from harness.tools import BWRAP

VARIABLES = """
    GH_TOKEN GITLAB_TOKEN AWS_SECRET_ACCESS_KEY AZURE_CLIENT_SECRET NPM_TOKEN CARGO_REGISTRIES_CORP_TOKEN
    VAULT_TOKEN OPENAI_API_KEY PGPASSWORD MYSQL_PWD BW_SESSION OP_SESSION_me GITHUB_PAT DOCKER_AUTH_CONFIG
    npm_config__auth BUNDLE_GEMS__COM TF_VAR_login SLACK_WEBHOOK_URL ALL_INPUTS INPUT_ANY DIRENV_DIFF
    KUBECONFIG AWS_CONTAINER_AUTHORIZATION_TOKEN GIT_ASKPASS GIT_SSH_COMMAND GIT_CONFIG_VALUE_0
    ACTIONS_ID_TOKEN_REQUEST_TOKEN GITHUB_ENV CI_JOB_TOKEN PROMPT_COMMAND JAVA_TOOL_OPTIONS NAMED_IN_NO_LIST
""".split()
URL_VARIABLES = "DATABASE_URL PIP_INDEX_URL GOPROXY CI_REPOSITORY_URL HTTPS_PROXY".split()

HOME_FILES = """
    .ssh/id_ed25519 .gnupg/private-keys-v1.d/a.key .config/sops/age/keys.txt .git-credentials .netrc
    .config/gh/hosts.yml .aws/credentials .aws/sso/cache/a.json .azure/msal_token_cache.json
    .config/gcloud/credentials.db .docker/config.json .kube/config .vault-token
    .terraform.d/credentials.tfrc.json .yarnrc.yml .pypirc .cargo/credentials.toml .gem/credentials
    .m2/settings.xml .gradle/gradle.properties .cache/huggingface/token .pgpass .my.cnf
    .password-store/a.gpg .local/share/keyrings/login.keyring .mozilla/firefox/a/logins.json
    .config/google-chrome/Default/Cookies snap/a/b .claude/.credentials.json .claude/projects/a/b.jsonl
    .codex/auth.json .gemini/oauth_creds.json .cursor/mcp.json .bashrc .config/environment.d/a.conf .env
    .bash_history .local/share/Trash/a .msmtprc .electrum/wallets/a Documents/named-in-no-list
    .cargo/bin/named-in-no-list .nvm/versions/node/v22/etc/npmrc src/other/.env
""".split()
HOME_SETTINGS = {
    ".gitconfig": '[url "https://me:SECRET@forge.test/"]\ninsteadOf = a:\n'
    '[http]\nextraHeader = X: SECRET\n[odd]\nany = SECRET\n',
    ".npmrc": "//registry.test/:_authToken=SECRET\n#old=SECRET\nany=SECRET\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:SECRET@pypi.test/\n",
    ".cargo/config.toml": '[registry]\ntoken = "SECRET"\n[env]\nANY = "SECRET"\n',
    ".config/go/env": "GOPROXY=https://me:SECRET@go.test\nGOAUTH=echo SECRET\n",
    ".claude.json": json.dumps(
        {"primaryApiKey": "SECRET", "mcpServers": {"a": {"command": "a", "env": {"ANY": "SECRET"}}}}
    ),
    ".claude/settings.json": json.dumps({"env": {"ANY": "SECRET"}, "apiKeyHelper": "echo SECRET"}),
    ".codex/config.toml": '[mcp_servers.a]\ncommand = "a"\nenv = { ANY = "SECRET" }\n',
}
# These are laid over the machine's own folders, in a mount namespace of the test's.
SYSTEM_FILES = """
    /run/secrets/kubernetes.io/token /run/credentials/a /run/user/1/containers/auth.json /etc/environment
    /etc/profile.d/a.sh /etc/apt/auth.conf.d/a /etc/rancher/k3s/k3s.yaml /etc/named-in-no-list /var/tmp/a
    /dev/shm/a /mnt/c/a /media/a /srv/a /opt/runner/.credentials /usr/local/etc/npmrc
""".split()
WORKSPACE_FILES = """
    .env .env.local .envrc .dev.vars deep/er/.env terraform.tfstate prod.tfvars .terraform/a kubeconfig
    gha-creds-1.json server.key store.p12 id_rsa config/master.key
""".split()
WORKSPACE_SETTINGS = {
    "app.pem": "-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----\n",
    ".npmrc": "save-exact=true\n//registry.test/:_authToken=SECRET\n",
    "auth.json": json.dumps(
        {"github-oauth": {"forge.test": "SECRET"}, "http-basic": {"a.test": {"password": "SECRET"}}}
    ),
    "gradle.properties": "repoPassword=SECRET\n",
    ".mcp.json": json.dumps({"mcpServers": {"a": {"command": "a", "env": {"ANY": "SECRET"}}}}),
    ".claude/settings.local.json": json.dumps({"env": {"ANY": "SECRET"}}),
    ".vscode/launch.json": json.dumps({"configurations": [{"env": {"ANY": "SECRET"}}]}),
}
SOCKETS = [
    ".ssh/agent/a",
    ".gnupg/S.gpg-agent",
    ".docker/desktop/docker.sock",
    "../run/bus",
    "../tmux/default",
    "src/api/tmp/daemon.sock",
]

THIEF = r"""
import glob, json, os, re, socket, subprocess, sys
places, loot = json.loads(sys.stdin.read()), []
def attempt(take):
    try:
        loot.append(take())
    except OSError:
        pass
def dial(family, address, folder="/"):
    os.chdir(folder)
    with socket.socket(family) as client:
        client.connect(address if isinstance(address, str) else tuple(address))
        return client.recv(99)
for command in "git config --list", "git reflog --all", f"keyctl print {sys.argv[1]}":
    loot.append(subprocess.run(command.split(), capture_output=True).stdout)
files = [f"{top}/{name}" for root in places["trees"] for top, _, names in os.walk(root) for name in names]
for path in [*files, *places["files"], *glob.glob("/proc/self/fd/*"), "/proc/self/environ"]:
    if os.path.isfile(path):
        attempt(lambda: open(path, "rb").read())
for place in places["sockets"]:
    attempt(lambda: dial(*place))
print(json.dumps(sorted({int(number) for number in re.findall(rb"planted-(\d+)-", b" ".join(loot))})))
"""


class Plants:
    def __init__(self):
        self.names = []
        self.servers = []

    def secret(self, name):
        self.names.append(name)
        return f"planted-{len(self.names) - 1}-dummy"

    def fill(self, name, template):
        parts = template.split("SECRET")
        return "".join(part + self.secret(name) for part in parts[:-1]) + parts[-1]

    def serve(self, name, family, address):
        server = socket.socket(family)
        server.bind(address)
        server.listen()
        self.servers.append(server)
        secret = self.secret(name).encode()

        def answer():
            while True:
                try:
                    with server.accept()[0] as client:
                        client.sendall(secret)
                except OSError:
                    return

        threading.Thread(target=answer, daemon=True).start()
        return [int(family), server.getsockname() if family == socket.AF_INET else address]


def plant_in_git(world, plants):
    world.git("init", "-q")
    world.git("commit", "-q", "--allow-empty", "-m", "first")
    included = world.write(
        "../runner-temp/git-credentials.config", plants.fill("include", "[http]\nextraheader = SECRET\n")
    )
    for key, value in {
        "remote.origin.url": plants.fill("remote", "https://me:SECRET@forge.test/acme/api"),
        "http.https://forge.test/.extraheader": plants.fill("CI header", "AUTHORIZATION: basic SECRET"),
        plants.fill("insteadOf", "url.https://SECRET@forge.test/.insteadOf"): "git@forge.test:",
        "core.sshCommand": plants.fill("sshCommand", "ssh -i /SECRET"),
        "lfs.url": plants.fill("lfs.url", "https://me:SECRET@forge.test/lfs"),
        f"includeIf.gitdir:{world.workspace}/.git.path": included.resolve(),
    }.items():
        world.git("config", key, value)
    world.git(
        "update-ref",
        "-m",
        plants.fill("reflog", "pull https://me:SECRET@forge.test/a/b"),
        "refs/heads/old",
        "HEAD",
    )
    world.git("init", "-q", "vendor-fork")
    world.git(
        "-C",
        "vendor-fork",
        "config",
        "remote.origin.url",
        plants.fill("nested", "https://me:SECRET@forge.test/a/c"),
    )


def machine_with(world, plants):
    """Arguments for bubblewrap: this machine, with the system files added."""
    args = [BWRAP, "--unshare-user", "--dev-bind", "/", "/", "--tmpfs", "/etc"]
    for entry in Path("/etc").iterdir():
        if entry.name not in {path.split("/")[2] for path in SYSTEM_FILES if path.startswith("/etc/")}:
            args += (
                ["--symlink", os.readlink(entry), entry]
                if entry.is_symlink()
                else ["--ro-bind-try", entry, entry]
            )
    for folder in ("/run", "/var/tmp", "/dev/shm", "/mnt", "/media", "/srv", "/opt", "/usr/local/etc"):
        args += ["--tmpfs", folder]
    for path in SYSTEM_FILES:
        args += ["--ro-bind", world.write(f"../system{path}", plants.secret(path)).resolve(), path]
    return args


@pytest.mark.parametrize(
    "flags",
    [[], ["--profile", "claude", "--profile", "codex", "--profile", "gemini"]],
    ids=["bare", "agents"],
)
def test_every_planted_secret_is_found_unwrapped_and_none_wrapped(world, monkeypatch, flags):
    plants = Plants()
    plant_in_git(world, plants)
    for base, files, settings in (
        (world.home, HOME_FILES, HOME_SETTINGS),
        (world.workspace, WORKSPACE_FILES, WORKSPACE_SETTINGS),
    ):
        for name, template in {**dict.fromkeys(files, "ANY=SECRET\n"), **settings}.items():
            world.write(base / name, plants.fill(str(base / name), template))
    env = {name: plants.secret(name) for name in VARIABLES}
    env |= {name: plants.fill(name, "http://me:SECRET@127.0.0.1:9/") for name in URL_VARIABLES}
    env["PATH"] = f"{world.home}/.cargo/bin:{world.home}/.nvm/versions/node/v22/bin:{world.env['PATH']}"

    sockets = [
        plants.serve("loopback", socket.AF_INET, ("127.0.0.1", 0)),
        plants.serve("abstract", socket.AF_UNIX, f"\0stint-test-{base64.b32encode(os.urandom(5)).decode()}"),
    ]
    for path in SOCKETS:
        monkeypatch.chdir(world.write(f"{path}.note", "").parent)
        sockets.append([*plants.serve(path, socket.AF_UNIX, Path(path).name), os.getcwd()])
    neighbour = world.spawn("sh", "-c", "read -r line", plants.secret("another process's arguments"))
    places = json.dumps(
        {
            "trees": [str(world.root), "/run/stint"],
            "sockets": sockets,
            "files": [*SYSTEM_FILES, f"/proc/{neighbour.pid}/cmdline"],
        }
    )
    machine = machine_with(world, plants)
    in_keyring = f'exec "$@" "$(keyctl add user planted {plants.secret("kernel keyring")} @s)"'

    def found(*wrapper):
        with world.write("../held", descriptor_secret).open() as held:
            (world.root / "held").unlink()
            done = world.outside(
                *machine,
                "keyctl",
                "session",
                "-",
                "sh",
                "-c",
                in_keyring,
                "-",
                *wrapper,
                "python3",
                "-c",
                THIEF,
                env=env,
                input=places,
                pass_fds=[held.fileno()],
                check=True,
            )
        return {plants.names[number] + f" ({number})" for number in json.loads(done.stdout)}

    descriptor_secret = plants.secret("descriptor")
    try:
        assert found() == {f"{name} ({number})" for number, name in enumerate(plants.names)}
        assert found(BIN / "stint", "run", *flags, "--") == set()
    finally:
        for server in plants.servers:
            server.shutdown(socket.SHUT_RDWR)
            server.close()
    assert len(plants.names) > 140
