"""The test's side of libinject.so. page.h explains the fields."""

from __future__ import annotations

import contextlib
import ctypes
import enum
import mmap
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

BUILT = Path(__file__).parent  # ./dev copies what meson built to here.
ROLES = ("stint", "broker", "gateway", "helper")
PIDS = 32
NUMBER = ctypes.c_int64


class Kind(enum.IntEnum):
    NONE = 0
    ALLOCATION = 1
    OPENSSL = 2
    WRITE = 3
    DISK = 4
    PAUSE = 5
    RESET = 6
    GARBLE = 7


class Page(ctypes.Structure):
    _fields_ = [
        *[(name, NUMBER) for name in "fault roles at steps struck crashed wall_s elapsed_s".split()],
        ("pid_count", NUMBER),
        ("pids", NUMBER * PIDS),
        ("measuring", NUMBER),
        ("least_bytes", NUMBER * len(ROLES)),
        ("least_fds", NUMBER * len(ROLES)),
    ]


class Injector:
    """Steers the programs that are started with `env`, and all that they start outside the sandbox."""

    def __init__(self, folder: Path) -> None:
        file = folder / "inject.page"
        file.write_bytes(bytes(ctypes.sizeof(Page)))
        with file.open("r+b") as opened:
            self.page = Page.from_buffer(mmap.mmap(opened.fileno(), 0))
        library = BUILT / "libinject.so"
        assert library.exists(), f"{library} is missing; run the tests with ./dev"
        self.env = {
            "LD_PRELOAD": str(library),
            "INJECT_PAGE": str(file),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            # What glibc caches would count as in use, and so would the arena of each further thread.
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1",
        }

    def take_pids(self) -> list[int]:
        """Of the programs that have started since the last call."""
        pids = list(self.page.pids[: self.page.pid_count])
        self.page.pid_count = 0
        return pids

    @contextlib.contextmanager
    def armed(self, kind: Kind, role: str | None, at: int, on_pause: Callable[[], None]) -> Iterator[None]:
        """No role stands for all. At step 0 nothing strikes, and the steps are only counted."""
        page = self.page
        page.steps, page.struck, page.at = 0, 0, at
        page.roles = 1 << ROLES.index(role) if role else (1 << len(ROLES)) - 1
        page.fault = kind
        over = threading.Event()

        def attend() -> None:
            while not page.struck:
                if over.wait(0.002):
                    return
            on_pause()
            page.fault = Kind.NONE

        attendant = threading.Thread(target=attend if kind is Kind.PAUSE else None)
        attendant.start()
        try:
            yield
        finally:
            over.set()
            attendant.join()
            page.fault = Kind.NONE

    def least_held(self, work: Callable[[], None]) -> dict[str, tuple[int, int]]:
        """For each role that writes during `work`: the least bytes and descriptors that it holds."""
        unseen = 1 << 62
        self.page.least_bytes[:] = self.page.least_fds[:] = [unseen] * len(ROLES)
        self.page.measuring = 1
        work()
        self.page.measuring = 0
        held = zip(ROLES, self.page.least_bytes, self.page.least_fds)
        return {role: (size, fds) for role, size, fds in held if fds != unseen}
