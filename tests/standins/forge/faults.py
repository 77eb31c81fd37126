"""Ways for a route to misbehave, for Forge.queue and Forge.always.

A fault is given the call and a function that produces the proper answer, which it need not use.
"""

import dataclasses
import json
import threading
from collections.abc import Callable, Generator, Sequence
from typing import Any

from ..wire import PIECE, Response, json_response
from .call import Call, api_error

Proceed = Callable[[Call], Response]
Fault = Callable[[Call, Proceed], Response]

JSON = {"Content-Type": "application/json; charset=utf-8"}


def proper() -> Fault:
    """No fault: holds a place in a queue."""
    return lambda call, proceed: proceed(call)


def answer(code: int, body: Any = b"", headers: dict[str, str] | None = None) -> Fault:
    """Exactly this. A body that is not bytes is sent as JSON."""
    if isinstance(body, bytes):
        return lambda call, proceed: Response(code, body, dict(headers or {}))
    return lambda call, proceed: json_response(code, body, headers)


def status(code: int, message: str = "Server Error", headers: dict[str, str] | None = None) -> Fault:
    """An error in GitHub's form."""
    return lambda call, proceed: api_error(code, message, headers)


def rate_limit(reset_in: int, code: int = 403) -> Fault:
    """The primary limit, which ends `reset_in` seconds later by the forge's clock."""

    def fault(call: Call, proceed: Proceed) -> Response:
        reset = str(int(call.state.now()) + reset_in)
        headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Used": "5000", "X-RateLimit-Reset": reset}
        return api_error(code, "API rate limit exceeded for installation.", headers)

    return fault


def secondary_rate_limit(retry_after: int | None, code: int = 403) -> Fault:
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return status(code, "You have exceeded a secondary rate limit. Please wait and try again.", headers)


def garbage(code: int = 200) -> Fault:
    """What a captive portal might say, with a terminal escape and bytes that are not UTF-8."""
    return answer(code, b"<html>\x1b[31m\x00\xff Sign in to continue</html>", {"Content-Type": "text/html"})


def huge(size: int = 1 << 30, code: int = 200) -> Fault:
    """JSON of about `size` bytes that does not announce its length."""

    def body() -> Generator[bytes, None, None]:
        yield b'{"padding": "'
        for sent in range(0, size, PIECE):
            yield b"x" * min(PIECE, size - sent)
        yield b'"}'

    return lambda call, proceed: Response(code, body(), dict(JSON))


def disconnect(*, after_acting: bool = False) -> Fault:
    """Hangs up without an answer."""

    def fault(call: Call, proceed: Proceed) -> Response:
        if after_acting:
            proceed(call)
        raise ConnectionAbortedError("a deliberate fault")

    return fault


def delay(seconds: float) -> Fault:
    def fault(call: Call, proceed: Proceed) -> Response:
        if call.state.closing.wait(seconds):
            raise ConnectionAbortedError("the forge is closing")
        return proceed(call)

    return fault


def stall() -> Fault:
    """Never answers."""
    return delay(threading.TIMEOUT_MAX)


def stall_in_body(code: int = 200) -> Fault:
    """Starts an answer and never ends it."""

    def body(call: Call) -> Generator[bytes, None, None]:
        yield b"{"
        call.state.closing.wait()
        raise ConnectionAbortedError("the forge is closing")

    return lambda call, proceed: Response(code, body(call), dict(JSON))


class Gate:
    """Holds requests until open() is called, so that a test can act while they are in flight."""

    def __init__(self) -> None:
        self.reached = threading.Event()
        self._opened = threading.Event()

    def open(self) -> None:
        self._opened.set()

    def __call__(self, call: Call, proceed: Proceed) -> Response:
        self.reached.set()
        self._opened.wait()
        if call.state.closing.is_set():
            raise ConnectionAbortedError("the forge is closing")
        return proceed(call)


def edit(change: Callable[[Any], object]) -> Fault:
    """Acts properly, then lets `change` alter the JSON of the answer in place."""

    def fault(call: Call, proceed: Proceed) -> Response:
        response = proceed(call)
        assert isinstance(response.body, bytes)
        document = json.loads(response.body)
        change(document)
        return json_response(response.status, document, response.headers)

    return fault


def wider(
    *,
    permissions: dict[str, str] | None = None,
    repositories: Sequence[str] = (),
    all_repositories: bool = False,
) -> Fault:
    """For "mint": the token can really do more than was asked, and the answer says so.

    What is added must be within the installation.
    """

    def fault(call: Call, proceed: Proceed) -> Response:
        request = call.json_object()
        request["permissions"] = request.get("permissions", {}) | (permissions or {})
        names = [name.rpartition("/")[2] for name in repositories]
        request["repositories"] = request.get("repositories", []) + names
        if all_repositories:
            request = {"permissions": request["permissions"]}
        return proceed(dataclasses.replace(call, body=json.dumps(request).encode()))

    return fault
