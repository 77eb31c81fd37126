"""Takes a request to its route: host and base path, the API's common rules, faults, and the record."""

import collections
import email.utils
import functools
import threading
from urllib.parse import parse_qsl

from ..openapi import Description
from ..wire import Request, Response, text_response
from .call import Call, Record, Refusal, Route, Site, api_error
from .faults import Fault
from .routes import ROUTES
from .state import State

API_VERSIONS = ("2022-11-28", "2026-03-10")


def _check_api_headers(call: Call) -> None:
    accept = call.headers.get("Accept") or "*/*"
    if call.headers.get("X-GitHub-Api-Version", API_VERSIONS[0]) not in API_VERSIONS:
        raise Refusal(400, "Unsupported 'X-GitHub-Api-Version' header")
    if not any(kind in accept for kind in ("*/*", "json", "application/vnd.github")):
        raise Refusal(415, "Unsupported 'Accept' header. Must accept 'application/json'.")


class Dispatcher:
    def __init__(self, state: State, description: Description | None) -> None:
        self.records: list[Record] = []
        self.mismatches: list[str] = []
        self.queued: dict[str, collections.deque[Fault]] = collections.defaultdict(collections.deque)
        self.standing: dict[str, Fault] = {}
        self.changed = threading.Condition()
        self._state = state
        self._description = description
        # The first that fits applies, and an Enterprise Server has them all on one host.
        self._sites = [
            (Site.REST, state.api_host, state.api_base),
            *[(Site.STORAGE, host, base) for host, base in state.stores],
            (Site.WEB, state.host, ""),
        ]
        self._graphql = state.api_base.removesuffix("/v3") + "/graphql"

    def __call__(self, request: Request) -> Response:
        path, _, query = request.target.partition("?")
        record = Record(request.method, request.headers["Host"], path, query, request.headers)
        try:
            response = self._respond(request, record)
            record.status = response.status
        finally:
            self._publish(record)
        response.headers.setdefault("Date", email.utils.formatdate(self._state.now(), usegmt=True))
        return response

    def _publish(self, record: Record) -> None:
        with self.changed:
            if not any(each is record for each in reversed(self.records)):
                self.records.append(record)
            self.changed.notify_all()

    def _locate(self, record: Record) -> tuple[Site | None, str]:
        if record.host == self._state.api_host and record.path == self._graphql:
            return Site.GRAPHQL, "/graphql"
        for site, host, base in self._sites:
            if record.host.lower().removesuffix(":443") == host and record.path.startswith(f"{base}/"):
                return site, record.path.removeprefix(base)
        return None, record.path

    def _respond(self, request: Request, record: Record) -> Response:
        site, path = self._locate(record)
        if site is None:
            return text_response(421, "No such site here.")
        if site in (Site.WEB, Site.STORAGE):
            return self._route(site, path, request, record) or text_response(404, "Not Found")

        record.body = b"".join(request.body)
        if not request.headers.get("User-Agent"):
            return text_response(403, "Request forbidden by administrative rules: it has no User-Agent.")
        response = self._route(site, path, request, record) or api_error(404, "Not Found")
        response.headers = self._rate_limit_headers() | response.headers
        return response

    def _route(self, site: Site, path: str, request: Request, record: Record) -> Response | None:
        # As Rack does.
        override = request.headers.get("X-HTTP-Method-Override") if request.method == "POST" else None
        for route in ROUTES:
            if route.site is site and (params := route.match(override or request.method, path)) is not None:
                break
        else:
            return None
        record.route = route.name
        with self.changed:
            queue = self.queued[route.name]
            fault = queue.popleft() if queue else self.standing.get(route.name)
        self._publish(record)

        query = dict(parse_qsl(record.query))
        call = Call(self._state, request.headers, params, query, record.body, request.body)
        proceed = functools.partial(self._serve_git if site is Site.WEB else self._serve_api, route)
        return fault(call, proceed) if fault else proceed(call)

    def _serve_git(self, route: Route, call: Call) -> Response:
        try:
            return route.handler(call)
        except Refusal as refusal:
            challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'} if refusal.status == 401 else {}
            return text_response(refusal.status, refusal.message, challenge)

    def _serve_api(self, route: Route, call: Call) -> Response:
        try:
            _check_api_headers(call)
            response = route.handler(call)
        except Refusal as refusal:
            response = api_error(refusal.status, refusal.message)
        if self._description and not route.abridged:
            assert isinstance(response.body, bytes)
            found = self._description.mismatches(route.method, route.path, response.status, response.body)
            self.mismatches += [f"{response.status} to {route.method} {route.path}: {text}" for text in found]
        return response

    def _rate_limit_headers(self) -> dict[str, str]:
        """GitHub sends these with every answer, so their presence says nothing about a refusal's cause."""
        return {
            "X-RateLimit-Limit": "5000",
            "X-RateLimit-Remaining": "4999",
            "X-RateLimit-Used": "1",
            "X-RateLimit-Reset": str(int(self._state.now()) + 3600),
            "X-RateLimit-Resource": "core",
        }
