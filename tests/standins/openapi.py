"""Checks replies against GitHub's OpenAPI description, as ./dev has cut it."""

import functools
import json
import os
import re
from pathlib import Path
from typing import Any

import jsonschema

# The description leaves out, for most operations, the refusals that any of them can meet.
GENERAL_REFUSALS = (400, 401, 403, 415)
BASIC_ERROR = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/basic-error"}}}}

FORMATS = jsonschema.FormatChecker(formats=())
FORMATS.checks("date-time")(
    lambda value: not isinstance(value, str) or re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", value)
)


def follow(document: Any, reference: str) -> Any:
    for key in reference.split("/")[1:]:
        document = document[key]
    return document


def _allow_nulls(node: dict[str, Any]) -> dict[str, Any]:
    """Says OpenAPI 3.0's `nullable` in JSON Schema's words."""
    if node.get("nullable") is not True:
        return node
    return {"anyOf": [{"type": "null"}, node]}


class Description:
    def __init__(self, path: Path) -> None:
        self._document = json.loads(path.read_text(), object_hook=_allow_nulls)

    def mismatches(self, method: str, template: str, status: int, body: bytes) -> list[str]:
        """How a reply to an operation differs from the description."""
        operation = self._document["paths"].get(template, {}).get(method.lower())
        if operation is None:
            return ["the description has no such operation; if the route is new, run ./dev tools"]
        reply = operation["responses"].get(str(status), BASIC_ERROR if status in GENERAL_REFUSALS else None)
        if reply is None:
            return ["the description has no such status"]
        if "$ref" in reply:
            reply = follow(self._document, reply["$ref"])
        if "content" not in reply:
            return ["the description has no body here"] if body else []
        try:
            instance = json.loads(body)
        except ValueError:
            return ["the body is not JSON"]
        schema = reply["content"]["application/json"]["schema"] | {"components": self._document["components"]}
        errors = jsonschema.Draft4Validator(schema, format_checker=FORMATS).iter_errors(instance)
        return [f"at /{'/'.join(map(str, error.absolute_path))}: {error.message[:200]}" for error in errors]


@functools.lru_cache(maxsize=None)
def github() -> Description:
    folder = os.environ.get("STINT_TEST_TOOLS")
    if not folder:
        raise RuntimeError("STINT_TEST_TOOLS is not set: run the tests with ./dev e2e")
    path = Path(folder, "github-openapi.json")
    if not path.exists():
        raise RuntimeError(f"{path} is missing: run ./dev tools")
    return Description(path)
