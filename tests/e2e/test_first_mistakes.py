"""A new user's slips get a message that leads on, and none of them is taken in silence."""

import pytest

from harness import BIN
from harness.helps import SHARE, help_of

POLICY = """\
version: 1
providers:
  github: {type: github-app, app_id: 1, key: "file:app.pem"}
grants:
  - provider: github
    repos: ["acme/api"]
    permissions: {contents: write}
    also_read: ["acme/lib"]
    ttl: 15m
"""
REMOTE = POLICY.replace('github-app, app_id: 1, key: "file:app.pem"', 'remote, url: "https://sts.test"')


def load(world, text):
    world.write(world.policy_file, text)
    return world.stint("log")


@pytest.mark.parametrize("policy", [POLICY, REMOTE], ids=["app", "remote"])
@pytest.mark.parametrize(
    "right, wrong, line, cause",
    [
        ("contents", "content", 7, "did you mean contents?"),
        ("contents", "pull-requests", 7, "did you mean pull_requests?"),
        ("acme/api", "https://github.com/acme/api/tree/main", 6, "has more than OWNER/NAME"),
        ("acme/lib", "https://github.com/acme/lib/pull/7", 8, "has more than OWNER/NAME"),
        ('lib"', "lib\u201d", 8, "with a straight quote"),
        ("ttl: ", "ttl:", 9, "a blank after the colon"),
    ],
)
def test_a_slip_in_a_grant_is_named_with_its_line(world, policy, right, wrong, line, cause):
    assert load(world, policy).returncode == 0
    done = load(world, policy.replace(right, wrong))
    assert done.returncode == 1 and f"config.yaml:{line}: " in done.stderr and cause in done.stderr


def test_a_permission_that_stint_does_not_know_is_the_forges_to_judge(world):
    for name in ("pages", "packages", "attestations", "discussions", "secrets", "made_next_year"):
        assert load(world, POLICY.replace("contents", name)).returncode == 0, name


def test_a_policy_saved_as_yml_is_not_passed_over(world):
    world.write(world.policy_file.with_suffix(".yml"), "version: 1\n")
    done = world.run("true")
    assert done.returncode == 125 and "config.yml would not be read; rename it to config.yaml" in done.stderr
    assert world.stint("doctor").returncode == 1
    world.policy()
    world.run("true", check=True)


def test_a_program_in_place_of_a_command_leads_to_run(world):
    done = world.stint("git", "push")
    assert done.returncode == 2 and "try `stint run -- git`" in done.stderr


def test_help_takes_a_command_of_two_words(world):
    assert world.stint("help", "init", "github", check=True).stdout == help_of("init github")
    assert world.stint("help", "run", "true", check=True).stdout == help_of("")


def test_the_helpers_help_has_an_example(world):
    assert "Example: git config" in world.outside(BIN / "git-credential-stint", "--help", check=True).stdout


def test_the_first_man_page_leads_to_the_others():
    assert "stint-run" in (SHARE / "man/man1/stint.1").read_text().replace("\\-", "-")


def test_the_helper_with_no_policy_names_the_first_step(world):
    assert "`stint init github`" in world.stint("init", "git").stderr


def test_signing_in_with_no_keyring_names_the_other_ways(world):
    world.write(world.policy_file, REMOTE)
    done = world.stint("login", env={"DBUS_SESSION_BUS_ADDRESS": f"unix:path={world.root}/none"})
    assert done.returncode == 1 and "give the provider an `identity` or a `certificate`" in done.stderr


def test_a_mistyped_type_gets_a_suggestion(world):
    assert "did you mean github-app?" in load(world, POLICY.replace("github-app", "github_app")).stderr
