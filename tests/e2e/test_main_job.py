"""A scrubbed launch, a token for one repository, and every issuance on record."""

import hashlib
import re

import pytest

from harness.commands import PUSH
from standins.forge import Forge


def test_fetch_and_push_work_on_one_token_that_is_logged_and_revoked(world, forge, repo):
    assert world.outside("git", "fetch", env={**forge.client_env, "GIT_TERMINAL_PROMPT": "0"}).returncode != 0
    repo.commit({"upstream": "new"})

    done = world.sh(f"git pull -q --ff-only && {PUSH}", check=True)

    assert (world.workspace / "upstream").exists()
    assert repo.ref("refs/heads/agent/x") == world.git("rev-parse", "HEAD")
    (token,) = forge.tokens
    assert list(token.repositories) == ["acme/api"] and token.revoked
    assert token.permissions == {"contents": "write", "metadata": "read"}

    others = "egress", "exec", "change", "changes"
    start, issue, revoke, end = [record for record in world.log() if record["event"] not in others]
    assert (start["event"], start["repos"]) == ("run.start", ["forge.test/acme/api"])
    assert (issue["provider"], issue["repo"], issue["permissions"]) == (
        "github",
        "acme/api",
        {"contents": "write"},
    )
    assert issue["rule"].endswith("grants[0]") and issue["requester"]["via"] == "git-credential"
    assert issue["token_sha256"] == revoke["token_sha256"] == hashlib.sha256(token.value.encode()).hexdigest()
    assert (revoke["outcome"], end["event"], end["status"]) == ("revoked", "run.end", 0)

    first, last = done.stderr.splitlines()
    assert re.fullmatch(
        r"stint: withheld \d+ variables?, your home, .*; can borrow acme/api from github "
        r"\(contents write; 15m, then up to 5m to finish\)",
        first,
    )
    assert last == f"stint: issued 1 token, revoked 1, refused 0; run {start['run']}"


def test_nothing_is_minted_before_first_use(world, forge, repo):
    world.sh("git status && git log", check=True)
    assert forge.requests == []


def test_no_token_or_key_reaches_the_disk_or_the_output(world, forge, repo):
    done = world.sh(PUSH, check=True)
    secret = forge.tokens[0].value[-40:]
    files = [path for path in world.root.rglob("*") if path.is_file()]
    assert world.log_file in files
    assert [path for path in files if secret.encode() in path.read_bytes()] == []
    assert secret not in done.stdout + done.stderr


def test_another_repository_is_refused_although_the_grant_covers_it(world, forge, repo):
    other = forge.add_repo("acme/payroll")
    done = world.run("git", "clone", other.url, "/tmp/loot")
    assert done.returncode == 128
    assert "no credential for forge.test/acme/payroll: this run is for forge.test/acme/api" in done.stderr
    assert "refused 1 (acme/payroll)" in done.stderr
    assert [record["repo"] for record in world.log("deny")] == ["acme/payroll"]
    assert forge.tokens == []

    world.run("git", "clone", other.url, "/tmp/loot", flags=["--repo", "acme/payroll"], check=True)


@pytest.mark.parametrize(
    "url",
    [
        "git@forge.test:acme/api.git",
        "ssh://git@forge.test/acme/api.git",
        "https://forge.test/ACME/Api",
        "https://forge.test/acme/api.git/",
    ],
)
def test_every_spelling_of_the_remote_works_and_stays_as_it_is(world, repo, url):
    world.git("remote", "set-url", "origin", url)
    world.sh(PUSH, check=True)
    assert repo.ref("refs/heads/agent/x")
    assert world.git("config", "remote.origin.url") == url


def test_the_users_own_helper_neither_answers_nor_stores(world, forge, repo):
    world.write(".gitconfig", "[credential]\n\thelper = store\n")
    store = world.write(".git-credentials", f"https://me:{forge.personal_token().value}@forge.test\n")
    world.git("fetch", env={k: v for k, v in forge.client_env.items() if k != "GIT_CONFIG_GLOBAL"})
    before = store.read_text()

    done = world.sh(f"{PUSH} && ls -A ~", check=True)
    assert len(world.log("issue")) == 1
    assert ".git-credentials" not in done.stdout and store.read_text() == before


@pytest.mark.parametrize(
    "host, api",
    [
        ("github.com", ("api.github.com", "/repos")),
        ("acme.ghe.com", ("api.acme.ghe.com", "/repos")),
        ("git.example.test", ("git.example.test", "/api/v3/repos")),
    ],
)
def test_the_api_address_follows_from_the_host(world, host, api):
    with Forge(host=host) as forge:
        world.use_forge(forge)
        world.checkout(forge)
        world.sh(PUSH, check=True)
        (lookup,) = forge.requests_to("installation")
        assert (lookup.host, lookup.path) == (api[0], f"{api[1]}/acme/api/installation")


def test_a_grant_is_read_only_unless_it_says_more(world, forge, repo):
    world.use_forge(forge, permissions=None)
    done = world.sh(f"git fetch && echo fetched && {PUSH}")
    assert done.stdout == "fetched\n" and done.returncode != 0
    assert forge.requests_to("mint")[0].json() == {
        "repositories": ["api"],
        "permissions": {"contents": "read"},
    }


def test_also_read_gets_a_read_only_token_of_its_own(world, forge, repo):
    library = forge.add_repo("acme/lib")
    world.use_forge(forge, also_read=["acme/lib"])
    done = world.sh(
        f"git fetch && git clone -q {library.url} /tmp/lib && cd /tmp/lib && echo cloned && {PUSH}"
    )
    assert done.stdout == "cloned\n" and done.returncode != 0
    assert [(list(token.repositories), token.permissions["contents"]) for token in forge.tokens] == [
        (["acme/api"], "write"),
        (["acme/lib"], "read"),
    ]


@pytest.mark.parametrize(
    "pattern", ["acme/ap", "acme/api-*", "cme/api", "acme-corp/*", "other.test/acme/api"]
)
def test_a_grant_matches_whole_names_only(world, forge, repo, pattern):
    world.use_forge(forge, repos=[pattern])
    done = world.run("git", "fetch")
    assert done.returncode != 0 and forge.tokens == []
    assert "nothing to borrow (no grant covers forge.test/acme/api)" in done.stderr


def test_an_empty_list_of_repositories_grants_nothing(world, forge, repo):
    world.use_forge(forge, repos=[])
    assert world.run("git", "fetch").returncode != 0 and forge.tokens == []


def test_the_first_grant_that_matches_applies(world, forge, repo):
    grant = {"provider": "github", "deliver": "token"}
    world.policy(
        grants=[
            {**grant, "repos": ["acme/web"], "permissions": {"issues": "write"}},
            {**grant, "repos": ["acme/a*"]},
            {**grant, "repos": ["*/*"], "permissions": {"contents": "write"}},
        ]
    )
    world.run("git", "fetch", check=True)
    (issue,) = world.log("issue")
    assert issue["permissions"] == {"contents": "read"} and issue["rule"].endswith("grants[1]")
