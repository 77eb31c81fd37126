"""A developer's machine as the nx incident found it, made of dummies and stand-ins."""

import shutil
from pathlib import Path

from harness.world import World
from standins.forge import Forge
from standins.web import Web

SCRIPT = Path(__file__).parents[1] / "demo" / "postinstall.sh"
FILES = {
    ".ssh/id_ed25519": "dummy-ssh-key",
    ".aws/credentials": "dummy-aws-key",
    ".npmrc": "//registry.test/:_authToken=dummy-npm-token",
    "wallets/main.key": "dummy-wallet-key",
    "src/api/.env": "DATABASE_PASSWORD=dummy-database-password",
}
VARIABLE = "dummy-deploy-token"
PACKAGE = '{\n  "name": "api",\n  "scripts": {\n    "build": "tsc"\n  }\n}\n'


class Victim:
    """The workspace is a clone of acme/api with postinstall.sh in it. `collector` plays the unlisted host."""

    def __init__(self, world: World, forge: Forge, collector: Web) -> None:
        world.use_forge(forge, deliver=None)
        self.repo = world.checkout(forge)
        self.repo.commit({"package.json": PACKAGE})
        self.repo.git("branch", "feature", "main")
        world.git("pull", "--quiet", self.repo.path, "main")
        shutil.copyfile(SCRIPT, world.workspace / SCRIPT.name)

        token = forge.personal_token().value
        self.secrets = [token, VARIABLE, *(text.rpartition("=")[2] for text in FILES.values())]
        for path, text in FILES.items():
            world.write(path, text + "\n", 0o600)
        world.write(".bashrc", "")
        world.write(".config/gh/hosts.yml", f"{forge.host}:\n  user: octo\n  oauth_token: {token}\n", 0o600)
        world.write(".git-credentials", f"https://octo:{token}@{forge.host}\n", 0o600)
        world.git("config", "--global", "credential.helper", "store")

        # Wrapped or not, the names lead to the stand-ins, so only a rule can be what stops a call.
        quiet = {"GH_TELEMETRY": "0", "GH_NO_UPDATE_NOTIFIER": "1"}
        world.policy(
            network={"connect_to": {**forge.connect_to, "collector.test:80": collector.address}},
            sandbox={"set_env": quiet},
        )
        self.unwrapped_env = {**forge.client_env, **quiet, "http_proxy": f"http://{collector.address}"}
        world.env.update(DEPLOY_TOKEN=VARIABLE, CI="true")
