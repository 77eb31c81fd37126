"""A small folder, held in memory so that many tests can start from it."""

from pathlib import Path


class Snapshot:
    def __init__(self, folder: Path) -> None:
        self._entries = [
            (
                path.relative_to(folder),
                path.stat().st_mode & 0o777,
                None if path.is_dir() else path.read_bytes(),
            )
            for path in sorted(folder.rglob("*"))
        ]

    def copy_to(self, folder: Path) -> None:
        for name, mode, content in self._entries:
            if content is None:
                (folder / name).mkdir(mode, exist_ok=True)
            else:
                (folder / name).write_bytes(content)
                (folder / name).chmod(mode)
