"""Each claim in docs/security.md names its tests, and each of those exists."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness.manual import DOCS

PAGE = (DOCS / "security.md").read_text()
# Every other section holds claims, and so does any new one.
ADMISSIONS = ["What is shared", "What is evidence, and no guard", "What a breach yields"]
SECTION = "## What holds\n\nIt cannot:\n\n- **Do this.** A guard.\n"


def defined_tests():
    """In pytest's files and in check's."""
    tests = Path(__file__).parents[1]
    source = "".join(file.read_text() for kind in ("py", "c") for file in tests.rglob(f"test_*.{kind}"))
    return Counter(re.findall(r"^(?:def (?=test_)|START_TEST\()(\w+)", source, re.M))


def faults_of(page, defined):
    """A claim is an item of a list, with an item below it for each test. A line with a colon may lead in."""
    named = {*re.findall(r"^  - `(.*)`$", page, re.M), *re.findall(r"`(test_[^`]+)`", page)}
    faults = [f"{defined[name]} tests are named {name}" for name in sorted(named) if defined[name] != 1]
    for section in re.split("^## ", page, flags=re.M)[1:]:
        heading, _, text = section.partition("\n")
        for claim in re.split(r"\n\n|\n(?=- )", "" if heading in ADMISSIONS else text.strip()):
            leads_in = not claim or (claim.endswith(":") and not claim.startswith("- "))
            if not leads_in and not re.search(r"^  - `\w+`$", claim, re.M):
                faults.append(f"no test for {claim.splitlines()[0]}")
    return faults


def test_each_claim_names_a_test_that_exists():
    assert faults_of(PAGE, defined_tests()) == []
    assert set(ADMISSIONS) < set(re.findall("^## (.*)", PAGE, re.M))


@pytest.mark.parametrize(
    "page, fault",
    [
        (SECTION, "no test for - **Do this.** A guard."),
        (SECTION + "  - `test_one`\n\nNor that.\n", "no test for Nor that."),
        (SECTION + "  - `test_one`\n  - `test_gone`\n", "0 tests are named test_gone"),
        (SECTION + "  - `test_twin`\n", "2 tests are named test_twin"),
        ("## What is shared\n\nSee `test_one*`.\n", "0 tests are named test_one*"),
    ],
)
def test_a_claim_without_its_test_is_found(page, fault):
    assert faults_of(page, Counter(test_one=1, test_twin=2)) == [fault]
