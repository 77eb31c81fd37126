"""Policies that lend from the stand-ins, and the clouds' real clients."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import World
from harness.tools import tool

from .. import pki
from .aws import REGION
from .clouds import Clouds
from .entra import CLIENT, TENANT

ROLE = "arn:aws:iam::123456789012:role/agent"

# No client may look for a real metadata server, or report home.
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CLI_AUTO_PROMPT": "off",
    "AWS_PAGER": "",
    "AWS_MAX_ATTEMPTS": "1",
    "AZURE_CORE_COLLECT_TELEMETRY": "no",
    "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
}


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


class Lending:
    """Each method adds a provider and a grant for acme/api. A key given as None is left out."""

    def __init__(self, world: World, clouds: Clouds) -> None:
        self.world = world
        self.clouds = clouds
        self.key_file = world.write("keys/signing.pem", pki.key_pem(pki.app_key()), 0o600)
        world.git("init", "--quiet")
        world.git("remote", "add", "origin", "https://forge.test/acme/api")
        world.env |= OFFLINE
        world.policy(network=clouds.network, sandbox={"set_env": OFFLINE}, grants=[])

    def add(self, name: str, settings: Mapping[str, Any], grant: Mapping[str, Any] | None) -> None:
        grants = [
            g for g in json.loads(self.world.policy_file.read_text())["grants"] if g["provider"] != name
        ]
        if grant is not None:
            grants.append(_given({"provider": name, "repos": ["forge.test/acme/*"], **grant}))
        self.world.policy(providers={name: _given(settings)}, grants=grants)

    def aws(self, settings: Mapping[str, Any] | None = None, name: str = "dev", **grant: Any) -> None:
        self.world.env |= self.clouds.aws.user.variables
        self.add(
            name,
            {"type": "aws", "role_arn": ROLE, "region": REGION, "source": "env", **(settings or {})},
            grant,
        )

    def gcp(self, settings: Mapping[str, Any] | None = None, name: str = "google", **grant: Any) -> None:
        key = self.world.write("keys/google.json", self.clouds.google.key_file, 0o600)
        self.add(name, {"type": "gcp", "service_account": "agent-${name}@acme.iam.gserviceaccount.com",
                        "project": "acme", "key": f"file:{key}", **(settings or {})}, grant)

    def azure(self, settings: Mapping[str, Any] | None = None, **grant: Any) -> None:
        certificate = self.world.write("keys/azure.crt", self.clouds.entra.certificate)
        self.add(
            "entra",
            {
                "type": "azure",
                "tenant_id": TENANT,
                "client_id": CLIENT,
                "key": f"file:{self.key_file}",
                "certificate": f"file:{certificate}",
                **(settings or {}),
            },
            {"resources": ["https://storage.azure.com"], **grant},
        )

    def oidc(self, settings: Mapping[str, Any] | None = None, **grant: Any) -> None:
        """With no keys for a grant, there is none."""
        self.add("identity", {"type": "oidc", "issuer": self.clouds.issuer, "key": f"file:{self.key_file}",
                              **(settings or {})}, grant or None)

    def publish(self) -> None:
        self.world.stint("oidc", "identity", self.clouds.site, check=True)

    def client(self, name: str) -> Path:
        """One of the clouds' real clients, which now shows inside."""
        program = tool(f"cloud-clients/bin/{name}")
        self.world.policy(sandbox={"read": [program.parents[1]]})
        return program

    def refusal(self, *argv: str | Path, status: int = 1, **options: Any) -> str:
        """What a run says when it gets nothing."""
        issued = len(self.world.log("issue"))
        done = self.world.run(*argv, **options)
        assert done.returncode == status and len(self.world.log("issue")) == issued, done
        return done.stdout + done.stderr
