"""Searches the memory of processes for a token. They forbid inspection, so this takes root."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator
from pathlib import Path

from harness.processes import descendants

PIECE = 16
# Beyond this, a mapping is a sanitizer's shadow.
MAPPING_MOST = 1 << 30


def pieces(token: str) -> set[bytes]:
    """Any 31 bytes in a row of the token's random part hold one, plain or as a part of some base64."""
    secret = token.rpartition("dummy-")[2].encode()
    forms = [secret, *(base64.b64encode(secret[skip:])[:-4] for skip in range(3))]
    return {form[at:][:PIECE] for form in forms for at in range(0, len(form) - PIECE + 1, PIECE)}


def _mappings(pid: int) -> Iterator[tuple[str, bytes]]:
    """Those that can be written, and have pages."""
    heading: list[str] = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
            words = line.split()
            if not words[0].endswith(":"):
                heading = words
            elif words[0] == "Rss:" and words[1] != "0" and heading[1].startswith("rw"):
                start, end = (int(address, 16) for address in heading[0].split("-"))
                if end - start <= MAPPING_MOST:
                    yield " ".join(heading[5:]) or "anonymous", os.pread(memory.fileno(), end - start, start)


def _files_in_memory(pid: int) -> Iterator[tuple[str, bytes]]:
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        if (name := os.readlink(fd)).startswith("/memfd:"):
            yield name, fd.read_bytes()


def _search(pid: int, wanted: set[bytes]) -> set[str]:
    name = Path(f"/proc/{pid}/comm").read_text().strip()
    found = set()
    for place, content in (*_mappings(pid), *_files_in_memory(pid)):
        used = content.replace(bytes(4096), b"")
        if any(piece in used for piece in wanted):
            found.add(f"{name}: {place}")
    return found


def copies(leader: int, token: str) -> set[str]:
    """Where a process and its descendants have any of the token, as "PROCESS: PLACE"."""
    for _ in range(100):
        try:
            return {place for pid in (leader, *descendants(leader)) for place in _search(pid, pieces(token))}
        except OSError as error:
            passing = error  # A process, a mapping or a descriptor went away meanwhile.
    raise passing
