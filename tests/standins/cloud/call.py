"""What the stand-ins' handlers share."""

import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import parse_qsl

from ..wire import Response

Claims = dict[str, Any]
# Checks a JWT against the published keys and an audience. None if it does not hold.
Verifier = Callable[[str, str], Claims | None]


class Refused(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


@dataclass
class Call:
    host: str
    method: str
    path: str
    headers: Message
    body: bytes
    now: float

    def form(self) -> dict[str, str]:
        assert self.method == "POST" and self.headers["Content-Type"] == "application/x-www-form-urlencoded"
        pairs = parse_qsl(self.body.decode(), strict_parsing=True, keep_blank_values=True)
        assert len(dict(pairs)) == len(pairs), "a parameter is repeated"
        return dict(pairs)

    def json(self) -> Any:
        assert self.method == "POST" and "json" in self.headers["Content-Type"]
        return json.loads(self.body)

    @property
    def bearer(self) -> str:
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


def require(condition: object, response: Response) -> None:
    if not condition:
        raise Refused(response)


def dummy(prefix: str) -> str:
    return prefix + secrets.token_hex(16)


def timestamp(when: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))
