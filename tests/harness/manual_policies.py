"""Every policy in the manual. Where a page shows only a part, the least that makes it whole is added."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml  # type: ignore[import]

from harness.manual import DOCS

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
APP = {"type": "github-app", "app_id": 1, "key": "keyring:app"}
AWS = {
    "type": "aws",
    "role_arn": "arn:aws:iam::123456789012:role/agent",
    "region": "eu-west-1",
    "source": "profile:a",
}
ISSUERS = ["https://login.example.com", "https://token.actions.githubusercontent.com"]
SERVICE: dict[str, Any] = {
    "listen": "127.0.0.1:0",
    "domain": "sts.example.com",
    "behind_proxy": True,
    "issuers": ISSUERS,
}


def _made_whole(block: str) -> Iterator[Any]:
    if block.startswith("key: "):
        for line in block.splitlines():
            yield {"version": 1, "providers": {"github": {**APP, **yaml.safe_load(line)}}}
        return
    part = yaml.safe_load(block.replace("BASE64", "AAAA"))
    if "registries" in part:
        part = {"providers": {"dev": AWS}, "grants": [{"provider": "dev", "repos": "*/*", **part}]}
    if "service" in part or "octo_sts" in block:
        part["service"] = {**SERVICE, "octo_sts": True, **part.get("service", {})}
    yield {"version": 1, "providers": {"github": APP, "github-2": APP}, **part}


def policies() -> dict[str, str]:
    """Their texts, by page and line."""
    found = {}
    for page in PAGES:
        text = page.read_text()
        for block in re.finditer(r"^```yaml\n(.*?)^```", text, re.S | re.M):
            line = text.count("\n", 0, block.start()) + 1
            if re.search("^version: 1", block[1], re.M):
                found[f"{page.name}:{line}"] = block[1]
            elif not re.search("^steps:", block[1], re.M):
                for number, whole in enumerate(_made_whole(block[1])):
                    found[f"{page.name}:{line + number}"] = json.dumps(whole, indent=1)
    return found
