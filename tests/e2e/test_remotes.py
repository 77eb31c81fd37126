"""However a checkout names its repositories, the run is for the right ones."""

import pytest


@pytest.mark.parametrize(
    "url, files",
    [
        (
            "git@work:acme/api.git",
            {".ssh/config": "Host *\n  User git\nHost home work\n  HostName forge.test\n"},
        ),
        (
            "work:acme/api",
            {".ssh/config": "Include conf.d/*\n", ".ssh/conf.d/a": "Host=w*\nhostname=forge.test\n"},
        ),
        (
            "ssh://git@work:2222/acme/api.git",
            {".ssh/config": "Host work\nHostName forge.test\nHostName other.test\n"},
        ),
        ("git@forge:acme/api", {".ssh/config": "Host f*\nHostName %h.test\n"}),
        ("corp:api", {".gitconfig": '[url "https://forge.test/acme/"]\ninsteadOf = corp:\n'}),
        ("corp:acme/api", {".gitconfig": '[url "git@forge.test:"]\ninsteadOf = corp:\n'}),
        (
            "https://forge.test/acme/api",
            {".gitconfig": '[url "git@forge.test:"]\ninsteadOf = https://forge.test/\n'},
        ),
        (
            "https://forge.test/acme/api",
            {".gitconfig": '[url "git@forge.test:"]\npushInsteadOf = https://forge.test/\n'},
        ),
    ],
)
def test_a_remote_spelled_through_an_alias_or_a_rewrite(world, repo, url, files):
    for path, content in files.items():
        world.write(path, content)
    world.git("remote", "set-url", "origin", url)
    world.sh("git fetch && git push -q origin HEAD:refs/heads/agent/x", check=True)
    assert repo.ref("refs/heads/agent/x") and world.log("run.start")[0]["repos"] == ["forge.test/acme/api"]


@pytest.mark.parametrize("covered", [True, False])
def test_a_forks_upstream_is_read_only_and_needs_a_grant(world, forge, covered):
    world.use_forge(forge, repos=["me/*", "acme/*"] if covered else ["me/*"])
    world.checkout(forge, "me/api")
    upstream = forge.add_repo("acme/api")
    world.git("remote", "add", "upstream", upstream.url)
    session = world.session()
    assert (session.sh("git fetch upstream").returncode == 0) == covered
    assert session.sh("git push upstream HEAD:refs/heads/agent/x").returncode != 0
    session.sh("git push origin HEAD:refs/heads/agent/x", check=True)


def test_an_upstream_added_later_is_not_taken_unasked(world, forge, repo):
    other = forge.add_repo("acme/payroll")
    world.run("true", check=True)
    world.git("remote", "add", "upstream", other.url)
    assert "upstream (forge.test/acme/payroll) is not pinned" in world.run("git", "fetch", "upstream").stderr
    assert forge.tokens == []
    world.stint("pin", check=True)
    world.run("git", "fetch", "upstream", check=True)


def test_several_repositories_get_a_token_each(world, forge):
    world.use_forge(forge)
    one, two = forge.add_repo("acme/one"), forge.add_repo("acme/two")
    world.sh(
        f"git ls-remote {one.url} && git ls-remote {two.url}",
        flags=["--repo", "acme/one", "--repo", two.url],
        check=True,
    )
    assert [list(token.repositories) for token in forge.tokens] == [["acme/one"], ["acme/two"]]


def test_an_ssh_remote_works_in_a_shell_that_turns_the_system_config_off(world, forge, repo):
    """As Gemini's does, which also empties the list of helpers."""
    world.use_forge(forge, deliver=None)
    world.git("remote", "set-url", "origin", "git@forge.test:acme/api.git")
    world.sh("GIT_CONFIG_NOSYSTEM=1 git -c credential.helper= ls-remote", check=True)
