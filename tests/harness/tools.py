"""Programs that `./dev tools` installs for the tests."""

import os
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("STINT_TEST_TOOLS", Path.home() / ".cache" / "stint-dev"))
BWRAP = os.environ.get("STINT_TEST_BWRAP", "bwrap")
SANITIZED = bool(os.environ.get("STINT_TEST_SANITIZED"))


def not_run(reason: str) -> None:
    """Names the test as not run. In CI that is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(f"not run: {reason}")


def tool(path: str) -> Path:
    """A file below STINT_TEST_TOOLS."""
    if not (TOOLS / path).exists():
        not_run(f"{TOOLS / path} is missing; `./dev tools` installs it, and needs micromamba for some")
    return TOOLS / path
