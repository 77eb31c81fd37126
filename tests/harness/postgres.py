"""A PostgreSQL server of the test's own, which listens only on a socket in a private folder."""

from __future__ import annotations

import json
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness.world import PATIENCE_S, wait_until

SETTINGS = {
    "listen_addresses": "",
    "fsync": "off",
    "shared_buffers": "16MB",
    "autovacuum": "off",
    "jit": "off",
}
ENV = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}


def program(name: str) -> Path:
    """Debian keeps them off PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    assert found, "PostgreSQL is not installed; run ./dev deps"
    return found[-1]


class Postgres:
    def __init__(self) -> None:
        # A socket's path must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="pg."))
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Postgres:
        self._run(
            "initdb", "--no-sync", "--auth=trust", "--username=stint", "-E", "UTF8", self.folder / "data"
        )
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, name: str, *args: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [program(name), *args],
            env=ENV,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def start(self) -> None:
        options = [f"--{name}={value}" for name, value in SETTINGS.items()]
        with (self.folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                [program("postgres"), "-D", self.folder / "data", "-k", self.folder, *options],
                env=ENV,
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        wait_until(
            lambda: self._run("pg_isready", "-d", self.url("postgres"), check=False).returncode == 0,
            "PostgreSQL",
        )

    def stop(self) -> None:
        """Without a checkpoint or a word to its clients, as in a crash."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(PATIENCE_S)
            self.process = None

    def url(self, name: str) -> str:
        return f"postgresql://stint@/{name}?host={self.folder}"

    def create(self, options: str = "") -> Database:
        name = "test_" + secrets.token_hex(6)
        Database(self, "postgres").sql(f"CREATE DATABASE {name} {options}")
        return Database(self, name)


class Database:
    def __init__(self, server: Postgres, name: str) -> None:
        self.server = server
        self.url = server.url(name)

    def sql(self, statement: str) -> list[str]:
        return self.server._run("psql", "-XqAt", "-d", self.url, "-c", statement).stdout.splitlines()

    def shell(self) -> list[str | Path]:
        """The command of a session that reads statements from its input."""
        return [program("psql"), "-XqAt", "-d", self.url]

    def dump(self) -> str:
        return self.server._run("pg_dump", "-d", self.url).stdout

    def log(self, event: str | None = None) -> list[dict[str, Any]]:
        records = [json.loads(line) for line in self.sql("SELECT line FROM stint_log ORDER BY seq")]
        return [record for record in records if event in (None, record["event"])]
