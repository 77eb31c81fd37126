"""Logs that no run wrote, for what a report must make of rare, hostile or very many records."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from typing import Any

from harness.chain import chained
from harness.world import World

RUN = "a1b2c3d4e5f60718"
EPOCH = 1_750_000_000  # 2025-06-15T15:06:40Z
Record = dict[str, Any]


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(EPOCH + seconds))


def record(event: str, at: float = 0, **fields: Any) -> Record:
    return {"time": moment(at), "run": RUN, "event": event, **fields}


def start(*command: str, **fields: Any) -> Record:
    usual = {"user": "dev", "host": "laptop", "workspace": "/src/api", "repos": ["forge.test/acme/api"]}
    return record("run.start", 0, command=command or ["make"], **{**usual, **fields})


def end(at: float = 0, **fields: Any) -> Record:
    return record("run.end", at, **(fields or {"status": 0}))


def program(*argv: str, pid: int = 2, ppid: int = 1, at: float = 0, **fields: Any) -> Record:
    usual = {"program": f"/usr/bin/{argv[0]}", "cwd": "/src/api"}
    return record("exec", at, argv=argv, pid=pid, ppid=ppid, **{**usual, **fields})


def issue(token: str, at: float = 0, **fields: Any) -> Record:
    usual = {"provider": "github", "repo": "acme/api", "permissions": {"contents": "read"}}
    ends = {"expires_at": moment(at + 900), "issuer_expires_at": moment(at + 3600)}
    return record("issue", at, token_sha256=token, **{**usual, **ends, **fields})


def revoke(token: str, at: float = 0, **fields: Any) -> Record:
    return record("revoke", at, token_sha256=token, **{"reason": "exit", "outcome": "revoked", **fields})


def write_log(world: World, records: Iterable[Mapping[str, Any]]) -> None:
    """Replaces the log with one unbroken chain."""
    with world.write(world.log_file, "", 0o600).open("w", encoding="utf-8") as file:
        file.writelines(chained(records))


def changes(world: World, diffs: Mapping[str, bytes], **fields: Any) -> list[Record]:
    """Writes the run's diff, with a part for each path, and returns the records that go with it."""
    whole = b""
    records = []
    for path, diff in diffs.items():
        place = {"diff_offset": len(whole), "diff_length": len(diff)}
        records.append(record("change", path=path, action="modified", added=1, removed=1, **place, **fields))
        whole += diff
    world.write(world.state / "runs" / RUN / "changes.diff", whole)
    return [*records, record("changes", file="changes.diff", sha256=hashlib.sha256(whole).hexdigest())]


def everywhere(world: World, text: str) -> list[Record]:
    """A run that has the text in every field that a report shows."""

    def filled(event: str, names: str, **fields: Any) -> Record:
        return record(event, 0, **dict.fromkeys(names.split(), text), **fields)

    return [
        start(text, user=text, host=text, workspace=text, repos=[text], let_in=[text], policy_sha256=text),
        program(text, text, cwd=text),
        program("cat", ".env", text, pid=3, ppid=2, cwd=text + "/"),
        filled(
            "issue", "token_sha256 provider repo for rule deliver issuer_expires_at", permissions={text: text}
        ),
        filled("revoke", "token_sha256 outcome error valid_until"),
        filled("deny", "what target provider rule reason"),
        filled("deny", "method target path rule reason", fields=[text]),
        filled("deny", "target rule reason", what="connect"),
        filled("push", "repo ref change new rule"),
        filled("api", "method target path rule"),
        filled("api", "target path", method="GET"),
        filled("sign", "subject author"),
        filled("egress", "target rule"),
        filled("approval", "id what target answer who rule action reason", refs=[{"subjects": [text]}]),
        filled("note", "source tool text"),
        filled("note", "action path reason"),
        filled("dropped", "what reason"),
        filled("transcript", "file"),
        filled(text, "what target"),
        *changes(world, {text: b"@@ -1 +1 @@\n-\xff\0\n+" + text.encode() + b"\n"}, runs_outside=text),
        end(status=125, error=text),
    ]
