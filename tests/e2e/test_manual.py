"""The manual's policies load, its links lead somewhere, and the demo does what it says."""

import re
from pathlib import Path

import pytest

from harness import BIN

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
POLICIES = [
    block for page in PAGES for block in re.findall(r"```yaml\n(version: 1\n.*?)```", page.read_text(), re.S)
]


@pytest.mark.parametrize("policy", POLICIES, ids=range(len(POLICIES)))
def test_a_policy_in_the_manual_loads(world, policy):
    world.write(world.policy_file, policy)
    assert "there is no log yet" in world.stint("log", check=True).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(((?:docs/)?\w+\.md)?(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.M)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]


def test_the_demo(world):
    done = world.outside(
        "python3", "-B", "-m", "demo", cwd=TOP / "tests", env={"STINT_TEST_BIN": str(BIN)}, check=True
    )
    assert done.stdout.count("[remote rejected]") == 2 and "in one chain" in done.stdout
