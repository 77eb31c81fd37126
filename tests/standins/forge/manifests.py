"""Making an App from a manifest, and installing it: the browser's pages, and the calls behind them.

The App that results is the forge's one App, with the permissions and the owner that the manifest asked for.
"""

import html
import json
import secrets
import weakref
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from .. import pki
from ..wire import Response, json_response
from . import auth, documents
from .call import Call, Refusal, Route, Site
from .state import LEVELS, Installation, State

SIGNED_IN = "octo"
NAME_MAX = 34
KEYS = """
    callback_urls default_events default_permissions description hook_attributes name public redirect_url
    request_oauth_on_install setup_on_update setup_url url
""".split()


@dataclass
class Registration:
    manifest: dict[str, Any]
    owner: str
    state: str
    ticket: str = field(default_factory=lambda: secrets.token_hex(8))
    code: str | None = None  # from its confirmation until its one use
    client_secret: str = field(default_factory=lambda: f"dummy{secrets.token_hex(16)}")


_registrations: weakref.WeakKeyDictionary[State, list[Registration]] = weakref.WeakKeyDictionary()


def registrations(state: State) -> list[Registration]:
    """Each manifest that has been posted."""
    return _registrations.setdefault(state, [])


def _page(words: str, action: str | None = None) -> Response:
    form = f'<form method=post action="{action}"><button id=go>Go</button></form>' if action else ""
    page = f"<!doctype html><title>GitHub</title><p>{html.escape(words)}</p>{form}"
    return Response(200, page.encode(), {"Content-Type": "text/html; charset=utf-8"})


def _checked_manifest(call: Call) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(dict(parse_qsl(b"".join(call.stream).decode()))["manifest"])
    except (KeyError, ValueError):
        raise Refusal(422, "The form has no valid manifest.") from None
    faults = [f"{key} is not a permitted key" for key in manifest if key not in KEYS]
    faults += [f"{key} wasn't supplied" for key in ("url", "redirect_url") if key not in manifest]
    if "url" not in manifest.get("hook_attributes", {"url": ""}):
        faults.append("the hook's url wasn't supplied")
    if len(manifest.get("name", "")) > NAME_MAX:
        faults.append("the name is too long")
    if not set(manifest.get("default_permissions", {}).values()) <= set(LEVELS):
        faults.append("a permission's level is unknown")
    if faults:
        raise Refusal(422, "Invalid GitHub App configuration: " + "; ".join(faults))
    return manifest


def propose(call: Call) -> Response:
    made = Registration(
        _checked_manifest(call), call.params.get("org", SIGNED_IN), call.query.get("state", "")
    )
    registrations(call.state).append(made)
    return _page(f"Create GitHub App for {made.owner}", f"/settings/apps/confirm/{made.ticket}")


def confirm(call: Call) -> Response:
    for made in registrations(call.state):
        if made.ticket == call.params["ticket"]:
            made.code = secrets.token_hex(20)
            query = urlencode({"code": made.code, "state": made.state})
            return Response(302, headers={"Location": f"{made.manifest['redirect_url']}?{query}"})
    raise Refusal(404, "Not Found")


def convert(call: Call) -> Response:
    for made in registrations(call.state):
        if made.code == call.params["code"]:
            made.code = None
            app = documents.app(call.state) | {
                "owner": documents.account(call.state, made.owner),
                "permissions": made.manifest.get("default_permissions", {}),
                "client_secret": made.client_secret,
                "webhook_secret": None,
                "pem": pki.key_pem(call.state.key),
            }
            return json_response(201, app)
    raise Refusal(404, "Not Found")


def offer(call: Call) -> Response:
    if call.params["slug"] != call.state.app_slug or not registrations(call.state):
        raise Refusal(404, "Not Found")
    return _page("Install the App", f"/apps/{call.state.app_slug}/installations")


def install(call: Call) -> Response:
    made = registrations(call.state)[-1]
    permissions = {"metadata": "read"} | made.manifest.get("default_permissions", {})
    call.state.installations.append(
        Installation(9000 + len(call.state.installations), made.owner, permissions)
    )
    for repo in call.state.repos:
        repo.installed = repo.installed or repo.owner.lower() == made.owner.lower()
    return _page("Installed")


def list_installations(call: Call) -> Response:
    auth.require_app(call)
    return json_response(200, [documents.installation(call.state, each) for each in call.state.installations])


def get_account(call: Call) -> Response:
    login = call.params["username"]
    kind = "User" if login == SIGNED_IN else "Organization"
    return json_response(200, documents.account(call.state, login) | {"type": kind})


ROUTES = [
    Route("propose-app", Site.WEB, "POST", "/settings/apps/new", propose),
    Route("propose-org-app", Site.WEB, "POST", "/organizations/{org}/settings/apps/new", propose),
    Route("confirm-app", Site.WEB, "POST", "/settings/apps/confirm/{ticket}", confirm),
    Route("offer-app", Site.WEB, "GET", "/apps/{slug}/installations/new", offer),
    Route("install-app", Site.WEB, "POST", "/apps/{slug}/installations", install),
    Route("convert", Site.REST, "POST", "/app-manifests/{code}/conversions", convert),
    Route("installations", Site.REST, "GET", "/app/installations", list_installations),
    Route("account", Site.REST, "GET", "/users/{username}", get_account, abridged=True),
]
