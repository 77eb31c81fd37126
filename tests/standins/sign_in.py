"""A real OpenID provider, the npm package oidc-provider, and a person at a browser."""

from __future__ import annotations

import contextlib
import html
import http.client
import json
import re
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.tools import tool

from . import pki

HOST = "people.test"
PATIENCE_S = 120


class SignInServer:
    """An account's one group is what its name has before the first dash. sign_in.mjs lists the clients."""

    url = f"https://{HOST}"

    def __init__(self, folder: Path) -> None:
        self.authority = pki.Authority()
        pem = folder / "sign-in.pem"
        pem.write_text("".join(self.authority.issue(HOST)))
        package = tool("oidc-provider/node_modules/oidc-provider")
        self._process = subprocess.Popen(
            ["node", Path(__file__).with_suffix(".mjs"), package, self.url, pem],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._process.stdout
        self._port = next(int(line.split()[1]) for line in self._process.stdout if line.startswith("port "))
        self.connect_to = {f"{HOST}:443": f"127.0.0.1:{self._port}"}

    def __enter__(self) -> SignInServer:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate(timeout=PATIENCE_S)

    def browse(
        self, url: str, form: Mapping[str, str] | None = None, cookies: dict[str, str] | None = None
    ) -> str:
        """The page that a GET or a POST ends at."""
        cookies = {} if cookies is None else cookies
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}
        if form is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        with contextlib.closing(http.client.HTTPConnection(HOST)) as connection:
            plain = socket.create_connection(("127.0.0.1", self._port), PATIENCE_S)
            connection.sock = self.authority.client_context().wrap_socket(plain, server_hostname=HOST)
            method, body = ("GET", None) if form is None else ("POST", urlencode(form))
            connection.request(method, url.removeprefix(self.url), body, headers)
            response = connection.getresponse()
            page = response.read().decode()
        for header in response.headers.get_all("Set-Cookie", []):
            cookies.update([header.partition(";")[0].partition("=")[::2]])
        return (
            self.browse(response.headers["Location"], None, cookies) if response.headers["Location"] else page
        )

    def visit(self, url: str, account: str, decline: bool = False) -> None:
        """Sends each page's form, until there is none."""
        cookies: dict[str, str] = {}
        page = self.browse(url, None, cookies)
        while action := re.search(r'<form [^>]*action="([^"]+)"', page):
            form = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page))
            if form.get("prompt") == "login":
                form |= {"login": account, "password": "dummy"}
            aborts = decline and "confirm" in form
            page = self.browse(html.unescape(action[1]), form | ({"abort": "yes"} if aborts else {}), cookies)
            if aborts:
                return
        assert "Sign-in Success" in page, page

    def grants(self, account: str) -> list[dict[str, Any]]:
        """What the token endpoint has given to an account, each with its `grant` type."""
        return [event for event in json.loads(self.browse("/test/events")) if event["account"] == account]

    def disable(self, account: str) -> None:
        self.browse(f"/test/disable?account={account}")

    def refresh(self, token: str, client: str = "stint") -> Any:
        form = {"grant_type": "refresh_token", "refresh_token": token, "client_id": client}
        return json.loads(self.browse("/token", form))
