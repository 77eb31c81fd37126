"""The REST operations that a GitHub App needs to mint, check and revoke tokens."""

import time
from collections.abc import Callable
from typing import Any

from ..wire import Response, json_response
from . import auth, documents
from .call import DOCUMENTATION, Call, Refusal, Route, Site
from .repo import Repo
from .state import LEVELS, Installation, permits

MAX_REPOSITORIES = 500


def _named_repo(call: Call, is_visible: Callable[[Repo], bool]) -> tuple[Repo, bool]:
    """The repository in the path, and whether that is a former name of it."""
    full_name = f"{call.params['owner']}/{call.params['repo']}"
    current = call.state.find_repo(full_name)
    repo = current or call.state.find_moved_repo(full_name)
    if repo is None or not is_visible(repo):
        raise Refusal(404, "Not Found")
    return repo, current is None


def _moved(call: Call, repo: Repo, tail: str = "") -> Response:
    url = f"{call.state.api_url}/repositories/{repo.id}{tail}"
    document = {"message": "Moved Permanently", "url": url, "documentation_url": DOCUMENTATION}
    return json_response(301, document, {"Location": url})


def get_app(call: Call) -> Response:
    auth.require_app(call)
    return json_response(200, documents.app(call.state))


def get_installation(call: Call) -> Response:
    auth.require_app(call)
    repo, has_moved = _named_repo(call, lambda repo: repo.installed)
    if has_moved:
        return _moved(call, repo, "/installation")
    return json_response(200, documents.installation(call.state, call.state.installation(repo.owner)))


def get_repo(call: Call) -> Response:
    token = auth.optional_token(call)
    repo, has_moved = _named_repo(call, lambda repo: not repo.private or bool(token and token.covers(repo)))
    if has_moved:
        return _moved(call, repo)
    return json_response(200, documents.full_repository(call.state, repo))


def _list_of(request: dict[str, Any], key: str, kind: type) -> list[Any]:
    values = request.get(key, [])
    if not isinstance(values, list) or any(type(value) is not kind for value in values):
        raise Refusal(422, f"Invalid request. For 'properties/{key}', the value has the wrong type.")
    return values


def _requested_repos(call: Call, installation: Installation, request: dict[str, Any]) -> list[Repo]:
    installed = call.state.installed_repos(installation)
    by_name = {repo.name.lower(): repo for repo in installed}
    by_id = {repo.id: repo for repo in installed}
    try:
        repos = [by_name[name.lower()] for name in _list_of(request, "repositories", str)]
        repos += [by_id[number] for number in _list_of(request, "repository_ids", int)]
    except KeyError:
        raise Refusal(
            422,
            "There is at least one repository that does not exist or is not accessible to the parent "
            "installation.",
        ) from None
    if len(repos) > MAX_REPOSITORIES:
        raise Refusal(422, f"Invalid request. At most {MAX_REPOSITORIES} repositories can be listed.")
    return list(dict.fromkeys(repos))


def _requested_permissions(installation: Installation, request: dict[str, Any]) -> dict[str, str]:
    permissions = request.get("permissions", {})
    if not isinstance(permissions, dict):
        raise Refusal(422, "Invalid request. For 'properties/permissions', the value is not an object.")
    for name, level in permissions.items():
        if level not in LEVELS or (name, level) == ("workflows", "read"):
            raise Refusal(422, "There is at least one permission action that is not supported.")
        if not permits(installation.permissions, name, level):
            raise Refusal(422, "The permissions requested are not granted to this installation.")
    return permissions


def mint(call: Call) -> Response:
    auth.require_app(call)
    state = call.state
    installation = {str(each.id): each for each in state.installations}.get(call.params["installation_id"])
    if installation is None:
        raise Refusal(404, "Not Found")
    if installation.suspended:
        raise Refusal(403, "This installation has been suspended")
    request = call.json_object()
    repos = _requested_repos(call, installation, request)
    token = state.mint(installation, repos, _requested_permissions(installation, request))
    return json_response(201, documents.installation_token(state, token))


def _positive(call: Call, name: str, default: int) -> int:
    value = call.query.get(name, "")
    return (int(value) if value.isdecimal() else 0) or default


def list_repositories(call: Call) -> Response:
    token = auth.require_installation_token(call)
    state = call.state
    repos = [repo for repo in state.repos if token.covers(repo)]
    size, page = min(_positive(call, "per_page", 30), 100), _positive(call, "page", 1)
    document = {
        "total_count": len(repos),
        "repository_selection": documents.repository_selection(state, token),
        "repositories": [documents.repository(state, repo) for repo in repos[(page - 1) * size:page * size]],
    }
    link = f'<{state.api_url}/installation/repositories?per_page={size}&page={page + 1}>; rel="next"'
    return json_response(200, document, {"Link": link} if page * size < len(repos) else {})


def revoke(call: Call) -> Response:
    auth.require_installation_token(call).revoked_at = time.time()
    return Response(204)


ROUTES = [
    Route("app", Site.REST, "GET", "/app", get_app),
    Route("installation", Site.REST, "GET", "/repos/{owner}/{repo}/installation", get_installation),
    Route("mint", Site.REST, "POST", "/app/installations/{installation_id}/access_tokens", mint),
    Route("repositories", Site.REST, "GET", "/installation/repositories", list_repositories),
    Route("repo", Site.REST, "GET", "/repos/{owner}/{repo}", get_repo),
    Route("revoke", Site.REST, "DELETE", "/installation/token", revoke),
]
