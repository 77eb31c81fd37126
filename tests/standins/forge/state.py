"""What the forge knows: its names and clock, the App, repositories, installations and tokens."""

import itertools
import math
import secrets
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from .. import pki
from .repo import Repo

LEVELS = ("read", "write", "admin")
TOKEN_LENGTH = 520
GITHUB_STORES = [
    ("results-receiver.actions.githubusercontent.com", "/rest/runs"),
    ("productionresultssa19.blob.core.windows.net", "/actions-results"),
]

# Far more than any grant asks for, so that a request which leaves its permissions out is noticed.
APP_PERMISSIONS = {"metadata": "read"} | dict.fromkeys(
    ["actions", "administration", "checks", "contents", "issues", "pull_requests", "statuses", "workflows"],
    "write",
)


def permits(permissions: dict[str, str], name: str, level: str) -> bool:
    return name in permissions and LEVELS.index(permissions[name]) >= LEVELS.index(level)


@dataclass(eq=False)
class Installation:
    id: int
    owner: str
    permissions: dict[str, str] = field(default_factory=APP_PERMISSIONS.copy)
    suspended: bool = False


@dataclass(eq=False)
class Token:
    """`expires_at` is by the forge's clock. The other times are time.time(), for tests to compare with."""

    value: str
    permissions: dict[str, str]
    repos: list[Repo]
    installation: Installation | None  # None for a personal token, which reaches every repository
    narrowed: bool  # whether its request listed repositories
    expires_at: float
    minted_at: float = field(default_factory=time.time)
    revoked_at: float | None = None
    scopes: str | None = None  # of a classic personal token

    @property
    def repositories(self) -> list[str]:
        """As OWNER/NAME."""
        return [repo.full_name for repo in self.repos]

    @property
    def revoked(self) -> bool:
        return self.revoked_at is not None

    def covers(self, repo: Repo) -> bool:
        if self.installation is None:
            return True
        is_installed = repo.installed and repo.owner.lower() == self.installation.owner.lower()
        return is_installed and (repo in self.repos or not self.narrowed)


class State:
    """The plain attributes may be changed at any time."""

    def __init__(self, host: str, folder: Path) -> None:
        self.host = host.lower()
        self.folder = folder
        is_cloud = self.host == "github.com" or self.host.endswith(".ghe.com")
        self.api_host = f"api.{self.host}" if is_cloud else self.host
        self.api_base = "" if is_cloud else "/api/v3"
        self.api_url = f"https://{self.api_host}{self.api_base}"
        # Where the logs of workflows are, as hosts and base paths.
        self.stores = GITHUB_STORES if self.host == "github.com" else [(self.host, "/_services/pipelines")]

        self.app_id = 12345
        self.client_id = "Iv23liStandInClient0"
        self.app_slug = "stint-test"
        self.key = pki.app_key()

        self.clock_offset = 0.0
        self.token_lifetime = 3600.0
        self.refuse_new_tokens_for = 0.0
        self.refuse_new_tokens_with = 401

        self.repos: list[Repo] = []
        self.installations: list[Installation] = []
        self.tokens: list[Token] = []
        self.personal_tokens: list[Token] = []
        self.gists: list[object] = []
        self.closing = threading.Event()
        self._ids = itertools.count(1001)

    def now(self) -> float:
        return time.time() + self.clock_offset

    def add_repo(self, full_name: str, *, private: bool = True, installed: bool = True) -> Repo:
        """Makes a repository with one commit. `installed` is whether the App may reach it."""
        self._check_unused(full_name)
        repo_id = next(self._ids)
        repo = Repo(repo_id, self.host, full_name, self.folder / f"repos/{repo_id}.git", private, installed)
        repo.create()
        self.repos.append(repo)
        self._install_for(repo)
        return repo

    def fork(self, parent: Repo, full_name: str) -> Repo:
        repo = self.add_repo(full_name, private=parent.private)
        repo.git("fetch", "--quiet", str(parent.path), "+refs/heads/*:refs/heads/*")
        repo.parent = parent
        return repo

    def move_repo(self, repo: Repo, full_name: str) -> None:
        """Renames or transfers. The old name leads here until a new repository takes it."""
        self._check_unused(full_name)
        repo.former_names.append(repo.full_name.lower())
        repo.full_name = full_name
        self._install_for(repo)

    def find_repo(self, full_name: str) -> Repo | None:
        return next((repo for repo in self.repos if repo.full_name.lower() == full_name.lower()), None)

    def find_moved_repo(self, full_name: str) -> Repo | None:
        return next((repo for repo in self.repos if full_name.lower() in repo.former_names), None)

    def installation(self, owner: str) -> Installation:
        return {each.owner.lower(): each for each in self.installations}[owner.lower()]

    def installed_repos(self, installation: Installation) -> list[Repo]:
        return [repo for repo in self._repos_of(installation) if repo.installed]

    def repository_selection(self, installation: Installation) -> str:
        return "all" if all(repo.installed for repo in self._repos_of(installation)) else "selected"

    def reinstall(self, owner: str) -> Installation:
        """Gives the installation a new id, which also ends the tokens of the old one."""
        old = self.installation(owner)
        new = Installation(next(self._ids), old.owner, dict(old.permissions))
        self.installations[self.installations.index(old)] = new
        return new

    def mint(self, installation: Installation, repos: list[Repo], permissions: dict[str, str]) -> Token:
        """Whatever is empty stands for all that the installation has."""
        value = f"ghs_{self.app_id}_eyJhbGciOiJub25lIn0.dummy-{secrets.token_urlsafe(60)}."
        token = Token(
            value=(value + secrets.token_urlsafe(TOKEN_LENGTH))[:TOKEN_LENGTH],
            permissions={"metadata": "read"} | (permissions or installation.permissions),
            repos=repos or self.installed_repos(installation),
            installation=installation,
            narrowed=bool(repos),
            expires_at=int(self.now() + self.token_lifetime),
        )
        self.tokens.append(token)
        return token

    def personal_token(self, scopes: str | None = "gist, repo") -> Token:
        """A token that can do everything everywhere, for ever. It is not listed in `tokens`."""
        value = f"ghp_dummy{secrets.token_hex(16)}"[:40]
        token = Token(value, dict(APP_PERMISSIONS), self.repos, None, narrowed=False, expires_at=math.inf)
        token.scopes = scopes
        self.personal_tokens.append(token)
        return token

    def _repos_of(self, installation: Installation) -> list[Repo]:
        return [repo for repo in self.repos if repo.owner.lower() == installation.owner.lower()]

    def _install_for(self, repo: Repo) -> None:
        if repo.installed and all(each.owner.lower() != repo.owner.lower() for each in self.installations):
            self.installations.append(Installation(next(self._ids), repo.owner))

    def _check_unused(self, full_name: str) -> None:
        if full_name.count("/") != 1 or self.find_repo(full_name):
            raise ValueError(f"{full_name} is taken, or is not OWNER/NAME")
