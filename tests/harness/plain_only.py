"""A pytest plugin that leaves the tests marked `plain_only` out of the sanitized round, and counts them.

The mark is for a test whose time goes into another maker's program, and whose paths through stint, if it has
any, other tests take under the sanitizers.
"""

from typing import Any

import pytest

from harness.tools import SANITIZED

REASON = "it is marked plain_only"


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "plain_only: runs against the plain build alone")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    for item in items:
        if SANITIZED and item.get_closest_marker("plain_only"):
            item.add_marker(pytest.mark.skip(REASON))


def pytest_report_teststatus(report: Any) -> tuple[str, str, str] | None:
    """Counted apart from the tests that could not run."""
    return ("plain only", "p", "PLAIN ONLY") if report.skipped and REASON in str(report.longrepr) else None
