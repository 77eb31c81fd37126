"""What a route is, and what its handler is given."""

import enum
import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from typing import Any
from urllib.parse import unquote

from ..wire import Response, json_response
from .state import State

DOCUMENTATION = "https://docs.github.com/rest"


class Site(enum.Enum):
    """Which of the forge's hosts and base paths a route is under."""

    REST = enum.auto()
    GRAPHQL = enum.auto()
    WEB = enum.auto()
    STORAGE = enum.auto()


@dataclass
class Record:
    """One request. It is listed on arrival, and has its `status` before the reply is sent."""

    method: str
    host: str
    path: str  # as sent, with the base path and without the query
    query: str
    headers: Message  # names are case-blind
    body: bytes = b""  # of API calls only
    route: str | None = None
    status: int | None = None
    arrived_at: float = field(default_factory=time.time)

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Call:
    state: State
    headers: Message
    params: dict[str, str]  # from the path
    query: dict[str, str]
    body: bytes  # of an API call
    stream: Iterator[bytes]  # the body of anything else

    def json_object(self) -> dict[str, Any]:
        try:
            document = json.loads(self.body or b"{}")
        except ValueError:
            raise Refusal(400, "Problems parsing JSON") from None
        if not isinstance(document, dict):
            raise Refusal(400, "Body should be a JSON object")
        return document


class Refusal(Exception):
    """Raised by a handler. The API answers it in JSON, and git's routes in plain text."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


def api_error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    document = {"message": message, "documentation_url": DOCUMENTATION, "status": str(status)}
    return json_response(status, document, headers)


@dataclass(frozen=True)
class Route:
    name: str  # for faults and records
    site: Site
    method: str
    path: str  # for REST, spelled as in GitHub's OpenAPI description
    handler: Callable[[Call], Response]
    abridged: bool = False  # its replies lack most fields, so they are not checked against the description

    def match(self, method: str, path: str) -> dict[str, str] | None:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", self.path.replace("{path}", "(?P<path>.+)"))
        found = re.fullmatch(pattern, path)
        if not found or method != self.method:
            return None
        return {name: unquote(value) for name, value in found.groupdict().items()}
