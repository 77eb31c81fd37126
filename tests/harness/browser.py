"""Headless Chromium, driven through the DevTools protocol on a pipe. It can reach only this machine."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.world import PATIENCE_S, wait_until

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-lcd-text",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-dev-shm-usage",
    "--disable-features=MediaRouter,OptimizationHints,Translate",
    "--hide-scrollbars",
    "--no-first-run",
    "--no-proxy-server",
    "--password-store=basic",
]
# Chromium reads commands from descriptor 3, and answers on 4. It gets no IPv6 socket, because no flag keeps
# it from aiming one at a public address to see whether there is a route.
LAUNCHER = """
import errno, os, seccomp, socket, sys
rules = seccomp.SyscallFilter(seccomp.ALLOW)
rules.add_rule(seccomp.ERRNO(errno.EAFNOSUPPORT), "socket", seccomp.Arg(0, seccomp.EQ, socket.AF_INET6))
rules.load()
os.execvp("sh", ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "sh", *sys.argv[1:]])
"""


class BrowserError(AssertionError):
    pass


class Browser:
    """One tab, with a new profile in `folder`.

    Only 127.0.0.1 and the keys of `hosts` resolve. `hosts` is like `network.connect_to`, and its servers'
    certificates are not checked.
    """

    def __init__(self, folder: Path, hosts: Mapping[str, str] | None = None) -> None:
        self.requests: list[str] = []  # Every URL that a page asked for, whether or not it was let through.
        self.complaints: list[str] = []  # Errors on the console, such as violations of a CSP, and dialogs.
        self._folder = folder
        self._hosts = hosts or {}
        self._tab: str | None = None
        self._session: str | None = None
        self._calls = 0
        self._unread = b""

    def __enter__(self) -> Browser:
        self._start()
        try:
            self.new_tab()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # It ends by itself when the pipe closes, and only then removes what it keeps in /tmp.
        self._pipe.close()
        try:
            self._process.wait(timeout=PATIENCE_S / 4)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def new_tab(self) -> None:
        """Goes on in an empty tab, with no requests and no complaints."""
        self._session = None
        if self._tab:
            self.call("Target.closeTarget", targetId=self._tab)
        self._tab = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=self._tab, flatten=True)["sessionId"]
        self.requests.clear()
        self.complaints.clear()
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Security.setIgnoreCertificateErrors", ignore=bool(self._hosts))
        self.view()

    def _start(self) -> None:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program:
            raise BrowserError("chromium is not on PATH; `./dev deps` installs it")
        rules = [f"MAP {name} {address}" for name, address in self._hosts.items()]
        rules += ["MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"]
        flags = [
            *FLAGS,
            f"--host-resolver-rules={','.join(rules)}",
            f"--user-data-dir={self._folder}/profile",
        ]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._pipe, theirs = socket.socketpair()
        with theirs, open(self._folder / "output", "wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-c", LAUNCHER, program, *flags],
                env={"PATH": os.environ["PATH"], "HOME": str(self._folder), "LANG": "C.UTF-8"},
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _send(self, method: str, params: Mapping[str, Any]) -> int:
        self._calls += 1
        session = {"sessionId": self._session} if self._session else {}
        message = {"id": self._calls, "method": method, "params": params, **session}
        self._pipe.sendall(json.dumps(message).encode() + b"\0")
        return self._calls

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            ready = select.select([self._pipe], [], [], PATIENCE_S)[0]
            if not (piece := self._pipe.recv(1 << 20) if ready else b""):
                raise RuntimeError(f"Chromium does not answer:\n{(self._folder / 'output').read_text()}")
            self._unread += piece
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _notice(self, event: str, params: Any) -> None:
        if event == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif event == "Log.entryAdded" and params["entry"]["level"] == "error":
            self.complaints.append(params["entry"]["text"])
        elif event == "Page.javascriptDialogOpening":
            self.complaints.append(f"dialog: {params['message']}")
            self._send("Page.handleJavaScriptDialog", {"accept": False})

    def call(self, method: str, **params: Any) -> Any:
        """Any command of the protocol."""
        number = self._send(method, params)
        while (message := self._receive()).get("id") != number:
            if message.get("sessionId") == self._session:
                self._notice(message.get("method", ""), message.get("params"))
        if "error" in message:
            raise BrowserError(f"{method}: {message['error']['message']}")
        return message["result"]

    def view(self, width: int = 1200, height: int = 800, scheme: str = "light") -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, url: str) -> None:
        """Returns once the page has loaded."""
        self.eval("window.left = true")
        if problem := self.call("Page.navigate", url=url).get("errorText"):
            raise BrowserError(f"{url}: {problem}")
        self.wait_for("!window.left && document.readyState == 'complete'")

    def eval(self, expression: str) -> Any:
        """The value of a JavaScript expression in the page. The page's CSP does not bind it."""
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise BrowserError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def wait_for(self, expression: str) -> Any:
        """Waits, through any navigation, until the expression is true."""

        def attempt() -> Any:
            with contextlib.suppress(BrowserError):
                return self.eval(expression)

        return wait_until(attempt, expression)

    def text(self, selector: str = "body") -> str:
        """What a reader sees in the first element that matches."""
        return str(self.eval(f"document.querySelector({json.dumps(selector)}).innerText"))

    def click(self, selector: str) -> None:
        self.eval(f"document.querySelector({json.dumps(selector)}).click()")

    def screenshot(self, file: Path) -> None:
        """A PNG of what is in view."""
        file.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
