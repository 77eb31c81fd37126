"""A repository on the forge: a real bare one, and what the API says about it."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from ..snapshot import Snapshot

GIT_ENV = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": "/dev/null",
}

_first_made: dict[tuple[str, str], Snapshot] = {}


@dataclass
class Topic:
    """An issue, or with `head` a pull request."""

    number: int
    title: str
    head: str | None
    body: str = ""
    fork: "Repo | None" = None  # where `head` is, if not here
    comments: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Repo:
    id: int
    host: str
    full_name: str
    path: Path
    private: bool
    installed: bool
    default_branch: str = "main"
    parent: "Repo | None" = None
    former_names: list[str] = field(default_factory=list)
    topics: list[Topic] = field(default_factory=list)
    deeds: list[str] = field(default_factory=list)  # merges, releases and the like
    roles: dict[str, str] = field(default_factory=dict)  # by login; "none" for a user without access
    lfs_objects: dict[str, bytes] = field(default_factory=dict)

    @property
    def owner(self) -> str:
        return self.full_name.split("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.split("/")[1]

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.full_name}.git"

    def create(self) -> None:
        """Only the first of a name is made by git. The others are copies."""
        self.path.mkdir(parents=True)
        if (kind := (self.name, self.default_branch)) in _first_made:
            _first_made[kind].copy_to(self.path)
            return
        self.git("init", "--bare", "--template=", f"--initial-branch={self.default_branch}")
        self._import(_full_ref(self.default_branch), None, {"README.md": f"# {self.name}\n"}, "First commit")
        _first_made[kind] = Snapshot(self.path)

    def open_topic(self, title: str, head: str | None = None) -> Topic:
        self.topics.append(Topic(len(self.topics) + 1, title, head))
        return self.topics[-1]

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        """Runs git in the bare repository, past every check of the forge."""
        command = ["git", f"--git-dir={self.path}", *arguments]
        done = subprocess.run(command, input=stdin, env=GIT_ENV, cwd="/", stdout=subprocess.PIPE, check=True)
        return done.stdout.decode().strip()

    def ref(self, name: str) -> str | None:
        """The id that a branch, or a full ref name, points to."""
        try:
            return self.git("rev-parse", "--verify", "--quiet", _full_ref(name))
        except subprocess.CalledProcessError:
            return None

    def commit(self, files: dict[str, str], *, branch: str | None = None, message: str = "Change") -> str:
        """Commits as somebody else would. A new branch starts from the default one."""
        ref = _full_ref(branch or self.default_branch)
        self._import(ref, self.ref(ref) or self.ref(self.default_branch), files, message)
        return self.git("rev-parse", ref)

    def _import(self, ref: str, parent: str | None, files: dict[str, str], message: str) -> None:
        def data(text: str) -> str:
            return f"data {len(text.encode())}\n{text}\n"

        script = f"commit {ref}\ncommitter Forge <forge@example.test> now\n{data(message)}"
        if parent:
            script += f"from {parent}\n"
        script += "".join(f"M 100644 inline {path}\n{data(text)}" for path, text in files.items())
        self.git("fast-import", "--quiet", "--date-format=now", stdin=script.encode())


def _full_ref(name: str) -> str:
    return name if name.startswith("refs/") else f"refs/heads/{name}"
