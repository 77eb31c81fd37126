"""usage: python3 -m standins.cut_openapi SOURCE TARGET

Cuts the operations that the forge serves out of GitHub's description, which is too large for tests to load.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .forge.call import Site
from .forge.routes import ROUTES
from .openapi import BASIC_ERROR, follow

Operation = tuple[str, str]


def references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from references(child)


def cut(source: Any, operations: set[Operation]) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    for path, method in sorted(operations):
        if method not in source["paths"].get(path, {}):
            sys.exit(f"GitHub's description has no {method.upper()} {path}: spell the route as it does")
        paths.setdefault(path, {})[method] = source["paths"][path][method]

    components: dict[str, Any] = {}
    pending = list(references([paths, BASIC_ERROR]))
    while pending:
        reference = pending.pop()
        _, _, kind, name = reference.split("/")
        if name not in components.setdefault(kind, {}):
            components[kind][name] = follow(source, reference)
            pending.extend(references(components[kind][name]))
    return {"openapi": source["openapi"], "info": source["info"], "paths": paths, "components": components}


def operations_in(target: Path) -> set[Operation]:
    paths = json.loads(target.read_text())["paths"]
    return {(path, method) for path, methods in paths.items() for method in methods}


def main(source: Path, target: Path) -> None:
    wanted = {(route.path, route.method.lower()) for route in ROUTES
              if route.site is Site.REST and not route.abridged}
    # Checkouts with different routes share the target, so it only grows, and is replaced in one step.
    is_current = target.exists() and target.stat().st_mtime >= source.stat().st_ctime
    present = operations_in(target) if is_current else set()
    if wanted <= present:
        return
    draft = target.with_suffix(".new")
    draft.write_text(json.dumps(cut(json.loads(source.read_text()), wanted | present)))
    draft.replace(target)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
