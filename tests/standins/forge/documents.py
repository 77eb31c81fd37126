"""The API's JSON objects, at their real size."""

import time
import zlib
from typing import Any

from .repo import Repo
from .state import APP_PERMISSIONS, Installation, State, Token

Document = dict[str, Any]

TIMES = {"created_at": "2024-01-01T00:00:00Z", "updated_at": "2024-01-01T00:00:00Z"}
ACCOUNT_LINKS = "events followers following gists organizations received_events repos starred subscriptions"
REPO_LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors deployments
    downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
    languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags
    teams trees
"""
REPO_COUNTS = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count"


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _links(url: str, names: str) -> Document:
    return {"url": url} | {f"{name}_url": f"{url}/{name}" for name in names.split()}


def account(state: State, login: str) -> Document:
    account_id = zlib.crc32(login.lower().encode())
    return {
        "login": login,
        "id": account_id,
        "node_id": f"O_{account_id}",
        "type": "Organization",
        "site_admin": False,
        "gravatar_id": "",
        "avatar_url": f"https://{state.host}/avatars/u/{account_id}",
        "html_url": f"https://{state.host}/{login}",
        **_links(f"{state.api_url}/users/{login}", ACCOUNT_LINKS),
    }


def app(state: State) -> Document:
    return {
        "id": state.app_id,
        "client_id": state.client_id,
        "slug": state.app_slug,
        "node_id": f"A_{state.app_id}",
        "name": state.app_slug,
        "description": None,
        "owner": account(state, "acme"),
        "external_url": "https://example.test",
        "html_url": f"https://{state.host}/apps/{state.app_slug}",
        "permissions": APP_PERMISSIONS,
        "events": [],
        "installations_count": len(state.installations),
        **TIMES,
    }


def installation(state: State, installed: Installation) -> Document:
    owner = account(state, installed.owner)
    return {
        "id": installed.id,
        "app_id": state.app_id,
        "client_id": state.client_id,
        "app_slug": state.app_slug,
        # The description wants an account that is a user and an enterprise at once.
        "account": owner | {"name": installed.owner, "slug": installed.owner} | TIMES,
        "target_id": owner["id"],
        "target_type": owner["type"],
        "repository_selection": state.repository_selection(installed),
        "permissions": installed.permissions,
        "events": [],
        "single_file_name": None,
        "access_tokens_url": f"{state.api_url}/app/installations/{installed.id}/access_tokens",
        "repositories_url": f"{state.api_url}/installation/repositories",
        "html_url": f"https://{state.host}/settings/installations/{installed.id}",
        "suspended_at": TIMES["updated_at"] if installed.suspended else None,
        "suspended_by": owner if installed.suspended else None,
        **TIMES,
    }


def repository(state: State, repo: Repo) -> Document:
    page = f"https://{state.host}/{repo.full_name}"
    return {
        "id": repo.id,
        "node_id": f"R_{repo.id}",
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": account(state, repo.owner),
        "private": repo.private,
        "visibility": "private" if repo.private else "public",
        "default_branch": repo.default_branch,
        "html_url": page,
        "svn_url": page,
        "clone_url": repo.url,
        "git_url": f"git://{state.host}/{repo.full_name}.git",
        "ssh_url": f"git@{state.host}:{repo.full_name}.git",
        "pushed_at": TIMES["updated_at"],
        **_links(f"{state.api_url}/repos/{repo.full_name}", REPO_LINKS),
        **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"], None),
        **dict.fromkeys(["archived", "disabled", "fork", "has_discussions", "has_pages"], False),
        **dict.fromkeys(["has_downloads", "has_issues", "has_projects", "has_wiki"], True),
        **dict.fromkeys(REPO_COUNTS.split(), 0),
        **TIMES,
    }


def full_repository(state: State, repo: Repo) -> Document:
    return repository(state, repo) | {"network_count": 0, "subscribers_count": 0}


def repository_selection(state: State, token: Token) -> str:
    if token.narrowed or token.installation is None:
        return "selected"
    return state.repository_selection(token.installation)


def installation_token(state: State, token: Token) -> Document:
    document: Document = {
        "token": token.value,
        "expires_at": timestamp(token.expires_at),
        "permissions": token.permissions,
        "repository_selection": repository_selection(state, token),
    }
    if token.narrowed:
        document["repositories"] = [repository(state, repo) for repo in token.repos]
    return document
