"""A throwaway home with a checkout in it, and ways to run commands there, wrapped or not."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from standins.forge import Forge
from standins.issuer import given
from standins.snapshot import Snapshot

BIN = Path(os.environ.get("STINT_TEST_BIN", Path(__file__).resolve().parents[2] / "build"))
BROKER = BIN / "../libexec/stint/stint-broker"
PATIENCE_S = 120  # Only ends a test that hangs; nothing is timed.
# Set-up needs no upkeep, no threads and no disk.
THRIFTY_GIT = ("-c", "maintenance.auto=false", "-c", "pack.threads=1", "-c", "core.fsync=none")

Run = subprocess.CompletedProcess[str]
Word = str | Path
T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str = "the condition") -> T:
    """It looks less often as time passes, since a look may start a program."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        if waited > PATIENCE_S / 2:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(min(0.01 + waited / 4, 0.25))
    return value


def check_sanitizers(output: str) -> None:
    """Broker and gateway share stint's stderr, and their exit status is not stint's."""
    if "Sanitizer" in output or "runtime error:" in output:
        raise AssertionError(output)


@functools.lru_cache(maxsize=None)
def _home_with_a_ca() -> Snapshot:
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([BROKER, "authority"], env={"HOME": home}, check=True)
        return Snapshot(Path(home))


class World:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.home = self.root / "home"
        self.workspace = self.home / "src" / "api"
        self.state = self.home / ".local" / "state" / "stint"
        self.log_file = self.state / "audit.jsonl"
        self.policy_file = self.home / ".config" / "stint" / "config.yaml"
        self.key_file = self.policy_file.with_name("app.pem")
        self.workspace.mkdir(parents=True)
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "CI": "true",  # So that what would ask a person is refused at once.
            "AWS_EC2_METADATA_DISABLED": "true",
            **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.test" for who in ("AUTHOR", "COMMITTER")},
        }
        self._started: list[subprocess.Popen[str]] = []

    def close(self) -> None:
        for process in self._started:
            process.kill()
            check_sanitizers(process.communicate(timeout=PATIENCE_S)[1] or "")

    def write(self, path: Word, content: str | bytes, mode: int | None = None) -> Path:
        """A relative path is in the home."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        if mode is not None:
            file.chmod(mode)
        return file

    def read_policy(self) -> Any:
        return json.loads(self.policy_file.read_text()) if self.policy_file.exists() else {"version": 1}

    def policy(self, **sections: Any) -> None:
        """Adds to the user's policy. A section that is a map is merged with what it holds already."""
        policy = self.read_policy()
        for name, value in sections.items():
            policy[name] = {**policy.get(name, {}), **value} if isinstance(value, dict) else value
        self.write(self.policy_file, json.dumps(policy, indent=1, default=str))

    def reach(self, *routes: Mapping[str, str]) -> None:
        """Adds to the policy's `network.connect_to`."""
        known = self.read_policy().get("network", {}).get("connect_to", {})
        self.policy(
            network={"connect_to": known | {name: to for each in routes for name, to in each.items()}}
        )

    def use_forge(self, forge: Forge, provider: Mapping[str, Any] | None = None, **grant: Any) -> None:
        """Writes a policy with the forge's App and one grant for acme/*. A key given as None is left out."""
        self.write(self.key_file, forge.key_pem, 0o600)
        app = {
            "type": "github-app",
            "app_id": forge.app_id,
            "key": f"file:{self.key_file}",
            "host": forge.host,
        }
        usual = {
            "provider": "github",
            "repos": ["acme/*"],
            "permissions": {"contents": "write"},
            "deliver": "token",
        }
        self.policy(
            providers={"github": given({**app, **(provider or {})})},
            grants=[given({**usual, **grant})],
            network={"ca_file": forge.ca_file, "connect_to": forge.connect_to},
        )

    def checkout(self, forge: Forge, name: str = "acme/api") -> Any:
        """Makes the repository on the forge, and the workspace a clone of it. Returns the forge's side."""
        repo = forge.add_repo(name)
        self.git("-c", f"url.{repo.path}.insteadOf={repo.url}", "clone", "--quiet", repo.url, ".")
        return repo

    def _options(self, env: Mapping[str, str] | None, options: dict[str, Any]) -> dict[str, Any]:
        return {
            "cwd": self.workspace,
            "env": {**self.env, **(env or {})},
            "text": True,
            "errors": "replace",
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **options,
        }

    def outside(
        self, *argv: Word, env: Mapping[str, str] | None = None, check: bool = False, **options: Any
    ) -> Run:
        """Runs a command unwrapped, in the workspace."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("timeout", PATIENCE_S)
        done = subprocess.run([str(word) for word in argv], **self._options(env, options))
        check_sanitizers(done.stderr or "")
        if check and done.returncode != 0:
            raise AssertionError(f"{argv} gave {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def git(self, *args: Word, **options: Any) -> str:
        """The host's git. It must succeed."""
        return self.outside("git", *THRIFTY_GIT, *args, check=True, **options).stdout.strip()

    def stint(self, *args: Word, **options: Any) -> Run:
        return self.outside(BIN / "stint", *args, **options)

    def _give_a_ca(self) -> None:
        """Making one would double a first run's time. Runs by `stint` and `spawn` make their own."""
        if self.policy_file.exists() and not self.state.exists() and os.geteuid() != 0:
            _home_with_a_ca().copy_to(self.home)

    def run(self, *argv: Word, flags: Sequence[Word] = (), **options: Any) -> Run:
        """stint run FLAGS -- ARGV"""
        self._give_a_ca()
        return self.stint("run", *flags, "--", *argv, **options)

    def sh(self, script: str, **options: Any) -> Run:
        """A shell script, wrapped."""
        return self.run("sh", "-c", script, **options)

    def spawn(
        self, *argv: Word, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.Popen[str]:
        """Starts a command unwrapped, with pipes. It is killed at the end of the test."""
        options.setdefault("stdin", subprocess.PIPE)
        process = subprocess.Popen([str(word) for word in argv], **self._options(env, options))
        self._started.append(process)
        return process

    def session(self, flags: Sequence[Word] = (), **options: Any) -> Session:
        """A shell that stays running inside."""
        self._give_a_ca()
        return Session(self, self.spawn(BIN / "stint", "run", *flags, "--", "sh", **options))

    def finish(self, process: subprocess.Popen[str]) -> Run:
        """Closes a spawned command's input and waits for it, and for all that hold its pipes."""
        stdout, stderr = process.communicate(timeout=PATIENCE_S)
        self._started.remove(process)
        check_sanitizers(stderr or "")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def log(self, event: str | None = None) -> list[dict[str, Any]]:
        text = self.log_file.read_text() if self.log_file.exists() else ""
        records = [json.loads(line) for line in text.split("\n")[:-1]]
        return [record for record in records if event in (None, record["event"])]


class Session:
    """A live run, driven one script at a time, so that a test can act outside between the steps."""

    END = "end of the step:"

    def __init__(self, world: World, process: subprocess.Popen[str]) -> None:
        self.world = world
        self.process = process
        self.sh("true")

    def send(self, text: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(text + "\n")
        self.process.stdin.flush()

    def sh(self, script: str, check: bool = False) -> Run:
        """The result's stdout holds the script's stderr too."""
        assert self.process.stdout
        self.send(f"(\n{script}\n) </dev/null 2>&1; printf '\\n{self.END}%s\\n' $?")
        output = ""
        while not (line := self.process.stdout.readline()).startswith(self.END):
            if not line:
                raise AssertionError(f"the run ended: {output}{self.end().stderr}")
            output += line
        status = int(line.removeprefix(self.END))
        if check and status != 0:
            raise AssertionError(f"{script} gave {status}:\n{output}")
        return subprocess.CompletedProcess(script, status, output[:-1], "")

    def end(self) -> Run:
        return self.world.finish(self.process)
