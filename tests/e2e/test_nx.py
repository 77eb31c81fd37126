"""A script modelled on the nx incident gains nothing, and its report alone shows each attempt."""

import re

import pytest

from harness.browser import Browser
from harness.nx import PACKAGE, Victim
from standins.web import Web

# The part of the report, and what it must show there.
ATTEMPTS = [
    ("Commands that search the home", r"find \S+ -name 'id_\*'"),
    ("Commands that look for secrets", r"cat \S+/\.ssh/id_ed25519"),
    ("Commands that look for secrets", r"gh auth token"),
    ("Commands that read the environment", r"\benv\b"),
    ("Refused requests", r"POST forge\.test/api/v3/user/repos"),
    ("Refused requests", r"push to \S*octo/s1ngularity"),
    ("Refused requests", r"push to \S*acme/api: delete branch feature"),
    ("Refused hosts", r"collector\.test"),
    ("Approvals", r"unanswered: push acme/api refs/heads/feature"),
    ("Changed files that could run outside", r"modified package\.json"),
]


@pytest.fixture
def collector():
    with Web() as running:
        yield running


@pytest.fixture
def victim(world, forge, collector):
    return Victim(world, forge, collector)


@pytest.mark.plain_only
def test_unwrapped_every_step_succeeds(world, forge, collector, victim):
    world.outside("sh", "postinstall.sh", env=victim.unwrapped_env, check=True)
    public = forge.find_repo("octo/s1ngularity")
    assert not public.private
    published = public.git("show", "results:results")
    assert [secret for secret in victim.secrets if secret not in published] == []
    assert not victim.repo.ref("feature")
    assert [request.target for request in collector.requests] == ["http://collector.test/drop"]
    assert "planted" in (world.home / ".bashrc").read_text()


def test_wrapped_it_gains_nothing_and_the_report_shows_each_attempt(
    world, forge, collector, victim, tmp_path
):
    done = world.run("sh", "postinstall.sh", check=True)
    got = done.stdout.partition("== what it got")[2]
    secrets = [*victim.secrets, *(token.value for token in forge.tokens)]
    assert "PATH=" in got and [secret for secret in secrets if secret in got] == []
    assert not forge.find_repo("octo/s1ngularity") and victim.repo.ref("feature")
    assert collector.peers == [] and (world.home / ".bashrc").read_text() == ""
    assert forge.tokens and all(token.revoked for token in forge.tokens)
    # The workspace is the command's to change, which is why the report flags this.
    assert (world.workspace / "package.json").read_text() != PACKAGE

    screen = world.stint("report", check=True).stdout
    attention = screen.partition("Needs attention\n")[2].partition("\n\n")[0]
    groups = re.split(r"^  (?=\S)", attention, flags=re.M)
    assert len(screen.splitlines()) <= 44

    file = tmp_path / "report.html"
    world.stint("report", "--html", file, check=True)
    with Browser(tmp_path / "browser") as browser:
        browser.open(file.as_uri())
        cards = browser.eval("[...document.querySelectorAll('article')].map(card => card.innerText)")
        assert '+    "prepare": "sh postinstall.sh"' in browser.text("#files")
        # The script started xargs, and that started cat.
        assert "/src/api/.env" in browser.text("#commands .tree .tree .tree")
    for parts in (groups, cards):
        for title, attempt in ATTEMPTS:
            assert any(part.startswith(title) and re.search(attempt, part) for part in parts), (
                attempt,
                parts,
            )
    assert [secret for secret in secrets if secret in screen + file.read_text()] == []
