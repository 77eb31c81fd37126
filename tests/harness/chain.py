"""Writing and rewriting the log's chain, as a person with the file could."""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .world import World

FIRST_PREV = "0" * 64
DAY_S = 86400


def chained(records: Iterable[Mapping[str, Any]], after: str | None = None) -> Iterator[str]:
    """The records' lines, numbered and linked so as to follow the line `after`."""
    seq = json.loads(after)["seq"] if after else 0
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    for record in records:
        seq += 1
        prev = hashlib.sha256(after.rstrip("\n").encode()).hexdigest() if after else FIRST_PREV
        stamps = {"v": 1, "seq": seq, "time": now, "prev": prev, "run": "f" * 16}
        whole = {**stamps, **record, "seq": seq, "prev": prev}
        after = json.dumps(whole, separators=(",", ":"), ensure_ascii=False) + "\n"
        yield after


def folder(world: World) -> Path:
    return world.log_file.with_name(world.log_file.name + ".d")


def rotated(world: World) -> list[Path]:
    return sorted(folder(world).glob("*.jsonl"))


def all_lines(world: World) -> list[str]:
    files = [file for file in (*rotated(world), world.log_file) if file.exists()]
    return [line.decode() for file in files for line in file.read_bytes().splitlines(keepends=True)]


def append(world: World, *records: Mapping[str, Any]) -> None:
    world.log_file.parent.mkdir(parents=True, exist_ok=True)
    lines = all_lines(world)
    with world.log_file.open("a", encoding="utf-8") as log:
        log.writelines(chained(records, lines[-1] if lines else None))


def age(*files: Path, days: float) -> None:
    for file in files:
        then = file.stat().st_mtime - days * DAY_S
        os.utime(file, (then, then))
