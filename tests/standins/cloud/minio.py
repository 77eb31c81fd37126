"""A real MinIO on loopback, as s3.cloud.test: S3 and STS, with session policies enforced."""

import re
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from .. import pki
from .aws import REGION, Key
from .call import dummy

HOST = "s3.cloud.test"
PATIENCE_S = 100
OFFLINE = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}


class Minio:
    def __init__(
        self, program: Path, folder: Path, authority: pki.Authority, settings: Mapping[str, str] | None = None
    ) -> None:
        self.root = Key(dummy("root")[:20], dummy("secret"))
        self.url = f"https://{HOST}"
        self._folder = folder
        (folder / "certs" / "CAs").mkdir(parents=True)
        self._ca_file = folder / "certs" / "CAs" / "ca.pem"
        self._ca_file.write_text(authority.pem)
        for name, pem in zip(["public.crt", "private.key"], authority.issue(HOST, "127.0.0.1")):
            (folder / "certs" / name).write_text(pem)
        self._argv = [str(program), "server", "--address", "127.0.0.1:0", "--certs-dir", "certs", "data"]
        self._env = {
            "HOME": str(folder),
            "MINIO_ROOT_USER": self.root.id,
            "MINIO_ROOT_PASSWORD": self.root.secret,
            "MINIO_REGION": REGION,
            **OFFLINE,
            **(settings or {}),
        }

    def __enter__(self) -> "Minio":
        with open(self._folder / "log", "w") as log:
            self._process = subprocess.Popen(
                self._argv, cwd=self._folder, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            self.port = int(self.logged(r"API: https://127\.0\.0\.1:(\d+)"))
        except BaseException:
            self.__exit__()
            raise
        self.connect_to = {f"{HOST}:443": f"127.0.0.1:{self.port}"}
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()

    def logged(self, pattern: str) -> str:
        """Waits until the server's output matches, and gives the first group."""
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(pattern, log := (self._folder / "log").read_text())):
            assert self._process.poll() is None and time.monotonic() < deadline, log
            time.sleep(0.02)
        return found[1]

    def as_root(self, method: str, path: str, body: str = "") -> str:
        """An S3 request that must succeed."""
        return subprocess.run(
            [
                "curl",
                "-sS",
                "--fail-with-body",
                "--retry",
                "9",
                "--noproxy",
                "*",
                "--cacert",
                str(self._ca_file),
                "--aws-sigv4",
                f"aws:amz:{REGION}:s3",
                "-H",
                "x-amz-content-sha256: UNSIGNED-PAYLOAD",
                "-K",
                "-",
                "-X",
                method,
                "--data-raw",
                body,
                f"https://127.0.0.1:{self.port}/{path}",
            ],
            input=f'user = "{self.root.id}:{self.root.secret}"',
            env={"PATH": "/usr/bin"},
            text=True,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
