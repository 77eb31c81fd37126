"""A pytest plugin that shares the tests out between the two builds, and counts what each leaves out.

The mark `plain_only` is for a test whose time goes into another maker's program, and whose paths through
stint, if it has any, other tests take under the sanitizers.

With --sample, the plain round runs only a part of the files in SAMPLED. Their subject is logic that is the
same in both builds. The sandbox, the helper, the gateway's wire, the limits and the faults differ between
them, in linking, memory or pace, and so do not belong there.
"""

from collections import Counter
from fnmatch import fnmatch
from typing import Any

import pytest

from harness.tools import SANITIZED

SAMPLED = """
    api_rules approve_forge approve_rules audit_commands aws azure cloud cloud_keys completion gcp gh_*
    github_app gitlab help init init_github keys log log_* login octo_sts oidc policy policy_schema
    push_rules remote remote_cloud report report_page service_* static_provider
""".split()
NEVER_SAMPLED = {"service_http"}  # It bounds memory, which only the plain build shows.
ONE_IN = 4

PLAIN_ONLY, SANITIZED_ONLY = "plain only", "sanitized only"
REASONS = {PLAIN_ONLY: "it is marked plain_only", SANITIZED_ONLY: "it is left to the sanitized round"}


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--sample", action="store_true", help="leave some tests to the sanitized round")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "plain_only: runs against the plain build alone")


def _is_sampled(topic: str) -> bool:
    return topic not in NEVER_SAMPLED and any(fnmatch(topic, pattern) for pattern in SAMPLED)


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    seen: Counter[str] = Counter()
    for item in items:
        topic = item.path.stem.removeprefix("test_")
        if item.get_closest_marker("plain_only"):
            if SANITIZED:
                item.add_marker(pytest.mark.skip(REASONS[PLAIN_ONLY]))
        elif config.getoption("sample") and not SANITIZED and _is_sampled(topic):
            if seen[topic] % ONE_IN:
                item.add_marker(pytest.mark.skip(REASONS[SANITIZED_ONLY]))
            seen[topic] += 1


def pytest_report_teststatus(report: Any) -> tuple[str, str, str] | None:
    """Counted apart from the tests that could not run."""
    for status, reason in REASONS.items():
        if report.skipped and reason in str(report.longrepr):
            return status, "-", status.upper()
    return None
