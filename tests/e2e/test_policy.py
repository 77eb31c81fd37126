"""A policy is read whole or not at all, and an error names file, line, key and remedy, never a value."""

import json
import re

import pytest

APP = "version: 1\nproviders:\n  github: {type: github-app, app_id: 1, key: 'keyring:app'}\n"
GRANT = APP + "grants:\n  - provider: github\n    repos: [acme/*]\n    deliver: token\n"
LEAK = "dummy-4f9a"


@pytest.mark.parametrize(
    "text, place, remedy",
    [
        ("", ":1", 'start it with "version: 1"'),
        ("owner: me\n", ":1: version", "is missing"),
        ("version: 2\n", ":1: version", "write 1"),
        ("version: 1\nnetwrok: {}\n", ":2: netwrok", "did you mean network?"),
        (f"version: 1\n{LEAK}: x\n", ":2: (key)", "the keys here are"),
        ("version: 1\nowner: a\nowner: b\n", ":3: owner", "given twice"),
        (f"version: 1\nowner: !!str {LEAK}\n", ":2", "tags (!) are not allowed"),
        (f"version: 1\nowner: &a {LEAK}\n", ":2", "anchors (&)"),
        ("version: 1\nnetwork:\n  allow: [*.example.test]\n", ":3", "starts with * in quotes"),
        ("version: 1\n---\nversion: 1\n", ":3", "second document"),
        ("version: 1\nnetwork:\n\tallow: []\n", ":3", "spaces, not tabs"),
        (f'version: 1\nowner: "{LEAK}\n', ":2", "with a straight quote"),
        ("version: 1\nowner: " + "[" * 99, ":2", "nested too deeply"),
        ('version: 1\nowner: "a\\0b"\n', ":2", "holds a NUL"),
        (
            f"version: 1\nnetwork:\n  allow:\n  - a.test\n  - https://{LEAK}/\n",
            ":5: network.allow[1]",
            "no scheme or path",
        ),
        ("version: 1\nnetwork: {allow: ['*']}\n", ":2: network.allow[0]", "network.allow_any"),
        ("version: 1\nnetwork:\n  allow: [\u201ca.test\u201d]\n", ":3: network.allow[0]", "curly quotes"),
        (
            f"version: 1\nnetwork: {{proxy: 'socks5://me:{LEAK}@p.test'}}\n",
            ":2: network.proxy",
            "http://HOST:PORT",
        ),
        (f"version: 1\nsandbox:\n  env: [A={LEAK}]\n", ":3: sandbox.env[0]", "name alone"),
        ("version: 1\napprove: {confirm: [read]}\n", ":2: approve.confirm[0]", "mint, push or api-write"),
        (APP.replace("keyring:app", LEAK), ":3: providers.github.key", "where the secret is, not the secret"),
        (APP.replace("github-app", LEAK), ":3: providers.github.type", "github-app"),
        (
            APP.replace("app_id: 1, ", ""),
            ":3: providers.github.app_id",
            "exactly one of app_id and client_id",
        ),
        (APP.replace("}", f", api_url: 'http://{LEAK}'}}"), ":3: providers.github.api_url", "https://"),
        (
            GRANT.replace("provider: github", f"provider: {LEAK}"),
            ":5: grants[0].provider",
            "names no provider",
        ),
        (GRANT.replace("    repos: [acme/*]\n", ""), ":5: grants[0].repos", "is missing"),
        (GRANT.replace("acme/*", f"'acme/({LEAK}|b)'"), ":6: grants[0].repos[0]", "OWNER/NAME"),
        (GRANT + "    permissions: {}\n", ":8: grants[0].permissions", "GitHub reads as all of them"),
        (
            GRANT + f"    permissions: {{contents: {LEAK}}}\n",
            ":8: grants[0].permissions.contents",
            "read, write",
        ),
        (GRANT + "    ttl: 2h\n", ":8: grants[0].ttl", "1h or less"),
        (GRANT + "    ttl: 0s\n", ":8: grants[0].ttl", "from 1s to"),
        (GRANT + "    ttl: 9000h\n", ":8: grants[0].ttl", "to 366 days"),
        (GRANT + f"    also_read: [acme/{'a' * 251}]\n", ":8: grants[0].also_read[0]", "up to 255 bytes"),
        (f"version: 1\nnetwork: {{allow: [{'a.' * 125}test]}}\n", ":2: network.allow[0]", "up to 253 bytes"),
        (GRANT + "    ttl: 15 minutes\n", ":8: grants[0].ttl", "such as 90s, 15m or 1h30m"),
        (GRANT + "    tll: 15m\n", ":8: grants[0].tll", "did you mean ttl?"),
        ("```yaml\nversion: 1\n```\n", ":1", "Markdown fence"),
        ("version:\u00a01\nowner: me\n", ":1", "no-break or invisible space"),
        ("version: 1\nsandbox:\n\u00a0\u00a0hide: [a]\n", ":3", "no-break or invisible space"),
        ("version: 1\nsandbox:\n  hide: secrets/**\u200b\n", ":3", "no-break or invisible space"),
        ("version: 1\nsandbox:\n  hide:\n    \u2013 secrets\n", ":4", "with a hyphen"),
        ("version: 1\nsandbox:\n  hide: \u201dsecrets\u201d\n", ":3: sandbox.hide[0]", "curly quotes"),
        ("version: 1\nsandbox:\n  hide: \u2018secrets\u2019\n", ":3: sandbox.hide[0]", "curly quotes"),
        ("version: 1\n\u201cowner\u201d: me\n", ":2: (key)", "curly quotes"),
        ("version: 1\nowner: \u201cteam: platform\u201d\n", ":2", "curly quotes"),
        ("version: 1\n\n# Zo\u00eb's\n".encode("latin-1"), ":3", "save the file as UTF-8"),
        ("version: 1\n".encode("utf-16-le"), ":1", "save the file as UTF-8"),
        ("version: 1\nnetwork:\n\tallow: []\n".encode("utf-16"), ":3", "spaces, not tabs"),
    ],
    ids=range(48),
)
def test_a_faulty_policy_stops_the_run(world, text, place, remedy):
    world.write(world.policy_file, text)
    done = world.run("echo")
    assert (done.returncode, done.stdout) == (125, "")
    assert done.stderr.startswith(f"stint: {world.policy_file}{place}: ") and remedy in done.stderr
    assert LEAK not in done.stderr


CLEAN = GRANT.replace("acme/*", "acme/api") + "    ttl: 15m\naudit:\n  checkpoint_every: 90m\n"
SAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16-le": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "tabs-between-words": CLEAN.replace("ttl: 15m", "ttl:\t15m\t# a comment\t"),
    "curly-quotes-in-a-comment": CLEAN + "# \u201cquoted\u201d\u00a0text\n",
    "no-last-newline": CLEAN.rstrip(),
    "seconds": CLEAN.replace("15m", "900s"),
    "hours-and-minutes": CLEAN.replace("90m", "1h30m"),
    "https-url": CLEAN.replace("acme/api", "https://github.com/acme/api.git"),
    "ssh-url": CLEAN.replace("acme/api", "'git@github.com:acme/api.git'"),
    "another-case": CLEAN.replace("acme/api", "Acme/API"),
    "one-value-for-a-list": CLEAN.replace("[acme/api]", "acme/api"),
    "one-grant-for-a-list": CLEAN.replace("  - provider", "    provider"),
}


def meaning(world, text):
    world.write(world.policy_file, text)
    said = world.run("true", flags=["--repo", "acme/api"], check=True).stderr
    policy = json.loads(world.stint("log", "policy", check=True).stdout)
    policy = policy.get("policy", policy)
    return re.search("can borrow .*", said)[0], policy["audit"]["checkpoint_every"]


@pytest.mark.parametrize("name", SAVED)
def test_a_policy_means_the_same_however_it_was_saved(world, name):
    loan, interval = meaning(world, SAVED[name])
    assert loan.startswith("can borrow acme/api from github (contents read; 15m,") and interval == 5400


KEYS_SAVED = {
    "bom": lambda pem: "\ufeff" + pem,
    "utf-16-be": lambda pem: ("\ufeff" + pem).encode("utf-16-be"),
    "indented-with-tabs": lambda pem: "\t" + pem.replace("\n", "\n\t"),
    "in-curly-quotes": lambda pem: f"\u201c{pem.strip()}\u201d",
    "no-last-newline": lambda pem: pem.rstrip(),
}


@pytest.mark.parametrize("name", KEYS_SAVED)
def test_a_key_works_however_it_was_saved(world, repo, name):
    world.write(world.key_file, KEYS_SAVED[name](world.key_file.read_text()))
    world.run("git", "fetch", check=True)
    assert world.log("issue")


def test_a_key_whose_hyphens_became_dashes_is_named_as_that(world, repo):
    world.write(world.key_file, world.key_file.read_text().replace("-----", "\u2014\u2013"))
    done = world.run("git", "fetch")
    assert done.returncode == 125 and "an editor has turned its hyphens into dashes" in done.stderr


def test_the_flag_beats_the_variable_which_beats_the_default(world):
    files = {}
    for name in ("flag", "variable", "stint/config"):
        files[name] = world.write(
            f"../xdg/{name}.yaml", f"version: 1\nsandbox: {{set_env: {{FROM: {name}}}}}\n"
        )
    xdg = {"XDG_CONFIG_HOME": str(world.root / "xdg")}
    both = {**xdg, "STINT_CONFIG": str(files["variable"])}
    assert world.sh("echo $FROM", env=xdg).stdout == "stint/config\n"
    assert world.sh("echo $FROM", env=both).stdout == "variable\n"
    assert world.sh("echo $FROM", env=both, flags=["--config", files["flag"]]).stdout == "flag\n"


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda file: file.chmod(0), "Permission denied"),
        (lambda file: file.chmod(0o666), "another user could change the policy"),
        (lambda file: (file.unlink(), file.symlink_to("gone")), "No such file"),
        (lambda file: file.write_text("#" * 9_000_000), "at most 8 MiB"),
    ],
)
def test_a_policy_that_cannot_be_read_is_not_taken_for_none(world, spoil, words):
    world.policy()
    spoil(world.policy_file)
    done = world.run("echo")
    assert (done.returncode, done.stdout) == (125, "") and words in done.stderr


def test_a_named_policy_must_exist(world):
    assert world.run("echo", env={"STINT_CONFIG": "/no/such.yaml"}).returncode == 125
