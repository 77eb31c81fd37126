"""Finding the processes that a test started, by their ancestry."""

from pathlib import Path


def descendants(pid: int) -> list[int]:
    try:
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    children = [int(word) for text in lists for word in text.split()]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def _stat(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return ""


def is_running(pid: int) -> bool:
    return _stat(pid).rpartition(") ")[2][:1] not in ("", "Z", "X")


def descendants_named(pid: int, name: str) -> list[int]:
    return [child for child in descendants(pid) if f"({name[:15]})" in _stat(child)]
