"""A self-managed GitLab: project access tokens with their scopes and roles, real git, and a little API."""

import base64
import datetime
import gzip
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote

from ..forge.repo import GIT_ENV, Repo
from ..wire import Response, json_response
from .call import Call, dummy, require

HOST = "gitlab.cloud.test"
REPORTER, DEVELOPER, MAINTAINER = 20, 30, 40
BAN_AFTER = 10  # Failed logins to git in a row.
SCOPES = {"api", "read_api", "read_repository", "write_repository", "read_registry", "write_registry"}


def gitlab_error(status: int) -> Response:
    return json_response(
        status, {"message": f"{status} refused"}, {"WWW-Authenticate": 'Basic realm="GitLab"'}
    )


@dataclass
class Token:
    value: str
    scopes: list[str]
    access_level: int
    project: str | None = None  # A personal token has none.
    name: str = ""
    expires_at: str | None = None
    revoked: bool = False
    refusals: int = 0  # How often git is yet to refuse it for being new.


class GitLab:
    def __init__(self, folder: Path) -> None:
        self.personal = Token(dummy("glpat-"), ["api"], MAINTAINER)
        self.tokens: list[Token] = []  # A token's id is its index plus one.
        self.projects: dict[str, Repo] = {}
        self.writes: list[tuple[str, str, Any]] = []  # The API calls that changed something.
        self.grants_instead: dict[str, Any] = {}
        self.refuses_new_tokens = 0
        self.failed_logins = 0
        self.prefix = "glpat-"  # Of new tokens.
        self._folder = folder
        self.handlers = {HOST: self._answer}

    def add_project(self, path: str) -> Repo:
        number = len(self.projects) + 1
        self.projects[path] = Repo(number, HOST, path, self._folder / f"{number}.git", True, True)
        self.projects[path].create()
        return self.projects[path]

    def _token(self, value: str) -> Token:
        found = [
            token for token in [self.personal, *self.tokens] if token.value == value and not token.revoked
        ]
        require(found, gitlab_error(401))
        return found[0]

    def _project(self, path: str, token: Token, scopes: set[str], level: int) -> Repo:
        require(path in self.projects and token.project in (None, path), gitlab_error(404))
        require((scopes | {"api"}) & set(token.scopes) and token.access_level >= level, gitlab_error(403))
        return self.projects[path]

    def _answer(self, call: Call) -> Response:
        path, _, query = call.path.partition("?")
        if git := re.fullmatch(r"/(.+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)", path):
            return self._git(call, git[1], query.removeprefix("service=") or git[2])
        token = self._token(call.headers.get("PRIVATE-TOKEN", call.bearer))
        if path == "/api/v4/personal_access_tokens/self":
            token.revoked = call.method == "DELETE"
            return Response(204) if token.revoked else json_response(200, {"scopes": token.scopes})
        api = re.fullmatch(r"/api/v4/projects/([^/]+)(.*)", path)
        if not api:
            return gitlab_error(404)
        name, rest = unquote(api[1]), api[2]
        if rest.startswith("/access_tokens"):
            self._project(name, token, set(), MAINTAINER)
            require(token is self.personal, gitlab_error(401))
            return (
                self._create(name, call.json()) if call.method == "POST" else self._revoke(call, name, rest)
            )
        if call.method != "GET":
            self._project(name, token, set(), REPORTER if rest.startswith("/issues") else DEVELOPER)
            self.writes.append((call.method, rest, json.loads(call.body or "{}")))
            return json_response(201, {"iid": len(self.writes)})
        project = self._project(name, token, {"read_api"}, REPORTER)
        if rest == "/repository/merge_base":
            return json_response(200, {"id": project.git("merge-base", *parse_qs(query)["refs[]"])})
        if rest == "/repository/compare":
            (base,), (head,) = parse_qs(query)["from"], parse_qs(query)["to"]
            titles = project.git("log", "--reverse", "--format=%s", f"{base}..{head}").splitlines()
            return json_response(200, {"commits": [{"title": title} for title in titles]})
        return json_response(200, {"read": rest})

    def _create(self, project: str, asked: dict[str, Any]) -> Response:
        require(asked["name"] and asked["scopes"] and set(asked["scopes"]) <= SCOPES, gitlab_error(400))
        if "expires_at" in asked:
            today = datetime.datetime.now(datetime.timezone.utc).date()
            require(datetime.date.fromisoformat(asked["expires_at"]) > today, gitlab_error(400))
        terms: dict[str, Any] = {"access_level": MAINTAINER, "expires_at": None} | asked | self.grants_instead
        value = dummy(self.prefix)
        self.tokens.append(Token(value, project=project, refusals=self.refuses_new_tokens, **terms))
        return json_response(201, terms | {"id": len(self.tokens), "token": value})

    def _revoke(self, call: Call, project: str, rest: str) -> Response:
        token = self.tokens[int(rest.removeprefix("/access_tokens/")) - 1]
        require(call.method == "DELETE" and token.project == project and not token.revoked, gitlab_error(404))
        token.revoked = True
        return Response(204)

    def _git(self, call: Call, name: str, service: str) -> Response:
        login = base64.b64decode(call.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        user, _, password = login.partition(":")
        require(self.failed_logins < BAN_AFTER, gitlab_error(403))
        self.failed_logins += bool(login)
        token = self._token(password if user else "")
        token.refusals -= 1
        require(token.refusals < 0, gitlab_error(401))
        self.failed_logins = 0
        if service == "git-receive-pack":
            project = self._project(name, token, {"write_repository"}, DEVELOPER)
        else:
            project = self._project(name, token, {"read_repository", "write_repository"}, REPORTER)
        lists = call.method == "GET"
        body = gzip.decompress(call.body) if call.headers["Content-Encoding"] == "gzip" else call.body
        output = subprocess.run(
            [
                "git",
                service.removeprefix("git-"),
                "--stateless-rpc",
                *["--advertise-refs"] * lists,
                project.path,
            ],
            input=body,
            env=GIT_ENV | {"GIT_PROTOCOL": call.headers.get("Git-Protocol", "")},
            cwd="/",
            stdout=subprocess.PIPE,
        ).stdout
        title = f"# service={service}\n".encode()
        return Response(200, b"%04x%b0000" % (len(title) + 4, title) * lists + output,
                        {"Content-Type": f"application/x-{service}-{'advertisement' if lists else 'result'}"})
